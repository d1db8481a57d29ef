/* The metrics of the process. Those of locks and of the store come from the service. */
#include "daemon/daemon.h"

static void add(struct buffer *out, const char *type, const char *name, const char *help,
                double value)
{
    buffer_printf(out, "# HELP picket_%s %s\n# TYPE picket_%s %s\npicket_%s %.16g\n", name, help,
                  name, type, name, value);
}

static void gauge(struct buffer *out, const char *name, const char *help, double value)
{
    add(out, "gauge", name, help, value);
}

static void counter(struct buffer *out, const char *name, const char *help, uint64_t value)
{
    add(out, "counter", name, help, (double)value);
}

static double seconds(duration time)
{
    return (double)time / (double)SECOND;
}

static void add_connections(struct buffer *out, struct server_status status)
{
    gauge(out, "connections", "Open client connections.", (double)status.connections);
    gauge(out, "connections_limit", "The most connections that the daemon takes.",
          (double)status.connection_limit);
    counter(out, "connections_accepted_total", "Connections accepted.", status.accepted);
    counter(out, "connections_refused_total", "Connections refused at the limit.", status.refused);
    counter(out, "tls_handshake_failures_total", "TLS handshakes that failed or took too long.",
            status.failed_handshakes);
}

static void add_loop(struct buffer *out, const struct loop_times *times)
{
    gauge(out, "loop_longest_pass_seconds", "The longest pass of the event loop since the start.",
          seconds(times->longest));
    counter(out, "loop_passes_total", "Passes of the event loop.", times->passes);
    counter(out, "loop_slow_passes_total", "Passes that took over 10 ms.", times->slow_passes);
    add(out, "counter", "loop_busy_seconds_total", "Time that the event loop spent working.",
        seconds(times->busy));
}

void daemon_metrics(void *context, struct buffer *out)
{
    const struct daemon *daemon = context;
    struct audit_status audit = audit_status(daemon->audit);

    add_connections(out, server_status(daemon->server));
    add_loop(out, &daemon->times);
    counter(out, "audit_dropped_total", "Audit records dropped because the file fell behind.",
            audit.dropped);
    gauge(out, "audit_failing", "1 while the audit file cannot be opened or written.",
          audit.failing);
    counter(out, "log_dropped_total", "Log lines dropped because standard error took no more.",
            log_dropped());
    gauge(out, "reload_failed", "1 if the latest reload was refused.", daemon->reload_failed);
    gauge(out, "start_time_seconds", "When the daemon started, since 1970.",
          seconds(daemon->started));
}
