/* The store's entry points, and the steps that every phase shares. */
#include "store/store.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "store/internal.h"

#define SURVEY_RETRY (100 * MILLISECOND)
#define STOP_PATIENCE (3 * SECOND)

/* Trouble that passes faster than this is not worth a line in the log. */
#define PROBLEM_LOG_DELAY (250 * MILLISECOND)
#define PROBLEM_LOG_INTERVAL (10 * SECOND)

/*
 * What a daemon saw on another Redis must not unseat this one's leader, so it starts over as a
 * newcomer. Its old leases may still be held, though, so no namespace counts as new to it.
 */
static void change_redis(struct witness *witness, const struct store_options *options)
{
    struct testimony *own = &witness->testimony;

    witness->redis_key = options->redis_key;
    own->daemon = options->random | 1;
    if (own->seen.table != 0 || own->led != 0)
        own->seen = UNKNOWN_VERSION;
    own->led = 0;
    own->majority_acks = 0;
}

struct store *store_new(const struct store_options *options, const struct store_host *host,
                        const struct store_events *events, struct locks *locks, const char **error)
{
    struct witness witness = {0};

    *error = options->witness.size > 0 ? witness_read(options->witness, &witness) : NULL;
    if (*error != NULL)
        return NULL;

    struct store *store = must_allocate(sizeof *store);

    store->host = *host;
    store->events = *events;
    store->locks = locks;
    store->changes = locks_changes(locks);
    text_copy(store->address, sizeof store->address, text_of(options->address));
    store->max_ttl = (options->max_ttl + MILLISECOND - 1) / MILLISECOND * MILLISECOND;
    store->replica_acks = options->replica_acks;
    store->private_redis = options->private_redis;
    store->wanted_since = FOREVER;
    store->owed_since = FOREVER;
    store->queued_since = FOREVER;
    store->stop_by = FOREVER;
    store->resume_until = -FOREVER;
    store->lacked_replicas_at = -FOREVER;
    store->left_at = FOREVER;
    store->token_offset = -FOREVER;
    store->problem.log_at = FOREVER;
    store->saved = witness;
    if (options->witness.size == 0 || witness.redis_key != options->redis_key)
        change_redis(&witness, options);
    witness.testimony.max_ttl = time_max(witness.testimony.max_ttl, store->max_ttl);
    store->witness = witness;
    return store;
}

void store_free(struct store *store)
{
    end_loading(store);
    buffer_free(&store->head.counter_text);
    buffer_free(&store->head.position_text);
    buffer_free(&store->head.roster_text);
    buffer_free(&store->lead.position_text);
    buffer_free(&store->scratch);
    free(store);
}

void store_say(struct store *store, enum log_level level, const char *format, ...)
{
    char message[2 * PROBLEM_SIZE];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    store->host.log(store->host.context, level, message);
}

void store_set_problem(struct store *store, mono_time now, const char *format, ...)
{
    struct problem *problem = &store->problem;
    char text[PROBLEM_SIZE];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (strcmp(text, problem->text) == 0)
        return;
    text_copy(problem->text, sizeof problem->text, text_of(text));
    problem->is_new = true;
    if (problem->log_at == FOREVER)
        problem->log_at = now + PROBLEM_LOG_DELAY;
}

void store_clear_problem(struct store *store)
{
    if (store->problem.text[0] == '\0')
        return;
    if (store->problem.logged)
        store_say(store, LEVEL_INFO, "Redis is usable again");
    store->problem = (struct problem){.log_at = FOREVER};
}

static mono_time log_problem(struct store *store, mono_time now)
{
    struct problem *problem = &store->problem;

    if (!problem->is_new)
        return FOREVER;
    if (now < problem->log_at)
        return problem->log_at;
    store_say(store, LEVEL_WARNING, "cannot serve locks: %s", problem->text);
    problem->logged = true;
    problem->is_new = false;
    problem->log_at = now + PROBLEM_LOG_INTERVAL;
    return FOREVER;
}

struct flight *store_take_off(struct store *store, enum flight_kind kind, mono_time now)
{
    assert(store->flight_count < FLIGHTS_MAX);

    struct flight *flight = &store->flights[store->flight_count++];

    *flight = (struct flight){.kind = kind, .sent_at = now};
    return flight;
}

static struct flight land(struct store *store)
{
    assert(store->flight_count > 0);

    struct flight flight = store->flights[0];

    memmove(store->flights, store->flights + 1, --store->flight_count * sizeof flight);
    return flight;
}

size_t store_count_flights(const struct store *store, enum flight_kind kind)
{
    size_t count = 0;

    for (size_t i = 0; i < store->flight_count; i++)
        count += store->flights[i].kind == kind;
    return count;
}

void store_abandon(struct store *store, mono_time now)
{
    store->owed_since = FOREVER;
    store->queued_since = FOREVER;
    locks_set_paused(store->locks, true);
    store->events.abandoned(store->events.context);
    locks_abandon(store->locks, store_clock(store, now));
}

void store_forget(struct store *store, mono_time now)
{
    store->memory.valid = false;
    if (store->phase == PHASE_SERVING)
        store_doubt(store, now);
    else
        store_abandon(store, now);
}

void store_doubt(struct store *store, mono_time now)
{
    if (store->phase == PHASE_STOPPED)
        return;
    if (store->phase == PHASE_SERVING)
        store->owed_since = time_min(store->owed_since, now);
    for (size_t i = 0; i < store->flight_count; i++)
        store->flights[i].kind = FLIGHT_IGNORED;
    end_loading(store);
    locks_set_paused(store->locks, true);
    changes_rewind(store->changes);
    store->phase = PHASE_WATCHING;
    store->head.known = false;
    store->wanted_since = FOREVER;
    store->poll_at = now;
    if (!store->memory.valid && store->owed_since != FOREVER)
        store_abandon(store, now);
}

void store_halt(struct store *store, mono_time now)
{
    store_doubt(store, now);
    store_abandon(store, now);
    store->phase = PHASE_STOPPED;
}

bool is_confirmed(const struct store *store, mono_time now)
{
    return store->survey.good &&
           (store->private_redis || now - store->survey.confirmed_at < CONFIRMATION_LIFE);
}

duration grace_length(const struct store *store, duration max_ttl)
{
    /* A leader that is cut off with a replaced primary may go on granting for that much longer. */
    return max_ttl + (store->private_redis ? 0 : CONFIRMATION_LIFE);
}

void store_link_up(struct store *store, mono_time now)
{
    store->linked = true;
    store->survey.due_at = now;
    learn_token(store, store->witness.testimony.last_token, now);
    store_doubt(store, now);
}

void store_link_down(struct store *store, const char *why, mono_time now)
{
    if (store->phase != PHASE_STOPPED)
        store_set_problem(store, now, "%s", why);
    store_doubt(store, now);
    store->linked = false;
    store->flight_count = 0;
    store->survey.running = false;
    store->survey.good = false;
}

void store_called(struct store *store, const struct call_reply *reply, mono_time now)
{
    struct flight flight = land(store);

    if (flight.kind == FLIGHT_READ)
        watch_answered(store, &flight, reply, now);
    else if (flight.kind == FLIGHT_CLAIM)
        claim_answered(store, reply, now);
    else if (flight.kind == FLIGHT_COMMIT)
        commit_answered(store, &flight, reply, now);
}

void store_scanned(struct store *store, const struct scan_reply *reply, mono_time now)
{
    if (land(store).kind == FLIGHT_SCAN)
        load_page(store, reply, now);
}

static bool holds_epoch(const struct store *store)
{
    return store->phase > PHASE_CLAIMING && store->phase != PHASE_STOPPED;
}

void store_topology_checked(struct store *store, const struct topology_report *report,
                            mono_time now)
{
    const struct redis_facts *facts =
        report->confirmation == PRIMARY_CONFIRMED ? report->facts : NULL;
    struct survey *survey = &store->survey;

    survey->running = false;
    if (facts == NULL) {
        survey->due_at = now + SURVEY_RETRY;
        if (!holds_epoch(store) && store->phase != PHASE_STOPPED && !is_confirmed(store, now))
            store_set_problem(store, now, UNCONFIRMED_PRIMARY);
        return;
    }
    survey->facts = *facts;
    survey->good = true;
    survey->confirmed_at = survey->asked_at;
    survey->answered_at = now;
    survey->due_at = survey->asked_at + SURVEY_INTERVAL;
    if (holds_epoch(store))
        lead_surveyed(store, now);
    else if (store->wanted_since <= survey->asked_at)
        store->poll_at = now;
    else if (store->wanted_since != FOREVER)
        survey->due_at = now;
}

void survey_again(struct store *store)
{
    store->survey.due_at = time_min(store->survey.due_at, store->survey.asked_at + SURVEY_RETRY);
}

static mono_time survey_tick(struct store *store, mono_time now)
{
    struct survey *survey = &store->survey;

    if (survey->running)
        return FOREVER;
    if (now < survey->due_at)
        return survey->due_at;
    survey->running = true;
    survey->asked_at = now;
    store->host.link.check_topology(store->host.link.context);
    return FOREVER;
}

static mono_time enforce_deadlines(struct store *store, mono_time now)
{
    if (holds_epoch(store) && !is_confirmed(store, now)) {
        store_set_problem(store, now, UNCONFIRMED_PRIMARY);
        store_doubt(store, now);
    }
    if (now - store->owed_since >= STORE_PATIENCE) {
        if (store->phase == PHASE_SERVING) {
            store_set_problem(store, now, "Redis is too slow to confirm a write");
            store_doubt(store, now);
        }
        store_abandon(store, now);
    }
    if (now >= store->stop_by)
        store_halt(store, now);
    return store->stop_by;
}

static mono_time discard_tick(struct store *store, mono_time now)
{
    if (store->memory.valid || store->phase == PHASE_LOADING || store->phase == PHASE_SERVING)
        return FOREVER;
    return locks_discard(store->locks) ? FOREVER : now;
}

mono_time store_tick(struct store *store, mono_time now)
{
    if (store->phase == PHASE_STOPPED)
        return FOREVER;

    mono_time next = enforce_deadlines(store, now);

    if (holds_epoch(store))
        next = time_min(next, lead_tick(store, now));
    if (holds_epoch(store))
        next = time_min(next, commit_tick(store, now));
    next = time_min(next, discard_tick(store, now));
    if (store->phase == PHASE_WATCHING)
        next = time_min(next, watch_tick(store, now));
    if (store->phase == PHASE_STOPPED)
        return FOREVER;
    if (store->linked)
        next = time_min(next, survey_tick(store, now));
    next = time_min(next, store->owed_since + STORE_PATIENCE);
    return time_min(next, log_problem(store, now));
}

enum store_state store_state(const struct store *store)
{
    switch (store->phase) {
    case PHASE_SERVING:
        return STORE_SERVING;
    case PHASE_GRACE:
        return STORE_GRACE;
    case PHASE_STOPPED:
        return STORE_STOPPED;
    case PHASE_WATCHING:
        return store->head.known && store->head.intact && !store->leading &&
                       store->wanted_since == FOREVER
                   ? STORE_STANDBY
                   : STORE_WAITING;
    default:
        return STORE_WAITING;
    }
}

static const char *reason_to_wait(const struct store *store)
{
    if (store->problem.text[0] != '\0')
        return store->problem.text;
    if (!store->linked)
        return "connecting to Redis";
    if (store->phase == PHASE_LOADING)
        return "loading the leases from Redis";
    if (store->phase == PHASE_PROVING)
        return "Redis may have lost data; checking with the other daemons";
    return "waiting for a daemon to take the lead";
}

void store_status(const struct store *store, struct store_status *status, mono_time now)
{
    *status = store->counts;
    status->state = store_state(store);
    status->leading = store->leading;
    status->in_touch = store->linked && is_confirmed(store, now) && store->problem.text[0] == '\0';
    status->failed = store->failed;
    status->leader = store->leading ? store->address : store->head.record.address;
    status->problem = reason_to_wait(store);
    status->proof = store->lead.proof;
    status->epoch = store->leading ? store->lead.position.epoch : store->head.position.epoch;
    status->last_token = store->witness.testimony.last_token;
    if (store->phase == PHASE_GRACE)
        status->grace_left = time_max(store->lead.record.not_before - store_clock(store, now), 0);
}

lease_time store_clock(const struct store *store, mono_time now)
{
    return now + store->clock_offset;
}

ticket store_ticket(struct store *store)
{
    return changes_barrier(store->changes);
}

duration store_ttl_limit(const struct store *store)
{
    const struct roster *roster = &store->memory.roster;
    duration limit = store->max_ttl;

    for (size_t i = 0; i < roster->count; i++)
        limit = time_min(limit, roster->members[i].testimony.max_ttl);
    return limit;
}

bool store_resume(struct store *store, mono_time now)
{
    bool lacks_replicas = store->lacks_replicas && store_state(store) == STORE_WAITING;

    if (store->phase != PHASE_GRACE && store->phase != PHASE_PROVING && !lacks_replicas)
        return false;
    store_say(store, LEVEL_WARNING, "an operator sent RESUME, vouching that %s",
              lacks_replicas ? "the absent Redis nodes are gone for good"
                             : "no earlier lock holder is still running");
    store->resume_until = now + STORE_PATIENCE;
    store->resume_ends_grace = !lacks_replicas;
    store_doubt(store, now);
    return true;
}

void store_stop(struct store *store, mono_time now)
{
    if (is_stopping(store))
        return;
    store->stop_by = now + STOP_PATIENCE;
    store->poll_at = now;
    locks_set_paused(store->locks, true);
}
