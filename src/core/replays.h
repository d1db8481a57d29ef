/*
 * Keeps the order of the queues across a change of leader. Waits are not stored: each front sends
 * its own again, with their ages. So a new leader grants nothing from its queues until every front
 * has done that and its requests have run, or a short time is up, lest a younger waiter go first.
 */
#ifndef CORE_REPLAYS_H
#define CORE_REPLAYS_H

#include "store/store.h"

struct replays {
    token term;
    mono_time term_began;
    mono_time queues_held_until; /* FOREVER while they are not */

    /* Its owner sets these. */
    size_t synced_fronts; /* the other daemons that have sent all their requests again */
    bool replaying;       /* this daemon's own front has not */
};

void replays_init(struct replays *replays);

/* Begins the hold with each term, and ends it. `has_backlog`: some requests have yet to run. */
void replays_review(struct replays *replays, const struct store_status *status, bool has_backlog,
                    mono_time now);

#endif
