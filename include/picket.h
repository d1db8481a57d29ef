/*
 * libpicket: locks with fencing tokens, from a Picket server. The reference is libpicket(3).
 *
 * Any number of threads may share a client. The library prints nothing, never exits, handles no
 * signal and raises none. Durations are in milliseconds. A zeroed option means its default, and a
 * `timeout_ms` of zero means the client's.
 */
#ifndef PICKET_H
#define PICKET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PICKET_API __attribute__((visibility("default")))

#define PICKET_DEFAULT_SERVER "127.0.0.1:7440"
#define PICKET_DEFAULT_TIMEOUT_MS 5000
#define PICKET_FOREVER INT64_MAX

struct picket;
struct picket_lock;
struct picket_canceller;

/* A fencing token: never zero, and below 2^53. */
typedef uint64_t picket_token;

/* Microseconds on CLOCK_BOOTTIME, the monotonic clock that goes on through a suspend. */
typedef int64_t picket_time;

enum picket_result {
    PICKET_OK = 0,
    PICKET_BUSY,        /* others held the lock for the whole wait */
    PICKET_LOST,        /* the lease has ended, or can no longer be counted on */
    PICKET_CANCELLED,   /* by picket_cancel() */
    PICKET_UNAVAILABLE, /* no server served in time; a renewal or release may have taken effect */
    PICKET_DENIED,      /* wrong credentials, no permission, or a certificate was refused */
    PICKET_INVALID,     /* a bad name, option, address or file; servers of different stores */
    PICKET_CONFLICT,    /* disagrees with how the lock is already held */
    PICKET_LIMIT,       /* past one of the server's limits */
    PICKET_SYSTEM,      /* this process is out of memory, threads or file descriptors */
    PICKET_DEADLOCK,    /* the wait could never end; release what is held, then try again */
};

/* Why a call did not return PICKET_OK. No string is NULL; later versions may add fields. */
struct picket_failure {
    enum picket_result result;
    const char *message; /* one line for people, without control characters */
    const char *reason;  /* LOST: as picket_loss_reason(); UNAVAILABLE: "grace"; "deadlock"; "" */
    const char *owner;   /* BUSY: a holder's label, or "" */
    int64_t ttl_ms;      /* BUSY: what remains of the holder's lease */
    int64_t waiters;     /* BUSY: the length of the queue */
    int64_t retry_ms;    /* UNAVAILABLE: what remains of a grace period */
    const char *cycle;   /* DEADLOCK: the locks, as "a -> b -> a"; or "" */
    const char *owners;  /* DEADLOCK: their holders' labels, likewise */
};

/* The calling thread's latest failure, valid until its next one. */
PICKET_API const struct picket_failure *picket_last_failure(void);

PICKET_API const char *picket_version(void);
PICKET_API picket_time picket_now(void);

/* Clients */

struct picket_options {
    const char *servers; /* "host:port", "[::1]:port" or "unix:/path", separated by commas */
    int64_t timeout_ms;  /* for a whole call: name look-up, connection, TLS and retries included */
    const char *user;
    const char *secret;
    const char *secret_file; /* instead of `secret`; a final newline is not part of it */
    bool tls;                /* implied by the files below */
    const char *ca_file;     /* default: the system's authorities */
    const char *cert_file;   /* a client certificate */
    const char *key_file;
};

/* The `_sized` forms let the option structures grow. Call the inline ones, which pass the size. */
PICKET_API enum picket_result picket_open_sized(const struct picket_options *options, size_t size,
                                                struct picket **client);

/* Copies `options`, which may be NULL, and reads its files. The first request connects. */
static inline enum picket_result picket_open(const struct picket_options *options,
                                             struct picket **client)
{
    return picket_open_sized(options, sizeof *options, client);
}

/*
 * Releases and frees the locks that remain, gives unfinished releases up to a second, and frees the
 * client. No other call on it may be running, and a loss callback must not call this. Takes NULL.
 */
PICKET_API void picket_close(struct picket *client);

/* Locks */

/*
 * Runs on a thread of the library's when a lock is lost. It may call the library, and release
 * `lock`. While it runs, renewals go on but the client's other callbacks wait.
 */
typedef void picket_loss_callback(struct picket_lock *lock, void *context);

struct picket_acquire_options {
    int64_t ttl_ms;  /* default: the server's */
    int64_t wait_ms; /* how long to queue, or PICKET_FOREVER; default: not at all */
    /*
     * The call ends within wait_ms + timeout_ms, or within timeout_ms if no server answers at all.
     * Once one has answered, the wait rides out failovers and grace periods.
     */
    int64_t timeout_ms;
    const char *owner;            /* a label; default: "program@host:pid"; "" for none */
    const char *const *and_names; /* further names, taken all or nothing */
    size_t and_count;
    bool shared;      /* a read lock */
    bool no_watchdog; /* a fixed lease, which only picket_renew() extends */
    bool no_reentry;  /* a lease of its own, which belongs to no thread */
    uint32_t limit;   /* a semaphore with this many slots */
    int64_t max_hold_ms;
    int64_t keep_ms; /* the server keeps the lease through a pause of this process this long */
    struct picket_canceller *canceller;
    picket_loss_callback *on_loss;
    void *context;
    int64_t pin_ms;      /* the lease lasts this long with no renewal, unless it is released */
    int64_t min_hold_ms; /* the lock stays taken this long after the grant, released or not */

    /* Leases that stay held while this call waits, besides the thread's own from this client. */
    const picket_token *holding;
    size_t holding_count;
};

PICKET_API enum picket_result picket_acquire_sized(struct picket *client, const char *name,
                                                   const struct picket_acquire_options *options,
                                                   size_t size, struct picket_lock **lock);

/*
 * Takes a lock, and until it is released renews it, and reclaims it if the server has lost its
 * data. `options` may be NULL. On failure `*lock` is
 * NULL, and a grant that arrives late is released. A thread that already holds the name through
 * this client gets the same lock again, with its first options, and releases it as many times.
 */
static inline enum picket_result picket_acquire(struct picket *client, const char *name,
                                                const struct picket_acquire_options *options,
                                                struct picket_lock **lock)
{
    return picket_acquire_sized(client, name, options, sizeof *options, lock);
}

PICKET_API enum picket_result picket_attach_sized(struct picket *client, const char *name,
                                                  picket_token fence,
                                                  const struct picket_acquire_options *options,
                                                  size_t size, struct picket_lock **lock);

/*
 * Renews a lease that was taken elsewhere, and from then on looks after it as picket_acquire()
 * would, except that it never reclaims. Options for waiting, and `min_hold_ms`, are not used,
 * and `max_hold_ms` is refused.
 */
static inline enum picket_result picket_attach(struct picket *client, const char *name,
                                               picket_token fence,
                                               const struct picket_acquire_options *options,
                                               struct picket_lock **lock)
{
    return picket_attach_sized(client, name, fence, options, sizeof *options, lock);
}

/*
 * A lock belongs to the thread that took it: that thread re-enters it, and is taken to keep it
 * while it waits for another. Call the first before handing it to another thread, and the second
 * there.
 */
PICKET_API void picket_disown(struct picket_lock *lock);
PICKET_API void picket_adopt(struct picket_lock *lock);

/*
 * Stops renewing, releases and frees the lock, whatever the result; a lost lock needs this too.
 * PICKET_OK means that it was held to the end. After PICKET_UNAVAILABLE the client keeps trying in
 * the background. A loss callback that is running on another thread is waited for.
 */
PICKET_API enum picket_result picket_release(struct picket_lock *lock, int64_t timeout_ms);

/* Frees the lock as picket_release() does, but leaves the lease to its token and its TTL. */
PICKET_API void picket_detach(struct picket_lock *lock);

/*
 * Renews now, for `ttl_ms` or else the lease's own TTL. In a grace period it reclaims a lock that
 * is still held, and that goes on after a timeout. If the lock was lost only to the local deadline
 * and the server has kept it all along, as with `keep_ms`, it is held again.
 */
PICKET_API enum picket_result picket_renew(struct picket_lock *lock, int64_t ttl_ms,
                                           int64_t timeout_ms);

struct picket_renew_options {
    int64_t ttl_ms;
    int64_t timeout_ms;
    const char *owner; /* a new label; default: it stays */
    int64_t pin_ms;    /* a new pin, counted from now; default: any pin stays */
    bool unpin;
};

PICKET_API enum picket_result picket_renew_with_sized(struct picket_lock *lock,
                                                      const struct picket_renew_options *options,
                                                      size_t size);

/* Renews as picket_renew() does, and changes the label or the pin. */
static inline enum picket_result picket_renew_with(struct picket_lock *lock,
                                                   const struct picket_renew_options *options)
{
    return picket_renew_with_sized(lock, options, sizeof *options);
}

/* Notes a label that another process has given the lease, so that a reclaim keeps it. No I/O. */
PICKET_API enum picket_result picket_note_owner(struct picket_lock *lock, const char *owner);

/* Asks the server whether the lease holds. It revives a lock as picket_renew() does. */
PICKET_API enum picket_result picket_check(struct picket_lock *lock, int64_t timeout_ms);

/* These six do no I/O and never block. */
PICKET_API bool picket_held(const struct picket_lock *lock);
PICKET_API picket_token picket_lock_token(const struct picket_lock *lock);
PICKET_API int picket_lock_slot(const struct picket_lock *lock); /* -1 unless a semaphore */

/*
 * The time before which the server will not let the lease run out. Renewals move it forward. A loss
 * leaves it as it was, so it also bounds the time for cleaning up after a revocation.
 */
PICKET_API picket_time picket_safe_until(const struct picket_lock *lock);

/* About when the pin ends, or zero without one. It is no deadline: a loss of data can end a pin. */
PICKET_API picket_time picket_pinned_until(const struct picket_lock *lock);

/*
 * NULL while the lock is held. Then the server's "expired", "released", "revoked", "max_hold" or
 * "displaced"; "unknown" if it gave none; "deadline" if picket_safe_until() passed; "forked" in a
 * child process.
 */
PICKET_API const char *picket_loss_reason(const struct picket_lock *lock);

/* Cancelling a wait */

/* Returns NULL without memory. Free it once no call uses it, and before closing its client. */
PICKET_API struct picket_canceller *picket_canceller_new(struct picket *client);
PICKET_API void picket_canceller_free(struct picket_canceller *canceller);

/* Ends every acquire or watch that uses `canceller`, now or later. Safe in a signal handler. */
PICKET_API void picket_cancel(struct picket_canceller *canceller);

/* Leases by name and token, wherever they were acquired. These never reclaim, since they know no
 * deadline. `remaining_ms` may be NULL. */

PICKET_API enum picket_result picket_renew_token(struct picket *client, const char *name,
                                                 picket_token fence, int64_t ttl_ms,
                                                 int64_t timeout_ms, int64_t *remaining_ms);
PICKET_API enum picket_result picket_release_token(struct picket *client, const char *name,
                                                   picket_token fence, int64_t timeout_ms);

PICKET_API enum picket_result
picket_renew_token_with_sized(struct picket *client, const char *name, picket_token fence,
                              const struct picket_renew_options *options, size_t size,
                              int64_t *remaining_ms, int64_t *pin_ms);

/* `pin_ms`, which may be NULL too, gets what remains of the pin. */
static inline enum picket_result picket_renew_token_with(struct picket *client, const char *name,
                                                         picket_token fence,
                                                         const struct picket_renew_options *options,
                                                         int64_t *remaining_ms, int64_t *pin_ms)
{
    return picket_renew_token_with_sized(client, name, fence, options, sizeof *options,
                                         remaining_ms, pin_ms);
}

/* With `wait_ms`, returns the moment the lease is lost, or else when the wait ends. */
PICKET_API enum picket_result picket_check_token(struct picket *client, const char *name,
                                                 picket_token fence, int64_t wait_ms,
                                                 int64_t timeout_ms, int64_t *remaining_ms);

/* Reports. `*json` is the object that picket-protocol(7) describes, to free(), or NULL. */

PICKET_API enum picket_result picket_status(struct picket *client, const char *name,
                                            int64_t timeout_ms, char **json);
PICKET_API enum picket_result picket_history(struct picket *client, const char *name,
                                             int64_t timeout_ms, char **json);

/* Where a watch has got to. Start with a zeroed one. Equal strings mean that nothing changed. */
struct picket_watch_state {
    char version[64];
};

struct picket_watch_options {
    int64_t wait_ms; /* or PICKET_FOREVER; it rides out failovers as an acquire's does */
    int64_t timeout_ms;
    struct picket_canceller *canceller;
};

PICKET_API enum picket_result picket_watch_sized(struct picket *client, const char *name,
                                                 struct picket_watch_state *state,
                                                 const struct picket_watch_options *options,
                                                 size_t size, char **json);

/*
 * Gives what picket_status() does as soon as the holders or their labels differ from `state`, or
 * else when the wait ends, and updates `state`.
 */
static inline enum picket_result picket_watch(struct picket *client, const char *name,
                                              struct picket_watch_state *state,
                                              const struct picket_watch_options *options,
                                              char **json)
{
    return picket_watch_sized(client, name, state, options, sizeof *options, json);
}

/* One page. `prefix` and `cursor` may be NULL, and `count` zero. */
PICKET_API enum picket_result picket_list(struct picket *client, const char *prefix,
                                          const char *cursor, uint32_t count, int64_t timeout_ms,
                                          char **json);
PICKET_API enum picket_result picket_stats(struct picket *client, int64_t timeout_ms, char **json);
PICKET_API enum picket_result picket_members(struct picket *client, int64_t timeout_ms,
                                             char **json);

/* What in the set-up would cost a lock or a grace period, as the daemon that answers sees it. */
PICKET_API enum picket_result picket_doctor(struct picket *client, int64_t timeout_ms, char **json);

/* The rankings of one slice of the locks. `cursor` is NULL for the first. */
PICKET_API enum picket_result picket_top(struct picket *client, const char *cursor,
                                         int64_t timeout_ms, char **json);

/* Administration */

/* Revokes one lease, or with a `fence` of zero all on the name. `free_in_ms` may be NULL. */
PICKET_API enum picket_result picket_revoke(struct picket *client, const char *name,
                                            picket_token fence, bool now, int64_t timeout_ms,
                                            int64_t *free_in_ms);

/*
 * Ends the wait of a first start, on the caller's word that the namespace is new. PICKET_CONFLICT
 * means that the server knows better.
 */
PICKET_API enum picket_result picket_init(struct picket *client, int64_t timeout_ms);

/* Ends a grace period, at the risk of granting a lock that somebody still holds. */
PICKET_API enum picket_result picket_resume(struct picket *client, int64_t timeout_ms);

#ifdef __cplusplus
}
#endif

#endif
