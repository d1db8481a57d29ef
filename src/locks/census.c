#include "locks/census.h"

#include <stdlib.h>

#include "base/memory.h"
#include "locks/internal.h"

struct cohort {
    struct table_entry entry;
    struct deadline oldest;
    int64_t second;
    size_t count;
};

void census_init(struct census *census, const struct hash_key *key)
{
    census->key = *key;
    table_init(&census->usages);
    table_init(&census->cohorts);
}

void census_free(struct census *census)
{
    for (struct usage *usage = census->first_usage, *next; usage != NULL; usage = next) {
        next = usage->next;
        free(usage);
    }
    free(census->newest);
    table_free(&census->usages);
    table_free(&census->cohorts);
    heap_free(&census->by_age);
}

struct usage *census_find_usage(struct census *census, struct text user)
{
    uint32_t hash = hash_text(&census->key, user);
    struct table_entry *entry = NULL;

    while ((entry = table_find(&census->usages, hash, entry)) != NULL) {
        if (text_equal(CONTAINER_OF(entry, struct usage, entry)->user, user))
            return CONTAINER_OF(entry, struct usage, entry);
    }

    struct usage *usage = must_allocate(sizeof *usage + user.size);

    usage->user = text_copy_to((char *)(usage + 1), user);
    usage->next = census->first_usage;
    census->first_usage = usage;
    table_add(&census->usages, &usage->entry, hash);
    return usage;
}

static struct cohort *find_cohort(const struct census *census, int64_t second)
{
    struct table_entry *entry = NULL;

    if (census->newest != NULL && census->newest->second == second)
        return census->newest;
    while ((entry = table_find(&census->cohorts, hash_number((uint64_t)second), entry)) != NULL) {
        if (CONTAINER_OF(entry, struct cohort, entry)->second == second)
            return CONTAINER_OF(entry, struct cohort, entry);
    }
    return NULL;
}

static void free_if_empty(struct census *census, struct cohort *cohort)
{
    if (cohort == NULL || cohort->count > 0)
        return;
    table_remove(&census->cohorts, &cohort->entry);
    free(cohort);
}

void census_add_age(struct census *census, lease_time since)
{
    struct cohort *cohort = find_cohort(census, since / SECOND);

    if (cohort == NULL) {
        free_if_empty(census, census->newest);
        census->newest = cohort = must_allocate(sizeof *cohort);
        cohort->second = since / SECOND;
        table_add(&census->cohorts, &cohort->entry, hash_number((uint64_t)cohort->second));
    }
    if (cohort->count++ == 0 || since < cohort->oldest.at)
        heap_set(&census->by_age, &cohort->oldest, since);
}

void census_remove_age(struct census *census, lease_time since)
{
    struct cohort *cohort = find_cohort(census, since / SECOND);

    if (--cohort->count > 0)
        return;
    heap_remove(&census->by_age, &cohort->oldest);
    if (cohort != census->newest)
        free_if_empty(census, cohort);
}

lease_time census_oldest(const struct census *census)
{
    return heap_next(&census->by_age);
}
