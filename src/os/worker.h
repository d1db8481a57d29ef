/* A thread that does one job at a time, so that no disk holds up the loop. Jobs must not log. */
#ifndef OS_WORKER_H
#define OS_WORKER_H

#include "base/types.h"

struct worker;

/* Unless `done_fd` is -1, it is an eventfd that is signalled after each job. */
struct worker *worker_new(void (*run)(void *context), void *context, int done_fd);

/* What the job uses is the thread's until worker_await() is true. False if no thread can start. */
bool worker_start(struct worker *worker);

/* Whether no job is running, or the running one ends within `timeout`. */
bool worker_await(struct worker *worker, duration timeout);

/* Only while no job is running. */
void worker_free(struct worker *worker);

#endif
