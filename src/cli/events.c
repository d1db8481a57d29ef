#include "cli/events.h"

#include <poll.h>
#include <signal.h>
#include <sys/timerfd.h>
#include <unistd.h>

bool events_open(struct events *events, const sigset_t *signals)
{
    events->signals = signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK);

    /* Unlike poll's own timeout, this one counts the time that the machine is suspended. */
    events->timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC);
    return events->signals >= 0 && events->timer >= 0;
}

struct itimerspec alarm_at(mono_time at)
{
    at = time_max(at, 1); /* zero would turn the timer off */
    return (struct itimerspec){.it_value = {at / SECOND, at % SECOND * 1000}};
}

bool events_wait(const struct events *events, int input, mono_time until)
{
    struct itimerspec alarm = alarm_at(until);
    struct pollfd sources[] = {
        {.fd = input, .events = POLLIN},
        {.fd = events->signals, .events = POLLIN},
        {.fd = events->timer, .events = POLLIN},
    };

    timerfd_settime(events->timer, TFD_TIMER_ABSTIME, &alarm, NULL);
    return poll(sources, COUNT_OF(sources), -1) > 0 && sources[0].revents != 0;
}

bool events_take_signal(const struct events *events, struct signalfd_siginfo *signal)
{
    return read(events->signals, signal, sizeof *signal) == sizeof *signal;
}

void raise_default(int number)
{
    sigset_t only;
    sigset_t before;

    sigemptyset(&only);
    sigaddset(&only, number);
    (void)signal(number, SIG_DFL);
    kill(getpid(), number);
    pthread_sigmask(SIG_UNBLOCK, &only, &before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
