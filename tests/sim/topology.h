/* Runs a daemon's real discovery code, and carries its questions over the simulated network. */
#ifndef SIM_TOPOLOGY_H
#define SIM_TOPOLOGY_H

#include "authority.h"

/* How long a daemon waits for any answer before it gives the connection up. */
#define ANSWER_TIME (1500 * MILLISECOND)

/* The primary, then replicas, and Sentinels under both their addresses or URLs or neighbours. */
#define LINES_MAX (1 + 3 * NODES_MAX)

struct daemon;

/* One of discovery's connections. */
struct line {
    bool open;
    struct probe *probe; /* NULL for the primary's */
    struct server server;
    unsigned connections; /* the node's, when it answered */

    unsigned questions; /* zero unless some are outstanding */
    bool answered;
    struct statement statement;
    true_time due; /* when the answer is back, or else when to try again */
    true_time expires;
};

/* What the driver for calls must know. */
struct topology_events {
    void (*connected)(struct daemon *daemon, struct node *node, unsigned connections);
    void (*disconnected)(struct daemon *daemon);
};

struct topology {
    struct daemon *daemon;
    const struct topology_events *events;
    struct discovery *discovery;
    bool up;
    bool checking;
    bool reported; /* to the store, since the daemon's last pass */
    struct timer timer;
    unsigned line_count;
    struct line lines[LINES_MAX];
};

void topology_open(struct topology *topology, struct daemon *daemon,
                   const struct topology_events *events);
void topology_close(struct topology *topology);

void topology_start_check(struct topology *topology);

/* The connection to the primary has failed. */
void topology_fail(struct topology *topology, const char *cause);

/* Call it when the daemon thaws. */
void topology_nudge(struct topology *topology);

#endif
