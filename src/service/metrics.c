#include "service/metrics.h"

#include <inttypes.h>

#include "service/describe.h"
#include "service/metric_text.h"
#include "service/state.h"

static const duration bounds[HISTOGRAM_BOUNDS] = {MILLISECOND / 4,
                                                  MILLISECOND,
                                                  5 * MILLISECOND,
                                                  10 * MILLISECOND,
                                                  25 * MILLISECOND,
                                                  50 * MILLISECOND,
                                                  100 * MILLISECOND,
                                                  250 * MILLISECOND,
                                                  500 * MILLISECOND,
                                                  SECOND,
                                                  5 * SECOND / 2,
                                                  5 * SECOND,
                                                  10 * SECOND,
                                                  30 * SECOND,
                                                  MINUTE,
                                                  5 * MINUTE,
                                                  30 * MINUTE,
                                                  HOUR};

void histogram_add(struct histogram *histogram, duration time)
{
    size_t bucket = 0;

    while (bucket < HISTOGRAM_BOUNDS && time > bounds[bucket])
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum += (double)time_max(time, 0);
}

uint64_t metrics_lost(const struct metrics *metrics)
{
    return metrics->endings[LEASE_EXPIRED] + metrics->endings[LEASE_REVOKED] +
           metrics->endings[LEASE_MAX_HOLD];
}

static void histogram(struct buffer *out, const char *name, const struct histogram *times,
                      const char *help)
{
    uint64_t count = 0;

    metric_introduce(out, "histogram", name, help);
    for (size_t i = 0; i < HISTOGRAM_BOUNDS; i++) {
        count += times->counts[i];
        buffer_printf(out, "picket_%s_bucket{le=\"%g\"} %" PRIu64 "\n", name,
                      (double)bounds[i] / SECOND, count);
    }
    count += times->counts[HISTOGRAM_BOUNDS];
    buffer_printf(out, "picket_%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
    buffer_printf(out, "picket_%s_sum %.6f\n", name, times->sum / SECOND);
    buffer_printf(out, "picket_%s_count %" PRIu64 "\n", name, count);
}

static void write_lock_metrics(const struct service *service, struct buffer *out)
{
    const struct metrics *metrics = &service->metrics;

    metric_counter(out, "lock_acquire_total", metrics->acquires,
                   "ACQUIRE requests that reached the lock table, granted or not.");
    metric_counter(out, "lock_acquire_fail_total", metrics->failures,
                   "ACQUIRE requests that ended without a lease, timeouts included.");
    metric_counter(out, "lock_acquire_timeout_total", metrics->timeouts,
                   "ACQUIRE requests whose wait ran out.");
    metric_counter(out, "lock_grant_total", metrics->grants, "Leases granted.");
    metric_counter(out, "lock_renew_total", metrics->renewals, "Leases renewed.");
    metric_counter(out, "lock_reclaim_total", metrics->reclaims,
                   "Unconfirmed leases that their holders reclaimed.");
    metric_counter(out, "lock_lost_total", metrics_lost(metrics),
                   "Leases that expired, were revoked or reached their max_hold.");
    metric_introduce(out, "counter", "lock_end_total", "Leases that ended, by reason.");
    for (unsigned i = 0; i < COUNT_OF(metrics->endings); i++)
        buffer_printf(out, "picket_lock_end_total{reason=\"%s\"} %" PRIu64 "\n",
                      lease_end_name((enum lease_end)i), metrics->endings[i]);
    histogram(out, "lock_wait_seconds", &metrics->waits, "Time from a request to its grant.");
    histogram(out, "lock_hold_seconds", &metrics->holds, "Time from a grant to its end.");
    metric_gauge(out, "leases", (double)locks_lease_count(service->locks), "Leases held now.");
    metric_gauge(out, "waiters", (double)locks_waiter_count(service->locks),
                 "Requests waiting now.");
}

static void write_client_metrics(const struct service *service, struct buffer *out)
{
    metric_counter(out, "auth_fail_total", service->metrics.auth_failures,
                   "Wrong users or secrets.");
    metric_introduce(out, "counter", "errors_total", "ERR replies, by code.");
    for (unsigned i = 0; i < ERROR_CODE_COUNT; i++)
        buffer_printf(out, "picket_errors_total{code=\"%s\"} %" PRIu64 "\n",
                      error_code_name((enum error_code)i), service->metrics.errors[i]);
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
    histogram(out, "commit_seconds", &service->metrics.commits,
              "Time from sending a commit to its confirmation.");
}

void service_metrics(const struct service *service, struct buffer *out, mono_time now)
{
    metric_introduce(out, "gauge", "build_info", "The daemon's version.");
    buffer_printf(out, "picket_build_info{version=\"%s\"} 1\n", PICKET_VERSION);
    write_lock_metrics(service, out);
    write_client_metrics(service, out);
    write_store_metrics(service, out, now);
}
