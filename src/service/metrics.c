/* The metrics of the locks, the clients and the store. */
#include <inttypes.h>

#include "service/metric_text.h"
#include "service/state.h"

static void histogram(struct buffer *out, const char *name, const struct histogram *times,
                      const char *help)
{
    uint64_t count = 0;

    metric_introduce(out, "histogram", name, help);
    for (size_t i = 0; i < HISTOGRAM_BOUNDS; i++) {
        count += times->counts[i];
        buffer_printf(out, "picket_%s_bucket{le=\"%g\"} %" PRIu64 "\n", name,
                      (double)histogram_bounds[i] / SECOND, count);
    }
    count += times->counts[HISTOGRAM_BOUNDS];
    buffer_printf(out, "picket_%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
    buffer_printf(out, "picket_%s_sum %.6f\n", name, times->sum / SECOND);
    buffer_printf(out, "picket_%s_count %" PRIu64 "\n", name, count);
}

static void write_lock_metrics(const struct service *service, struct buffer *out, mono_time now)
{
    const struct engine *engine = core_engine(service->core);
    const struct totals *totals = &engine->totals;

    metric_counter(out, "lock_acquire_total", totals->acquires,
                   "ACQUIRE requests that reached the lock table, granted or not.");
    metric_counter(out, "lock_acquire_fail_total", totals->failures,
                   "ACQUIRE requests that ended without a lease, timeouts included.");
    metric_counter(out, "lock_acquire_timeout_total", totals->timeouts,
                   "ACQUIRE requests whose wait ran out.");
    metric_counter(out, "deadlocks_total", totals->deadlocks,
                   "Requests that were refused to break a deadlock.");
    metric_counter(out, "lock_grant_total", totals->grants, "Leases granted.");
    metric_counter(out, "lock_renew_total", totals->renewals, "Leases renewed.");
    metric_counter(out, "lock_reclaim_total", totals->reclaims,
                   "Unconfirmed leases that their holders reclaimed.");
    metric_counter(out, "lock_lost_total", totals_lost(totals),
                   "Leases that expired, were revoked or reached their max_hold.");
    metric_introduce(out, "counter", "lock_end_total", "Leases that ended, by reason.");
    for (unsigned i = 0; i < COUNT_OF(totals->endings); i++)
        buffer_printf(out, "picket_lock_end_total{reason=\"%s\"} %" PRIu64 "\n",
                      lease_end_name((enum lease_end)i), totals->endings[i]);
    histogram(out, "lock_wait_seconds", &totals->waits, "Time from a request to its grant.");
    histogram(out, "lock_hold_seconds", &totals->holds, "Time from a grant to its end.");
    metric_gauge(out, "leases", (double)locks_lease_count(engine->locks), "Leases held now.");
    metric_gauge(out, "waiters", (double)locks_waiter_count(engine->locks),
                 "Requests waiting for a lock now.");
    metric_gauge(out, "watches", (double)locks_watch_count(engine->locks),
                 "CHECK and WATCH requests waiting now.");
    metric_gauge(out, "oldest_holder_seconds", (double)engine_longest_hold(engine, now) / SECOND,
                 "Age of the oldest lease that is not pinned.");
    metric_gauge(out, "oldest_waiter_seconds", (double)engine_longest_wait(engine, now) / SECOND,
                 "Age of the oldest request that waits for a lock.");
}

static void write_client_metrics(const struct service *service, struct buffer *out)
{
    metric_counter(out, "auth_fail_total", front_totals(service->front)->auth_failures,
                   "Wrong users or secrets.");
    metric_introduce(out, "counter", "errors_total", "ERR replies, by code.");
    for (unsigned i = 0; i < ERROR_CODE_COUNT; i++)
        buffer_printf(out, "picket_errors_total{code=\"%s\"} %" PRIu64 "\n",
                      error_code_name((enum error_code)i), front_totals(service->front)->errors[i]);
}

static void write_memory_metrics(const struct service *service, struct buffer *out)
{
    metric_gauge(out, "memory_limit_bytes", (double)service->memory_limit,
                 "limits.memory, or its default.");
    metric_gauge(out, "memory_available_bytes", (double)service->budget.available,
                 "The part of that for leases, waits and connections.");
    metric_gauge(out, "memory_used_bytes", (double)service->budget.used,
                 "What those take, with what is set aside for them in the private Redis.");
    metric_gauge(out, "buffer_bytes", (double)front_buffered(service->front),
                 "Clients' unanswered requests and unsent replies.");
    metric_counter(out, "evictions_total", front_totals(service->front)->evictions,
                   "Connections closed because buffers had used up their share of memory.");
}

static void write_store_metrics(const struct service *service, struct buffer *out, mono_time now)
{
    struct store_status status;

    store_status(service->store, &status, now);

    bool in_grace = status.state == STORE_GRACE;

    metric_gauge(out, "leader", status.leading, "1 if this daemon leads, 0 on a standby.");
    metric_gauge(out, "serving", status.state == STORE_SERVING,
                 "1 while this daemon grants locks.");
    metric_gauge(out, "heir", status.heir,
                 "1 on a standby that can take over without a grace period.");
    metric_gauge(out, "linked", service->router.linked,
                 "1 on a standby that passes its clients' requests on to the leader.");
    metric_gauge(out, "redis_up", status.in_touch,
                 "1 while Redis answers and is the confirmed primary.");
    metric_gauge(out, "grace", in_grace, "1 during a grace period.");
    metric_gauge(out, "grace_remaining_seconds", in_grace ? (double)status.grace_left / SECOND : 0,
                 "Time until the grace period ends.");
    metric_counter(out, "grace_periods_total", status.grace_periods, "Grace periods entered.");
    metric_counter(out, "takeovers_total", status.takeovers,
                   "Times that this daemon became the leader.");
    metric_counter(out, "repairs_total", status.repairs, "Rewrites of Redis from memory.");
    metric_counter(out, "compactions_total", status.compactions, "Compactions of the log.");
    metric_gauge(out, "log_bytes", (double)status.log_bytes, "About what the log takes in Redis.");
    metric_counter(out, "commits_total", status.commits, "Commits to Redis, heartbeats included.");
    histogram(out, "commit_seconds", &core_engine(service->core)->totals.commits,
              "Time from sending a commit to its confirmation.");
}

void service_metrics(const struct service *service, struct buffer *out, mono_time now)
{
    metric_introduce(out, "gauge", "build_info", "The daemon's version.");
    buffer_printf(out, "picket_build_info{version=\"%s\"} 1\n", PICKET_VERSION);
    write_lock_metrics(service, out, now);
    write_client_metrics(service, out);
    write_memory_metrics(service, out);
    write_store_metrics(service, out, now);
}
