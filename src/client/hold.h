/*
 * A lock that the program holds: its deadline, its renewals and the watch for its loss.
 * Everything but hold_new() and hold_free() needs the client's mutex.
 */
#ifndef CLIENT_HOLD_H
#define CLIENT_HOLD_H

#include "client/driver.h"

/* One name of a lock, as reentry.c indexes it. */
struct name_claim {
    uint64_t thread;
    const char *name;
    struct picket_lock *lock;
    bool indexed;
};

struct picket_lock {
    struct picket *client;
    token token;
    int slot;
    bool shared;
    uint32_t limit;
    bool has_watchdog;
    int64_t keep_ms;
    picket_loss_callback *on_loss;
    void *context;

    /* Read without the mutex. */
    _Atomic mono_time safe_until;
    const char *_Atomic loss;

    size_t depth; /* acquisitions not yet released */
    duration ttl; /* as last told */
    mono_time hold_ends_at;
    mono_time renew_at;
    mono_time watch_at;
    uint64_t kept_by; /* the connection that `keep` is bound to */
    struct call renewal;
    struct call watch;
    struct buffer renewal_request;
    struct buffer watch_request;
    LIST_ENTRY(picket_lock) among_locks;

    bool awaits_callback;
    TAILQ_ENTRY(picket_lock) among_losses;

    size_t name_count;
    struct name_claim claims[];
};

static inline const char *hold_name(const struct picket_lock *lock)
{
    return lock->claims[0].name;
}

/* Returns NULL without memory. */
struct picket_lock *hold_new(struct picket *client, const char *name,
                             const struct picket_acquire_options *options);
void hold_free(struct picket_lock *lock);

/* Starts looking after the lease that `grant` was given. */
void hold_begin(struct picket_lock *lock, const struct caller *grant, int64_t max_hold_ms);

/* Stops for good, and waits for a callback that is running. */
void hold_end(struct picket_lock *lock);

/* Takes the answer to a RENEW or CHECK that the program asked for. */
void hold_confirm(struct picket_lock *lock, const struct caller *caller, bool binds_keep);

/* When the server has surely ended the lease, if nothing renews it. */
mono_time hold_gone_by(const struct picket_lock *lock, mono_time now);

/* Renews, watches and gives up locks, as is due. Returns when to call again. */
mono_time holds_tend(struct picket *client, mono_time now);

#endif
