/* Joins the lock table, the store and the clients, and runs their timers. */
#include "service/service.h"

#include <assert.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "service/answer.h"
#include "service/describe.h"
#include "service/state.h"
#include "service/waits.h"

#define HISTORY_SIZE ((size_t)4 * 1024 * 1024)
#define LOG_MESSAGE_SIZE 1280

void service_log(const struct service *service, enum log_level level, const char *format, ...)
{
    char message[LOG_MESSAGE_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    service->host.store.log(service->host.store.context, level, message);
}

static void read_lease(const struct lease *lease, struct past_lease *past,
                       struct text names[LEASE_NAMES_MAX])
{
    lease_describe(lease, &past->view);
    past->token_only = false;
    past->names = names;
    past->name_count = lease_names(lease, names);
}

static void audit(struct service *service, const struct past_lease *lease, bool ended)
{
    const struct store_host *host = &service->host.store;

    if (service->auditing)
        audit_queue_add(&service->audit, lease, ended, host->wall_clock(host->context),
                        store_ticket(service->store));
}

static void on_granted(void *context, const struct lease *lease, lease_time now)
{
    struct service *service = context;
    struct text names[LEASE_NAMES_MAX];
    struct past_lease granted;

    (void)now;
    read_lease(lease, &granted, names);
    service->metrics.grants++;
    histogram_add(&service->metrics.waits, granted.view.waited);
    audit(service, &granted, false);
}

static void warn_of_expiry(struct service *service, const struct past_lease *lease)
{
    const struct lease_view *view = &lease->view;

    if (!throttle_allows(&service->expiry_warnings, service->now))
        return;
    service_log(service, LEVEL_WARNING,
                "the lease on \"%.*s\" %s unreleased after %" PRIu64 " ms: token %" PRIu64
                ", owner \"%.*s\", user \"%.*s\", from %.*s",
                TEXT_ARGS(lease->names[0]),
                lease->reason == LEASE_EXPIRED ? "expired" : "reached its max_hold",
                whole_milliseconds(lease->ended - view->since), view->token, TEXT_ARGS(view->owner),
                TEXT_ARGS(view->user), TEXT_ARGS(view->peer));
}

/* The history outlasts lease clocks, so it keeps this host's time. */
static void remember(struct service *service, struct past_lease *lease)
{
    duration offset = service_clock(service) - service->now;

    lease->view.since -= offset;
    lease->ended -= offset;
    history_add(service->history, lease);
}

static void on_ended(void *context, const struct lease *lease, enum lease_end reason,
                     lease_time now)
{
    struct service *service = context;
    struct text names[LEASE_NAMES_MAX];
    struct past_lease past;

    service->metrics.endings[reason]++;
    if (reason == LEASE_WITHDRAWN)
        return;
    read_lease(lease, &past, names);
    past.reason = reason;
    past.ended = now;
    histogram_add(&service->metrics.holds, now - past.view.since);
    audit(service, &past, true);
    if (reason == LEASE_EXPIRED || reason == LEASE_MAX_HOLD)
        warn_of_expiry(service, &past);
    remember(service, &past);
}

static void on_recalled(void *context, const struct lease *lease, const struct lease_ending *ending)
{
    struct service *service = context;
    struct text names[LEASE_NAMES_MAX];
    struct past_lease past = {
        .view.token = ending->token, .names = &ending->name, .name_count = 1, .token_only = true};
    enum lease_end known;

    /* A log can be replayed more than once. */
    if (ending->reason == LEASE_WITHDRAWN ||
        (history_find(service->history, ending->name, ending->token, &known) &&
         known == ending->reason))
        return;
    if (lease != NULL)
        read_lease(lease, &past, names);
    past.reason = ending->reason;
    past.ended = ending->at;
    remember(service, &past);
}

static token next_token(void *context)
{
    struct service *service = context;

    return store_next_token(service->store, service->now);
}

static void on_confirmed(void *context, ticket through)
{
    struct service *service = context;
    struct store_status status;

    store_status(service->store, &status, service->now);
    histogram_add(&service->metrics.commits, status.last_commit_time);
    audit_queue_confirm(&service->audit, through, &service->host);
    reply_desk_confirm(&service->desk, through);
}

static void on_abandoned(void *context)
{
    struct service *service = context;

    audit_queue_withdraw(&service->audit);
    reply_desk_abandon(&service->desk);
}

struct service *service_new(const struct service_options *options, const struct service_host *host,
                            const char **error)
{
    struct service *service = must_allocate(sizeof *service);
    struct locks_events lock_events = {service,  wait_settled, on_granted,
                                       on_ended, on_recalled,  next_token};
    struct store_events store_events = {service, on_confirmed, on_abandoned};

    service->host = *host;
    service->namespace = must_copy(options->namespace != NULL ? options->namespace : "");
    service->database = options->store.database;
    service->default_ttl = options->default_ttl;
    service->max_ttl = options->store.max_ttl;
    service->started = FOREVER;
    TAILQ_INIT(&service->runnable);
    TAILQ_INIT(&service->stalled);
    TAILQ_INIT(&service->early);
    reply_desk_init(&service->desk);
    service->accounts = accounts_new(&options->policy);
    service->history = history_new(HISTORY_SIZE);
    service->contention = contention_new(&options->hash_key);
    service->locks = locks_new(&options->hash_key, &lock_events);
    locks_set_limits(service->locks, options->policy.limits);
    service->store =
        store_new(&options->store, &service->host.store, &store_events, service->locks, error);
    if (service->store == NULL) {
        service_free(service);
        return NULL;
    }
    return service;
}

void service_free(struct service *service)
{
    assert(service->client_count == 0);
    if (service->store != NULL)
        store_free(service->store);
    locks_free(service->locks);
    contention_free(service->contention);
    history_free(service->history);
    accounts_free(service->accounts);
    audit_queue_clear(&service->audit);
    reply_desk_free(&service->desk);
    heap_free(&service->timers);
    buffer_free(&service->report);
    free(service->namespace);
    free(service);
}

struct store *service_store(struct service *service)
{
    return service->store;
}

void service_set_policy(struct service *service, const struct service_policy *policy, mono_time now)
{
    struct accounts *old = service->accounts;
    struct client *client;

    service->now = now;
    service->accounts = accounts_new(policy);
    locks_set_limits(service->locks, policy->limits);
    LIST_FOREACH (client, &service->clients, in_service)
        client_set_account(client, accounts_carry_over(service->accounts, client->account));
    accounts_free(old);
}

size_t service_population(const struct service *service)
{
    return locks_lease_count(service->locks) + locks_waiter_count(service->locks) +
           service->client_count;
}

void service_set_auditing(struct service *service, bool on)
{
    service->auditing = on;
    if (!on)
        audit_queue_clear(&service->audit);
}

static void close_clients(struct service *service)
{
    struct client *client;

    LIST_FOREACH (client, &service->clients, in_service)
        client_close_input(client, INPUT_CUT);
}

void service_stop(struct service *service, mono_time now)
{
    service->now = now;
    if (!service->stopping) {
        service->stopping = true;
        close_clients(service);
    }
    store_stop(service->store, now);
}

/* Reacts to whatever the store has become since the last look. */
static void follow_store(struct service *service)
{
    struct store_status status;
    struct client *client;

    store_status(service->store, &status, service->now);
    if (service->leading && !status.leading) {
        /* Endings that were never confirmed are the successor's to record. */
        audit_queue_clear(&service->audit);
        close_clients(service);
    }
    service->leading = status.leading;
    if (status.state == STORE_STOPPED || status.state == STORE_STANDBY)
        reply_desk_abandon(&service->desk);
    while ((status.state != STORE_WAITING || service->stopping) &&
           (client = TAILQ_FIRST(&service->stalled)) != NULL)
        client_block(client, OBSTACLE_TURN, FOREVER);
    while ((status.state != STORE_GRACE || service->stopping) &&
           (client = TAILQ_FIRST(&service->early)) != NULL)
        client_block(client, OBSTACLE_TURN, FOREVER);
}

static void run_clients(struct service *service)
{
    struct deadline *timer;
    struct client *client;

    while ((timer = heap_due(&service->timers, service->now)) != NULL)
        client_timer_fired(CONTAINER_OF(timer, struct client, timer));
    /* The queue and new input get a share each, so that neither starves the other. */
    service->extra_work = 0;
    for (size_t work = 0; work < TURN_WORK && (client = TAILQ_FIRST(&service->runnable)) != NULL;
         work += client->work + 1)
        client_resume(client);
    service->extra_work = 0;
}

/* Returns when to call it next. */
static mono_time report_suppressed(struct service *service, struct throttle *throttle,
                                   const char *what)
{
    if (throttle->suppressed == 0)
        return FOREVER;
    if (service->now < throttle->window_end)
        return throttle->window_end;
    service_log(service, LEVEL_WARNING, "%" PRIu64 " more %s in the last %d seconds",
                throttle->suppressed, what, (int)(THROTTLE_WINDOW / SECOND));
    throttle->suppressed = 0;
    return FOREVER;
}

static mono_time next_lock_deadline(const struct service *service)
{
    lease_time deadline = locks_next_deadline(service->locks);

    return deadline < FOREVER ? service->now + (deadline - service_clock(service)) : FOREVER;
}

mono_time service_tick(struct service *service, mono_time now)
{
    service->now = now;
    service->started = time_min(service->started, now);
    follow_store(service);
    locks_reap(service->locks, service_clock(service));
    run_clients(service);

    mono_time next = store_tick(service->store, now);

    follow_store(service);
    next = time_min(next, next_lock_deadline(service));
    next = time_min(next, heap_next(&service->timers));
    next = time_min(
        next, report_suppressed(service, &service->expiry_warnings, "leases expired unreleased"));
    next = time_min(next, report_suppressed(service, &service->auth_warnings, "logins failed"));
    return TAILQ_EMPTY(&service->runnable) ? time_max(next, now) : now;
}
