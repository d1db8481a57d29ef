/*
 * A lock that the program holds: its deadline, its renewals and the watch for its loss.
 *
 * When a daemon in grace says that it cannot vouch for the lease, the next renewal is a RECLAIM. It
 * is sent only before the deadline, and counts only if its answer comes before the deadline too.
 * A later one may have rebuilt the lease after somebody else had held the lock, so a lapse with a
 * RECLAIM in doubt is final: nothing that the server says revives the lock. The connection goes
 * too, because a daemon in grace takes a RENEW on it for the word of a holder that is still in
 * time.
 *
 * Everything but hold_new() and hold_free() needs the client's mutex.
 */
#ifndef CLIENT_HOLD_H
#define CLIENT_HOLD_H

#include "client/driver.h"

/* Six random bits each. */
#define LOCK_ID_LENGTH 20

/* One name of a lock, as reentry.c indexes it. */
struct held_name {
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
    int64_t ttl_ms; /* as granted */
    int64_t keep_ms;
    bool is_attached; /* this process was never told its first deadline, so it may not reclaim */
    char owner[OWNER_MAX + 1];
    char id[LOCK_ID_LENGTH + 1];
    picket_loss_callback *on_loss;
    void *context;

    /* Read without the mutex. */
    _Atomic mono_time safe_until;
    _Atomic mono_time pinned_until;
    const char *_Atomic loss;

    size_t depth;          /* acquisitions not yet released */
    duration ttl;          /* as last told */
    mono_time max_hold_at; /* the grant plus `max_hold` */
    mono_time nears_max_hold_at;
    mono_time min_hold_until;
    mono_time renew_at;
    mono_time retry_at; /* after a renewal that failed */
    mono_time watch_at;

    uint64_t kept_by; /* the connection that `keep` is bound to */
    mono_time kept_until;
    struct binding *binding;

    bool unconfirmed;      /* the next renewal is a RECLAIM */
    bool reclaim_in_doubt; /* one was sent, and no OK has come in time since */
    uint64_t reclaimed_on; /* the connection of the latest that succeeded */
    uint64_t renewals;     /* how many of either kind have */

    struct call renewal;
    struct call watch;
    struct buffer renewal_request;
    struct buffer watch_request;
    LIST_ENTRY(picket_lock) among_locks;

    bool reenters;
    uint64_t thread; /* that it belongs to, or zero */
    LIST_ENTRY(picket_lock) among_owned;

    bool awaits_callback;
    TAILQ_ENTRY(picket_lock) among_losses;

    size_t name_count;
    struct held_name names[];
};

static inline const char *hold_name(const struct picket_lock *lock)
{
    return lock->names[0].name;
}

/* Returns NULL without memory. */
struct picket_lock *hold_new(struct picket *client, const char *name,
                             const struct picket_acquire_options *options);
void hold_free(struct picket_lock *lock);

/* Starts looking after the lease that `grant` was given. */
void hold_begin(struct picket_lock *lock, const struct caller *grant,
                const struct picket_acquire_options *options);

/*
 * Stops for good, and waits for a callback that is running. A lease that goes on is left with no
 * tie to the connection.
 */
void hold_end(struct picket_lock *lock, bool lease_goes_on);

/* Takes the answer to a RENEW or CHECK that the program asked for. */
void hold_confirm(struct picket_lock *lock, const struct caller *caller, bool binds_keep);

/*
 * After a daemon in grace has refused to confirm the lease: has it reclaimed, and waits for that
 * without the mutex. Returns true if it was by `until`. If not, the reclaim goes on.
 */
bool hold_reclaim(struct picket_lock *lock, mono_time until);

/* True if the lock is lost, and no answer of the server's can change that. */
bool hold_is_over(const struct picket_lock *lock);

/* When the server has surely ended the lease, if nothing renews it. */
mono_time hold_gone_by(const struct picket_lock *lock, mono_time now);

/* Renews, watches and gives up locks, as is due. Returns when to call again. */
mono_time holds_tend(struct picket *client, mono_time now);

#endif
