#include "base/table.h"

#include <assert.h>
#include <sodium/crypto_shorthash.h>

#define LEAST_BUCKETS 64
#define OWNER_BYTES_FETCHED 32

#define ADDRESS_BITS 48
#define ADDRESS_MASK ((UINT64_C(1) << ADDRESS_BITS) - 1)

_Static_assert(sizeof(struct hash_key) == crypto_shorthash_KEYBYTES, "the key fits SipHash");

uint32_t hash_text(const struct hash_key *key, struct text text)
{
    unsigned char digest[crypto_shorthash_BYTES];
    uint32_t hash;

    crypto_shorthash(digest, (const unsigned char *)text.data, text.size, key->bytes);
    memcpy(&hash, digest, sizeof hash);
    return hash;
}

static table_link *bucket_at(const struct table *table, uint32_t index)
{
    return &paged_array_at(&table->buckets, index)->number;
}

void table_init(struct table *table)
{
    *table = (struct table){.round = LEAST_BUCKETS};
    paged_array_resize(&table->buckets, 2 * LEAST_BUCKETS);
    for (uint32_t i = 0; i < LEAST_BUCKETS; i++)
        *bucket_at(table, i) = 0;
}

void table_free(struct table *table)
{
    paged_array_free(&table->buckets);
}

/* The bits of `hash` that choose its bucket. */
static uint32_t mask_for(const struct table *table, uint32_t hash)
{
    return (hash & (table->round - 1)) < table->split ? 2 * table->round - 1 : table->round - 1;
}

static table_link *bucket_for(const struct table *table, uint32_t hash)
{
    return bucket_at(table, hash & mask_for(table, hash));
}

static struct table_entry *entry_at(table_link link)
{
    return (struct table_entry *)(uintptr_t)(link & ADDRESS_MASK); /* NOLINT(*-int-to-ptr) */
}

/* Two of sixteen, chosen by the high bits, since the low ones choose the bucket. */
static table_link filter_bits(uint32_t hash)
{
    return (UINT64_C(1) << (hash >> 28) | UINT64_C(1) << (hash >> 24 & 15)) << ADDRESS_BITS;
}

static table_link link_to(const struct table_entry *entry)
{
    return (uintptr_t)entry | (entry->next & ~ADDRESS_MASK) | filter_bits(entry->hash);
}

static void place(struct table *table, struct table_entry *entry)
{
    table_link *bucket = bucket_for(table, entry->hash);

    entry->next = *bucket;
    *bucket = link_to(entry);
}

static void place_chain(struct table *table, table_link chain)
{
    while (chain != 0) {
        struct table_entry *entry = entry_at(chain);

        chain = entry->next;
        place(table, entry);
    }
}

static void start_round(struct table *table, uint32_t round, uint32_t split)
{
    table->round = round;
    table->split = split;
    paged_array_resize(&table->buckets, 2 * round);
}

static void split_bucket(struct table *table)
{
    table_link chain = *bucket_at(table, table->split);

    *bucket_at(table, table->split) = 0;
    *bucket_at(table, table->round + table->split) = 0;
    if (++table->split == table->round)
        start_round(table, 2 * table->round, 0);
    place_chain(table, chain);
}

static void merge_bucket(struct table *table)
{
    if (table->split == 0)
        start_round(table, table->round / 2, table->round / 2);
    table->split--;
    place_chain(table, *bucket_at(table, table->round + table->split));
}

void table_add(struct table *table, struct table_entry *entry, uint32_t hash)
{
    assert((uintptr_t)entry <= ADDRESS_MASK);
    entry->hash = hash;
    place(table, entry);
    if (++table->count > table->round + table->split)
        split_bucket(table);
}

static bool is_sparse(const struct table *table)
{
    size_t buckets = table->round + table->split;

    return buckets > LEAST_BUCKETS && buckets > 4 * table->count;
}

void table_remove(struct table *table, struct table_entry *entry)
{
    table_link *bucket = bucket_for(table, entry->hash);
    table_link chain = *bucket;

    /* Those before it are placed again, so that their filters forget it. */
    *bucket = entry->next;
    for (struct table_entry *before; (before = entry_at(chain)) != entry;) {
        chain = before->next;
        place(table, before);
    }
    table->count--;
    while (is_sparse(table))
        merge_bucket(table);
}

struct table_entry *table_find(const struct table *table, uint32_t hash,
                               const struct table_entry *previous)
{
    table_link link = previous != NULL ? previous->next : *bucket_for(table, hash);
    table_link bits = filter_bits(hash);

    for (; (link & bits) == bits; link = entry_at(link)->next) {
        if (entry_at(link)->hash == hash)
            return entry_at(link);
    }
    return NULL;
}

static uint32_t reverse_bits(uint32_t bits)
{
    bits = (bits & 0x55555555U) << 1 | (bits >> 1 & 0x55555555U);
    bits = (bits & 0x33333333U) << 2 | (bits >> 2 & 0x33333333U);
    bits = (bits & 0x0f0f0f0fU) << 4 | (bits >> 4 & 0x0f0f0f0fU);
    return __builtin_bswap32(bits);
}

/* In the order of reversed hashes every bucket is one range, whatever the table's size. */
static table_cursor next_bucket(const struct table *table, table_cursor cursor)
{
    return (cursor | ~reverse_bits(mask_for(table, reverse_bits(cursor)))) + 1;
}

table_cursor table_scan(const struct table *table, table_cursor cursor,
                        void (*visit)(void *context, struct table_entry *entry), void *context)
{
    uint32_t hash = reverse_bits(cursor);

    for (struct table_entry *entry = entry_at(*bucket_for(table, hash)); entry != NULL;
         entry = entry_at(entry->next)) {
        if (reverse_bits(entry->hash) >= cursor)
            visit(context, entry);
    }
    return next_bucket(table, cursor);
}

/* Keeps a link that leads somewhere, without a branch: which ones do cannot be predicted. */
static size_t follow(table_link *links, size_t count, table_link link)
{
    const char *entry = (const char *)entry_at(link != 0 ? link : (uintptr_t)links);

    __builtin_prefetch(entry);
    __builtin_prefetch(entry + OWNER_BYTES_FETCHED - 1);
    links[count] = link;
    return count + (link != 0);
}

table_cursor table_scan_batch(const struct table *table, table_cursor cursor,
                              void (*visit)(void *context, struct table_entry *entry),
                              void *context)
{
    const table_link *buckets[TABLE_BATCH];
    table_link links[TABLE_BATCH];
    table_cursor next = cursor;
    size_t bucket_count = 0;
    size_t count = 0;

    do {
        buckets[bucket_count] = bucket_for(table, reverse_bits(next));
        __builtin_prefetch(buckets[bucket_count]);
        next = next_bucket(table, next);
    } while (++bucket_count < TABLE_BATCH && next != 0);
    for (size_t i = 0; i < bucket_count; i++)
        count = follow(links, count, *buckets[i]);
    while (count > 0) {
        size_t chains = count;

        count = 0;
        for (size_t i = 0; i < chains; i++) {
            struct table_entry *entry = entry_at(links[i]);

            count = follow(links, count, entry->next);
            if (reverse_bits(entry->hash) >= cursor)
                visit(context, entry);
        }
    }
    return next;
}
