#include "daemon/alarm.h"

#include <sys/timerfd.h>
#include <unistd.h>

#include "base/memory.h"
#include "os/clock.h"

static void on_ring(evutil_socket_t fd, short what, void *context)
{
    struct alarm *alarm = context;

    (void)fd;
    (void)what;
    alarm->set_for = FOREVER;
}

bool alarm_open(struct alarm *alarm, struct event_base *base)
{
    int fd = timerfd_create(CLOCK_BOOTTIME, TFD_NONBLOCK | TFD_CLOEXEC);

    if (fd < 0)
        return false;

    /* Watched on the edge, the timer never needs to be read. */
    alarm->event = event_new(base, fd, EV_READ | EV_PERSIST | EV_ET, on_ring, alarm);
    if (alarm->event == NULL)
        out_of_memory();
    alarm->set_for = FOREVER;
    return event_add(alarm->event, NULL) == 0;
}

void alarm_close(struct alarm *alarm)
{
    if (alarm->event == NULL)
        return;

    int fd = event_get_fd(alarm->event);
    event_free(alarm->event);
    (void)close(fd);
}

void alarm_ring_by(struct alarm *alarm, mono_time at)
{
    if (at >= alarm->set_for)
        return;

    /* Relative, because libfaketime takes any absolute time for one on the wall clock. */
    duration wait = time_max(at - clock_now(), 1);
    struct itimerspec when = {
        .it_value = {.tv_sec = wait / SECOND, .tv_nsec = wait % SECOND * 1000}};
    if (timerfd_settime(event_get_fd(alarm->event), 0, &when, NULL) == 0)
        alarm->set_for = at;
}
