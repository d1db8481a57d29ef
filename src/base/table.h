/*
 * A hash table of entries embedded in their owners. It uses linear hashing: each addition or
 * removal splits or merges a bucket or two, so no operation ever rehashes the whole table.
 *
 * In a large table nearly every entry that a search touches misses the processor's cache. So each
 * link also says which hashes may follow it, and a search for a new name seldom touches any.
 */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include "base/paged_array.h"
#include "base/text.h"

/* An entry's address in the low 48 bits, and above them a Bloom filter of the chain from there. */
typedef uint64_t table_link;

/* Packed, so that an owner can use the four bytes after it. */
struct __attribute__((packed, aligned(4))) table_entry {
    table_link next;
    uint32_t hash;
};

/* A secret, so that clients cannot choose names that collide. */
struct hash_key {
    unsigned char bytes[16];
};

struct table {
    struct paged_array buckets;
    uint32_t
        round; /* a power of two: how many buckets there were when this round of splits began */
    uint32_t split; /* buckets below this are split already */
    size_t count;
};

/* A place in a scan. Scans start at zero and end when it is zero again. */
typedef uint32_t table_cursor;

uint32_t hash_text(const struct hash_key *key, struct text text);

/* For numbers that no client can choose at will. */
static inline uint32_t hash_number(uint64_t number)
{
    return (uint32_t)(number * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

void table_init(struct table *table);
void table_free(struct table *table);
void table_add(struct table *table, struct table_entry *entry, uint32_t hash);
void table_remove(struct table *table, struct table_entry *entry);

/* The first entry with `hash` after `previous`, which is NULL to begin. */
struct table_entry *table_find(const struct table *table, uint32_t hash,
                               const struct table_entry *previous);

/*
 * Visits one bucket and returns the next cursor. The table may change between calls, but not in
 * `visit`. An entry that is present throughout a scan is visited exactly once.
 */
table_cursor table_scan(const struct table *table, table_cursor cursor,
                        void (*visit)(void *context, struct table_entry *entry), void *context);

#define TABLE_BATCH 128

/*
 * The same for TABLE_BATCH buckets, or up to the end, in no order. It fetches their entries from
 * memory side by side, with the next few fields of their owners, where table_scan() waits for each.
 */
table_cursor table_scan_batch(const struct table *table, table_cursor cursor,
                              void (*visit)(void *context, struct table_entry *entry),
                              void *context);

#endif
