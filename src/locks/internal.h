/* The layout of the lock table, for this folder only. A plain lease costs two small allocations. */
#ifndef LOCKS_INTERNAL_H
#define LOCKS_INTERNAL_H

#include "base/heap.h"
#include "locks/changes.h"
#include "locks/locks.h"
#include "locks/revocations.h"

/* One name of one lease: a link in that lock's ring of holders, or in its queue. */
struct claim {
    struct claim *next;
    struct claim *previous;
    struct lock *lock;
    struct lease *lease;
};

struct lock {
    struct table_entry entry;
    uint16_t name_size;
    uint16_t limit; /* zero unless a semaphore */
    uint32_t holder_count;
    uint32_t waiter_count;
    struct claim *holders;
    struct claim *queue;
    char name[]; /* then, in a semaphore, a bit for each slot that is taken */
};

/* The options of a request that take effect at its grant. */
struct extras {
    keeper_key keeper;
    duration keep;
    duration max_hold;
};

struct wait {
    struct deadline timeout;
    bool ready; /* on the table's list of requests that may have become admissible */
    TAILQ_ENTRY(wait) ready_link;
    LIST_ENTRY(wait) link;
    lease_time place; /* orders every queue; of equals, the one that came here first is first */
    struct lease *lease;
    void *handle;
    struct extras extras;
};

struct keeper {
    struct table_entry entry;
    bool present;
    bool unsettled; /* some of its leases are on the wrong one of its lists */
    keeper_key key;
    LIST_HEAD(bound_list, terms) kept;
    struct bound_list lapsed;
    LIST_ENTRY(keeper) link; /* while unsettled */
};

/* The parts of a lease that a plain one does without. */
struct terms {
    struct table_entry by_id;
    struct table_entry by_token; /* if it may have fellow holders */
    struct lease *lease;
    LIST_HEAD(, wait) waits; /* its own place in the queues; once granted, its watches */
    LIST_ENTRY(terms) kept_link;
    struct keeper *keeper;
    lease_time keep_until; /* not zero while it has a keeper */
    lease_time promised;   /* while kept */
    lease_time hard_end;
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
    struct terms *terms;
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
    bool doubted : 1;      /* unconfirmed, whatever the time */
    struct claim claims[]; /* then the owner */
};

struct locks {
    struct hash_key key;
    struct locks_events events;
    struct locks_limits limits;
    struct table by_name;
    struct table by_id;
    struct table by_token;
    struct heap ends;     /* every granted lease */
    struct heap timeouts; /* every wait */
    TAILQ_HEAD(, wait) ready;
    struct changes changes;
    struct table keepers;
    LIST_HEAD(, keeper) unsettled_keepers;
    struct claim *last_placed; /* where to start looking for a place that is not the last */
    bool queues_held;
    struct revocations revocations;
    size_t text_size;

    /* recovery.h explains these. */
    bool paused;
    lease_time horizon;
    lease_time blocked_from;
    duration longest_ttl;
    lease_time doubted_before;
};

static inline bool is_doubted(const struct locks *locks, const struct lease *lease)
{
    return lease->doubted || lease->renewed < locks->doubted_before;
}

/* A lease whose end has come, and is within the horizon; or NULL. It may still be blocked. */
static inline struct deadline *first_due(const struct locks *locks, lease_time now)
{
    return heap_due(&locks->ends, time_min(now, locks->horizon));
}

/* lease.c */

/* Takes the request's kind, TTL, labels and origin. Its claims are not yet on any lock. */
struct lease *lease_new(const struct lock_request *request);
void lease_free(struct lease *lease);
struct terms *lease_terms(struct lease *lease);
void lease_set_slot(struct lease *lease, unsigned slot);
bool lease_is_kept(const struct lease *lease);
void lease_set_waited(struct lease *lease, duration waited);
lease_time lease_promised(const struct lease *lease);

/* When the lease would end if its connection closed at `moment`. */
lease_time lease_end_if_dropped(const struct lease *lease, lease_time moment);

/* lock.c */

uint32_t lock_hash(const struct locks *locks, struct text name);
struct lock *lock_lookup(const struct locks *locks, struct text name, uint32_t hash);
struct lock *lock_create(struct locks *locks, struct text name, uint32_t hash, unsigned limit);
void lock_free_if_unused(struct locks *locks, struct lock *lock);
bool lock_has_room(const struct lock *lock, enum lock_kind kind);
bool lock_slot_is_taken(const struct lock *lock, unsigned slot);
unsigned lock_free_slot(const struct lock *lock);

/* Joins the back of the queue, or the place before `ahead_of`. */
void claim_enqueue(struct claim *claim, struct claim *ahead_of);
void claim_dequeue(struct claim *claim);
void claim_hold(struct claim *claim);
void claim_let_go(struct claim *claim);

/* keepers.c. Follow a change of a lease's binding with promise_until(). */

void keeper_bind(struct locks *locks, struct lease *lease, struct binding binding);
void keeper_unbind(struct locks *locks, struct lease *lease);
struct lease *keeper_any_lease(const struct locks *locks, keeper_key key);

/* A lease that is kept although its keeper is absent, or the reverse; or NULL. */
struct lease *keepers_next_unsettled(const struct locks *locks);

/* holding.c */

size_t lease_text_size(const struct lease *lease);
void index_id(struct locks *locks, struct lease *lease);
void unindex_id(struct locks *locks, struct lease *lease);
struct lease *find_by_id(const struct locks *locks, struct text id);
struct lease *find_holder(const struct locks *locks, const struct lock *lock, token wanted);

/* Puts a lease that has its token and slot among its locks' holders. */
void start_holding(struct locks *locks, struct lease *lease);

/* The same for a lease that was granted earlier. Its id is ignored if another has it now. */
void resume_holding(struct locks *locks, struct lease *lease, token granted, unsigned slot);

/* Takes it off them and frees it, with no event and no change to store. */
void stop_holding(struct locks *locks, struct lease *lease);

/* Makes such a lease lapse, or be kept again. */
void settle_binding(struct locks *locks, struct lease *lease, lease_time now);

/* Sets the end that the holder is promised, and the deadline that follows from it. */
void promise_until(struct locks *locks, struct lease *lease, lease_time promised);

void end_lease(struct locks *locks, struct lease *lease, enum lease_end reason, lease_time now);

/* Ends the lease if it is over, and returns whether it did. */
bool expire_if_over(struct locks *locks, struct lease *lease, lease_time now);

/* Ends a lease that is due, or if its names are blocked, makes it due when they are not. */
void reap_lease(struct locks *locks, struct lease *lease, lease_time now);

/* Returns the lock, or NULL if that left it unused. */
struct lock *expire_overdue_holders(struct locks *locks, struct lock *lock, lease_time now);

/* admission.c */

struct wait *wait_new(struct locks *locks, struct lease *lease, duration patience, void *handle,
                      lease_time now);

/* Ends any wait without granting it. `reason` matters only to VERDICT_LOST. */
void wait_settle(struct locks *locks, struct wait *wait, enum verdict verdict,
                 enum lease_end reason, lease_time now);

/* Notes that the first request in the lock's queue may fit now. */
void wake_queue(struct locks *locks, const struct lock *lock);

/* Grants a bounded number of the requests so noted. */
void admit_ready(struct locks *locks, lease_time now);

#endif
