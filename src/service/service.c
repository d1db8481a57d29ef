/* Puts the front, the core and the links together, gives each its turn, and stops them in order. */
#include "service/service.h"

#include <stdlib.h>

#include "base/memory.h"
#include "core/json_out.h"
#include "service/doctor.h"
#include "service/state.h"
#include "service/stats.h"

#define MEMORY_WARNING_INTERVAL MINUTE

static bool is_linked(void *context, process_id process)
{
    const struct service *service = context;

    return links_include(&service->links, process);
}

static void add_stats(void *context, struct buffer *out, mono_time now)
{
    stats_add(context, out, now);
}

static void write_stats(void *context, struct buffer *out, mono_time now)
{
    out_begin(out);
    stats_add(context, out, now);
    out_end_object(out);
}

static void write_doctor(void *context, struct buffer *out, mono_time now)
{
    const struct service *service = context;

    doctor_report(service->store, out, now);
}

static struct users *users_of(const struct service_policy *policy)
{
    return users_new(policy->users, policy->user_count, policy->allow_anonymous);
}

struct service *service_new(const struct service_options *options, const struct service_host *host,
                            const char **error)
{
    struct service *service = must_allocate(sizeof *service);
    struct core_host core_host = {host->store, host->context, host->audit,
                                  service,     is_linked,     add_stats};
    struct front_host front_host = {&service->host.store, host->context, host->wake, service,
                                    write_stats,          write_doctor};

    service->core =
        core_new(&options->store, options->default_ttl, &options->hash_key, &core_host, error);
    if (service->core == NULL) {
        free(service);
        return NULL;
    }
    core_set_limits(service->core, options->policy.limits);
    service->host = *host;
    service->store = core_engine(service->core)->store;
    service->front =
        front_new(&front_host, users_of(&options->policy), core_backend(service->core),
                  &options->hash_key, store_process(service->store), !options->store.private_redis);
    service->web = web_new(service->front, host->wake, host->context);
    web_set_hosts(service->web, options->policy.web_hosts, options->policy.web_host_count);
    service->router = (struct router){.host = {&service->host.store, host->context, host->dial},
                                      .front = service->front,
                                      .core = service->core,
                                      .store = service->store};
    service->links.host = (struct links_host){&service->router, service->core, service->store,
                                              host->context, host->wake};
    memcpy(service->links.secret, options->store.link_secret, LINK_SECRET_SIZE);
    service->namespace = must_copy(options->namespace != NULL ? options->namespace : "");
    service->database = options->store.database;
    service->has_private_redis = options->store.private_redis;
    service->handover_until = FOREVER;
    return service;
}

void service_free(struct service *service)
{
    web_free(service->web);
    links_free(&service->links);
    front_free(service->front);
    core_free(service->core);
    free(service->namespace);
    free(service);
}

struct store *service_store(struct service *service)
{
    return service->store;
}

void service_set_policy(struct service *service, const struct service_policy *policy, mono_time now)
{
    core_set_limits(service->core, policy->limits);
    front_set_users(service->front, users_of(policy), now);
    web_set_hosts(service->web, policy->web_hosts, policy->web_host_count);
}

bool service_is_linked(const struct service *service)
{
    return service->router.linked;
}

bool service_has_stopped(const struct service *service)
{
    return store_state(service->store) == STORE_STOPPED && service->handover_until == FOREVER;
}

size_t service_population(const struct service *service)
{
    const struct locks *locks = core_engine(service->core)->locks;

    return locks_lease_count(locks) + locks_waiter_count(locks) +
           front_totals(service->front)->clients;
}

static void warn_of_memory(struct service *service, mono_time now)
{
    if (!throttle_once_in(&service->memory_warnings, MEMORY_WARNING_INTERVAL, now))
        return;
    host_log(&service->host.store, LEVEL_WARNING,
             "no lease or wait is added for now: %s; release some, or raise limits.memory",
             service->budget.level != MEMORY_ENOUGH ? "they fill this daemon's memory"
                                                    : "they fill a standby's memory");
}

void service_review_memory(struct service *service, size_t limit, struct heap_use heap,
                           mono_time now)
{
    struct memory_budget budget = memory_budget_review(&(struct memory_budget_facts){
        limit, heap.allocated, heap.occupied, front_buffered(service->front),
        service->has_private_redis ? core_stored_size(service->core) : 0});
    enum memory_level level = budget.level;

    service->memory_limit = limit;
    service->budget = budget;
    if (level == MEMORY_ENOUGH && !links_have_memory_for(&service->links, budget.used))
        level = MEMORY_FULL;
    if (level != MEMORY_ENOUGH)
        warn_of_memory(service, now);
    if (level == MEMORY_EXHAUSTED)
        links_shed(&service->links);
    if (service->router.linked)
        uplink_report_memory(service->router.uplink, budget.available,
                             budget.level != MEMORY_ENOUGH);
    core_set_memory(service->core, level);
    store_set_frugal(service->store, budget.frugal);
    front_set_buffer_limit(service->front,
                           level == MEMORY_EXHAUSTED ? budget.for_buffers / 2 : budget.for_buffers);
}

bool service_affords_connections(const struct service *service, size_t size)
{
    return service->budget.level != MEMORY_EXHAUSTED || size < service->budget.for_buffers / 2;
}

size_t service_read_size(const struct service *service)
{
    return front_read_size(service->front);
}

void service_set_auditing(struct service *service, bool on)
{
    core_set_auditing(service->core, on);
}

void service_dial_failed(struct service *service, bool refused, const char *why, mono_time now)
{
    router_dial_failed(&service->router, refused, why, now);
}

static void let_clients_go(struct service *service, mono_time now)
{
    service->handover_until = FOREVER;
    core_stop(service->core, true);
    router_stop(&service->router);
    front_close(service->front, now);
}

/* A leader first takes its clients' requests to its successor, where their places are then saved.
 */
void service_stop(struct service *service, mono_time now)
{
    bool hands_over = !service->stopping && store_is_leading(service->store) &&
                      store_leader(service->store)->heirs.count > 0;

    service->stopping = true;
    if (hands_over) {
        service->handover_until = now + STORE_TIMEOUT;
        core_stop(service->core, false);
    } else {
        let_clients_go(service, now);
    }
    store_stop(service->store, now);
}

/* A core that has lost the lead has results that are only its excuses, so those go nowhere. */
static mono_time route_and_deliver(struct service *service, mono_time now)
{
    links_review(&service->links, now);

    mono_time next = router_tick(&service->router, now);

    if (service->handover_until != FOREVER &&
        (service->router.linked || now >= service->handover_until)) {
        let_clients_go(service, now);
        next = now;
    }
    core_deliver(service->core, now);
    return time_min(next, service->handover_until);
}

mono_time service_tick(struct service *service, mono_time now)
{
    mono_time next = route_and_deliver(service, now);

    next = time_min(next, front_tick(service->front, now));
    core_set_replaying(service->core, front_is_replaying(service->front));
    next = time_min(next, core_tick(service->core, now));
    next = time_min(next, route_and_deliver(service, now));
    next = time_min(next, web_tick(service->web, now));
    next = time_min(next, links_flush(&service->links, now));
    return core_is_busy(service->core) || front_is_busy(service->front) ? now : time_max(next, now);
}
