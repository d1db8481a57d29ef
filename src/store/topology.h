/*
 * Whether the connected Redis is still the primary. A confirmation counts from when it was asked
 * for, and lasts no longer than the switchover time. That is what lets a daemon on a new primary
 * know when the leader on the old one has stopped.
 */
#ifndef STORE_TOPOLOGY_H
#define STORE_TOPOLOGY_H

#include "store/problem.h"

struct topology {
    duration life; /* of a confirmation */
    struct redis_facts facts;
    char failure[PROBLEM_SIZE]; /* why the last check failed, if it did */

    bool running;
    bool good; /* there has been a good one on this connection */
    mono_time asked_at;
    mono_time due_at;
    mono_time confirmed_at;       /* when the last good one was asked for */
    mono_time answered_at;        /* and when it was answered */
    mono_time first_confirmed_at; /* when the first on this connection was answered */
};

void topology_init(struct topology *topology, const struct store_options *options);

/* The connection has ended or begun. */
void topology_reset(struct topology *topology, mono_time now);

/* Starts a check if one is due. Returns when to call it next. */
mono_time topology_tick(struct topology *topology, const struct store_driver *driver,
                        mono_time now);

/* Returns whether the report confirms the primary. Silence does if `majority_vouches`. */
bool topology_take(struct topology *topology, const struct topology_report *report,
                   bool majority_vouches, mono_time now);

bool topology_is_confirmed(const struct topology *topology, mono_time now);

/* Whether it is confirmed by a check that began at `since` or later. If not, it asks for one. */
bool topology_require(struct topology *topology, mono_time since, mono_time now);

void topology_check_soon(struct topology *topology);

/* Why it is not confirmed. */
const char *topology_failure(const struct topology *topology);

#endif
