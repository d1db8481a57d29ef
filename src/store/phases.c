#include "store/phases.h"

#include "store/announce.h"

/* How long a leader that has resigned looks for its successor. */
#define SUCCESSOR_TIMEOUT (1500 * MILLISECOND)

void phase_pause_unless_open(struct store *store)
{
    locks_set_paused(store->locks, !takes_requests(store) || is_stopping(store));
}

void phase_enter(struct store *store, enum phase phase, mono_time now)
{
    store->phase = phase;
    store->phase_began = now;
    phase_pause_unless_open(store);
}

void phase_abandon(struct store *store, mono_time now)
{
    pipeline_owe_nothing(&store->leader.pipeline);
    locks_set_paused(store->locks, true);
    store->events.abandoned(store->events.context);
    locks_abandon(store->locks, store_clock(store, now));
    phase_pause_unless_open(store);
}

void phase_resync(struct store *store, mono_time now)
{
    if (store->phase >= PHASE_RESIGNED)
        return;
    pending_ignore_all(&store->pending);
    pipeline_rewind(&store->leader.pipeline, takes_requests(store), now);
    store->head.known = false;
    candidate_start_over(&store->candidate);
    follower_resync(&store->follower, now);
    phase_enter(store, PHASE_FOLLOWING, now);
}

void phase_close_down(struct store *store, mono_time now)
{
    phase_resync(store, now);
    pending_ignore_all(&store->pending);
    phase_enter(store, PHASE_CLOSING, now);
    phase_abandon(store, now);
    store->stop_by = time_min(store->stop_by, now + STOP_TIMEOUT);
}

void phase_finish_resigning(struct store *store, mono_time now)
{
    if (leader_record(&store->leader)->heirs.count == 0) {
        phase_close_down(store, now);
        return;
    }
    phase_resync(store, now);
    store->leading = false;
    store->stop_by = time_min(store->stop_by, now + SUCCESSOR_TIMEOUT);
    phase_enter(store, PHASE_RESIGNED, now);
    phase_abandon(store, now);
    follower_expect_takeover(&store->follower, 0, now);
}

void phase_begin_serving(struct store *store, mono_time now)
{
    leader_begin_serving(&store->leader, store->clock_offset, now);
    store->grace_announced = false;
    phase_enter(store, PHASE_SERVING, now);
}

void phase_begin_grace(struct store *store, mono_time now)
{
    const struct leader_record *record = leader_record(&store->leader);

    phase_enter(store, PHASE_GRACE, now);
    phase_abandon(store, now);
    leader_begin_grace(&store->leader);
    if (store->leader.plan == PLAN_INHERIT_GRACE && store->grace_announced)
        return;
    store->grace_announced = true;
    store->counts.grace_periods++;
    announce_grace(&store->host, &store->leader, record->grace.ends - store_clock(store, now));
}
