/* The parts of a store: phases.h says who changes them, and status.c reports on them. */
#ifndef STORE_STATE_H
#define STORE_STATE_H

#include "store/candidate.h"
#include "store/follower.h"
#include "store/setbacks.h"
#include "store/store.h"

enum phase {
    PHASE_FOLLOWING, /* as a standby, or on the way to a claim */
    PHASE_CLAIMING,
    PHASE_PREPARING, /* a new term, until the state file has it */
    PHASE_PROVING,   /* in grace, but the memory proof is expected any moment */
    PHASE_GRACE,
    PHASE_SERVING,
    PHASE_RESIGNING,
    PHASE_RESIGNED, /* looking for its successor, for the sake of its own clients */
    PHASE_CLOSING,  /* the last save */
    PHASE_STOPPED,
};

struct store {
    struct store_options options;
    char address[ADDRESS_TEXT_MAX + 1];
    char spare_address[ADDRESS_TEXT_MAX + 1];
    struct store_host host;
    struct store_events events;
    struct locks *locks;

    struct node node;
    struct tokens tokens;
    struct pending pending;
    struct head head;
    struct topology topology;
    struct follower follower;
    struct candidate candidate;
    struct leader leader;
    struct problem problem;

    enum phase phase;
    mono_time phase_began;
    mono_time ticked_at;
    bool connected; /* to Redis */
    bool leading;   /* from a claim until another daemon's is seen */
    bool failed;
    duration clock_offset; /* the lease clock minus the monotonic clock */

    mono_time stop_asked_at; /* FOREVER until store_stop() */
    mono_time stop_by;
    bool handover_announced;

    bool grace_announced;
    struct setbacks setbacks;
    struct store_status counts;
};

static inline enum table_state table_state(const struct store *store)
{
    if (store->leader.log_id == 0)
        return follower_table(&store->follower, &store->head);
    return leader_owns_log(&store->leader, &store->head) ? TABLE_WHOLE : TABLE_STALE;
}

#endif
