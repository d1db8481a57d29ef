#include "base/table.h"

#include <sodium/crypto_shorthash.h>
#include <stdlib.h>

#include "base/memory.h"

#define LEAST_BUCKETS 64

_Static_assert(sizeof(struct hash_key) == crypto_shorthash_KEYBYTES, "the key fits SipHash");

uint32_t hash_text(const struct hash_key *key, struct text text)
{
    unsigned char digest[crypto_shorthash_BYTES];
    uint32_t hash;

    crypto_shorthash(digest, (const unsigned char *)text.data, text.size, key->bytes);
    memcpy(&hash, digest, sizeof hash);
    return hash;
}

void table_init(struct table *table)
{
    *table = (struct table){.round = LEAST_BUCKETS};
    table->buckets = must_allocate(sizeof(struct table_entry *) * 2 * LEAST_BUCKETS);
}

void table_free(struct table *table)
{
    free(table->buckets);
}

/* The bits of `hash` that choose its bucket. */
static uint32_t mask_for(const struct table *table, uint32_t hash)
{
    return (hash & (table->round - 1)) < table->split ? 2 * table->round - 1 : table->round - 1;
}

static struct table_entry **bucket_for(const struct table *table, uint32_t hash)
{
    return &table->buckets[hash & mask_for(table, hash)];
}

static void place_chain(struct table *table, struct table_entry *chain)
{
    while (chain != NULL) {
        struct table_entry *entry = chain;
        struct table_entry **bucket = bucket_for(table, entry->hash);

        chain = entry->next;
        entry->next = *bucket;
        *bucket = entry;
    }
}

static void start_round(struct table *table, uint32_t round, uint32_t split)
{
    table->round = round;
    table->split = split;
    table->buckets = must_resize(table->buckets, 2 * (size_t)round, sizeof(struct table_entry *));
}

static void split_bucket(struct table *table)
{
    struct table_entry *chain = table->buckets[table->split];

    table->buckets[table->split] = NULL;
    table->buckets[table->round + table->split] = NULL;
    if (++table->split == table->round)
        start_round(table, 2 * table->round, 0);
    place_chain(table, chain);
}

static void merge_bucket(struct table *table)
{
    if (table->split == 0)
        start_round(table, table->round / 2, table->round / 2);
    table->split--;
    place_chain(table, table->buckets[table->round + table->split]);
}

void table_add(struct table *table, struct table_entry *entry, uint32_t hash)
{
    *entry = (struct table_entry){.hash = hash};
    place_chain(table, entry);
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
    struct table_entry **bucket = bucket_for(table, entry->hash);

    if (*bucket == entry) {
        *bucket = entry->next;
    } else {
        struct table_entry *previous = *bucket;

        while (previous->next != entry)
            previous = previous->next;
        previous->next = entry->next;
    }
    table->count--;
    while (is_sparse(table))
        merge_bucket(table);
}

struct table_entry *table_find(const struct table *table, uint32_t hash,
                               const struct table_entry *previous)
{
    struct table_entry *entry = previous != NULL ? previous->next : *bucket_for(table, hash);

    while (entry != NULL && entry->hash != hash)
        entry = entry->next;
    return entry;
}

static uint32_t reverse_bits(uint32_t bits)
{
    bits = (bits & 0x55555555U) << 1 | (bits >> 1 & 0x55555555U);
    bits = (bits & 0x33333333U) << 2 | (bits >> 2 & 0x33333333U);
    bits = (bits & 0x0f0f0f0fU) << 4 | (bits >> 4 & 0x0f0f0f0fU);
    return __builtin_bswap32(bits);
}

/* In the order of reversed hashes every bucket is one range, whatever the table's size. */
table_cursor table_scan(const struct table *table, table_cursor cursor,
                        void (*visit)(void *context, struct table_entry *entry), void *context)
{
    uint32_t hash = reverse_bits(cursor);

    for (struct table_entry *entry = *bucket_for(table, hash); entry != NULL; entry = entry->next) {
        if (reverse_bits(entry->hash) >= cursor)
            visit(context, entry);
    }
    return (cursor | ~reverse_bits(mask_for(table, hash))) + 1;
}
