/*
 * A request in the queues: its place, its grant, and the other ways in which it leaves them.
 *
 * It stands in the queue of each of its names, and is granted all of them at once or none, so a
 * waiter holds nothing. Whoever leaves a queue wakes it, since the next in line may now fit.
 */
#include <stdlib.h>

#include "base/memory.h"
#include "locks/deadlocks.h"

/* A request that is let pass stays behind up to so many that are not stuck. */
#define SPARED_MAX 64

/* The first of a waiting request's locks that does not admit it, or NULL. */
static const struct lock *find_obstacle(const struct lease *lease)
{
    for (size_t i = 0; i < lease->name_count; i++) {
        const struct lease_part *part = &lease->parts[i];

        if (part->lock->queue->first != part || !lock_has_room(part->lock, lease->kind))
            return part->lock;
    }
    return NULL;
}

struct outcome refusal(enum verdict verdict, const struct lock *lock, size_t own_places)
{
    return (struct outcome){.verdict = verdict,
                            .holder = lock->holders != NULL ? lock->holders->lease : NULL,
                            .waiters = lock_waiter_count(lock) - own_places};
}

lease_time wait_place(const struct wait *wait)
{
    return wait->is_watch ? 0 : ((const struct waiter *)wait)->place;
}

lease_time wait_deadline(const struct wait *wait)
{
    return wait->timeout.at;
}

static void clear_ready(struct locks *locks, struct waiter *waiter)
{
    if (waiter->ready)
        TAILQ_REMOVE(&locks->ready, waiter, ready_link);
    waiter->ready = false;
}

static void leave_queue(struct locks *locks, struct lease_part *part)
{
    if (locks->last_placed == part)
        locks->last_placed = NULL;
    part_dequeue(locks, part);
}

static void stop_waiting(struct locks *locks, struct waiter *waiter)
{
    struct lease *lease = waiter->lease;

    clear_ready(locks, waiter);
    heap_remove(&locks->timeouts, &waiter->wait.timeout);
    heap_remove(&locks->arrivals, &waiter->arrival);
    deadlocks_remove_waiter(locks->deadlocks, waiter);
    census_usage(&locks->census, lease->origin)->waiters--;
    for (size_t i = 0; i < lease->name_count; i++) {
        leave_queue(locks, &lease->parts[i]);
        wake_queue(locks, lease->parts[i].lock);
    }
    lease->options->waiter = NULL;
    free(waiter);
}

void refuse_waiter(struct locks *locks, struct waiter *waiter, enum verdict verdict,
                   const struct cycle *cycle, lease_time now)
{
    struct lease *lease = waiter->lease;
    const struct lock *obstacle =
        cycle != NULL ? lock_named(locks, cycle->steps[0].name) : find_obstacle(lease);
    struct outcome outcome =
        refusal(verdict, obstacle != NULL ? obstacle : lease->parts[0].lock, 1);

    outcome.cycle = cycle;
    locks->events.settled(locks->events.context, waiter->wait.handle, &outcome, now);
    stop_waiting(locks, waiter);
    for (size_t i = 0; i < lease->name_count; i++)
        lock_free_if_unused(locks, lease->parts[i].lock);
    unindex_id(locks, lease);
    lease_free(lease);
}

struct grant_options grant_options_of(const struct lock_request *request)
{
    return (struct grant_options){request->session,  request->keep, request->max_hold,
                                  request->min_hold, request->pin,  request->quota.leases};
}

struct outcome grant(struct locks *locks, struct lease *lease, const struct grant_options *options,
                     lease_time now)
{
    duration waited = time_max(now - lease->since, 0);

    lease->token = locks->events.next_token(locks->events.context);
    lease->since = now;
    lease->renewed = now;
    lease_set_waited(lease, waited);
    if (lease->kind == LOCK_SEMAPHORE)
        lease_set_slot(lease, lock_free_slot(lease->parts[0].lock));
    if (options->max_hold > 0)
        lease_options(lease)->hard_end = now + options->max_hold;
    if (options->min_hold > 0)
        lease_options(lease)->min_end = now + options->min_hold;
    if (options->pin > 0)
        lease_options(lease)->pin_until = now + options->pin;
    start_holding(locks, lease);
    promise_until(locks, lease, now + lease_ttl(lease));
    changes_note(&locks->changes, lease);
    if (options->keep > 0)
        locks_keep(locks, lease, options->session, options->keep, now);
    locks->events.granted(locks->events.context, lease, now);
    return (struct outcome){.verdict = VERDICT_HELD, .lease = lease, .waited = waited};
}

bool try_to_admit(struct locks *locks, struct waiter *waiter, bool in_bulk, lease_time now)
{
    struct lease *lease = waiter->lease;
    struct grant_options options = waiter->options;
    void *handle = waiter->wait.handle;

    clear_ready(locks, waiter);
    if (find_obstacle(lease) != NULL)
        return false;
    if (locks->is_cancelled != NULL && locks->is_cancelled(handle)) {
        refuse_waiter(locks, waiter, VERDICT_CANCELLED, NULL, now);
        return true;
    }
    if (quota_is_used(options.leases_allowed, lease->origin->usage->leases)) {
        refuse_waiter(locks, waiter, VERDICT_LEASE_QUOTA, NULL, now);
        return true;
    }
    stop_waiting(locks, waiter);

    struct outcome outcome = grant(locks, lease, &options, now);

    if (in_bulk)
        changes_mark_bulk(&locks->changes, lease);
    locks->events.settled(locks->events.context, handle, &outcome, now);
    return true;
}

void locks_set_cancellation_test(struct locks *locks, bool (*is_cancelled)(const void *handle))
{
    locks->is_cancelled = is_cancelled;
}

void locks_hold_queues(struct locks *locks, bool held)
{
    locks->queues_held = held;
}

void admit_ready(struct locks *locks, size_t owed, lease_time now)
{
    for (size_t tried = 0; may_admit(locks); tried++) {
        struct waiter *waiter = TAILQ_FIRST(&locks->ready);
        bool in_bulk = tried >= owed;

        if (in_bulk &&
            (locks->admission_work >= WORK_BUDGET || !changes_have_room(&locks->changes)))
            return;
        locks->admission_work += in_bulk ? waiter->lease->name_count : 0;
        try_to_admit(locks, waiter, in_bulk, now);
    }
}

/* The first part in the queue that is to come after a new one at `place`, or NULL. */
static struct lease_part *first_after(const struct locks *locks, const struct lock *lock,
                                      lease_time place)
{
    struct lease_part *part = locks->last_placed;

    if (lock->queue == NULL || waiter_of(lock->queue->first->previous)->place <= place)
        return NULL;

    /* Each front resends its requests oldest first. */
    if (part == NULL || part->lock != lock || waiter_of(part)->place > place)
        part = lock->queue->first;
    while (waiter_of(part)->place <= place)
        part = part->next;
    return part;
}

static void join_queue(struct locks *locks, struct lease_part *part, struct lease_part *ahead_of)
{
    part_enqueue(locks, part, ahead_of);
    if (ahead_of != NULL)
        locks->last_placed = part;
    if (part->lock->queue->first == part)
        wake_queue(locks, part->lock);
}

struct outcome enqueue(struct locks *locks, const struct lock_request *request, struct lease *lease,
                       struct lease *earlier, lease_time now)
{
    struct waiter *waiter = lease_options(lease)->waiter = must_allocate(sizeof *waiter);
    struct waiter *replaced = earlier != NULL ? earlier->options->waiter : NULL;
    lease_time place = request->place != 0 ? time_min(request->place, now) : now;

    waiter->wait.handle = request->handle;
    waiter->lease = lease;
    waiter->options = grant_options_of(request);
    waiter->place = replaced != NULL ? replaced->place : place;
    waiter->serial = replaced != NULL ? replaced->serial : ++locks->waiter_serial;
    waiter->queued_at = now;
    heap_set(&locks->timeouts, &waiter->wait.timeout,
             time_min(request->arrival + request->wait, FOREVER));
    heap_set(&locks->arrivals, &waiter->arrival, replaced != NULL ? replaced->arrival.at : place);
    census_usage(&locks->census, lease->origin)->waiters++;
    deadlocks_add_waiter(locks->deadlocks, waiter, request->holding, request->holding_count);
    for (size_t i = 0; i < lease->name_count; i++) {
        struct lease_part *part = &lease->parts[i];

        join_queue(locks, part,
                   earlier != NULL ? part_on(earlier, part->lock)
                                   : first_after(locks, part->lock, place));
    }
    if (replaced != NULL)
        refuse_waiter(locks, replaced, VERDICT_CANCELLED, NULL, now);
    index_id(locks, lease);
    return (struct outcome){.verdict = VERDICT_QUEUED, .wait = &waiter->wait};
}

/* An earlier place keeps all queues in one order, so that the queues alone never form a cycle. */
size_t let_pass(struct locks *locks, struct waiter *waiter)
{
    struct lease *lease = waiter->lease;
    lease_time place = waiter->place;
    size_t walked = 0;

    for (size_t i = 0; i < lease->name_count; i++) {
        const struct lease_part *ahead = lease->parts[i].lock->queue->first;

        for (int spared = 0; ahead != &lease->parts[i] && spared < SPARED_MAX &&
                             !deadlocks_is_stuck(locks->deadlocks, waiter_of(ahead));
             spared++)
            ahead = ahead->next;
        if (ahead != &lease->parts[i])
            place = time_min(place, waiter_of(ahead)->place - 1);
    }
    waiter->place = place;
    for (size_t i = 0; i < lease->name_count; i++) {
        struct lease_part *part = &lease->parts[i];

        if (part->lock->queue->first == part)
            continue;
        leave_queue(locks, part);
        join_queue(locks, part, first_after(locks, part->lock, place));
        walked += lease->name_count > 1 ? part->lock->queue->count : SPARED_MAX;
    }
    return walked;
}
