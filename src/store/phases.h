/*
 * The store's state machine. store.c drives it with time, and replies.c with Redis's answers. Only
 * phase_enter() changes the phase.
 *
 *                                +--> PREPARING ----------+--> SERVING --+
 *     FOLLOWING --> CLAIMING ----+--> PROVING --+---------+              +--> RESIGNING
 *       ^   |                    +--------------+--> GRACE (--> SERVING) +        |
 *       |   |                                                                     |
 *       |   +--> CLOSING <---------------------------------- RESIGNED <-----------+
 *       |           +--> STOPPED
 *       +-- from any phase with an epoch, on any surprise, and at the end of a grace period
 *
 * There is one answer to every surprise, a resync: give up the epoch, read Redis afresh, ask
 * trust.c for a plan, and claim a new epoch. That fences off any commit that is still on its way.
 */
#ifndef STORE_PHASES_H
#define STORE_PHASES_H

#include "store/state.h"

/* How long a daemon on which nobody depends may take to stop. */
#define STOP_TIMEOUT (3 * SECOND)

static inline wall_time wall_clock(const struct store *store)
{
    return store->host.wall_clock(store->host.context);
}

static inline bool is_stopping(const struct store *store)
{
    return store->stop_asked_at != FOREVER;
}

static inline bool has_epoch(const struct store *store)
{
    return store->phase >= PHASE_PREPARING && store->phase <= PHASE_RESIGNING;
}

static inline bool takes_requests(const struct store *store)
{
    return store->phase == PHASE_SERVING || store->phase == PHASE_GRACE;
}

void phase_enter(struct store *store, enum phase phase, mono_time now);

/* Pauses the table, unless it takes requests and is not stopping. */
void phase_pause_unless_open(struct store *store);

/* Gives up on the replies that are held back. */
void phase_abandon(struct store *store, mono_time now);

/* Replies that are held back may yet be confirmed, in the next epoch. */
void phase_resync(struct store *store, mono_time now);

void phase_begin_serving(struct store *store, mono_time now);
void phase_begin_grace(struct store *store, mono_time now);
void phase_finish_resigning(struct store *store, mono_time now);
void phase_close_down(struct store *store, mono_time now);

#endif
