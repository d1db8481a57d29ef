/* The way to a grant: the admission rule, the queues, and every way in which a wait can end. */
#include <stdlib.h>

#include "base/memory.h"
#include "locks/internal.h"

/* Grants, expiries or timeouts in one go. */
#define WORK_BUDGET 512

/* How far the reaper may run ahead of Redis, since every reply queues behind its deletions. */
#define EXPIRIES_AHEAD 1024

/* A load leaves a name's holders only roughly in order. */
#define SURE_SEARCH 20000

static bool is_watch(const struct wait *wait)
{
    return wait->lease->token != 0;
}

/* The first of a waiting request's locks that does not admit it, or NULL. */
static const struct lock *find_obstacle(const struct lease *lease)
{
    for (size_t i = 0; i < lease->name_count; i++) {
        const struct claim *claim = &lease->claims[i];

        if (claim->lock->queue != claim || !lock_has_room(claim->lock, lease->kind))
            return claim->lock;
    }
    return NULL;
}

static struct outcome refusal(enum verdict verdict, const struct lock *lock, size_t own_places)
{
    return (struct outcome){.verdict = verdict,
                            .holder = lock->holders != NULL ? lock->holders->lease : NULL,
                            .waiters = lock->waiter_count - own_places};
}

struct wait *wait_new(struct locks *locks, struct lease *lease, duration patience, void *handle,
                      lease_time now)
{
    struct wait *wait = must_allocate(sizeof *wait);
    struct terms *terms = lease_terms(lease);

    wait->lease = lease;
    wait->handle = handle;
    LIST_INSERT_HEAD(&terms->waits, wait, link);
    heap_set(&locks->timeouts, &wait->timeout, time_min(now + patience, FOREVER));
    return wait;
}

lease_time wait_place(const struct wait *wait)
{
    return wait->place;
}

lease_time wait_deadline(const struct wait *wait)
{
    return wait->timeout.at;
}

static void clear_ready(struct locks *locks, struct wait *wait)
{
    if (wait->ready)
        TAILQ_REMOVE(&locks->ready, wait, ready_link);
    wait->ready = false;
}

static void wait_free(struct locks *locks, struct wait *wait)
{
    clear_ready(locks, wait);
    LIST_REMOVE(wait, link);
    heap_remove(&locks->timeouts, &wait->timeout);
    free(wait);
}

void wake_queue(struct locks *locks, const struct lock *lock)
{
    if (lock->queue == NULL)
        return;

    struct wait *wait = LIST_FIRST(&lock->queue->lease->terms->waits);

    if (!wait->ready)
        TAILQ_INSERT_TAIL(&locks->ready, wait, ready_link);
    wait->ready = true;
}

static void leave_queues(struct locks *locks, struct lease *lease)
{
    for (size_t i = 0; i < lease->name_count; i++) {
        if (locks->last_placed == &lease->claims[i])
            locks->last_placed = NULL;
        claim_dequeue(&lease->claims[i]);
        wake_queue(locks, lease->claims[i].lock);
    }
}

void wait_settle(struct locks *locks, struct wait *wait, enum verdict verdict,
                 enum lease_end reason, lease_time now)
{
    struct lease *lease = wait->lease;
    struct outcome outcome = {.verdict = verdict, .reason = reason};
    bool queued = !is_watch(wait);

    if (queued) {
        const struct lock *obstacle = find_obstacle(lease);

        outcome = refusal(verdict, obstacle != NULL ? obstacle : lease->claims[0].lock, 1);
    } else if (verdict == VERDICT_HELD) {
        outcome.lease = lease;
    }
    locks->events.settled(locks->events.context, wait->handle, &outcome, now);
    wait_free(locks, wait);
    if (!queued)
        return;
    leave_queues(locks, lease);
    for (size_t i = 0; i < lease->name_count; i++)
        lock_free_if_unused(locks, lease->claims[i].lock);
    unindex_id(locks, lease);
    lease_free(lease);
}

static struct outcome grant(struct locks *locks, struct lease *lease, const struct extras *extras,
                            lease_time now)
{
    duration waited = time_max(now - lease->since, 0);

    lease->token = locks->events.next_token(locks->events.context);
    lease->since = now;
    lease->renewed = now;
    lease_set_waited(lease, waited);
    if (lease->kind == LOCK_SEMAPHORE)
        lease_set_slot(lease, lock_free_slot(lease->claims[0].lock));
    if (extras->max_hold > 0)
        lease_terms(lease)->hard_end = now + extras->max_hold;
    start_holding(locks, lease);
    promise_until(locks, lease, now + lease_ttl(lease));
    changes_note(&locks->changes, lease);
    if (extras->keep > 0)
        locks_keep(locks, lease, extras->keeper, extras->keep, now);
    locks->events.granted(locks->events.context, lease, now);
    return (struct outcome){.verdict = VERDICT_HELD, .lease = lease, .waited = waited};
}

static bool try_to_admit(struct locks *locks, struct wait *wait, lease_time now)
{
    struct lease *lease = wait->lease;
    struct extras extras = wait->extras;
    void *handle = wait->handle;

    clear_ready(locks, wait);
    if (find_obstacle(lease) != NULL)
        return false;
    wait_free(locks, wait);
    leave_queues(locks, lease);

    struct outcome outcome = grant(locks, lease, &extras, now);

    locks->events.settled(locks->events.context, handle, &outcome, now);
    return true;
}

void locks_hold_queues(struct locks *locks, bool held)
{
    locks->queues_held = held;
}

static bool may_admit(const struct locks *locks)
{
    return !TAILQ_EMPTY(&locks->ready) && !locks->paused && !locks->queues_held;
}

void admit_ready(struct locks *locks, lease_time now)
{
    for (int i = 0; i < WORK_BUDGET && may_admit(locks); i++)
        try_to_admit(locks, TAILQ_FIRST(&locks->ready), now);
}

/* The claim of `lease` on `name`, or NULL. */
static struct claim *claim_on(struct lease *lease, struct text name)
{
    for (size_t i = 0; i < lease->name_count; i++) {
        if (text_equal(lease_name(lease, i), name))
            return &lease->claims[i];
    }
    return NULL;
}

static bool is_retry_of(const struct lock_request *request, struct lease *lease)
{
    for (size_t i = 0; i < request->name_count; i++) {
        if (claim_on(lease, request->names[i]) == NULL)
            return false;
    }
    return lease->name_count == request->name_count && lease->kind == request->kind &&
           lease->claims[0].lock->limit == request->limit &&
           text_equal(lease_user(lease), request->origin->user);
}

static struct extras extras_of(const struct lock_request *request)
{
    return (struct extras){request->keeper, request->keep, request->max_hold};
}

static const struct wait *wait_of(const struct claim *claim)
{
    return LIST_FIRST(&claim->lease->terms->waits);
}

/* The first claim in the queue that is to come after a new one at `place`, or NULL. */
static struct claim *first_after(const struct locks *locks, const struct lock *lock,
                                 lease_time place)
{
    struct claim *claim = locks->last_placed;

    if (lock->queue == NULL || wait_of(lock->queue->previous)->place <= place)
        return NULL;

    /* Each front resends its requests oldest first. */
    if (claim == NULL || claim->lock != lock || wait_of(claim)->place > place)
        claim = lock->queue;
    while (wait_of(claim)->place <= place)
        claim = claim->next;
    return claim;
}

/* Queues `lease`: in the places of `earlier` if there is one, else by its own. */
static struct outcome enqueue(struct locks *locks, const struct lock_request *request,
                              struct lease *lease, struct lease *earlier, lease_time now)
{
    struct wait *wait = wait_new(locks, lease, request->wait, request->handle, request->arrival);

    wait->extras = extras_of(request);
    wait->place = request->place != 0 ? time_min(request->place, now) : now;
    if (earlier != NULL)
        wait->place = LIST_FIRST(&earlier->terms->waits)->place;
    for (size_t i = 0; i < lease->name_count; i++) {
        struct claim *claim = &lease->claims[i];
        struct claim *ahead_of = earlier != NULL ? claim_on(earlier, request->names[i])
                                                 : first_after(locks, claim->lock, wait->place);

        if (earlier != NULL)
            claim->lock = ahead_of->lock;
        claim_enqueue(claim, ahead_of);
        if (ahead_of != NULL)
            locks->last_placed = claim;
        if (claim->lock->queue == claim)
            wake_queue(locks, claim->lock);
    }
    if (earlier != NULL)
        wait_settle(locks, LIST_FIRST(&earlier->terms->waits), VERDICT_CANCELLED, 0, now);
    index_id(locks, lease);
    return (struct outcome){.verdict = VERDICT_QUEUED, .wait = wait};
}

static bool can_wait(const struct locks *locks)
{
    /* Hand-offs ignore the limit on leases, so waiters count against both limits together. */
    return locks->timeouts.count < locks->limits.waiters &&
           locks->ends.count + locks->timeouts.count < locks->limits.leases + locks->limits.waiters;
}

static struct outcome acquire_afresh(struct locks *locks, const struct lock_request *request,
                                     const uint32_t *hashes, lease_time now)
{
    struct lock *found[LEASE_NAMES_MAX];
    const struct lock *obstacle = NULL;
    size_t count = request->name_count;

    for (size_t i = 0; i < count; i++) {
        const struct lock *lock = found[i] = lock_lookup(locks, request->names[i], hashes[i]);

        if (lock == NULL)
            continue;
        if (lock->limit != request->limit)
            return (struct outcome){.verdict = VERDICT_LIMIT_CONFLICT, .limit = lock->limit};
        if (obstacle == NULL && (lock->queue != NULL || !lock_has_room(lock, request->kind)))
            obstacle = lock;
    }
    if (obstacle != NULL && request->wait == 0)
        return refusal(VERDICT_BUSY, obstacle, 0);
    if (obstacle != NULL && !can_wait(locks))
        return (struct outcome){.verdict = VERDICT_TOO_MANY_WAITERS};
    if (obstacle == NULL && request->no_room)
        return (struct outcome){.verdict = VERDICT_NO_ROOM};
    if (obstacle == NULL && locks->ends.count >= locks->limits.leases)
        return (struct outcome){.verdict = VERDICT_TOO_MANY_LEASES};

    struct lease *lease = lease_new(request);
    struct extras extras = extras_of(request);

    for (size_t i = 0; i < count; i++) {
        lease->claims[i].lock =
            found[i] != NULL ? found[i]
                             : lock_create(locks, request->names[i], hashes[i], request->limit);
    }
    if (obstacle != NULL || (locks->queues_held && request->wait > 0 && can_wait(locks)))
        return enqueue(locks, request, lease, NULL, now);
    index_id(locks, lease);
    return grant(locks, lease, &extras, now);
}

/* Holders are in the order of their grants, and this one's came after the request did. */
static struct lease *find_by_stamp(const struct locks *locks, const struct lock_request *request,
                                   uint32_t hash)
{
    const struct lock *lock = lock_lookup(locks, request->names[0], hash);
    const struct claim *claim = lock != NULL ? lock->holders : NULL;

    for (uint32_t i = 0; claim != NULL && i < lock->holder_count; i++) {
        struct lease *lease = (claim = claim->previous)->lease;

        if (lease->stamp == request->stamp &&
            text_equal(lease->origin->peer, request->origin->peer))
            return lease;
        if (i >= SURE_SEARCH && lease->since < request->arrival - MINUTE)
            break;
    }
    return NULL;
}

/* The live lease or waiter that the request repeats, or NULL. */
static struct lease *find_earlier(struct locks *locks, const struct lock_request *request,
                                  uint32_t hash, lease_time now)
{
    struct lease *earlier = NULL;

    if (request->id.size > 0)
        earlier = find_by_id(locks, request->id);
    else if (request->resent && request->stamp != 0)
        earlier = find_by_stamp(locks, request, hash);
    if (earlier == NULL || earlier->token == 0 || !expire_if_over(locks, earlier, now))
        return earlier;
    admit_ready(locks, now);
    return NULL;
}

static bool is_bound_to(const struct lease *lease, keeper_key key)
{
    return lease->terms != NULL && lease->terms->keeper != NULL && lease->terms->keeper->key == key;
}

struct outcome locks_acquire(struct locks *locks, const struct lock_request *request,
                             lease_time now)
{
    uint32_t hashes[LEASE_NAMES_MAX];

    hashes[0] = 0;
    for (size_t i = 0; i < request->name_count; i++) {
        hashes[i] = lock_hash(locks, request->names[i]);
        if (first_due(locks, now) != NULL)
            expire_overdue_holders(locks, lock_lookup(locks, request->names[i], hashes[i]), now);
    }
    admit_ready(locks, now);

    struct lease *earlier = find_earlier(locks, request, hashes[0], now);

    if (request->lookup_only && (earlier == NULL || earlier->token == 0))
        return (struct outcome){.verdict = VERDICT_CANCELLED};
    if (earlier == NULL)
        return acquire_afresh(locks, request, hashes, now);
    if (!is_retry_of(request, earlier))
        return (struct outcome){.verdict = VERDICT_ID_CONFLICT};
    if (earlier->token != 0) {
        if (request->lookup_only && is_bound_to(earlier, request->keeper))
            locks_keep(locks, earlier, 0, 0, now);
        if (locks_standing(locks, earlier, now) != STANDING_LIVE)
            return (struct outcome){.verdict = VERDICT_UNCONFIRMED};
        if (earlier->revoked)
            return (struct outcome){.verdict = VERDICT_LOST, .reason = LEASE_REVOKED};
        if (request->keep > 0 && !request->lookup_only)
            locks_keep(locks, earlier, request->keeper, request->keep, now);
        return (struct outcome){.verdict = VERDICT_HELD, .lease = earlier};
    }
    if (request->wait > 0)
        return enqueue(locks, request, lease_new(request), earlier, now);
    locks_cancel(locks, LIST_FIRST(&earlier->terms->waits), now);
    return acquire_afresh(locks, request, hashes, now);
}

struct outcome locks_watch(struct locks *locks, struct lease *lease, duration wait, void *handle,
                           lease_time now)
{
    if (!can_wait(locks))
        return (struct outcome){.verdict = VERDICT_TOO_MANY_WAITERS};
    return (struct outcome){.verdict = VERDICT_QUEUED,
                            .wait = wait_new(locks, lease, wait, handle, now)};
}

static void end_watch(struct locks *locks, struct wait *wait, lease_time now)
{
    bool is_live = locks_standing(locks, wait->lease, now) == STANDING_LIVE;

    if (!expire_if_over(locks, wait->lease, now))
        wait_settle(locks, wait, is_live ? VERDICT_HELD : VERDICT_UNCONFIRMED, 0, now);
}

void locks_cancel(struct locks *locks, struct wait *wait, lease_time now)
{
    if (is_watch(wait))
        end_watch(locks, wait, now);
    else
        wait_settle(locks, wait, VERDICT_CANCELLED, 0, now);
}

static void time_out(struct locks *locks, struct wait *wait, lease_time now)
{
    if (is_watch(wait)) {
        end_watch(locks, wait, now);
        return;
    }
    for (size_t i = 0; i < wait->lease->name_count; i++)
        expire_overdue_holders(locks, wait->lease->claims[i].lock, now);
    if (!try_to_admit(locks, wait, now))
        wait_settle(locks, wait, VERDICT_BUSY, 0, now);
}

/* Under a flood of requests the reaper still gets half of every commit. */
static bool may_expire_more(const struct changes *changes)
{
    return changes->unsent_expiries < EXPIRIES_AHEAD ||
           2 * changes->unsent_expiries < changes_unsent(changes);
}

static bool may_settle_a_binding(const struct locks *locks)
{
    return !LIST_EMPTY(&locks->unsettled_keepers) && !locks->queues_held &&
           changes_unsent(&locks->changes) < EXPIRIES_AHEAD;
}

/* A wait gets a last chance at its end, and that must not come before earlier waits are back. */
static lease_time next_timeout(const struct locks *locks)
{
    return locks->queues_held ? FOREVER : heap_next(&locks->timeouts);
}

void locks_reap(struct locks *locks, lease_time now)
{
    struct deadline *due;

    if (locks->paused)
        return;
    for (int i = 0; i < WORK_BUDGET && may_settle_a_binding(locks); i++)
        settle_binding(locks, keepers_next_unsettled(locks), now);
    for (int i = 0; i < WORK_BUDGET && may_expire_more(&locks->changes) &&
                    (due = first_due(locks, now)) != NULL;
         i++)
        reap_lease(locks, CONTAINER_OF(due, struct lease, end), now);
    admit_ready(locks, now);
    for (int i = 0; i < WORK_BUDGET && next_timeout(locks) <= now; i++)
        time_out(locks, CONTAINER_OF(heap_due(&locks->timeouts, now), struct wait, timeout), now);
    admit_ready(locks, now);
}

lease_time locks_next_deadline(const struct locks *locks)
{
    if (locks->paused)
        return FOREVER;
    if (may_admit(locks) || may_settle_a_binding(locks))
        return 0;

    bool may_expire = may_expire_more(&locks->changes) && first_due(locks, FOREVER) != NULL;

    return time_min(next_timeout(locks), may_expire ? heap_next(&locks->ends) : FOREVER);
}
