#include "core/core.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "core/command.h"
#include "core/results.h"
#include "core/verbs.h"
#include "store/problem.h"

/* Work is counted in plain requests. A session that has had a turn's worth lets the others go. */
#define TURN_WORK 1024

/* How long a new leader waits for the other fronts' requests before it serves its queues. */
#define REPLAY_TIMEOUT (250 * MILLISECOND)

/* How soon a job that has filled the next commit looks whether that has left. */
#define COMMIT_PAUSE MILLISECOND

TAILQ_HEAD(session_queue, session);

struct core {
    struct engine engine;
    struct backend backend;

    LIST_HEAD(, session) sessions;
    struct session_queue holds[HOLD_ROOM + 1]; /* the sessions with queued jobs, by their `hold` */
    struct heap timers;
    size_t extra_work; /* what costly jobs have taken in this pass */

    struct job_list held; /* in the order of their tickets */
    struct job_list ready;

    bool stopping;
    bool redirecting;
    bool owns_table; /* as of the last look at the store */
    token term;
    mono_time term_began;
    size_t synced_fronts;
    mono_time queues_held_until; /* FOREVER while they are not */
};

/* Puts a session's queued jobs off, for `until` at the longest. */
static void set_hold(struct core *core, struct session *session, enum session_hold hold,
                     mono_time until)
{
    if (session->hold != HOLD_NONE)
        TAILQ_REMOVE(&core->holds[session->hold], session, in_hold);
    session->hold = hold;
    if (hold != HOLD_NONE)
        TAILQ_INSERT_TAIL(&core->holds[hold], session, in_hold);
    if (until < FOREVER)
        heap_set(&core->timers, &session->timer, until);
    else
        heap_remove(&core->timers, &session->timer);
}

static void release_holds(struct core *core, enum session_hold hold)
{
    while (!TAILQ_EMPTY(&core->holds[hold]))
        set_hold(core, TAILQ_FIRST(&core->holds[hold]), HOLD_TURN, FOREVER);
}

static void make_ready(struct core *core, struct job *job)
{
    job->stage = JOB_READY;
    TAILQ_INSERT_TAIL(&core->ready, job, in_stage);
}

static void hold_result(struct core *core, struct job *job)
{
    job->stage = JOB_HELD;
    job->ticket = store_ticket(core->engine.store);
    job->session->held_size += buffer_size(&job->result.text);
    TAILQ_INSERT_TAIL(&core->held, job, in_stage);
}

static void unhold_result(struct core *core, struct job *job)
{
    struct session *session = job->session;

    TAILQ_REMOVE(&core->held, job, in_stage);
    session->held_size -= buffer_size(&job->result.text);
    if (session->hold == HOLD_ROOM && session_has_room(session))
        set_hold(core, session, HOLD_TURN, FOREVER);
}

static void on_settled(void *context, void *handle, const struct outcome *outcome, lease_time now)
{
    struct core *core = context;
    struct job *job = handle;
    struct totals *totals = &core->engine.totals;

    job->session->wait_count--;
    if (job->request.cancellation & CANCEL_DROP) {
        totals->failures += job->request.verb == VERB_ACQUIRE;
        result_reset(&job->result, RESULT_DROPPED);
        make_ready(core, job);
        return;
    }
    totals->timeouts += outcome->verdict == VERDICT_BUSY;
    answer_outcome(&core->engine, job, outcome, now);
    if (outcome->verdict == VERDICT_UNAVAILABLE)
        make_ready(core, job);
    else
        hold_result(core, job);
}

static void on_confirmed(void *context, ticket through)
{
    struct core *core = context;
    struct job *job;

    while ((job = TAILQ_FIRST(&core->held)) != NULL && job->ticket <= through) {
        unhold_result(core, job);
        make_ready(core, job);
    }
}

static void on_abandoned(void *context)
{
    struct core *core = context;
    struct job *job;

    while ((job = TAILQ_FIRST(&core->held)) != NULL) {
        unhold_result(core, job);
        answer_unavailable(&core->engine, &job->result);
        make_ready(core, job);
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

static enum progress admit(struct core *core, struct job *job, enum store_state state)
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
    if ((traits & COSTLY) && (!session_has_room(job->session) || core->extra_work >= TURN_WORK)) {
        set_hold(core, job->session, session_has_room(job->session) ? HOLD_TURN : HOLD_ROOM,
                 FOREVER);
        return PUT_OFF;
    }
    return MAY_RUN;
}

/* Whether its client is gone, and it is nothing that a client sends and then forgets. */
static bool is_pointless(const struct request *request)
{
    return (request->cancellation & CANCEL_DROP) &&
           !(request->verb == VERB_ACQUIRE && (request->maybe_done || request->id.size > 0));
}

/* Returns the work done, or zero if the job stays queued and its session has a hold. */
static size_t run_job(struct core *core, struct job *job)
{
    struct engine *engine = &core->engine;
    struct session *session = job->session;
    struct text names[LEASE_NAMES_MAX];

    if (job->request.verb == VERB_RESUME)
        ask_to_resume(core, job);

    enum store_state state = state_for_jobs(core);
    enum progress progress = is_pointless(&job->request) ? REFUSED : admit(core, job, state);

    if (progress == PUT_OFF)
        return 0;
    if (progress == REFUSED) {
        if (is_pointless(&job->request))
            result_reset(&job->result, RESULT_DROPPED);
        TAILQ_REMOVE(&session->queued, job, in_stage);
        make_ready(core, job);
        return 1;
    }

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
    TAILQ_REMOVE(&session->queued, job, in_stage);
    if (command.step == STEP_WAITING) {
        job->stage = JOB_WAITING;
        session->wait_count++;
        session->events->waiting(job, engine->now);
    } else {
        hold_result(core, job);
    }
    return 1 + command.cost;
}

/* Returns the work done. */
static size_t take_turn(struct core *core, struct session *session)
{
    size_t work = 0;

    set_hold(core, session, HOLD_NONE, FOREVER);
    while (session->hold == HOLD_NONE && !TAILQ_EMPTY(&session->queued)) {
        if (work < TURN_WORK)
            work += run_job(core, TAILQ_FIRST(&session->queued));
        else
            set_hold(core, session, HOLD_TURN, FOREVER);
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
        make_ready(core, job);
        return;
    }
    enqueue(session, job);
    if (session->hold == HOLD_NONE)
        run_job(core, job);
    else if (session->hold == HOLD_ROOM && job->request.urgent)
        set_hold(core, session, HOLD_TURN, FOREVER);
}

static void cancel(void *context, struct job *job, mono_time now)
{
    struct core *core = context;
    struct engine *engine = &core->engine;

    engine->now = now;
    if (job->stage == JOB_QUEUED && is_pointless(&job->request))
        set_hold(core, job->session, HOLD_TURN, FOREVER);
    if (job->stage != JOB_WAITING)
        return;
    if ((job->request.cancellation & CANCEL_SAVE_PLACE) && job->request.id.size > 0)
        places_save(&engine->places, place_key_of(job),
                    (struct place){wait_place(job->wait), wait_deadline(job->wait)}, now);
    locks_cancel(engine->locks, job->wait, engine_clock(engine));
}

static void take_back(struct core *core, struct job *job)
{
    struct session *session = job->session;

    if (job->stage == JOB_WAITING) {
        unsigned cancellation = job->request.cancellation;

        job->request.cancellation = CANCEL_DROP | CANCEL_SAVE_PLACE;
        cancel(core, job, core->engine.now);
        job->request.cancellation = cancellation;
    }
    if (job->stage == JOB_QUEUED)
        TAILQ_REMOVE(&session->queued, job, in_stage);
    else if (job->stage == JOB_HELD)
        unhold_result(core, job);
    else
        TAILQ_REMOVE(&core->ready, job, in_stage);
    TAILQ_REMOVE(&session->jobs, job, in_session);
}

static void detach_session(void *context, struct session *session, mono_time now)
{
    struct core *core = context;

    core->engine.now = now;
    while (!TAILQ_EMPTY(&session->jobs))
        take_back(core, TAILQ_FIRST(&session->jobs));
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

    core->backend = (struct backend){core,   open_session, update_session, pause_session,
                                     submit, cancel,       close_session,  detach_session};
    for (size_t i = 0; i < COUNT_OF(core->holds); i++)
        TAILQ_INIT(&core->holds[i]);
    TAILQ_INIT(&core->held);
    TAILQ_INIT(&core->ready);
    core->queues_held_until = FOREVER;
    *error = engine_init(&core->engine, store, default_ttl, key, host, &events);
    if (*error == NULL)
        return core;
    core_free(core);
    return NULL;
}

void core_free(struct core *core)
{
    assert(LIST_EMPTY(&core->sessions));
    engine_free(&core->engine);
    heap_free(&core->timers);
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

void core_stop(struct core *core, bool refusing)
{
    core->stopping = true;
    core->engine.refusing = refusing;
}

void core_deliver(struct core *core, mono_time now)
{
    struct job *job;

    while ((job = TAILQ_FIRST(&core->ready)) != NULL) {
        TAILQ_REMOVE(&core->ready, job, in_stage);
        TAILQ_REMOVE(&job->session->jobs, job, in_session);
        job->session->events->done(job, now);
    }
}

/* Sessions that were opened while the table was a copy may be keepers of what it has since got. */
static void take_over_table(struct core *core)
{
    struct session *session;

    LIST_FOREACH (session, &core->sessions, in_core)
        locks_set_keeper_present(core->engine.locks, session->key, true);
}

static void hold_queues_for_replays(struct core *core, const struct store_status *status)
{
    struct engine *engine = &core->engine;

    if (status->state == STORE_SERVING && status->term != core->term) {
        core->term = status->term;
        core->term_began = engine->now;
        core->queues_held_until = engine->now + REPLAY_TIMEOUT;
    }
    if (engine->now >= core->queues_held_until ||
        (core->synced_fronts >= status->expected_fronts && TAILQ_EMPTY(&core->holds[HOLD_TURN])))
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
        release_holds(core, HOLD_STORE);
    if (state != STORE_GRACE)
        release_holds(core, HOLD_GRACE);
    store_status(engine->store, &status, engine->now);
    hold_queues_for_replays(core, &status);
}

static void run_sessions(struct core *core)
{
    struct deadline *timer;

    while ((timer = heap_due(&core->timers, core->engine.now)) != NULL)
        set_hold(core, CONTAINER_OF(timer, struct session, timer), HOLD_TURN, FOREVER);

    /* The queue and new input get a share each, so that neither starves the other. */
    core->extra_work = 0;
    for (size_t work = 0; work < TURN_WORK && !TAILQ_EMPTY(&core->holds[HOLD_TURN]); work++)
        work += take_turn(core, TAILQ_FIRST(&core->holds[HOLD_TURN]));
    core->extra_work = 0;
}

mono_time core_tick(struct core *core, mono_time now)
{
    struct engine *engine = &core->engine;

    engine->now = now;
    follow_store(core);
    locks_reap(engine->locks, engine_clock(engine));
    run_sessions(core);

    mono_time next = store_tick(engine->store, now);

    follow_store(core);
    next = time_min(next, engine_tick(engine));
    return time_min(time_min(next, heap_next(&core->timers)), core->queues_held_until);
}

bool core_is_busy(const struct core *core)
{
    return !TAILQ_EMPTY(&core->holds[HOLD_TURN]) || !TAILQ_EMPTY(&core->ready);
}
