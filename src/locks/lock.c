/* One name: its holders, its queue and its slots. */
#include <limits.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/memory.h"
#include "locks/internal.h"

/* Holders arrive in token order, except during a load, where near enough will do. */
#define SORTING_STEPS_MAX 64

uint32_t lock_hash(const struct locks *locks, struct text name)
{
    return hash_text(&locks->key, name);
}

struct text lock_name(const struct lock *lock)
{
    return (struct text){lock->name, lock->name_size};
}

struct lock *lock_lookup(const struct locks *locks, struct text name, uint32_t hash)
{
    struct table_entry *entry = NULL;

    while ((entry = table_find(&locks->by_name, hash, entry)) != NULL) {
        struct lock *lock = CONTAINER_OF(entry, struct lock, entry);

        if (text_equal(lock_name(lock), name))
            return lock;
    }
    return NULL;
}

struct lock *lock_named(const struct locks *locks, struct text name)
{
    return lock_lookup(locks, name, lock_hash(locks, name));
}

struct lock *lock_create(struct locks *locks, struct text name, uint32_t hash, unsigned limit)
{
    struct lock *lock = must_allocate(sizeof *lock + name.size + (limit + CHAR_BIT - 1) / CHAR_BIT);

    lock->name_size = (uint16_t)name.size;
    lock->limit = (uint16_t)limit;
    memcpy(lock->name, name.data, name.size);
    table_add(&locks->by_name, &lock->entry, hash);
    return lock;
}

void lock_free_if_unused(struct locks *locks, struct lock *lock)
{
    if (lock->holders != NULL || lock->queue != NULL)
        return;
    table_remove(&locks->by_name, &lock->entry);
    free(lock);
}

bool lock_has_room(const struct lock *lock, enum lock_kind kind)
{
    if (lock->holders == NULL)
        return true;
    if (kind == LOCK_SEMAPHORE)
        return lock->holder_count < lock->limit;
    return kind == LOCK_SHARED && lock->holders->lease->kind == LOCK_SHARED;
}

static unsigned char slot_byte(const struct lock *lock, unsigned slot)
{
    return (unsigned char)lock->name[lock->name_size + slot / CHAR_BIT];
}

bool lock_slot_is_taken(const struct lock *lock, unsigned slot)
{
    return (slot_byte(lock, slot) >> slot % CHAR_BIT & 1) != 0;
}

unsigned lock_free_slot(const struct lock *lock)
{
    unsigned slot = 0;

    while (slot_byte(lock, slot) == UCHAR_MAX)
        slot += CHAR_BIT;
    while (lock_slot_is_taken(lock, slot))
        slot++;
    return slot;
}

static void flip_slot(const struct lease_part *part)
{
    struct lock *lock = part->lock;
    unsigned slot = part->lease->slot;

    if (lock->limit > 0)
        lock->name[lock->name_size + slot / CHAR_BIT] =
            (char)(slot_byte(lock, slot) ^ 1U << slot % CHAR_BIT);
}

/* A NULL `ahead_of` means at the back. */
static void ring_insert(struct lease_part **ring, struct lease_part *part,
                        struct lease_part *ahead_of)
{
    struct lease_part *next = ahead_of != NULL ? ahead_of : *ring;

    part->next = next != NULL ? next : part;
    part->previous = next != NULL ? next->previous : part;
    part->previous->next = part;
    part->next->previous = part;
    if (*ring == ahead_of)
        *ring = part;
}

static void ring_remove(struct lease_part **ring, struct lease_part *part)
{
    part->previous->next = part->next;
    part->next->previous = part->previous;
    if (*ring == part)
        *ring = part->next != part ? part->next : NULL;
}

void part_enqueue(struct locks *locks, struct lease_part *part, struct lease_part *ahead_of)
{
    struct lock *lock = part->lock;

    if (lock->queue == NULL) {
        lock->queue = must_allocate(sizeof *lock->queue);
        TAILQ_INSERT_TAIL(&locks->queues, lock->queue, link);
        locks->queue_count++;
    }
    ring_insert(&lock->queue->first, part, ahead_of);
    lock->queue->count++;
}

void part_dequeue(struct locks *locks, struct lease_part *part)
{
    struct queue *queue = part->lock->queue;

    ring_remove(&queue->first, part);
    if (--queue->count > 0)
        return;
    TAILQ_REMOVE(&locks->queues, queue, link);
    locks->queue_count--;
    free(queue);
    part->lock->queue = NULL;
}

void wake_queue(struct locks *locks, const struct lock *lock)
{
    if (lock->queue == NULL)
        return;

    struct waiter *waiter = waiter_of(lock->queue->first);

    if (!waiter->ready)
        TAILQ_INSERT_TAIL(&locks->ready, waiter, ready_link);
    waiter->ready = true;
}

static struct lease_part *first_newer_holder(const struct lock *lock, token than)
{
    struct lease_part *newer = NULL;

    if (lock->holders == NULL || lock->holders->lease->token > than)
        return lock->holders;

    struct lease_part *part = lock->holders->previous;

    for (int step = 0; step < SORTING_STEPS_MAX && part->lease->token > than; step++) {
        newer = part;
        part = part->previous;
    }
    return newer;
}

void part_hold(struct lease_part *part)
{
    struct lock *lock = part->lock;

    ring_insert(&lock->holders, part, first_newer_holder(lock, part->lease->token));
    lock->holder_count++;
    flip_slot(part);
}

void part_let_go(struct lease_part *part)
{
    ring_remove(&part->lock->holders, part);
    part->lock->holder_count--;
    flip_slot(part);
}

/* Without a key, so that every daemon gets the same. */
static uint64_t digest_of(const struct lease *lease)
{
    struct text owner = lease_owner(lease);
    uint64_t state = 4 * lease->token + (2U * lease->revoked + lease_has_ended(lease));

    /* With seeds that are close together, short labels would collide. */
    return XXH3_64bits_withSeed(owner.data, owner.size, XXH3_64bits(&state, sizeof state));
}

void part_toggle_digest(const struct lease_part *part)
{
    if (part->lease->kind != LOCK_EXCLUSIVE)
        part->lock->digest ^= (uint32_t)digest_of(part->lease);
}

uint64_t lock_version(const struct lock *lock)
{
    if (lock == NULL || lock->holders == NULL)
        return 0;
    if (lock->holders->lease->kind == LOCK_EXCLUSIVE)
        return digest_of(lock->holders->lease) | 1;
    return (uint64_t)lock->holder_count << 32 | lock->digest;
}

size_t lock_holder_count(const struct lock *lock)
{
    return lock->holder_count;
}

size_t lock_waiter_count(const struct lock *lock)
{
    return lock->queue != NULL ? lock->queue->count : 0;
}

static size_t list_ring(const struct lease_part *part, size_t count, const struct lease **leases,
                        size_t capacity)
{
    size_t listed = 0;

    for (; listed < count && listed < capacity; part = part->next)
        leases[listed++] = part->lease;
    return listed;
}

size_t lock_holders(const struct lock *lock, const struct lease **leases, size_t capacity)
{
    return list_ring(lock->holders, lock->holder_count, leases, capacity);
}

size_t lock_waiters(const struct lock *lock, const struct lease **leases, size_t capacity)
{
    if (lock->queue == NULL)
        return 0;
    return list_ring(lock->queue->first, lock->queue->count, leases, capacity);
}
