#include "core/engine.h"

#include <inttypes.h>

#include "core/cycles.h"
#include "core/describe.h"
#include "core/request.h"
#include "protocol/words.h"

#define HISTORY_SIZE ((size_t)4 * 1024 * 1024)

static void read_lease(const struct lease *lease, struct past_lease *past,
                       struct text names[LEASE_NAMES_MAX])
{
    lease_describe(lease, &past->view);
    past->token_only = false;
    past->names = names;
    past->name_count = lease_names(lease, names);
}

static void audit(struct engine *engine, const struct past_lease *lease, bool ended)
{
    const struct store_host *host = &engine->host.store;

    if (engine->auditing)
        audit_queue_add(&engine->audit, lease, ended, host->wall_clock(host->context),
                        store_ticket(engine->store));
}

static void on_granted(void *context, const struct lease *lease, lease_time now)
{
    struct engine *engine = context;
    struct text names[LEASE_NAMES_MAX];
    struct past_lease granted;

    (void)now;
    engine->totals.grants++;
    histogram_add(&engine->totals.waits, lease_waited(lease));
    if (!engine->auditing)
        return;
    read_lease(lease, &granted, names);
    audit(engine, &granted, false);
}

static void log_line(const struct engine *engine, enum log_level level, struct buffer *line)
{
    host_log(&engine->host.store, level, "%.*s", TEXT_ARGS(buffer_text(line)));
    buffer_free(line);
}

static void warn_of_expiry(struct engine *engine, const struct past_lease *lease)
{
    const struct lease_view *view = &lease->view;
    struct buffer line = {0};

    if (!throttle_allows(&engine->expiry_warnings, engine->now))
        return;
    buffer_add(&line, TEXT("the lease on "));
    word_write_quoted(&line, lease->names[0]);
    buffer_printf(&line, " %s unreleased after %" PRIu64 " ms: token %" PRIu64 ", owner ",
                  lease->reason == LEASE_EXPIRED ? "expired" : "reached its max_hold",
                  whole_milliseconds(lease->ended - view->since), view->token);
    word_write_quoted(&line, view->owner);
    buffer_add(&line, TEXT(", user "));
    word_write_quoted(&line, view->user);
    buffer_printf(&line, ", from %.*s", TEXT_ARGS(view->peer));
    log_line(engine, LEVEL_WARNING, &line);
}

static void note_deadlock(struct engine *engine, const struct cycle *cycle)
{
    struct buffer line = {0};

    engine->totals.deadlocks++;
    if (!throttle_allows(&engine->deadlock_warnings, engine->now))
        return;
    buffer_add(&line, TEXT("refused the youngest request in a deadlock: "));
    cycle_add_story(&line, cycle);
    log_line(engine, LEVEL_WARNING, &line);
}

/* The history outlasts lease clocks, so it keeps this host's time. */
static void remember(struct engine *engine, struct past_lease *lease)
{
    duration offset = engine_clock(engine) - engine->now;

    lease->view.since -= offset;
    lease->ended -= offset;
    history_add(engine->history, lease);
}

static void on_ended(void *context, const struct lease *lease, enum lease_end reason,
                     lease_time now)
{
    struct engine *engine = context;
    struct text names[LEASE_NAMES_MAX];
    struct past_lease past;

    engine->totals.endings[reason]++;
    if (reason == LEASE_WITHDRAWN)
        return;
    read_lease(lease, &past, names);
    past.reason = reason;
    past.ended = now;
    histogram_add(&engine->totals.holds, now - past.view.since);
    audit(engine, &past, true);
    if (reason == LEASE_EXPIRED || reason == LEASE_MAX_HOLD)
        warn_of_expiry(engine, &past);
    remember(engine, &past);
}

static void on_recalled(void *context, const struct lease *lease, const struct lease_ending *ending)
{
    struct engine *engine = context;
    struct text names[LEASE_NAMES_MAX];
    struct past_lease past = {
        .view.token = ending->token, .names = &ending->name, .name_count = 1, .token_only = true};
    enum lease_end known;

    /* A log can be replayed more than once. */
    if (ending->reason == LEASE_WITHDRAWN ||
        (history_find(engine->history, ending->name, ending->token, &known) &&
         known == ending->reason))
        return;
    if (lease != NULL)
        read_lease(lease, &past, names);
    past.reason = ending->reason;
    past.ended = ending->at;
    remember(engine, &past);
}

static token next_token(void *context)
{
    struct engine *engine = context;

    return store_next_token(engine->store, engine->now);
}

static void on_settled(void *context, void *handle, const struct outcome *outcome, lease_time now)
{
    struct engine *engine = context;

    if (outcome->verdict == VERDICT_DEADLOCK)
        note_deadlock(engine, outcome->cycle);
    engine->events.settled(engine->events.context, handle, outcome, now);
}

static void on_confirmed(void *context, ticket through)
{
    struct engine *engine = context;
    struct store_status status;

    store_status(engine->store, &status, engine->now);
    histogram_add(&engine->totals.commits, status.last_commit_time);
    audit_queue_confirm(&engine->audit, through, engine->host.audit, engine->host.audit_context);
    engine->events.confirmed(engine->events.context, through);
}

static void on_abandoned(void *context)
{
    struct engine *engine = context;

    audit_queue_withdraw(&engine->audit);
    engine->events.abandoned(engine->events.context);
}

const char *engine_init(struct engine *engine, const struct store_options *store,
                        duration default_ttl, const struct hash_key *key,
                        const struct core_host *host, const struct engine_events *events)
{
    struct locks_events lock_events = {engine,   on_settled,  on_granted,
                                       on_ended, on_recalled, next_token};
    struct store_events store_events = {engine, on_confirmed, on_abandoned};
    const char *error;

    engine->host = *host;
    engine->events = *events;
    engine->default_ttl = default_ttl;
    engine->max_ttl = store->max_ttl;
    engine->started = FOREVER;
    engine->history = history_new(HISTORY_SIZE);
    engine->contention = contention_new(key);
    places_init(&engine->places, key, store->random);
    engine->locks = locks_new(key, &lock_events);
    engine->store = store_new(store, &engine->host.store, &store_events, engine->locks, &error);
    return error;
}

void engine_free(struct engine *engine)
{
    if (engine->store != NULL)
        store_free(engine->store);
    locks_free(engine->locks);
    places_free(&engine->places);
    contention_free(engine->contention);
    history_free(engine->history);
    audit_queue_clear(&engine->audit);
    origin_drop(engine->last_revoker);
    buffer_free(&engine->report);
}

duration engine_longest_hold(const struct engine *engine, mono_time now)
{
    if (!store_owns_table(engine->store))
        return 0;
    return locks_longest_hold(engine->locks, store_clock(engine->store, now));
}

duration engine_longest_wait(const struct engine *engine, mono_time now)
{
    return locks_longest_wait(engine->locks, store_clock(engine->store, now));
}

/* Returns when it may next have something to say. */
static mono_time report_unlogged(struct engine *engine, struct throttle *warnings, const char *what)
{
    uint64_t count = throttle_take_report(warnings, engine->now);

    if (count > 0)
        host_log(&engine->host.store, LEVEL_WARNING, "%" PRIu64 " more %s in the last %d seconds",
                 count, what, (int)(THROTTLE_WINDOW / SECOND));
    return throttle_report_at(warnings);
}

mono_time engine_tick(struct engine *engine)
{
    lease_time deadline = locks_next_deadline(engine->locks);
    mono_time next =
        time_min(report_unlogged(engine, &engine->expiry_warnings, "leases expired unreleased"),
                 report_unlogged(engine, &engine->deadlock_warnings, "deadlocks were broken"));

    next = time_min(next, report_unlogged(engine, &engine->revocation_notes,
                                          "revocations came from the clients named above"));
    next = time_min(next, places_tick(&engine->places, engine->now));
    totals_tick(&engine->totals, engine->now);
    engine->started = time_min(engine->started, engine->now);
    return deadline < FOREVER ? time_min(next, engine->now + (deadline - engine_clock(engine)))
                              : next;
}
