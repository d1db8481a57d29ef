#include "core/core.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "core/outbox.h"
#include "core/results.h"
#include "core/scheduler.h"
#include "core/verbs.h"
#include "locks/changes.h"
#include "locks/recovery.h"

/* How many waits are ended as they are cancelled, and again in each tick. */
#ifndef CANCELLATIONS_PER_PASS
#define CANCELLATIONS_PER_PASS 256
#endif

struct core {
    struct engine engine;
    struct backend backend;
    struct scheduler scheduler;
    struct outbox outbox;
    struct replays replays;
    LIST_HEAD(, session) sessions;

    struct job_list leaving;
    size_t cancellations; /* since the last tick */
    bool was_called;      /* likewise */
    bool owns_table;      /* as of the last look at the store */
};

static void set_hold(struct core *core, struct session *session, enum session_hold hold)
{
    turns_hold(&core->scheduler.turns, session, hold, FOREVER);
}

static void take_from_outbox(struct core *core, struct job *job)
{
    struct session *session = job->session;

    outbox_remove(&core->outbox, job);
    if (session->hold == HOLD_ROOM && session_has_room(session))
        set_hold(core, session, HOLD_TURN);
}

static bool is_cancelled(const void *handle)
{
    const struct job *job = handle;

    return job->stage == JOB_LEAVING || session_is_cut_off(job->session);
}

static void save_place(struct core *core, const struct job *job)
{
    if ((job->request.cancellation & CANCEL_SAVE_PLACE) && job->request.id.size > 0)
        places_save(&core->engine.places, place_key_of(job),
                    (struct place){wait_place(job->wait), wait_deadline(job->wait)},
                    core->engine.now);
}

static void on_settled(void *context, void *handle, const struct outcome *outcome, lease_time now)
{
    struct core *core = context;
    struct job *job = handle;
    struct totals *totals = &core->engine.totals;

    scheduler_note_wait_ended(&core->scheduler, job);
    if (session_is_cut_off(job->session))
        job->request.cancellation = CANCEL_DROP | CANCEL_SAVE_PLACE;
    if (outcome->verdict == VERDICT_CANCELLED)
        save_place(core, job);
    if (job->stage == JOB_LEAVING)
        TAILQ_REMOVE(&core->leaving, job, in_stage);
    if (job->request.cancellation & CANCEL_DROP) {
        totals->failures += job->request.verb == VERB_ACQUIRE;
        result_reset(&job->result, RESULT_DROPPED);
        outbox_make_ready(&core->outbox, job);
        return;
    }
    totals->timeouts += outcome->verdict == VERDICT_BUSY;
    answer_outcome(&core->engine, job, outcome, now);
    if (outcome->verdict == VERDICT_UNAVAILABLE)
        outbox_make_ready(&core->outbox, job);
    else
        outbox_hold(&core->outbox, job, store_ticket(core->engine.store), 0);
}

static void on_confirmed(void *context, ticket through)
{
    struct core *core = context;
    struct job *job;

    while ((job = TAILQ_FIRST(&core->outbox.held)) != NULL && job->ticket <= through) {
        take_from_outbox(core, job);
        outbox_make_ready(&core->outbox, job);
    }
}

static void on_abandoned(void *context)
{
    struct core *core = context;
    struct job *job;

    while ((job = TAILQ_FIRST(&core->outbox.held)) != NULL) {
        take_from_outbox(core, job);
        answer_unavailable(&core->engine, &job->result);
        outbox_make_ready(&core->outbox, job);
    }
}

/* A front's call can leave work that the deadline of the last tick does not show. */
static void note_call(struct core *core, mono_time now)
{
    core->engine.now = now;
    core->was_called = true;
}

static void open_session(void *context, struct session *session, mono_time now)
{
    struct core *core = context;

    note_call(core, now);
    TAILQ_INIT(&session->queued);
    TAILQ_INIT(&session->jobs);
    session->store_deadline = 0;
    session->paused = false;
    LIST_INSERT_HEAD(&core->sessions, session, in_core);
    locks_set_session_present(core->engine.locks, session->key, true);
}

static void drop_keeps(struct core *core, const struct session *session)
{
    struct engine *engine = &core->engine;

    if (store_owns_table(engine->store))
        locks_drop_session(engine->locks, session->key, engine_clock(engine));
}

static void update_session(void *context, struct session *session, bool drops_keeps, mono_time now)
{
    struct core *core = context;

    note_call(core, now);
    if (drops_keeps)
        drop_keeps(core, session);
}

static void pause_session(void *context, struct session *session, bool paused, mono_time now)
{
    (void)now;
    session->paused = paused;
    if (session->hold == HOLD_ROOM && session_has_room(session))
        set_hold(context, session, HOLD_TURN);
}

static void submit(void *context, struct job *job, mono_time now)
{
    struct core *core = context;
    struct session *session = job->session;

    note_call(core, now);
    job->received_at = now;
    job->has_acted = false;
    job->revoked.newest = 0;
    job->stage = JOB_QUEUED;
    TAILQ_INSERT_TAIL(&session->jobs, job, in_session);
    if (!verb_check_limits(&core->engine, job)) {
        outbox_make_ready(&core->outbox, job);
        return;
    }
    scheduler_submit(&core->scheduler, job);
}

static void end_wait(struct core *core, struct job *job)
{
    locks_cancel(core->engine.locks, job->wait, engine_clock(&core->engine));
}

static void cancel(void *context, struct job *job, mono_time now)
{
    struct core *core = context;

    note_call(core, now);
    if (job->stage == JOB_QUEUED && request_is_pointless(&job->request))
        set_hold(core, job->session, HOLD_TURN);
    if (job->stage != JOB_WAITING)
        return;
    job->stage = JOB_LEAVING;
    TAILQ_INSERT_TAIL(&core->leaving, job, in_stage);
    if (core->cancellations++ < CANCELLATIONS_PER_PASS)
        end_wait(core, job);
}

static void end_cancelled_waits(struct core *core)
{
    for (int i = 0; i < CANCELLATIONS_PER_PASS && !TAILQ_EMPTY(&core->leaving); i++)
        end_wait(core, TAILQ_FIRST(&core->leaving));
    core->cancellations = 0;
}

static void take_back(void *context, struct job *job, mono_time now)
{
    struct core *core = context;

    note_call(core, now);
    if (job->stage == JOB_WAITING || job->stage == JOB_LEAVING) {
        unsigned cancellation = job->request.cancellation;

        job->request.cancellation = CANCEL_DROP | CANCEL_SAVE_PLACE;
        end_wait(core, job);
        job->request.cancellation = cancellation;
    }
    if (job->stage == JOB_QUEUED)
        scheduler_dequeue(job);
    else
        take_from_outbox(core, job);
    TAILQ_REMOVE(&job->session->jobs, job, in_session);
}

static void detach_session(void *context, struct session *session, mono_time now)
{
    struct core *core = context;

    note_call(core, now);
    while (!TAILQ_EMPTY(&session->jobs))
        take_back(core, TAILQ_FIRST(&session->jobs), now);
    set_hold(core, session, HOLD_NONE);
    locks_set_session_present(core->engine.locks, session->key, false);
    origin_drop(session->origin);
    session->origin = NULL;
    LIST_REMOVE(session, in_core);
}

static void close_session(void *context, struct session *session, mono_time now)
{
    detach_session(context, session, now);
    drop_keeps(context, session);
}

struct core *core_new(const struct store_options *store, duration default_ttl,
                      const struct hash_key *key, const struct core_host *host, const char **error)
{
    struct core *core = must_allocate(sizeof *core);
    struct engine_events events = {core, on_settled, on_confirmed, on_abandoned};

    core->backend = (struct backend){core,   open_session,  update_session, pause_session, submit,
                                     cancel, close_session, detach_session, take_back};
    scheduler_init(&core->scheduler, &core->engine, &core->outbox, &core->replays);
    outbox_init(&core->outbox);
    TAILQ_INIT(&core->leaving);
    replays_init(&core->replays);
    *error = engine_init(&core->engine, store, default_ttl, key, host, &events);
    locks_set_cancellation_test(core->engine.locks, is_cancelled);
    if (*error == NULL)
        return core;
    core_free(core);
    return NULL;
}

void core_free(struct core *core)
{
    assert(LIST_EMPTY(&core->sessions));
    engine_free(&core->engine);
    scheduler_free(&core->scheduler);
    free(core);
}

const struct backend *core_backend(const struct core *core)
{
    return &core->backend;
}

const struct engine *core_engine(const struct core *core)
{
    return &core->engine;
}

void core_set_limits(struct core *core, struct locks_limits limits)
{
    locks_set_limits(core->engine.locks, limits);
    core->engine.places.limit = limits.waiters;
    core->engine.max_pin = limits.max_pin;
}

void core_set_memory(struct core *core, enum memory_level level)
{
    core->scheduler.memory = level;
    core->engine.no_memory = level != MEMORY_ENOUGH;
    if (level == MEMORY_EXHAUSTED)
        locks_put_off_search(core->engine.locks, engine_clock(&core->engine));
}

size_t core_stored_size(const struct core *core)
{
    const struct locks *locks = core->engine.locks;

    return locks_text_size(locks) + locks_lease_count(locks) * STORED_LEASE_OVERHEAD +
           core->scheduler.waiting_size;
}

void core_set_auditing(struct core *core, bool on)
{
    core->engine.auditing = on;
    if (!on)
        audit_queue_clear(&core->engine.audit);
}

void core_set_redirecting(struct core *core, bool on)
{
    core->scheduler.redirecting = on;
}

void core_set_synced_fronts(struct core *core, size_t count)
{
    core->replays.synced_fronts = count;
}

void core_set_replaying(struct core *core, bool on)
{
    core->replays.replaying = on;
}

void core_stop(struct core *core, bool refusing)
{
    core->scheduler.stopping = true;
    core->engine.refusing = refusing;
}

void core_deliver(struct core *core, mono_time now)
{
    outbox_deliver(&core->outbox, now);
}

/* Sessions that were opened while the table was a copy may keep leases that it has since got. */
static void take_over_table(struct core *core)
{
    struct session *session;

    LIST_FOREACH (session, &core->sessions, in_core)
        locks_set_session_present(core->engine.locks, session->key, true);
}

/* Reacts to whatever the store has become since the last look. */
static void follow_store(struct core *core)
{
    struct engine *engine = &core->engine;
    bool owns_table = store_owns_table(engine->store);
    struct store_status status;

    if (owns_table && !core->owns_table)
        take_over_table(core);
    if (owns_table != core->owns_table) {
        /* Endings that were never committed are the successor's to record. */
        audit_queue_clear(&engine->audit);
        places_clear(&engine->places);
    }
    core->owns_table = owns_table;
    scheduler_follow_store(&core->scheduler);
    store_status(engine->store, &status, engine->now);
    replays_review(&core->replays, &status, scheduler_has_backlog(&core->scheduler), engine->now);
    locks_hold_queues(engine->locks, core->replays.queues_held_until != FOREVER);
}

mono_time core_tick(struct core *core, mono_time now)
{
    struct engine *engine = &core->engine;

    engine->now = now;
    core->was_called = false;
    follow_store(core);
    end_cancelled_waits(core);

    /* Each watch that it ends makes a report, and no client can be held back from those. */
    if (core->outbox.held_size < 2 * HELD_SIZE_MAX)
        locks_reap(engine->locks, engine_clock(engine));
    scheduler_run(&core->scheduler);

    mono_time next = store_tick(engine->store, now);

    outbox_note_sent(&core->outbox, locks_changes(engine->locks)->sent);
    follow_store(core);
    next = time_min(next, engine_tick(engine));
    return time_min(time_min(next, heap_next(&core->scheduler.turns.timers)),
                    core->replays.queues_held_until);
}

bool core_is_busy(const struct core *core)
{
    return core->was_called || scheduler_is_busy(&core->scheduler) ||
           !TAILQ_EMPTY(&core->outbox.ready) || !TAILQ_EMPTY(&core->leaving);
}
