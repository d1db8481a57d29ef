/* The metrics of the process. Those of locks and of the store come from the service. */
#include "daemon/daemon.h"

#include "service/metric_text.h"

static double seconds(duration time)
{
    return (double)time / (double)SECOND;
}

static void add_connections(struct buffer *out, struct server_status status)
{
    metric_gauge(out, "connections", (double)status.connections, "Open client connections.");
    metric_gauge(out, "link_connections", (double)status.links,
                 "Open connections to or from other daemons.");
    metric_gauge(out, "connections_limit", (double)status.connection_limit,
                 "The most connections that the daemon takes.");
    metric_counter(out, "connections_accepted_total", status.accepted, "Connections accepted.");
    metric_counter(out, "connections_refused_total", status.refused,
                   "Connections refused at the limit.");
    metric_counter(out, "tls_handshake_failures_total", status.failed_handshakes,
                   "TLS handshakes that failed or took too long.");
}

static void add_loop(struct buffer *out, const struct loop_times *times)
{
    metric_gauge(out, "loop_longest_pass_seconds", seconds(times->longest),
                 "The longest pass of the event loop since the start.");
    metric_counter(out, "loop_passes_total", times->passes, "Passes of the event loop.");
    metric_counter(out, "loop_slow_passes_total", times->slow_passes,
                   "Passes that took over 10 ms.");
    metric_introduce(out, "counter", "loop_busy_seconds_total",
                     "Time that the event loop spent working.");
    buffer_printf(out, "picket_loop_busy_seconds_total %.6f\n", seconds(times->busy));
}

void daemon_metrics(void *context, struct buffer *out)
{
    const struct daemon *daemon = context;
    struct audit_status audit = audit_status(daemon->audit);

    add_connections(out, server_status(daemon->server));
    add_loop(out, &daemon->times);
    metric_counter(out, "audit_dropped_total", audit.dropped,
                   "Audit records dropped because the file fell behind.");
    metric_gauge(out, "audit_failing", audit.failing,
                 "1 while the audit file cannot be opened or written.");
    metric_counter(out, "log_dropped_total", log_dropped(),
                   "Log lines dropped because standard error took no more.");
    metric_gauge(out, "reload_failed", daemon->reload_failed,
                 "1 if the latest reload was refused.");
    metric_gauge(out, "start_time_seconds", seconds(daemon->started),
                 "When the daemon started, since 1970.");
}
