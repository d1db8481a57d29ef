#include "locks/locks.h"

#include <stdlib.h>

#include "base/memory.h"
#include "locks/internal.h"
#include "locks/recovery.h"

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
    table_init(&locks->keepers);
    revocations_init(&locks->revocations);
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
    table_free(&locks->keepers);
    revocations_free(&locks->revocations);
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
    return locks->timeouts.count;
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
