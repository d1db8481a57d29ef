/* What the library needs of threads. */
#ifndef CLIENT_THREADS_H
#define CLIENT_THREADS_H

#include <pthread.h>
#include <time.h>

#include "base/types.h"

/* The new thread blocks every signal, which stay the program's business. Returns 0 or an errno. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* Names the calling thread. Unlike a pthread_t, the number is never given to a later one. */
uint64_t thread_serial(void);

/* Like pthread_cond_timedwait(), on the clock of clock_now(). */
void thread_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, mono_time until);

struct timespec timespec_of(duration length);

#endif
