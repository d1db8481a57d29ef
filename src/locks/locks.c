#include "locks/locks.h"

#include <stdlib.h>

#include "base/memory.h"
#include "locks/deadlocks.h"
#include "locks/recovery.h"
#include "locks/watches.h"

struct locks *locks_new(const struct hash_key *key, const struct locks_events *events)
{
    struct locks *locks = must_allocate(sizeof *locks);

    locks->key = *key;
    locks->events = *events;
    locks->paused = true;
    locks->horizon = FOREVER;
    table_init(&locks->by_name);
    table_init(&locks->by_id);
    table_init(&locks->by_token);
    table_init(&locks->by_stamp);
    table_init(&locks->sessions);
    revocations_init(&locks->revocations);
    census_init(&locks->census, key);
    locks->watches = watches_new();
    locks->deadlocks = deadlocks_new(key);
    TAILQ_INIT(&locks->queues);
    TAILQ_INIT(&locks->ready);
    return locks;
}

void locks_free(struct locks *locks)
{
    while (!locks_discard(locks))
        continue;
    table_free(&locks->by_name);
    table_free(&locks->by_id);
    table_free(&locks->by_token);
    table_free(&locks->by_stamp);
    table_free(&locks->sessions);
    revocations_free(&locks->revocations);
    census_free(&locks->census);
    watches_free(locks->watches);
    deadlocks_free(locks->deadlocks);
    heap_free(&locks->arrivals);
    heap_free(&locks->ends);
    heap_free(&locks->timeouts);
    free(locks);
}

void locks_set_limits(struct locks *locks, struct locks_limits limits)
{
    locks->limits = limits;
}

size_t locks_lease_count(const struct locks *locks)
{
    return locks->ends.count;
}

size_t locks_waiter_count(const struct locks *locks)
{
    return locks->arrivals.count;
}

size_t locks_watch_count(const struct locks *locks)
{
    return locks->timeouts.count - locks->arrivals.count;
}

bool locks_may_go_on(const struct locks *locks)
{
    return changes_have_room(&locks->changes);
}

token locks_newest_token(const struct locks *locks)
{
    return locks->newest_token;
}

duration locks_longest_hold(const struct locks *locks, lease_time now)
{
    return time_max(now - census_oldest(&locks->census), 0);
}

duration locks_longest_wait(const struct locks *locks, lease_time now)
{
    return time_max(now - heap_next(&locks->arrivals), 0);
}

void locks_scan_queues(const struct locks *locks, size_t most,
                       void (*visit)(void *context, const struct lock *lock, lease_time since),
                       void *context)
{
    for (const struct queue *queue = TAILQ_FIRST(&locks->queues); queue != NULL && most-- > 0;
         queue = TAILQ_NEXT(queue, link))
        visit(context, queue->first->lock, waiter_of(queue->first)->arrival.at);
}

struct visitor {
    void (*visit)(void *context, const struct lock *lock);
    void *context;
};

static void visit_entry(void *context, struct table_entry *entry)
{
    const struct visitor *visitor = context;

    visitor->visit(visitor->context, CONTAINER_OF(entry, struct lock, entry));
}

table_cursor locks_scan(const struct locks *locks, table_cursor cursor,
                        void (*visit)(void *context, const struct lock *lock), void *context)
{
    return table_scan(&locks->by_name, cursor, visit_entry, &(struct visitor){visit, context});
}

/* Where the lease starts if this is its first part, which cannot be known without waiting. */
static const char *likely_lease(const struct lease_part *part)
{
    return (const char *)part - offsetof(struct lease, parts);
}

static void prefetch_lock(void *context, struct table_entry *entry)
{
    const struct lock *lock = CONTAINER_OF(entry, struct lock, entry);

    (void)context;
    __builtin_prefetch(lock->name + lock->name_size);
    if (lock->holders == NULL)
        return;
    __builtin_prefetch(likely_lease(lock->holders));
    __builtin_prefetch(lock->holders);
    __builtin_prefetch(lock->holders + 1);
}

void locks_prefetch(const struct locks *locks, table_cursor cursor)
{
    (void)table_scan_batch(&locks->by_name, cursor, prefetch_lock, NULL);
}

/* Locks whose oldest holders are on their way from memory. */
struct age_scan {
    lease_time before;
    void (*visit)(void *context, const struct lock *lock, lease_time since);
    void *context;
    size_t count;
    const struct lock *locks[TABLE_BATCH];
};

static void visit_older(struct age_scan *scan)
{
    for (size_t i = 0; i < scan->count; i++) {
        lease_time since = scan->locks[i]->holders->lease->since;

        if (since < scan->before)
            scan->visit(scan->context, scan->locks[i], since);
    }
    scan->count = 0;
}

static void fetch_age(void *context, struct table_entry *entry)
{
    struct age_scan *scan = context;
    const struct lock *lock = CONTAINER_OF(entry, struct lock, entry);

    if (lock->holders == NULL)
        return;
    __builtin_prefetch(&lock->holders->lease);
    __builtin_prefetch(likely_lease(lock->holders) + offsetof(struct lease, since));
    scan->locks[scan->count++] = lock;
    if (scan->count == TABLE_BATCH)
        visit_older(scan);
}

table_cursor locks_scan_older(const struct locks *locks, table_cursor cursor, lease_time before,
                              void (*visit)(void *context, const struct lock *lock,
                                            lease_time since),
                              void *context)
{
    struct age_scan scan = {.before = before, .visit = visit, .context = context};

    cursor = table_scan_batch(&locks->by_name, cursor, fetch_age, &scan);
    visit_older(&scan);
    return cursor;
}
