#include "os/worker.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/memory.h"

struct worker {
    void (*run)(void *context);
    void *context;
    int done_fd;
    bool has_thread;
    pthread_t thread;
    pthread_mutex_t mutex; /* guards what follows */
    pthread_cond_t changed;
    bool busy;
    bool closing;
};

static void *work(void *context)
{
    struct worker *worker = context;

    (void)pthread_mutex_lock(&worker->mutex);
    while (!worker->closing) {
        if (!worker->busy) {
            (void)pthread_cond_wait(&worker->changed, &worker->mutex);
            continue;
        }
        (void)pthread_mutex_unlock(&worker->mutex);
        worker->run(worker->context);
        (void)pthread_mutex_lock(&worker->mutex);
        worker->busy = false;
        (void)pthread_cond_broadcast(&worker->changed);
        if (worker->done_fd >= 0)
            (void)eventfd_write(worker->done_fd, 1);
    }
    (void)pthread_mutex_unlock(&worker->mutex);
    return NULL;
}

static void start_thread(struct worker *worker)
{
    sigset_t all;
    sigset_t before;

    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &before);
    worker->has_thread = pthread_create(&worker->thread, NULL, work, worker) == 0;
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
}

struct worker *worker_new(void (*run)(void *context), void *context, int done_fd)
{
    struct worker *worker = must_allocate(sizeof *worker);

    worker->run = run;
    worker->context = context;
    worker->done_fd = done_fd;
    (void)pthread_mutex_init(&worker->mutex, NULL);
    (void)pthread_cond_init(&worker->changed, NULL);
    return worker;
}

bool worker_start(struct worker *worker)
{
    if (!worker->has_thread)
        start_thread(worker);
    if (!worker->has_thread)
        return false;
    (void)pthread_mutex_lock(&worker->mutex);
    worker->busy = true;
    (void)pthread_mutex_unlock(&worker->mutex);
    (void)pthread_cond_broadcast(&worker->changed);
    return true;
}

bool worker_await(struct worker *worker, duration timeout)
{
    struct timespec limit;
    int error = timeout > 0 ? 0 : ETIMEDOUT;

    (void)clock_gettime(CLOCK_MONOTONIC, &limit);
    limit.tv_sec += (timeout + SECOND - 1) / SECOND;
    (void)pthread_mutex_lock(&worker->mutex);
    while (worker->busy && error == 0)
        error = pthread_cond_clockwait(&worker->changed, &worker->mutex, CLOCK_MONOTONIC, &limit);

    bool idle = !worker->busy;
    (void)pthread_mutex_unlock(&worker->mutex);
    return idle;
}

void worker_free(struct worker *worker)
{
    (void)pthread_mutex_lock(&worker->mutex);
    worker->closing = true;
    (void)pthread_cond_broadcast(&worker->changed);
    (void)pthread_mutex_unlock(&worker->mutex);
    if (worker->has_thread)
        (void)pthread_join(worker->thread, NULL);
    (void)pthread_cond_destroy(&worker->changed);
    (void)pthread_mutex_destroy(&worker->mutex);
    free(worker);
}
