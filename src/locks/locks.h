/*
 * The lock table: leases, their queues and their deadlines.
 *
 * One rule admits every kind of lock. A request asks for each of its names, joining all their
 * queues at once, and is granted when it is first in each and fits beside the holders. All queues
 * share one arrival order, so the oldest request waits only for holders, and nothing starves.
 * Holders that wait for each other are a deadlock: see deadlocks.h.
 *
 * A lease is unconfirmed when this daemon cannot tell whether its holder still has it: it is from
 * before a loss of data, or it is past its end but another daemon may have extended it. Such a
 * lease blocks its names, and only its holder's reclaim makes it live again. See recovery.h.
 *
 * Every function takes input that is already validated. Pointers to leases and locks stay valid
 * until the next call that takes a non-const table. Events must not call such functions.
 */
#ifndef LOCKS_LOCKS_H
#define LOCKS_LOCKS_H

#include <sys/queue.h>

#include "base/table.h"
#include "locks/lease.h"

struct locks;
struct lock; /* a name that has holders or waiters */
struct wait; /* a queued request or a watch; gone once settled or cancelled */

#define CYCLE_STEPS_MAX 16

struct lock_request {
    const struct text *names; /* distinct */
    size_t name_count;
    enum lock_kind kind;
    unsigned limit; /* zero unless a semaphore */
    duration ttl;
    bool ttl_unchosen;    /* it is the daemon's default, and another's could be longer */
    duration wait;        /* zero, a time, or FOREVER */
    duration keep;        /* zero for none */
    duration max_hold;    /* zero for none */
    duration min_hold;    /* zero for none */
    duration pin;         /* zero for none */
    const token *holding; /* leases that its sender will not release while it waits */
    size_t holding_count;
    struct quota quota;
    struct text owner;
    struct text id;
    struct origin *origin;
    session_key session; /* cancel its waits before dropping it */
    lease_time arrival;  /* no earlier than the request really arrived */
    lease_time place;    /* in the order of arrival, if not zero; else it is the last */
    unsigned stamp;
    bool resent;      /* it may have been granted already, under its stamp */
    bool lookup_only; /* give CANCELLED unless it has been; its client may never learn of that */
    bool no_room;     /* only a hand-off may grant it */
    bool no_memory;   /* it may neither be granted nor wait, unless it already is or does */
    void *handle;     /* passed to `settled` */
};

enum verdict {
    VERDICT_HELD,   /* granted, found again by its id, or still held when a watch ended */
    VERDICT_QUEUED, /* `settled` will follow */
    VERDICT_BUSY,   /* not free, or the wait ran out */
    VERDICT_CANCELLED,
    VERDICT_DEADLOCK,
    VERDICT_SEEN,        /* a watched name has changed, or the watch is over */
    VERDICT_AGAIN,       /* a reclaim has displaced only some of its rivals so far */
    VERDICT_LOST,        /* a watched lease ended or was revoked */
    VERDICT_UNAVAILABLE, /* the store gave up waiting for Redis */
    VERDICT_UNCONFIRMED, /* of a watched lease, or one that was found again by its id */
    VERDICT_ID_CONFLICT,
    VERDICT_LIMIT_CONFLICT,
    VERDICT_NO_ROOM,
    VERDICT_NO_MEMORY,
    VERDICT_TOO_MANY_LEASES,
    VERDICT_TOO_MANY_WAITERS,
    VERDICT_LEASE_QUOTA,
    VERDICT_WAITER_QUOTA,
};

/* Each holder's client waits for the next name, and the last one's for the first. */
struct cycle {
    struct cycle_step {
        struct text name;
        const struct lease *holder;
    } steps[CYCLE_STEPS_MAX];
    size_t count;
    bool is_whole; /* else it goes on beyond these steps */
};

struct outcome {
    enum verdict verdict;
    const struct lease *lease; /* HELD */
    duration waited;           /* HELD: since this request's arrival */
    struct wait *wait;         /* QUEUED */
    enum lease_end reason;     /* LOST */
    unsigned limit;            /* LIMIT_CONFLICT: the one in use, zero for a plain lock */
    const struct lock *lock;   /* SEEN: NULL if the name is not in use */
    const struct cycle *cycle; /* DEADLOCK */

    /* BUSY, CANCELLED and DEADLOCK: the name that was in the way. */
    const struct lease *holder; /* one of its holders, or NULL if it has only waiters */
    size_t waiters;
};

struct locks_events {
    void *context;
    void (*settled)(void *context, void *handle, const struct outcome *outcome, lease_time now);
    void (*granted)(void *context, const struct lease *lease, lease_time now);
    void (*ended)(void *context, const struct lease *lease, enum lease_end reason, lease_time now);

    /* A lease ended earlier, or elsewhere. `lease` is NULL if the table does not have it. */
    void (*recalled)(void *context, const struct lease *lease, const struct lease_ending *ending);

    /* Above every earlier token. */
    token (*next_token)(void *context);
};

enum lease_standing {
    STANDING_LIVE,
    STANDING_UNCONFIRMED,
    STANDING_OVER, /* the reaper has yet to get to it */
};

struct locks_limits {
    size_t leases;
    size_t waiters;
    duration max_pin; /* for pins and minimum holds; the table's user applies it */
};

/* The table starts paused. */
struct locks *locks_new(const struct hash_key *key, const struct locks_events *events);

/* Fires no events. Cancel every wait first. */
void locks_free(struct locks *locks);

void locks_set_limits(struct locks *locks, struct locks_limits limits);
size_t locks_lease_count(const struct locks *locks);
size_t locks_waiter_count(const struct locks *locks);
size_t locks_watch_count(const struct locks *locks);

/* No lease has a higher one. */
token locks_newest_token(const struct locks *locks);

/* To the second, leaving out pins and what remains of minimum holds. Zero if there is none. */
duration locks_longest_hold(const struct locks *locks, lease_time now);
duration locks_longest_wait(const struct locks *locks, lease_time now);

/* Whether work on very many leases may go on, or should give Redis time to catch up. */
bool locks_may_go_on(const struct locks *locks);

/* Requests, for a table that is not paused. */

struct outcome locks_acquire(struct locks *locks, const struct lock_request *request,
                             lease_time now);

/*
 * Adds a lease that the table does not have, under its old token and slot, marks it as reclaimed,
 * and ends those that it displaces. Nothing may be queued. It leaves `keep` and the pin to the
 * caller, and gives HELD, LOST, TOO_MANY_LEASES or AGAIN.
 */
struct outcome locks_reclaim(struct locks *locks, const struct lock_request *request, token claimed,
                             unsigned slot, lease_time now);

/* The same mark for one that it has. `origin` becomes the lease's, if it is of the same user. */
void locks_mark_reclaimed(struct locks *locks, struct lease *lease, struct origin *origin);
void locks_unmark_reclaimed(struct lease *lease);

/* Makes its max_hold and min_hold end as the request's do, if both have them. Renew it next. */
void lease_move_holds(struct lease *lease, const struct lock_request *request);

/* Records the end of a lease that the table does not have, and fires `recalled`. */
void locks_end_unknown(struct locks *locks, const struct lease_ending *ending);

/* The lease that holds `name` under `wanted` at `now`, in whatever state; or NULL. */
struct lease *locks_find_lease(struct locks *locks, struct text name, token wanted, lease_time now);

/* Confirms a lease that is not revoked, and makes it last `ttl` or more, within its max_hold. */
void locks_renew(struct locks *locks, struct lease *lease, duration ttl, lease_time now);

/* Binds a lease that is not revoked to `session` for `keep`. Zero unbinds it. */
void locks_keep(struct locks *locks, struct lease *lease, session_key session, duration keep,
                lease_time now);

/* Makes a lease that is not revoked last `pin` from now by itself. Zero unpins it. */
void locks_pin(struct locks *locks, struct lease *lease, duration pin, lease_time now);

/* It stores nothing, so change or end the lease next. */
void lease_lift_min_hold(struct lease *lease);

void locks_relabel(struct locks *locks, struct lease *lease, struct text owner);

/* Ends the lease: as LEASE_REVOKED if it was revoked, else as LEASE_RELEASED. */
void locks_release(struct locks *locks, struct lease *lease, lease_time now);

/*
 * Marks the lease, lifts its `keep`, pin and minimum hold, and settles its watches. Unless
 * `at_once`, it holds on until it ends. Returns when that is.
 */
lease_time locks_revoke(struct locks *locks, struct lease *lease, bool at_once, lease_time now);

/* Waits for a lease that is not revoked to be lost. */
struct wait *locks_watch(struct locks *locks, struct lease *lease, duration wait, void *handle,
                         lease_time now);

/* Waits for the name's lock_version() to differ from what it is now. */
struct wait *locks_watch_name(struct locks *locks, struct text name, duration wait, void *handle,
                              lease_time now);

/* These work on a paused table too. */

/*
 * Settles a wait now: a request as CANCELLED, a watch with how things stand. Those behind it move
 * up at the next locks_reap(), so cancelling all of a client's waits grants it none of them.
 */
void locks_cancel(struct locks *locks, struct wait *wait, lease_time now);

/*
 * For a caller that has more to cancel than one pass allows: a request whose handle passes this
 * test is settled as CANCELLED when its turn comes, and never granted.
 */
void locks_set_cancellation_test(struct locks *locks, bool (*is_cancelled)(const void *handle));

/* Frees the graph that a search for deadlocks is building, if any. It begins again later. */
void locks_put_off_search(struct locks *locks, lease_time now);

/* The connection ended: the TTL of each lease that it kept starts to run. */
void locks_drop_session(struct locks *locks, session_key session, lease_time now);

/* While a session is absent the same happens, but it may come back. Replayed ones start absent. */
void locks_set_session_present(struct locks *locks, session_key key, bool present);

/*
 * While the queues are held, no request that can wait is granted and no lease lapses. That gives
 * requests and sessions that an earlier leader had the time to come back.
 */
void locks_hold_queues(struct locks *locks, bool held);

/* Of a queued request. */
lease_time wait_place(const struct wait *wait);
lease_time wait_deadline(const struct wait *wait);

/* Does a bounded share of the expiries, timeouts, hand-offs and searches for deadlocks that are
 * due. */
void locks_reap(struct locks *locks, lease_time now);

/* When locks_reap() next has work, or FOREVER. */
lease_time locks_next_deadline(const struct locks *locks);

/* Inspection. */

enum lease_standing locks_standing(const struct locks *locks, const struct lease *lease,
                                   lease_time now);

/* Ends the name's overdue leases first. NULL if nobody holds it or waits for it. */
const struct lock *locks_find(struct locks *locks, struct text name, lease_time now);

/* Unlike a search, these end no lease and settle no wait. */
bool locks_has_holder(const struct locks *locks, struct text name);
size_t locks_queue_length(const struct locks *locks, struct text name);

/* Visits a few locks, as table_scan() does. Their holders may be overdue. */
table_cursor locks_scan(const struct locks *locks, table_cursor cursor,
                        void (*visit)(void *context, const struct lock *lock), void *context);

/* Brings what the next TABLE_BATCH calls of locks_scan() will visit into the processor's cache. */
void locks_prefetch(const struct locks *locks, table_cursor cursor);

/*
 * Scans as table_scan_batch() does, but visits only the locks whose oldest holder was granted
 * before `before`, with that time.
 */
table_cursor locks_scan_older(const struct locks *locks, table_cursor cursor, lease_time before,
                              void (*visit)(void *context, const struct lock *lock,
                                            lease_time since),
                              void *context);

/* Visits up to `most` locks that have waiters, with the arrival of the first. */
void locks_scan_queues(const struct locks *locks, size_t most,
                       void (*visit)(void *context, const struct lock *lock, lease_time since),
                       void *context);

/* Tells apart its holders, their owners and their states, on any daemon. Zero if it has none. */
uint64_t lock_version(const struct lock *lock);

struct text lock_name(const struct lock *lock);
size_t lock_holder_count(const struct lock *lock);
size_t lock_waiter_count(const struct lock *lock);

/* Each stores up to `capacity` leases, oldest first, and returns how many. */
size_t lock_holders(const struct lock *lock, const struct lease **leases, size_t capacity);
size_t lock_waiters(const struct lock *lock, const struct lease **leases, size_t capacity);

/* The same for holders, from the one with the token `first` if that is among them. */
size_t locks_holders_from(const struct locks *locks, const struct lock *lock, token first,
                          const struct lease **leases, size_t capacity);

/* The same, in no order, for the waiting requests that list a holder's lease. */
size_t locks_waits_of_holder(const struct locks *locks, const struct lease *lease,
                             const struct lease **requests, size_t capacity);

#endif
