/* An estimate of which names have lately made requests queue or fail, in fixed memory. */
#ifndef CORE_CONTENTION_H
#define CORE_CONTENTION_H

#include "base/table.h"

#define CONTENTION_SLOTS 256

struct contended {
    struct text name; /* valid until the next note */
    uint64_t conflicts;
};

struct contention;

struct contention *contention_new(const struct hash_key *key);
void contention_free(struct contention *contention);
void contention_note(struct contention *contention, struct text name, mono_time now);

/* Stores the names, most conflicts first, and returns how many there are. */
size_t contention_rank(struct contention *contention, struct contended names[CONTENTION_SLOTS],
                       mono_time now);

/* One name's conflicts, as of the latest ranking. */
uint64_t contention_of(const struct contention *contention, struct text name);

#endif
