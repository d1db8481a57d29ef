/*
 * Finding a lease by its id, its token or its stamp. An exclusive holder is found through its lock.
 * The others, the sharers, are indexed, since one lock can have a million.
 */
#include "locks/internal.h"

void index_id(struct locks *locks, struct lease *lease)
{
    struct lease_options *options = lease->options;

    if (options == NULL || options->id_size == 0)
        return;
    table_add(&locks->by_id, &options->by_id,
              hash_text(&locks->key, (struct text){options->id, options->id_size}));
    options->id_indexed = true;
}

void unindex_id(struct locks *locks, struct lease *lease)
{
    if (lease->options == NULL || !lease->options->id_indexed)
        return;
    table_remove(&locks->by_id, &lease->options->by_id);
    lease->options->id_indexed = false;
}

struct lease *find_by_id(const struct locks *locks, struct text id)
{
    uint32_t hash = hash_text(&locks->key, id);
    struct table_entry *entry = NULL;

    while ((entry = table_find(&locks->by_id, hash, entry)) != NULL) {
        const struct lease_options *options = CONTAINER_OF(entry, struct lease_options, by_id);

        if (text_equal((struct text){options->id, options->id_size}, id))
            return options->lease;
    }
    return NULL;
}

static uint32_t hash_stamp(const struct locks *locks, struct text peer, unsigned stamp)
{
    return hash_text(&locks->key, peer) ^ hash_number(stamp);
}

static bool is_known_by_stamp(const struct lease *sharer)
{
    return sharer->stamp != 0 && sharer->options->id_size == 0;
}

void index_sharer(struct locks *locks, struct lease *lease)
{
    struct lease_options *options = lease_options(lease);

    table_add(&locks->by_token, &options->by_token, hash_token(&locks->key, lease->token));
    if (is_known_by_stamp(lease))
        table_add(&locks->by_stamp, &options->by_stamp,
                  hash_stamp(locks, lease->origin->peer, lease->stamp));
}

void unindex_sharer(struct locks *locks, struct lease *lease)
{
    table_remove(&locks->by_token, &lease->options->by_token);
    if (is_known_by_stamp(lease))
        table_remove(&locks->by_stamp, &lease->options->by_stamp);
}

static bool has_stamp(const struct lease *lease, struct text peer, unsigned stamp)
{
    return lease->stamp == stamp && text_equal(lease->origin->peer, peer);
}

struct lease *find_by_stamp(const struct locks *locks, const struct lock *lock, struct text peer,
                            unsigned stamp)
{
    if (lock == NULL || lock->holders == NULL)
        return NULL;
    if (lock->holders->lease->kind == LOCK_EXCLUSIVE)
        return has_stamp(lock->holders->lease, peer, stamp) ? lock->holders->lease : NULL;

    uint32_t hash = hash_stamp(locks, peer, stamp);
    struct table_entry *entry = NULL;
    struct lease *newest = NULL;

    while ((entry = table_find(&locks->by_stamp, hash, entry)) != NULL) {
        struct lease *lease = CONTAINER_OF(entry, struct lease_options, by_stamp)->lease;

        if (has_stamp(lease, peer, stamp) && part_on(lease, lock) != NULL &&
            (newest == NULL || newest->token < lease->token))
            newest = lease;
    }
    return newest;
}

/* A NULL `lock` matches any. */
static struct lease *find_by_token(const struct locks *locks, const struct lock *lock, token wanted)
{
    uint32_t hash = hash_token(&locks->key, wanted);
    struct table_entry *entry = NULL;

    while ((entry = table_find(&locks->by_token, hash, entry)) != NULL) {
        struct lease *lease = CONTAINER_OF(entry, struct lease_options, by_token)->lease;

        if (lease->token == wanted && (lock == NULL || part_on(lease, lock) != NULL))
            return lease;
    }
    return NULL;
}

struct lease *find_sharer(const struct locks *locks, token wanted)
{
    return locks->by_token.count > 0 ? find_by_token(locks, NULL, wanted) : NULL;
}

struct lease *find_holder(const struct locks *locks, const struct lock *lock, token wanted)
{
    if (lock == NULL || lock->holders == NULL)
        return NULL;
    if (lock->holders->lease->token == wanted)
        return lock->holders->lease;
    return find_by_token(locks, lock, wanted);
}

size_t locks_holders_from(const struct locks *locks, const struct lock *lock, token first,
                          const struct lease **leases, size_t capacity)
{
    struct lease *start = find_holder(locks, lock, first);
    const struct lease_part *part = start != NULL ? part_on(start, lock) : lock->holders;
    size_t count = 0;

    while (part != NULL && count < capacity) {
        leases[count++] = part->lease;
        part = part->next != lock->holders ? part->next : NULL;
    }
    return count;
}
