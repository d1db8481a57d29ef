/* The layout of the lock table, for this folder only. A plain lease costs two small allocations. */
#ifndef LOCKS_INTERNAL_H
#define LOCKS_INTERNAL_H

#include "base/heap.h"
#include "locks/census.h"
#include "locks/changes.h"
#include "locks/locks.h"
#include "locks/revocations.h"

/* What one kind of work may do in a pass, counted in the names that it touches. */
#define WORK_BUDGET 1024

/* One name of one lease: a link in that lock's ring of holders, or in its queue. */
struct lease_part {
    struct lease_part *next;
    struct lease_part *previous;
    struct lock *lock;
    struct lease *lease;
};

/* The node that stands for something in the wait-for graph, if it is of the present round. */
struct graph_mark {
    uint64_t round;
    struct graph_node *node;
};

/* It exists while somebody waits for the lock. */
struct queue {
    struct lease_part *first;
    size_t count;
    TAILQ_ENTRY(queue) link;
    struct graph_mark mark;
};

struct lock {
    struct table_entry entry;
    uint16_t name_size;
    uint16_t limit; /* zero unless a semaphore */
    uint32_t holder_count;
    uint32_t digest; /* of its holders, unless they are exclusive; see lock_version() */
    struct lease_part *holders;
    struct queue *queue;
    char name[]; /* then, in a semaphore, a bit for each slot that is taken */
};

/* The options of a request that take effect at its grant. */
struct grant_options {
    session_key session;
    duration keep;
    duration max_hold;
    duration min_hold;
    duration pin;
    size_t leases_allowed; /* by its user's quota; zero for any number */
};

/* The start of a waiter, or of a watch. */
struct wait {
    struct deadline timeout;
    bool is_watch;
    void *handle;
};

/* A request in the queues of its names. */
struct waiter {
    struct wait wait;
    struct deadline arrival; /* its first place; a resend or a replay keeps that */
    bool ready;              /* on the table's list of requests that may have become admissible */
    TAILQ_ENTRY(waiter) ready_link;
    lease_time place; /* orders every queue; of equals, the one that came here first is first */
    lease_time queued_at;
    uint64_t serial;
    struct lease *lease;
    struct grant_options options;
    struct holdings *holdings;
    struct graph_mark mark;
};

struct session_leases {
    struct table_entry entry;
    bool present;
    bool dropped;   /* for good: it is no longer found by its key */
    bool unsettled; /* some of its leases are on the wrong one of its lists */
    session_key key;
    size_t lease_count;
    LIST_HEAD(bound_list, lease_options) kept;
    struct bound_list lapsed;
    LIST_ENTRY(session_leases) link; /* while unsettled */
};

/* What a plain lease does without. */
struct lease_options {
    union {
        struct table_entry by_id;
        struct table_entry by_stamp; /* if it has no id, and may have fellow holders */
    };
    struct table_entry by_token; /* if it may have fellow holders */
    struct lease *lease;
    union {
        struct waiter *waiter;   /* until its grant */
        struct subject *watched; /* after it */
    };
    LIST_ENTRY(lease_options) kept_link;
    struct session_leases *session;
    lease_time keep_until; /* not zero while it has a session */
    lease_time promised;   /* while kept or pinned */
    lease_time hard_end;
    lease_time min_end;
    lease_time pin_until;
    char *owner; /* if it has changed */
    bool ended;  /* within its minimum hold */
    uint8_t end_reason;
    uint8_t id_size;
    bool id_indexed;
    bool lapsed;
    char id[];
};

struct lease {
    struct deadline end; /* if nothing more happens to it */
    uint32_t change;     /* the low bits of its place among the changes, if `changed` */
    token token;
    lease_time since;
    lease_time renewed;
    struct origin *origin;
    struct lease_options *options;
    uint32_t ttl_ms;
    uint32_t waited_ms;
    unsigned stamp : STAMP_BITS;
    bool revoked : 1;
    bool reclaimed : 1;
    bool ttl_unchosen : 1;
    unsigned slot : 14;
    unsigned kind : 2;
    unsigned name_count : 6;
    unsigned owner_size : 8;
    bool changed : 1;
    bool unconfirmed : 1;      /* whatever the time */
    struct lease_part parts[]; /* then the owner */
};

struct locks {
    struct hash_key key;
    struct locks_events events;
    struct locks_limits limits;
    struct table by_name;
    struct table by_id;
    struct table by_token;
    struct table by_stamp;
    struct heap ends;     /* every granted lease */
    struct heap timeouts; /* every wait */
    struct heap arrivals; /* every waiter */
    uint64_t waiter_serial;
    TAILQ_HEAD(, queue) queues;
    size_t queue_count;
    TAILQ_HEAD(, waiter) ready;
    long admission_work; /* in this pass */
    struct watches *watches;
    struct deadlocks *deadlocks;
    struct census census;
    token newest_token;
    struct changes changes;
    struct table sessions;
    LIST_HEAD(, session_leases) unsettled_sessions;
    struct lease_part *last_placed; /* where to start looking for a place that is not the last */
    bool queues_held;
    bool (*is_cancelled)(const void *handle); /* or NULL */
    struct revocations revocations;
    size_t text_size;

    /* recovery.h explains these. */
    bool paused;
    bool abandoning; /* some waits have yet to hear of it */
    lease_time horizon;
    lease_time blocked_from;
    duration longest_ttl;
    lease_time unconfirmed_before;
};

static inline bool is_unconfirmed(const struct locks *locks, const struct lease *lease)
{
    return lease->unconfirmed || lease->renewed < locks->unconfirmed_before;
}

/* A lease whose end has come, and is within the horizon; or NULL. It may still be blocked. */
static inline struct deadline *first_due(const struct locks *locks, lease_time now)
{
    return heap_due(&locks->ends, time_min(now, locks->horizon));
}

static inline uint32_t hash_token(const struct hash_key *key, token value)
{
    return hash_text(key, (struct text){(const char *)&value, sizeof value});
}

/* Returns the copy. */
static inline struct text text_copy_to(char *room, struct text text)
{
    if (text.size > 0)
        memcpy(room, text.data, text.size);
    return (struct text){room, text.size};
}

static inline struct waiter *waiter_of(const struct lease_part *part)
{
    return part->lease->options->waiter;
}

static inline bool quota_is_used(size_t allowed, size_t used)
{
    return allowed > 0 && used >= allowed;
}

static inline bool may_admit(const struct locks *locks)
{
    return !TAILQ_EMPTY(&locks->ready) && !locks->paused && !locks->queues_held;
}

/* Each file below calls only those above it, and watches.c and deadlocks.c only the first three. */

/* lease.c */

/* Takes the request's kind, TTL, labels and origin. Its parts are not yet on any lock. */
struct lease *lease_new(const struct lock_request *request);
void lease_free(struct lease *lease);
struct lease_options *lease_options(struct lease *lease);
void lease_set_slot(struct lease *lease, unsigned slot);
void lease_set_waited(struct lease *lease, duration waited);
void lease_set_owner(struct lease *lease, struct text owner);
size_t lease_text_size(const struct lease *lease);
lease_time lease_pin_until(const struct lease *lease);

/* Whether `keep` or a pin may make it last beyond what it was promised. */
bool lease_outlasts_promise(const struct lease *lease);
lease_time lease_promised(const struct lease *lease);

/* When the lease would end if its connection closed and its pin was lifted at `moment`. */
lease_time lease_end_if_dropped(const struct lease *lease, lease_time moment);

/* It does not expire before this, since another daemon may have extended it. */
lease_time lease_blocked_until(const struct locks *locks, const struct lease *lease);

/* Whether its holder can go on renewing it. */
bool lease_is_in_force(const struct locks *locks, const struct lease *lease, lease_time now);

/* NULL if it has none. */
struct lease_part *part_on(struct lease *lease, const struct lock *lock);

/* lock.c */

uint32_t lock_hash(const struct locks *locks, struct text name);
struct lock *lock_lookup(const struct locks *locks, struct text name, uint32_t hash);
struct lock *lock_named(const struct locks *locks, struct text name);
struct lock *lock_create(struct locks *locks, struct text name, uint32_t hash, unsigned limit);
void lock_free_if_unused(struct locks *locks, struct lock *lock);
bool lock_has_room(const struct lock *lock, enum lock_kind kind);
bool lock_slot_is_taken(const struct lock *lock, unsigned slot);
unsigned lock_free_slot(const struct lock *lock);

/* Joins the back of the queue, or the place before `ahead_of`. */
void part_enqueue(struct locks *locks, struct lease_part *part, struct lease_part *ahead_of);
void part_dequeue(struct locks *locks, struct lease_part *part);
void part_hold(struct lease_part *part);
void part_let_go(struct lease_part *part);

/* Adds a holder to its lock's digest, or takes it out again. */
void part_toggle_digest(const struct lease_part *part);

/* Notes that the first request in the lock's queue may fit now. */
void wake_queue(struct locks *locks, const struct lock *lock);

/* index.c */

void index_id(struct locks *locks, struct lease *lease);
void unindex_id(struct locks *locks, struct lease *lease);
struct lease *find_by_id(const struct locks *locks, struct text id);
struct lease *find_holder(const struct locks *locks, const struct lock *lock, token wanted);

/* The holder that was granted to `peer` for the request with this stamp. `lock` may be NULL. */
struct lease *find_by_stamp(const struct locks *locks, const struct lock *lock, struct text peer,
                            unsigned stamp);

/* A sharer is any holder that is not exclusive. */
void index_sharer(struct locks *locks, struct lease *lease);
void unindex_sharer(struct locks *locks, struct lease *lease);
struct lease *find_sharer(const struct locks *locks, token wanted);

/* sessions.c. Follow a change of a lease's binding with promise_until(). */

void bind_lease(struct locks *locks, struct lease *lease, struct binding binding);
void unbind_lease(struct locks *locks, struct lease *lease);

/* Returns how many leases it had. They are the next unsettled ones. */
size_t drop_session(struct locks *locks, session_key key);

/* A lease that is kept although its session is absent or dropped, or the reverse; or NULL. */
struct lease *next_unsettled_lease(const struct locks *locks);

/* holding.c */

/* Puts a lease that has its token and slot among its locks' holders. */
void start_holding(struct locks *locks, struct lease *lease);

/* The same for a lease that was granted earlier. Its id is ignored if another has it now. */
void resume_holding(struct locks *locks, struct lease *lease, token granted, unsigned slot);

/* Takes it off them and frees it, with no event and no change to store. It has no watches. */
void stop_holding(struct locks *locks, struct lease *lease);

/* These go around any change to a holder's owner, origin, pin or state. */
void uncount_lease(struct locks *locks, struct lease *lease);
void count_lease(struct locks *locks, struct lease *lease);

/* Makes an unsettled lease lapse, or be kept again. */
void settle_binding(struct locks *locks, struct lease *lease, lease_time now);

/* Sets the end that the holder is promised, and the deadline that follows from it. */
void promise_until(struct locks *locks, struct lease *lease, lease_time promised);

/* Follow it with promise_until(). */
void set_pin(struct locks *locks, struct lease *lease, lease_time until);

/* Confirms it, and notes a change. */
void confirm_lease(struct locks *locks, struct lease *lease, lease_time now);

/* Its holder no longer has it, though it stays among the holders. */
void lose_lease(struct locks *locks, struct lease *lease, enum lease_end reason, lease_time now);

/* Frees it, unless its minimum hold goes on. */
void end_lease(struct locks *locks, struct lease *lease, enum lease_end reason, lease_time now);

/* Ends the lease if it is over, and returns whether it did. */
bool expire_if_over(struct locks *locks, struct lease *lease, lease_time now);

/* Ends a lease that is due, or if its names are blocked, makes it due when they are not. */
void reap_lease(struct locks *locks, struct lease *lease, lease_time now);

/* Returns the lock, or NULL if that left it unused. */
struct lock *expire_overdue_holders(struct locks *locks, struct lock *lock, lease_time now);

/* queues.c */

struct grant_options grant_options_of(const struct lock_request *request);

/* For a lease whose parts have their locks, and fit there. */
struct outcome grant(struct locks *locks, struct lease *lease, const struct grant_options *options,
                     lease_time now);

/* Queues `lease`: in the places of `earlier`, which it cancels, if there is one; else by its own.
 */
struct outcome enqueue(struct locks *locks, const struct lock_request *request, struct lease *lease,
                       struct lease *earlier, lease_time now);

/* BUSY or the like, because of `lock`, in whose queue the request has `own_places`. */
struct outcome refusal(enum verdict verdict, const struct lock *lock, size_t own_places);

/* Ends its wait without a grant. `cycle` is for VERDICT_DEADLOCK. */
void refuse_waiter(struct locks *locks, struct waiter *waiter, enum verdict verdict,
                   const struct cycle *cycle, lease_time now);

/* Returns whether that ended its wait. `in_bulk`: its grant is one of many. */
bool try_to_admit(struct locks *locks, struct waiter *waiter, bool in_bulk, lease_time now);

/* Tries `owed` of the woken requests, and more as far as the pass's budget and the commits allow.
 */
void admit_ready(struct locks *locks, size_t owed, lease_time now);

/* Moves it ahead of the stuck requests in its queues. Returns the most steps that took. */
size_t let_pass(struct locks *locks, struct waiter *waiter);

/* reaper.c */

/* Ends some waits as UNAVAILABLE. Returns true once none is left. */
bool abandon_waits(struct locks *locks, lease_time now);

#endif
