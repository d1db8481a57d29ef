#include "core/scheduler.h"

#include "core/command.h"
#include "core/results.h"
#include "core/shortage.h"
#include "core/verbs.h"
#include "locks/changes.h"
#include "store/log_writer.h"

/* Work is counted in plain requests. A session that has had a turn's worth lets the others go. */
#define TURN_WORK 1024
#define LANE_TURN_WORK 32
#define NAMES_PER_WORK 4
#define BYTES_PER_WORK 256

/* The weight of unsent changes at which jobs wait in the lanes. A light holder's get twice that. */
#define COMMIT_WEIGHT ((size_t)ENTRY_CHANGES)

/* How soon a job that has filled the next commit looks whether that has left. */
#define COMMIT_PAUSE MILLISECOND

void scheduler_init(struct scheduler *scheduler, struct engine *engine, struct outbox *outbox,
                    const struct replays *replays)
{
    *scheduler = (struct scheduler){.engine = engine, .outbox = outbox, .replays = replays};
    turns_init(&scheduler->turns);
}

void scheduler_free(struct scheduler *scheduler)
{
    turns_free(&scheduler->turns);
}

static void set_hold(struct scheduler *scheduler, struct session *session, enum session_hold hold,
                     mono_time until)
{
    turns_hold(&scheduler->turns, session, hold, until);
}

void scheduler_dequeue(struct job *job)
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

static void redirect(const struct scheduler *scheduler, struct job *job)
{
    result_error(&job->result, ERROR_NOTLEADER,
                 "%s is the leader; this daemon is a standby, and has no link to it",
                 store_leader(scheduler->engine->store)->address);
}

/*
 * Jobs that are queued together share the first one's timeout. What the front had no room to read
 * has waited just as long, so for a while after that timeout it does not wait again.
 */
static bool wait_for_store(struct scheduler *scheduler, struct job *job)
{
    struct session *session = job->session;
    mono_time now = scheduler->engine->now;
    mono_time deadline = session->store_deadline;

    if (deadline == 0 || now >= deadline + STORE_TIMEOUT ||
        (job->received_at >= deadline && !job->request.backlogged))
        session->store_deadline = now + STORE_TIMEOUT;
    if (now >= session->store_deadline)
        return false;
    set_hold(scheduler, session, HOLD_STORE, session->store_deadline);
    return true;
}

static enum store_state state_for_jobs(const struct scheduler *scheduler)
{
    if (scheduler->engine->refusing)
        return STORE_STOPPED;
    return scheduler->stopping ? STORE_WAITING : store_state(scheduler->engine->store);
}

static void ask_to_resume(struct scheduler *scheduler, struct job *job)
{
    struct engine *engine = scheduler->engine;

    if (job->has_acted || scheduler->stopping || !store_resume(engine->store, engine->now))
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

static bool has_time_for_reports(const struct scheduler *scheduler)
{
    return scheduler->extra_work < TURN_WORK && scheduler->outbox->held_size < HELD_SIZE_MAX;
}

/* The last of the lanes that the next commit has room for, or HOLD_NONE. */
static enum session_hold last_open_lane(const struct scheduler *scheduler)
{
    size_t weight = scheduler->outbox->unsent_weight;

    if (weight < COMMIT_WEIGHT)
        return HOLD_HEAVY_ASKER;
    return weight < 2 * COMMIT_WEIGHT ? HOLD_LIGHT_HOLDER : HOLD_NONE;
}

/* The lane in which it must wait, or HOLD_NONE. It is the turn of the lane `served`, if of any. */
static enum session_hold lane_to_join(const struct scheduler *scheduler, const struct job *job,
                                      enum session_hold served)
{
    if (scheduler->turns.in_lanes == 0 && scheduler->outbox->unsent_weight < COMMIT_WEIGHT)
        return HOLD_NONE;

    enum session_hold lane = turns_lane_of(job);
    bool is_its_turn = served != HOLD_NONE
                           ? lane <= served
                           : lane == FIRST_LANE && turns_first(&scheduler->turns, lane) == NULL;

    return is_its_turn && lane <= last_open_lane(scheduler) ? HOLD_NONE : lane;
}

static enum progress admit(struct scheduler *scheduler, struct job *job, enum store_state state,
                           enum session_hold served)
{
    unsigned traits = verb_traits(job->request.verb);

    if ((state == STORE_WAITING || (state == STORE_STANDBY && !scheduler->redirecting)) &&
        wait_for_store(scheduler, job))
        return PUT_OFF;
    if (state == STORE_STANDBY) {
        redirect(scheduler, job);
        return REFUSED;
    }
    if (state != STORE_SERVING && (state != STORE_GRACE || (traits & NO_GRACE))) {
        answer_unavailable(scheduler->engine, &job->result);
        return REFUSED;
    }
    job->session->store_deadline = 0;

    enum session_hold hold = lane_to_join(scheduler, job, served);

    if ((traits & WAITS_FOR_READER) && !session_has_room(job->session))
        hold = HOLD_ROOM;
    else if ((traits & COSTLY) && !has_time_for_reports(scheduler))
        hold = HOLD_REPORT;
    if (hold == HOLD_NONE)
        return MAY_RUN;

    /* If the commit that it waits for fails, it has waited for the store all along. */
    if (hold >= FIRST_LANE)
        job->session->store_deadline = job->received_at + STORE_TIMEOUT;
    set_hold(scheduler, job->session, hold, FOREVER);
    return PUT_OFF;
}

bool request_is_pointless(const struct request *request)
{
    return (request->cancellation & CANCEL_DROP) &&
           !(request->verb == VERB_ACQUIRE && (request->maybe_done || request->id.size > 0));
}

/* Returns the work done, or zero if the job stays queued and its session has a hold. */
static size_t carry_out(struct scheduler *scheduler, struct job *job, enum store_state state)
{
    struct engine *engine = scheduler->engine;
    struct session *session = job->session;
    struct text names[LEASE_NAMES_MAX];
    const struct changes *changes = locks_changes(engine->locks);
    size_t weight = changes->unsent_weight;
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
    if (job->received_at < scheduler->replays->term_began)
        job->request.age = time_max(job->request.age, 1);
    job->started = true;
    if (scheduler->memory == MEMORY_ENOUGH || !shortage_refuses(&command, scheduler->memory))
        verb_run(&command);
    scheduler->extra_work += command.cost;
    if (command.step == STEP_AFTER_COMMIT) {
        set_hold(scheduler, session, HOLD_ROOM, engine->now + COMMIT_PAUSE);
        return 0;
    }
    if (command.step == STEP_TOO_EARLY || command.step == STEP_AGAIN) {
        set_hold(scheduler, session, command.step == STEP_AGAIN ? HOLD_TURN : HOLD_GRACE,
                 command.step == STEP_AGAIN ? FOREVER : store_reclaims_from(engine->store));
        return 0;
    }
    scheduler_dequeue(job);
    weight = changes->unsent_weight > weight ? changes->unsent_weight - weight : 0;
    if (command.step == STEP_WAITING) {
        job->stage = JOB_WAITING;
        session->wait_count++;
        scheduler->waiting_size += stored_size_of(&job->request);
        session->events->waiting(job, engine->now);
    } else {
        outbox_hold(scheduler->outbox, job, store_ticket(engine->store), weight);
    }

    size_t work = 1 + command.cost + command.name_count / NAMES_PER_WORK +
                  job->request.names.size / BYTES_PER_WORK;

    return work > weight ? work : weight;
}

/* The same for a job that has yet to be admitted. */
static size_t run_job(struct scheduler *scheduler, struct job *job, enum session_hold served)
{
    if (job->request.verb == VERB_RESUME)
        ask_to_resume(scheduler, job);

    enum store_state state = state_for_jobs(scheduler);
    enum progress progress =
        request_is_pointless(&job->request) ? REFUSED : admit(scheduler, job, state, served);

    if (progress != REFUSED)
        return progress == MAY_RUN ? carry_out(scheduler, job, state) : 0;
    if (request_is_pointless(&job->request))
        result_reset(&job->result, RESULT_DROPPED);
    scheduler_dequeue(job);
    outbox_make_ready(scheduler->outbox, job);
    return 1;
}

/* Runs the first session that has this hold. Returns the work done. */
static size_t take_turn(struct scheduler *scheduler, enum session_hold hold)
{
    struct session *session = turns_first(&scheduler->turns, hold);
    enum session_hold served = hold >= FIRST_LANE ? hold : HOLD_NONE;
    size_t work = 0;
    struct job *job;

    set_hold(scheduler, session, HOLD_NONE, FOREVER);
    while (session->hold == HOLD_NONE && (job = TAILQ_FIRST(&session->queued)) != NULL &&
           !session_is_cut_off(session)) {
        if (served != HOLD_NONE && work >= LANE_TURN_WORK && turns_lane_of(job) != HOLD_NONE)
            set_hold(scheduler, session, turns_lane_of(job), FOREVER);
        else if (work >= TURN_WORK)
            set_hold(scheduler, session, HOLD_TURN, FOREVER);
        else
            work += run_job(scheduler, job, served);
    }
    return work;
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

void scheduler_submit(struct scheduler *scheduler, struct job *job)
{
    struct session *session = job->session;

    enqueue(session, job);
    if (session->hold == HOLD_NONE)
        run_job(scheduler, job, HOLD_NONE);
    else if (session->hold == HOLD_ROOM && job->request.urgent)
        set_hold(scheduler, session, HOLD_TURN, FOREVER);
}

void scheduler_note_wait_ended(struct scheduler *scheduler, struct job *job)
{
    job->session->wait_count--;
    scheduler->waiting_size -= stored_size_of(&job->request);
}

void scheduler_follow_store(struct scheduler *scheduler)
{
    enum store_state state = state_for_jobs(scheduler);

    if (state != STORE_WAITING && (state != STORE_STANDBY || scheduler->redirecting))
        turns_release(&scheduler->turns, HOLD_STORE);
    if (state != STORE_GRACE)
        turns_release(&scheduler->turns, HOLD_GRACE);

    /* Those that wait for a commit would otherwise wait for the store only after that. */
    for (enum session_hold lane = FIRST_LANE;
         state != STORE_SERVING && state != STORE_GRACE && lane < HOLD_COUNT; lane++)
        turns_release(&scheduler->turns, lane);
}

static enum session_hold next_lane(const struct scheduler *scheduler)
{
    return turns_next_lane(&scheduler->turns, last_open_lane(scheduler));
}

static bool may_report(const struct scheduler *scheduler)
{
    return turns_first(&scheduler->turns, HOLD_REPORT) != NULL && has_time_for_reports(scheduler);
}

/* Each queue gets a share, and so does new input, so that none starves another. */
void scheduler_run(struct scheduler *scheduler)
{
    struct turns *turns = &scheduler->turns;
    enum session_hold lane;

    turns_release_due(turns, scheduler->engine->now);
    scheduler->extra_work = 0;
    for (size_t work = 0; work < TURN_WORK && may_report(scheduler); work++)
        work += take_turn(scheduler, HOLD_REPORT);
    for (size_t work = 0; work < TURN_WORK && turns_first(turns, HOLD_TURN) != NULL; work++)
        work += take_turn(scheduler, HOLD_TURN);
    for (size_t work = 0; work < 2 * TURN_WORK && (lane = next_lane(scheduler)) != HOLD_NONE;
         work++) {
        size_t done = take_turn(scheduler, lane);

        turns_charge(turns, lane, done);
        work += done;
    }
    scheduler->extra_work = 0;
}

bool scheduler_is_busy(const struct scheduler *scheduler)
{
    return turns_first(&scheduler->turns, HOLD_TURN) != NULL || may_report(scheduler) ||
           next_lane(scheduler) != HOLD_NONE;
}

bool scheduler_has_backlog(const struct scheduler *scheduler)
{
    const struct turns *turns = &scheduler->turns;

    return turns_first(turns, HOLD_TURN) != NULL || turns_first(turns, HOLD_REPORT) != NULL ||
           turns->in_lanes > 0;
}
