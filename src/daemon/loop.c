/*
 * One pass of the loop: what clients and Redis sent is read, to a budget, the service's tick sends
 * the next commit, and only then are replies written, so that Redis works while the daemon writes.
 */
#include "daemon/daemon.h"

#include "daemon/allocator.h"
#include "os/clock.h"

/* How long clients may take to collect their last replies once the service has stopped. */
#define LAST_REPLIES_TIME SECOND

static void begin_stopping(struct daemon *daemon)
{
    daemon->stopping = true;
    log_info("stopping");
    systemd_stopping(&daemon->systemd);
    server_stop(daemon->server);
    sockets_close(&daemon->listeners.clients);
    http_report_stopping(daemon->http);
}

static void obey_signals(struct daemon *daemon)
{
    for (; daemon->stops_wanted > 0; daemon->stops_wanted--) {
        if (!daemon->stopping)
            begin_stopping(daemon);
        service_stop(daemon->service, clock_now());
    }
    if (daemon->reload_wanted && !daemon->stopping)
        daemon_reload(daemon);
    daemon->reload_wanted = false;
}

static mono_time tick_service(struct daemon *daemon)
{
    mono_time now = clock_now();

    service_review_memory(daemon->service, daemon->memory_limit, allocator_use(), now);
    return service_tick(daemon->service, now);
}

/* Returns when there is next work to do. */
static mono_time finish_pass(struct daemon *daemon)
{
    server_catch_up(daemon->server);

    mono_time next = tick_service(daemon);

    /* Writing makes room for requests that were held back, and closing hands locks on. */
    if (server_flush(daemon->server, clock_now()))
        next = tick_service(daemon);

    mono_time now = clock_now();
    struct server_status server = server_status(daemon->server);

    poller_follow(&daemon->poller, server.reads, server.writes, now);
    next = time_min(next, server_next_deadline(daemon->server));
    next = time_min(next, audit_tick(daemon->audit, now));
    return time_min(next, systemd_tick(&daemon->systemd, daemon->service, now));
}

static void record_pass(struct loop_times *times, mono_time now)
{
    duration length = now - times->busy_since;

    times->passes++;
    times->busy += length;
    times->slow_passes += length > SLOW_PASS;
    times->longest = time_max(times->longest, length);
    times->busy_since = FOREVER;
}

static bool wait_for_events(struct daemon *daemon, mono_time until)
{
    mono_time now = clock_now();
    int mode = EVLOOP_ONCE;

    record_pass(&daemon->times, now);

    /* While it polls, Redis or a client may need this core. */
    if (until <= now ||
        (poller_wants_to_poll(&daemon->poller, now) && yield_briefly(&daemon->yielder, now)))
        mode |= EVLOOP_NONBLOCK;
    else
        alarm_ring_by(&daemon->alarm, until);
    if (event_base_loop(daemon->base, mode) != 0) {
        log_error("the event loop failed");
        return false;
    }
    daemon->times.busy_since = time_min(time_min(daemon->times.busy_since, clock_now()),
                                        server_status(daemon->server).busy_since);
    return true;
}

static bool report_failure(struct daemon *daemon)
{
    struct store_status status;

    store_status(service_store(daemon->service), &status, clock_now());
    if (status.failed)
        log_error("cannot go on: %s", status.problem);
    return status.failed;
}

static bool is_alone(const struct daemon *daemon)
{
    struct server_status status = server_status(daemon->server);

    return status.connections == 0 && status.links == 0;
}

bool daemon_run(struct daemon *daemon)
{
    mono_time leave_by = FOREVER;
    mono_time next;

    daemon->times.busy_since = clock_now();
    do {
        obey_signals(daemon);
        next = finish_pass(daemon);
        if (!service_has_stopped(daemon->service))
            continue;
        if (!daemon->stopping) {
            daemon->stops_wanted++;
            next = 0;
        } else if (is_alone(daemon) || clock_now() >= leave_by) {
            return !report_failure(daemon);
        }
        leave_by = time_min(leave_by, clock_now() + LAST_REPLIES_TIME);
    } while (wait_for_events(daemon, time_min(next, leave_by)));
    return false;
}
