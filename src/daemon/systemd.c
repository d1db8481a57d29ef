#include "daemon/systemd.h"

#include <stdlib.h>
#include <systemd/sd-daemon.h>

#include "server/status.h"

#define STATUS_INTERVAL SECOND

/* A daemon that still waits for Redis after this long counts as started: it will go on trying. */
#define START_TIMEOUT (2 * SECOND)

void systemd_init(struct systemd *systemd, mono_time now)
{
    uint64_t watchdog = 0;

    *systemd = (struct systemd){.present = getenv("NOTIFY_SOCKET") != NULL,
                                .ready_by = now + START_TIMEOUT,
                                .interval = STATUS_INTERVAL};
    if (sd_watchdog_enabled(false, &watchdog) > 0 && watchdog / 3 < (uint64_t)STATUS_INTERVAL)
        systemd->interval = (duration)(watchdog / 3);
}

static void report(struct systemd *systemd, struct service *service, mono_time now)
{
    struct store_status status;
    struct buffer line = {0};

    systemd->reported_link = service_is_linked(service);
    store_status(service_store(service), &status, now);
    status_describe(&status, systemd->reported_link, &line);

    bool has_role = status.state != STORE_WAITING && status.state != STORE_STOPPED;
    bool becomes_ready = !systemd->ready && (has_role || now >= systemd->ready_by);
    (void)sd_notifyf(false, "%sSTATUS=%.*s\nWATCHDOG=1", becomes_ready ? "READY=1\n" : "",
                     TEXT_ARGS(buffer_text(&line)));
    buffer_free(&line);
    systemd->ready = systemd->ready || becomes_ready;
    systemd->reported = status.state;
    systemd->report_at = now + systemd->interval;
}

mono_time systemd_tick(struct systemd *systemd, struct service *service, mono_time now)
{
    if (!systemd->present)
        return FOREVER;
    if (now >= systemd->report_at || store_state(service_store(service)) != systemd->reported ||
        service_is_linked(service) != systemd->reported_link)
        report(systemd, service, now);
    return systemd->report_at;
}

void systemd_reloading(const struct systemd *systemd)
{
    if (systemd->ready)
        (void)sd_notify(false, "RELOADING=1");
}

void systemd_reloaded(const struct systemd *systemd)
{
    if (systemd->ready)
        (void)sd_notify(false, "READY=1");
}

void systemd_stopping(struct systemd *systemd)
{
    (void)sd_notify(false, "STOPPING=1\nSTATUS=stopping");
    systemd->present = false;
}
