#include "core/core.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "core/command.h"
#include "core/outbox.h"
#include "core/results.h"
#include "core/shortage.h"
#include "core/turns.h"
#include "core/verbs.h"
#include "locks/changes.h"
#include "locks/recovery.h"
#include "store/log_writer.h"

/* Work is counted in plain requests. A session that has had a turn's worth lets the others go. */
#define TURN_WORK 1024
#define LANE_TURN_WORK 32
#define NAMES_PER_WORK 4
#define BYTES_PER_WORK 256

/* How many waits are ended as they are cancelled, and again in each tick. */
#ifndef CANCELLATIONS_PER_PASS
#define CANCELLATIONS_PER_PASS 256
#endif

/* The weight of unsent changes at which jobs wait in the lanes. A light holder's get twice that. */
#ifndef COMMIT_WEIGHT
#define COMMIT_WEIGHT ((size_t)ENTRY_CHANGES)
#endif

/* All sessions' reports wait while this much is held. */
#define HELD_SIZE_MAX ((size_t)4 * 1024 * 1024)

/* About what a stored lease takes besides its texts. */
#define STORED_LEASE_OVERHEAD 96

/* How long a new leader waits for the other fronts' requests before it serves its queues. */
#define REPLAY_TIMEOUT (250 * MILLISECOND)

/* How soon a job that has filled the next commit looks whether that has left. */
#define COMMIT_PAUSE MILLISECOND

struct core {
    struct engine engine;
    struct backend backend;
    const struct changes *changes;

    LIST_HEAD(, session) sessions;
    struct turns turns;
    size_t extra_work; /* what costly jobs have taken in this pass */
    struct outbox outbox;

    struct job_list leaving;
    size_t cancellations; /* since the last tick */

    enum memory_level memory;
    size_t waiting_size; /* what the queued requests would take in Redis */

    bool stopping;
    bool redirecting;
    bool owns_table; /* as of the last look at the store */
    token term;
    mono_time term_began;
    size_t synced_fronts;
    bool replaying;
    mono_time queues_held_until; /* FOREVER while they are not */
};

static void set_hold(struct core *core, struct session *session, enum session_hold hold,
                     mono_time until)
{
    turns_hold(&core->turns, session, hold, until);
}

static void hold_result(struct core *core, struct job *job, size_t weight)
{
    outbox_hold(&core->outbox, job, store_ticket(core->engine.store), weight);
}

static void take_from_outbox(struct core *core, struct job *job)
{
    struct session *session = job->session;

    outbox_remove(&core->outbox, job);
    if (session->hold == HOLD_ROOM && session_has_room(session))
        set_hold(core, session, HOLD_TURN, FOREVER);
}

static void dequeue(struct job *job)
{
    TAILQ_REMOVE(&job->session->queued, job, in_stage);
    job->session->queued_count--;
}

static size_t stored_size_of(const struct request *request)
{
    if (request->verb != VERB_ACQUIRE)
        return 0;
    return STORED_LEASE_OVERHEAD + request->names.size + request->owner.size + request->id.size;
}

static bool is_cut_off(const struct session *session)
{
    return session->is_cut_off != NULL && *session->is_cut_off;
}

static bool is_cancelled(const void *handle)
{
    const struct job *job = handle;

    return job->stage == JOB_LEAVING || is_cut_off(job->session);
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

    job->session->wait_count--;
    core->waiting_size -= stored_size_of(&job->request);
    if (is_cut_off(job->session))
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
        hold_result(core, job, 0);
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

static void redirect(const struct core *core, struct job *job)
{
    result_error(&job->result, ERROR_NOTLEADER,
                 "%s is the leader; this daemon is a standby, and has no link to it",
                 store_leader(core->engine.store)->address);
}

/*
 * Jobs that are queued together share the first one's timeout. What the front had no room to read
 * has waited just as long, so for a while after that timeout it does not wait again.
 */
static bool wait_for_store(struct core *core, struct job *job)
{
    struct session *session = job->session;
    mono_time now = core->engine.now;
    mono_time deadline = session->store_deadline;

    if (deadline == 0 || now >= deadline + STORE_TIMEOUT ||
        (job->received_at >= deadline && !job->request.backlogged))
        session->store_deadline = now + STORE_TIMEOUT;
    if (now >= session->store_deadline)
        return false;
    set_hold(core, session, HOLD_STORE, session->store_deadline);
    return true;
}

static enum store_state state_for_jobs(const struct core *core)
{
    if (core->engine.refusing)
        return STORE_STOPPED;
    return core->stopping ? STORE_WAITING : store_state(core->engine.store);
}

static void ask_to_resume(struct core *core, struct job *job)
{
    struct engine *engine = &core->engine;

    if (job->has_acted || core->stopping || !store_resume(engine->store, engine->now))
        return;
    job->has_acted = job->started = true;
    host_log(&engine->host.store, LEVEL_INFO, "RESUME came from %s, user \"%.*s\"",
             job->session->peer, TEXT_ARGS(job->session->account->name));
}

enum progress {
    PUT_OFF, /* the session has a hold */
    REFUSED, /* the job has a result that rests on nothing */
    MAY_RUN,
};

static bool has_time_for_reports(const struct core *core)
{
    return core->extra_work < TURN_WORK && core->outbox.held_size < HELD_SIZE_MAX;
}

/* The last of the lanes that the next commit has room for, or HOLD_NONE. */
static enum session_hold last_open_lane(const struct core *core)
{
    size_t weight = core->outbox.unsent_weight;

    if (weight < COMMIT_WEIGHT)
        return HOLD_HEAVY_ASKER;
    return weight < 2 * COMMIT_WEIGHT ? HOLD_LIGHT_HOLDER : HOLD_NONE;
}

/* The lane in which it must wait, or HOLD_NONE. It is the turn of the lane `served`, if of any. */
static enum session_hold lane_to_join(const struct core *core, const struct job *job,
                                      enum session_hold served)
{
    if (core->turns.in_lanes == 0 && core->outbox.unsent_weight < COMMIT_WEIGHT)
        return HOLD_NONE;

    enum session_hold lane = turns_lane_of(job);
    bool is_its_turn = served != HOLD_NONE
                           ? lane <= served
                           : lane == FIRST_LANE && turns_first(&core->turns, lane) == NULL;

    return is_its_turn && lane <= last_open_lane(core) ? HOLD_NONE : lane;
}

static enum progress admit(struct core *core, struct job *job, enum store_state state,
                           enum session_hold served)
{
    unsigned traits = verb_traits(job->request.verb);

    if ((state == STORE_WAITING || (state == STORE_STANDBY && !core->redirecting)) &&
        wait_for_store(core, job))
        return PUT_OFF;
    if (state == STORE_STANDBY) {
        redirect(core, job);
        return REFUSED;
    }
    if (state != STORE_SERVING && (state != STORE_GRACE || (traits & NO_GRACE))) {
        answer_unavailable(&core->engine, &job->result);
        return REFUSED;
    }
    job->session->store_deadline = 0;

    enum session_hold hold = lane_to_join(core, job, served);

    if ((traits & COSTLY) && !session_has_room(job->session))
        hold = HOLD_ROOM;
    else if ((traits & COSTLY) && !has_time_for_reports(core))
        hold = HOLD_REPORT;
    if (hold == HOLD_NONE)
        return MAY_RUN;

    /* If the commit that it waits for fails, it has waited for the store all along. */
    if (hold >= FIRST_LANE)
        job->session->store_deadline = job->received_at + STORE_TIMEOUT;
    set_hold(core, job->session, hold, FOREVER);
    return PUT_OFF;
}

/* Whether its client is gone, and it is nothing that a client sends and then forgets. */
static bool is_pointless(const struct request *request)
{
    return (request->cancellation & CANCEL_DROP) &&
           !(request->verb == VERB_ACQUIRE && (request->maybe_done || request->id.size > 0));
}

/* Returns the work done, or zero if the job stays queued and its session has a hold. */
static size_t carry_out(struct core *core, struct job *job, enum store_state state)
{
    struct engine *engine = &core->engine;
    struct session *session = job->session;
    struct text names[LEASE_NAMES_MAX];
    size_t weight = core->changes->unsent_weight;
    struct command command = {.engine = engine,
                              .job = job,
                              .request = &job->request,
                              .result = &job->result,
                              .session = session,
                              .names = names,
                              .name_count = request_names(&job->request, names),
                              .now = engine_clock(engine),
                              .in_grace = state == STORE_GRACE};

    if (command.in_grace && job->request.has_token)
        store_note_trace(engine->store);

    /* One that has waited here for the takeover takes its place among the replays, by its age. */
    if (job->received_at < core->term_began)
        job->request.age = time_max(job->request.age, 1);
    job->started = true;
    if (core->memory == MEMORY_ENOUGH || !shortage_refuses(&command, core->memory))
        verb_run(&command);
    core->extra_work += command.cost;
    if (command.step == STEP_AFTER_COMMIT) {
        set_hold(core, session, HOLD_ROOM, engine->now + COMMIT_PAUSE);
        return 0;
    }
    if (command.step == STEP_TOO_EARLY || command.step == STEP_AGAIN) {
        set_hold(core, session, command.step == STEP_AGAIN ? HOLD_TURN : HOLD_GRACE,
                 command.step == STEP_AGAIN ? FOREVER : store_reclaims_from(engine->store));
        return 0;
    }
    dequeue(job);
    weight = core->changes->unsent_weight > weight ? core->changes->unsent_weight - weight : 0;
    if (command.step == STEP_WAITING) {
        job->stage = JOB_WAITING;
        session->wait_count++;
        core->waiting_size += stored_size_of(&job->request);
        session->events->waiting(job, engine->now);
    } else {
        hold_result(core, job, weight);
    }

    size_t work = 1 + command.cost + command.name_count / NAMES_PER_WORK +
                  job->request.names.size / BYTES_PER_WORK;

    return work > weight ? work : weight;
}

/* The same for a job that has yet to be admitted. */
static size_t run_job(struct core *core, struct job *job, enum session_hold served)
{
    if (job->request.verb == VERB_RESUME)
        ask_to_resume(core, job);

    enum store_state state = state_for_jobs(core);
    enum progress progress =
        is_pointless(&job->request) ? REFUSED : admit(core, job, state, served);

    if (progress != REFUSED)
        return progress == MAY_RUN ? carry_out(core, job, state) : 0;
    if (is_pointless(&job->request))
        result_reset(&job->result, RESULT_DROPPED);
    dequeue(job);
    outbox_make_ready(&core->outbox, job);
    return 1;
}

/* Runs the first session that has this hold. Returns the work done. */
static size_t take_turn(struct core *core, enum session_hold hold)
{
    struct session *session = turns_first(&core->turns, hold);
    enum session_hold served = hold >= FIRST_LANE ? hold : HOLD_NONE;
    size_t work = 0;
    struct job *job;

    set_hold(core, session, HOLD_NONE, FOREVER);
    while (session->hold == HOLD_NONE && (job = TAILQ_FIRST(&session->queued)) != NULL &&
           !is_cut_off(session)) {
        if (served != HOLD_NONE && work >= LANE_TURN_WORK && turns_lane_of(job) != HOLD_NONE)
            set_hold(core, session, turns_lane_of(job), FOREVER);
        else if (work >= TURN_WORK)
            set_hold(core, session, HOLD_TURN, FOREVER);
        else
            work += run_job(core, job, served);
    }
    return work;
}

static void open_session(void *context, struct session *session, mono_time now)
{
    struct core *core = context;

    core->engine.now = now;
    TAILQ_INIT(&session->queued);
    TAILQ_INIT(&session->jobs);
    session->store_deadline = 0;
    session->paused = false;
    LIST_INSERT_HEAD(&core->sessions, session, in_core);
    locks_set_keeper_present(core->engine.locks, session->key, true);
}

static void drop_keeps(struct core *core, const struct session *session)
{
    struct engine *engine = &core->engine;

    if (store_owns_table(engine->store))
        locks_drop_keeper(engine->locks, session->key, engine_clock(engine));
}

static void update_session(void *context, struct session *session, bool drops_keeps, mono_time now)
{
    struct core *core = context;

    core->engine.now = now;
    if (drops_keeps)
        drop_keeps(core, session);
}

static void pause_session(void *context, struct session *session, bool paused, mono_time now)
{
    (void)now;
    session->paused = paused;
    if (session->hold == HOLD_ROOM && session_has_room(session))
        set_hold(context, session, HOLD_TURN, FOREVER);
}

static void enqueue(struct session *session, struct job *job)
{
    struct job *next = job->request.urgent ? TAILQ_FIRST(&session->queued) : NULL;

    while (next != NULL && next->request.urgent)
        next = TAILQ_NEXT(next, in_stage);
    if (next != NULL)
        TAILQ_INSERT_BEFORE(next, job, in_stage);
    else
        TAILQ_INSERT_TAIL(&session->queued, job, in_stage);
    session->queued_count++;
}

static void submit(void *context, struct job *job, mono_time now)
{
    struct core *core = context;
    struct session *session = job->session;

    core->engine.now = now;
    job->received_at = now;
    job->has_acted = false;
    job->revoked.newest = 0;
    job->stage = JOB_QUEUED;
    TAILQ_INSERT_TAIL(&session->jobs, job, in_session);
    if (!verb_check_limits(&core->engine, job)) {
        outbox_make_ready(&core->outbox, job);
        return;
    }
    enqueue(session, job);
    if (session->hold == HOLD_NONE)
        run_job(core, job, HOLD_NONE);
    else if (session->hold == HOLD_ROOM && job->request.urgent)
        set_hold(core, session, HOLD_TURN, FOREVER);
}

static void end_wait(struct core *core, struct job *job)
{
    locks_cancel(core->engine.locks, job->wait, engine_clock(&core->engine));
}

static void cancel(void *context, struct job *job, mono_time now)
{
    struct core *core = context;

    core->engine.now = now;
    if (job->stage == JOB_QUEUED && is_pointless(&job->request))
        set_hold(core, job->session, HOLD_TURN, FOREVER);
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

    core->engine.now = now;
    if (job->stage == JOB_WAITING || job->stage == JOB_LEAVING) {
        unsigned cancellation = job->request.cancellation;

        job->request.cancellation = CANCEL_DROP | CANCEL_SAVE_PLACE;
        end_wait(core, job);
        job->request.cancellation = cancellation;
    }
    if (job->stage == JOB_QUEUED)
        dequeue(job);
    else
        take_from_outbox(core, job);
    TAILQ_REMOVE(&job->session->jobs, job, in_session);
}

static void detach_session(void *context, struct session *session, mono_time now)
{
    struct core *core = context;

    core->engine.now = now;
    while (!TAILQ_EMPTY(&session->jobs))
        take_back(core, TAILQ_FIRST(&session->jobs), now);
    set_hold(core, session, HOLD_NONE, FOREVER);
    locks_set_keeper_present(core->engine.locks, session->key, false);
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
    turns_init(&core->turns);
    outbox_init(&core->outbox);
    TAILQ_INIT(&core->leaving);
    core->queues_held_until = FOREVER;
    *error = engine_init(&core->engine, store, default_ttl, key, host, &events);
    core->changes = locks_changes(core->engine.locks);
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
    turns_free(&core->turns);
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
    core->memory = level;
    core->engine.no_memory = level != MEMORY_ENOUGH;
    if (level == MEMORY_EXHAUSTED)
        locks_put_off_search(core->engine.locks, engine_clock(&core->engine));
}

size_t core_stored_size(const struct core *core)
{
    const struct locks *locks = core->engine.locks;

    return locks_text_size(locks) + locks_lease_count(locks) * STORED_LEASE_OVERHEAD +
           core->waiting_size;
}

void core_set_auditing(struct core *core, bool on)
{
    core->engine.auditing = on;
    if (!on)
        audit_queue_clear(&core->engine.audit);
}

void core_set_redirecting(struct core *core, bool on)
{
    core->redirecting = on;
}

void core_set_synced_fronts(struct core *core, size_t count)
{
    core->synced_fronts = count;
}

void core_set_replaying(struct core *core, bool on)
{
    core->replaying = on;
}

void core_stop(struct core *core, bool refusing)
{
    core->stopping = true;
    core->engine.refusing = refusing;
}

void core_deliver(struct core *core, mono_time now)
{
    outbox_deliver(&core->outbox, now);
}

/* Sessions that were opened while the table was a copy may be keepers of what it has since got. */
static void take_over_table(struct core *core)
{
    struct session *session;

    LIST_FOREACH (session, &core->sessions, in_core)
        locks_set_keeper_present(core->engine.locks, session->key, true);
}

static bool has_every_replay(const struct core *core, const struct store_status *status)
{
    const struct turns *turns = &core->turns;

    return core->synced_fronts >= status->expected_fronts && !core->replaying &&
           turns_first(turns, HOLD_TURN) == NULL && turns_first(turns, HOLD_REPORT) == NULL &&
           turns->in_lanes == 0;
}

static void hold_queues_for_replays(struct core *core, const struct store_status *status)
{
    struct engine *engine = &core->engine;

    if (status->state == STORE_SERVING && status->term != core->term) {
        core->term = status->term;
        core->term_began = engine->now;
        core->queues_held_until = engine->now + REPLAY_TIMEOUT;
    }
    if (engine->now >= core->queues_held_until || has_every_replay(core, status))
        core->queues_held_until = FOREVER;
    locks_hold_queues(engine->locks, core->queues_held_until != FOREVER);
}

/* Reacts to whatever the store has become since the last look. */
static void follow_store(struct core *core)
{
    struct engine *engine = &core->engine;
    bool owns_table = store_owns_table(engine->store);
    enum store_state state = state_for_jobs(core);
    struct store_status status;

    if (owns_table && !core->owns_table)
        take_over_table(core);
    if (owns_table != core->owns_table) {
        /* Endings that were never confirmed are the successor's to record. */
        audit_queue_clear(&engine->audit);
        places_clear(&engine->places);
    }
    core->owns_table = owns_table;
    if (state != STORE_WAITING && (state != STORE_STANDBY || core->redirecting))
        turns_release(&core->turns, HOLD_STORE);
    if (state != STORE_GRACE)
        turns_release(&core->turns, HOLD_GRACE);

    /* Those that wait for a commit would otherwise wait for the store only after that. */
    for (enum session_hold lane = FIRST_LANE;
         state != STORE_SERVING && state != STORE_GRACE && lane < HOLD_COUNT; lane++)
        turns_release(&core->turns, lane);
    store_status(engine->store, &status, engine->now);
    hold_queues_for_replays(core, &status);
}

static enum session_hold next_lane(const struct core *core)
{
    return turns_next_lane(&core->turns, last_open_lane(core));
}

static bool may_report(const struct core *core)
{
    return turns_first(&core->turns, HOLD_REPORT) != NULL && has_time_for_reports(core);
}

/* Each queue gets a share, and so does new input, so that none starves another. */
static void run_sessions(struct core *core)
{
    struct turns *turns = &core->turns;
    enum session_hold lane;

    turns_release_due(turns, core->engine.now);
    core->extra_work = 0;
    for (size_t work = 0; work < TURN_WORK && may_report(core); work++)
        work += take_turn(core, HOLD_REPORT);
    for (size_t work = 0; work < TURN_WORK && turns_first(turns, HOLD_TURN) != NULL; work++)
        work += take_turn(core, HOLD_TURN);
    for (size_t work = 0; work < 2 * TURN_WORK && (lane = next_lane(core)) != HOLD_NONE; work++) {
        size_t done = take_turn(core, lane);

        turns_charge(turns, lane, done);
        work += done;
    }
    core->extra_work = 0;
}

mono_time core_tick(struct core *core, mono_time now)
{
    struct engine *engine = &core->engine;

    engine->now = now;
    follow_store(core);
    end_cancelled_waits(core);

    /* Each watch that it ends makes a report, and no client can be held back from those. */
    if (core->outbox.held_size < 2 * HELD_SIZE_MAX)
        locks_reap(engine->locks, engine_clock(engine));
    run_sessions(core);

    mono_time next = store_tick(engine->store, now);

    outbox_note_sent(&core->outbox, core->changes->sent);
    follow_store(core);
    next = time_min(next, engine_tick(engine));
    return time_min(time_min(next, heap_next(&core->turns.timers)), core->queues_held_until);
}

bool core_is_busy(const struct core *core)
{
    return turns_first(&core->turns, HOLD_TURN) != NULL || !TAILQ_EMPTY(&core->outbox.ready) ||
           !TAILQ_EMPTY(&core->leaving) || may_report(core) || next_lane(core) != HOLD_NONE;
}
