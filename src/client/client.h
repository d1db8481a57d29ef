/*
 * The inside of a client. One mutex guards all of it, and is never held across anything that
 * blocks.
 *
 * Whichever thread needs a reply polls the connection itself, as the "driver", and hands other
 * threads' replies to them; so a lone caller involves no second thread. The "renewer" thread renews
 * leases and watches their deadlines, and drives only while no caller does. Loss callbacks have a
 * third thread, so that a slow one cannot cost another lease.
 */
#ifndef CLIENT_CLIENT_H
#define CLIENT_CLIENT_H

#include <stdatomic.h>

#include "client/exchange.h"
#include "client/threads.h"

#define THREAD_BUCKETS 256

struct picket_canceller {
    struct picket *client;
    atomic_bool cancelled;
};

struct background_thread {
    pthread_t thread;
    bool started;
    pthread_cond_t wake;
};

struct picket {
    pthread_mutex_t mutex;
    duration timeout;
    char default_owner[OWNER_MAX + 1]; /* changes only in a forked child */
    bool closing;
    LIST_ENTRY(picket) in_process;
    struct exchange exchange;

    /* driver.c */
    int doorbell; /* an eventfd that interrupts the driver */
    atomic_bool rung;
    bool driven;          /* a thread is polling */
    mono_time poll_until; /* and means to stop then */
    mono_time called_at;  /* when a caller last left */
    TAILQ_HEAD(, caller) followers;
    size_t resuming; /* followers that have their answers and have yet to run */

    /* renewer.c */
    struct background_thread renewer;
    bool renewer_drives;
    mono_time renewer_until;
    mono_time tend_at; /* when locks and cleanups next need a look */

    /* hold.c, reentry.c, ownership.c and cleanup.c */
    LIST_HEAD(, picket_lock) locks;
    LIST_HEAD(, picket_lock) owned[THREAD_BUCKETS]; /* by thread */
    size_t watch_count;
    void *held_names;
    struct binding *binding; /* the newest; see binding.c */
    pthread_cond_t renewal_ended;
    LIST_HEAD(, cleanup) cleanups;

    /* notifier.c */
    struct background_thread notifier;
    TAILQ_HEAD(, picket_lock) losses;
    const struct picket_lock *notifying;
    pthread_cond_t notified;
};

/* Takes the mutex and puts off pthread_cancel(). Returns what client_leave() needs. */
static inline int client_enter(struct picket *client)
{
    int cancel_state;

    (void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    (void)pthread_mutex_lock(&client->mutex);
    return cancel_state;
}

static inline void client_leave(struct picket *client, int cancel_state)
{
    (void)pthread_mutex_unlock(&client->mutex);
    (void)pthread_setcancelstate(cancel_state, &cancel_state);
}

#endif
