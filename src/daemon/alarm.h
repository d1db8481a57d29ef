/*
 * Wakes the loop on the clock that leases use. libevent's own timers are either 4 ms coarse or
 * cost a system call in every pass.
 */
#ifndef DAEMON_ALARM_H
#define DAEMON_ALARM_H

#include <event2/event.h>

#include "base/types.h"

struct alarm {
    struct event *event;
    mono_time set_for; /* FOREVER once it has rung */
};

/* Returns false with errno set. */
bool alarm_open(struct alarm *alarm, struct event_base *base);

/* Accepts a zeroed alarm. */
void alarm_close(struct alarm *alarm);

/* An alarm that is set for earlier stays so: one idle pass is cheaper than moving it every time. */
void alarm_ring_by(struct alarm *alarm, mono_time at);

#endif
