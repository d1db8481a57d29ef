#include "client/threads.h"

#include <signal.h>
#include <stdatomic.h>

#include "os/clock.h"

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    int error;

    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &before);
    error = pthread_create(thread, NULL, run, argument);
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

uint64_t thread_serial(void)
{
    static _Atomic uint64_t last;
    static _Thread_local uint64_t serial;

    if (serial == 0)
        serial = ++last;
    return serial;
}

struct timespec timespec_of(duration length)
{
    length = time_max(length, 0);
    return (struct timespec){(time_t)(length / SECOND), (long)(length % SECOND * 1000)};
}

void thread_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, mono_time until)
{
    struct timespec end;

    if (until >= FOREVER) {
        (void)pthread_cond_wait(condition, mutex);
        return;
    }
    (void)clock_gettime(CLOCK_MONOTONIC, &end);
    end = timespec_of(end.tv_sec * SECOND + end.tv_nsec / 1000 + until - clock_now());
    (void)pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &end);
}
