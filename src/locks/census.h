/* Counts of the leases by user and by age, at a constant cost for each. */
#ifndef LOCKS_CENSUS_H
#define LOCKS_CENSUS_H

#include "base/heap.h"
#include "base/table.h"
#include "locks/lease.h"

struct usage {
    struct table_entry entry;
    size_t leases;
    size_t waiters;
    struct usage *next;
    struct text user;
};

struct census {
    struct hash_key key;
    struct table usages; /* kept to the end, since there are few users and origins point here */
    struct usage *first_usage;
    struct table cohorts; /* the leases that were granted in each second */
    struct heap by_age;
    struct cohort *newest; /* kept even while empty: most leases come and go within it */
};

void census_init(struct census *census, const struct hash_key *key);

/* Remove every age first. */
void census_free(struct census *census);

struct usage *census_find_usage(struct census *census, struct text user);

static inline struct usage *census_usage(struct census *census, struct origin *origin)
{
    if (origin->usage == NULL)
        origin->usage = census_find_usage(census, origin->user);
    return origin->usage;
}

void census_add_age(struct census *census, lease_time since);
void census_remove_age(struct census *census, lease_time since);

/* Up to a second too early. FOREVER if there is none. */
lease_time census_oldest(const struct census *census);

#endif
