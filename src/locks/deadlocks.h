/*
 * Finds deadlocks among the requests that have waited for a second.
 *
 * A request lists the leases that its sender will not release meanwhile. Every cycle runs through
 * such a lease, so while no request lists any there is nothing to do. Otherwise a round builds a
 * wait-for graph outwards from the listed leases that somebody waits for, and searches it; see
 * wait_graph.h. A round can span many passes of the loop.
 */
#ifndef LOCKS_DEADLOCKS_H
#define LOCKS_DEADLOCKS_H

#include "locks/internal.h"

struct deadlocks *deadlocks_new(const struct hash_key *key);

/* Remove every waiter first. */
void deadlocks_free(struct deadlocks *deadlocks);

/* Every waiter is added, with the tokens that it lists, if any. */
void deadlocks_add_waiter(struct deadlocks *deadlocks, struct waiter *waiter, const token *holding,
                          size_t count);
void deadlocks_remove_waiter(struct deadlocks *deadlocks, struct waiter *waiter);

/* The lease has ended, or will end by itself. */
void deadlocks_remove_lease(struct deadlocks *deadlocks, const struct lease *lease);

/* Something else has happened that may have closed a cycle. */
void deadlocks_look_again(struct deadlocks *deadlocks, lease_time now);

/* When deadlocks_search() next has work, or FOREVER. */
lease_time deadlocks_next_search(const struct deadlocks *deadlocks);

struct deadlock_remedy {
    struct waiter *waiter;
    bool let_pass; /* else refuse it */
    struct cycle cycle;
};

/* Returns true with a remedy, to be applied at once; false if it is done, or out of `work`. */
bool deadlocks_search(struct locks *locks, long *work, struct deadlock_remedy *remedy,
                      lease_time now);

/* Whether the round under way has found that it cannot go on. */
bool deadlocks_is_stuck(const struct deadlocks *deadlocks, const struct waiter *waiter);

#endif
