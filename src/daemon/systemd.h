/* Tells systemd what the daemon is doing, and feeds its watchdog. Without systemd it does nothing.
 */
#ifndef DAEMON_SYSTEMD_H
#define DAEMON_SYSTEMD_H

#include "service/service.h"

struct systemd {
    bool present;
    bool ready;
    mono_time ready_by;
    duration interval;
    mono_time report_at;
    enum store_state reported;
    bool reported_link;
};

void systemd_init(struct systemd *systemd, mono_time now);

/* Call it in every pass. Returns when it next has work. */
mono_time systemd_tick(struct systemd *systemd, struct service *service, mono_time now);

void systemd_reloading(const struct systemd *systemd);
void systemd_reloaded(const struct systemd *systemd);
void systemd_stopping(struct systemd *systemd);

#endif
