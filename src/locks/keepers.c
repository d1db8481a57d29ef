/*
 * Leases that a session keeps alive. The session's key is stored with them, so a session that comes
 * back, to this leader or to the next, finds them again without having to name them.
 *
 * While a session is absent its leases lapse: their TTLs run, but they stay on its list. The reaper
 * brings a few at a time in line with their keeper's presence, and unbinds those of a session that
 * is gone for good.
 */
#include <stdlib.h>

#include "base/memory.h"
#include "locks/internal.h"

static struct keeper *find_keeper(const struct locks *locks, keeper_key key)
{
    struct table_entry *entry = NULL;

    while ((entry = table_find(&locks->keepers, hash_number(key), entry)) != NULL) {
        if (CONTAINER_OF(entry, struct keeper, entry)->key == key)
            return CONTAINER_OF(entry, struct keeper, entry);
    }
    return NULL;
}

static struct terms *first_unsettled(const struct keeper *keeper)
{
    if (keeper->dropped && LIST_EMPTY(&keeper->kept))
        return LIST_FIRST(&keeper->lapsed);
    return keeper->present ? LIST_FIRST(&keeper->lapsed) : LIST_FIRST(&keeper->kept);
}

/* Call it after any change. It frees a keeper that has no lease left. */
static void file_keeper(struct locks *locks, struct keeper *keeper)
{
    bool unsettled = first_unsettled(keeper) != NULL;

    if (unsettled && !keeper->unsettled)
        LIST_INSERT_HEAD(&locks->unsettled_keepers, keeper, link);
    if (!unsettled && keeper->unsettled)
        LIST_REMOVE(keeper, link);
    keeper->unsettled = unsettled;
    if (keeper->lease_count > 0)
        return;
    if (!keeper->dropped)
        table_remove(&locks->keepers, &keeper->entry);
    free(keeper);
}

void keeper_unbind(struct locks *locks, struct lease *lease)
{
    struct terms *terms = lease->terms;

    if (terms == NULL || terms->keeper == NULL)
        return;
    LIST_REMOVE(terms, kept_link);
    terms->keeper->lease_count--;
    file_keeper(locks, terms->keeper);
    terms->keeper = NULL;
    terms->keep_until = 0;
    terms->lapsed = false;
}

void keeper_bind(struct locks *locks, struct lease *lease, struct binding binding)
{
    struct keeper *keeper = find_keeper(locks, binding.keeper);
    struct terms *terms = lease_terms(lease);

    if (keeper == NULL) {
        keeper = must_allocate(sizeof *keeper);
        keeper->key = binding.keeper;
        table_add(&locks->keepers, &keeper->entry, hash_number(keeper->key));
    }
    if (terms->keeper == keeper) {
        LIST_REMOVE(terms, kept_link);
    } else {
        keeper_unbind(locks, lease);
        keeper->lease_count++;
    }
    terms->keeper = keeper;
    terms->keep_until = binding.until;
    terms->lapsed = binding.lapsed;
    if (binding.lapsed)
        LIST_INSERT_HEAD(&keeper->lapsed, terms, kept_link);
    else
        LIST_INSERT_HEAD(&keeper->kept, terms, kept_link);
    file_keeper(locks, keeper);
}

void locks_set_keeper_present(struct locks *locks, keeper_key key, bool present)
{
    struct keeper *keeper = find_keeper(locks, key);

    if (keeper == NULL)
        return;
    keeper->present = present;
    file_keeper(locks, keeper);
}

size_t keeper_drop(struct locks *locks, keeper_key key)
{
    struct keeper *keeper = find_keeper(locks, key);

    if (keeper == NULL)
        return 0;
    table_remove(&locks->keepers, &keeper->entry);
    keeper->dropped = true;
    keeper->present = false;
    if (keeper->unsettled)
        LIST_REMOVE(keeper, link);
    keeper->unsettled = true;
    LIST_INSERT_HEAD(&locks->unsettled_keepers, keeper, link);
    return keeper->lease_count;
}

struct lease *keepers_next_unsettled(const struct locks *locks)
{
    const struct keeper *keeper = LIST_FIRST(&locks->unsettled_keepers);

    return keeper != NULL ? first_unsettled(keeper)->lease : NULL;
}
