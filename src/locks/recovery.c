#include "locks/recovery.h"

#include "locks/internal.h"

#define DISCARD_BUDGET 4096

struct changes *locks_changes(struct locks *locks)
{
    return &locks->changes;
}

void locks_set_paused(struct locks *locks, bool paused)
{
    locks->paused = paused;
}

token locks_last_token(const struct locks *locks)
{
    return locks->last_token;
}

void locks_raise_last_token(struct locks *locks, token floor)
{
    if (locks->last_token < floor)
        locks->last_token = floor;
}

void locks_abandon(struct locks *locks, lease_time now)
{
    struct changes *changes = &locks->changes;
    struct deadline *timeout;

    while ((timeout = heap_last(&locks->timeouts)) != NULL)
        wait_settle(locks, CONTAINER_OF(timeout, struct wait, timeout), VERDICT_UNAVAILABLE, 0,
                    now);
    for (uint64_t place = changes->confirmed; place < changes->made; place++) {
        struct lease *lease = changes_at(changes, place)->lease;

        if (lease != NULL && lease->token > changes->confirmed_token)
            end_lease(locks, lease, LEASE_WITHDRAWN, now);
    }
}

bool locks_discard(struct locks *locks)
{
    struct deadline *end;

    changes_drop(&locks->changes);
    for (int i = 0; i < DISCARD_BUDGET && (end = heap_last(&locks->ends)) != NULL; i++) {
        struct lease *lease = CONTAINER_OF(end, struct lease, end);

        stop_holding(locks, lease);
    }
    return locks->ends.count == 0;
}

static bool fits(const struct lock *lock, const struct lease_view *view)
{
    return lock == NULL || (lock->limit == view->limit && lock_has_room(lock, view->kind) &&
                            (view->limit == 0 || !lock_slot_is_taken(lock, view->slot)));
}

static struct lease *rebuild(const struct lease_view *view, size_t name_count,
                             struct origin *origin, duration max_ttl)
{
    struct lease *lease = lease_new(&(struct lock_request){.name_count = name_count,
                                                           .kind = view->kind,
                                                           .ttl = time_min(view->ttl, max_ttl),
                                                           .owner = view->owner,
                                                           .id = view->id,
                                                           .origin = origin,
                                                           .arrival = view->since});

    lease->token = view->token;
    lease->renewed = view->renewed;
    lease->slot = (uint16_t)view->slot;
    lease->revoked = view->revoked;
    lease_set_waited(lease, view->waited);
    if (view->hard_end != 0)
        lease_terms(lease)->hard_end = view->hard_end;
    return lease;
}

bool locks_restore(struct locks *locks, const struct stored_lease *stored, struct origin *origin,
                   duration max_ttl, lease_time now)
{
    const struct lease_view *view = &stored->view;
    const struct text *names = stored->names;
    size_t name_count = stored->name_count;
    uint32_t hashes[LEASE_NAMES_MAX];
    struct lock *found[LEASE_NAMES_MAX];

    for (size_t i = 0; i < name_count; i++) {
        hashes[i] = lock_hash(locks, names[i]);
        found[i] = lock_lookup(locks, names[i], hashes[i]);
        if (find_holder(locks, found[i], view->token) != NULL)
            return true;
        if (!fits(found[i], view))
            return false;
    }

    struct lease *lease = rebuild(view, name_count, origin, max_ttl);
    lease_time promised = view->promised;

    for (size_t i = 0; i < name_count; i++) {
        lease->claims[i].lock =
            found[i] != NULL ? found[i] : lock_create(locks, names[i], hashes[i], view->limit);
    }
    start_holding(locks, lease);
    if (!view->revoked)
        index_id(locks, lease);
    if (view->keep_until != 0) {
        promised = time_max(promised, time_min(now, view->keep_until) + view->ttl);
        changes_note(&locks->changes, lease, CHANGE_WRITE);
    }
    promise_until(locks, lease, promised);
    if (locks->changes.confirmed_token < view->token)
        locks->changes.confirmed_token = view->token;
    return true;
}

static void rewrite_holders(void *context, struct table_entry *entry)
{
    const struct lock *lock = CONTAINER_OF(entry, struct lock, entry);
    const struct claim *claim = lock->holders;

    for (uint32_t i = 0; i < lock->holder_count; i++, claim = claim->next) {
        if (claim == &claim->lease->claims[0])
            changes_note(context, claim->lease, CHANGE_WRITE);
    }
}

table_cursor locks_rewrite(struct locks *locks, table_cursor cursor)
{
    return table_scan(&locks->by_name, cursor, rewrite_holders, &locks->changes);
}
