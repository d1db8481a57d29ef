/*
 * A command can change its lease's label with `picket renew --owner`, but it is the wrapper that
 * reclaims the lease after a loss of data. So a thread watches the lock, and tells the library.
 */
#ifndef CLI_LABEL_H
#define CLI_LABEL_H

#include <picket.h>
#include <pthread.h>

/* A zeroed one is stopped. */
struct label_watch {
    struct picket *client;
    struct picket_lock *lock;
    const char *name;
    struct picket_canceller *canceller;
    pthread_t thread;
    bool started;
};

/* The thread inherits the caller's signal mask. If it cannot start, the first label stays. */
void label_watch_start(struct label_watch *watch, struct picket *client, struct picket_lock *lock,
                       const char *name);

/* Call it before the lock is freed. */
void label_watch_stop(struct label_watch *watch);

#endif
