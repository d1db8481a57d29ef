/* How a daemon's link finds the primary, and confirms that it still is the primary. */
#ifndef SIM_TOPOLOGY_H
#define SIM_TOPOLOGY_H

#include "nodes.h"

/* How long a daemon waits for any answer before it gives the connection up. */
#define ANSWER_TIME (1500 * MILLISECOND)

struct topology_check {
    bool running;
    bool answered;
    true_time due; /* when it asks, and then when the answer is back */
    true_time expires;
    const struct redis_facts *facts;
};

struct topology {
    host asker;
    struct node *node;    /* NULL while it is not connected */
    unsigned connections; /* the node's, when this one was made */
    true_time retry_at;
    true_time contradicted_at; /* when it hears that another node is the primary */
    struct topology_check check;
};

void topology_open(struct topology *topology, host asker);

/* One attempt. Returns the node that it is now connected to, or NULL. */
struct node *topology_connect(struct topology *topology);

/* Also after a failed attempt. It abandons a running check. */
void topology_disconnect(struct topology *topology);

void topology_start_check(struct topology *topology);

/* Returns true, and fills in the report, if the check has just ended. */
bool topology_advance_check(struct topology *topology, struct topology_report *report);

/* When to connect or to advance the check, and when the connection must end. Either may be FOREVER.
 */
true_time topology_next_work(const struct topology *topology);
true_time topology_failure_time(const struct topology *topology);

#endif
