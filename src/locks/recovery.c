#include "locks/recovery.h"

#include "locks/internal.h"

#define DISCARD_BUDGET 4096

/* A walk meets exclusive leases by name, and then, with this bit set, the others by token. */
#define WALKING_BY_TOKEN (UINT64_C(1) << 32)

struct changes *locks_changes(struct locks *locks)
{
    return &locks->changes;
}

struct revocations *locks_revocations(struct locks *locks)
{
    return &locks->revocations;
}

size_t locks_text_size(const struct locks *locks)
{
    return locks->text_size;
}

/* Nothing may be queued in a table that starts afresh. An UNAVAILABLE needs no time. */
static void finish_abandoning(struct locks *locks)
{
    while (locks->abandoning)
        abandon_waits(locks, 0);
}

void locks_set_paused(struct locks *locks, bool paused)
{
    if (!paused)
        finish_abandoning(locks);
    locks->paused = paused;
}

void locks_set_horizon(struct locks *locks, lease_time horizon)
{
    locks->horizon = horizon;
}

void locks_block_from(struct locks *locks, lease_time start, duration longest_ttl)
{
    locks->blocked_from = start;
    locks->longest_ttl = longest_ttl;
}

void locks_unconfirm_before(struct locks *locks, lease_time time)
{
    locks->unconfirmed_before = time;
}

bool locks_is_unconfirmed(const struct locks *locks, const struct lease *lease)
{
    return is_unconfirmed(locks, lease);
}

void locks_abandon(struct locks *locks, lease_time now)
{
    struct changes *changes = &locks->changes;

    abandon_waits(locks, now);
    for (uint64_t place = changes->confirmed; place < changes->made; place++) {
        struct lease *lease = changes_at(changes, place)->lease;

        if (lease != NULL && changes_is_new_grant(changes, lease))
            end_lease(locks, lease, LEASE_WITHDRAWN, now);
    }
}

bool locks_discard(struct locks *locks)
{
    struct deadline *end;

    if (locks->abandoning && !abandon_waits(locks, 0))
        return false;
    changes_drop(&locks->changes);
    locks->unconfirmed_before = 0;
    for (long work = 0; work < DISCARD_BUDGET && (end = heap_last(&locks->ends)) != NULL;) {
        work += CONTAINER_OF(end, struct lease, end)->name_count;
        stop_holding(locks, CONTAINER_OF(end, struct lease, end));
    }
    return locks->ends.count == 0;
}

static bool fits(const struct lock *lock, const struct lease_view *view)
{
    return lock == NULL || (lock->limit == view->limit && lock_has_room(lock, view->kind) &&
                            (view->limit == 0 || !lock_slot_is_taken(lock, view->slot)));
}

/* Sets what reports and counts depend on, which seldom changes. */
static void update_state(struct locks *locks, struct lease *lease, const struct lease_view *view)
{
    bool ends_now = view->ended && !lease_has_ended(lease);

    if (lease->revoked == view->revoked && lease_has_ended(lease) == view->ended &&
        text_equal(lease_owner(lease), view->owner))
        return;
    uncount_lease(locks, lease);
    lease->revoked = view->revoked;
    lease_options(lease)->ended = view->ended;
    if (!text_equal(lease_owner(lease), view->owner))
        lease_set_owner(lease, view->owner);
    count_lease(locks, lease);
    if (view->revoked || view->ended)
        unindex_id(locks, lease);
    if (ends_now)
        locks->events.recalled(locks->events.context, lease,
                               &(struct lease_ending){lease->token, lease_name(lease, 0),
                                                      view->end_reason, view->renewed});
}

/* Sets all that can change during a lease's life. */
static void update(struct locks *locks, struct lease *lease, const struct stored_lease *stored)
{
    const struct lease_view *view = &stored->view;

    lease->renewed = view->renewed;
    lease->unconfirmed = stored->unconfirmed;
    lease->reclaimed = view->reclaimed;
    update_state(locks, lease, view);
    set_pin(locks, lease, view->pin_until);
    if (lease->options != NULL || view->hard_end != 0 || view->min_end != 0) {
        lease_options(lease)->hard_end = view->hard_end;
        lease->options->min_end = view->min_end;
        lease->options->end_reason = (uint8_t)view->end_reason;
    }
    if (view->binding.until != 0)
        bind_lease(locks, lease, view->binding);
    else
        unbind_lease(locks, lease);
    promise_until(locks, lease, view->promised);
}

bool locks_replay(struct locks *locks, const struct stored_lease *stored, struct origin *origin)
{
    const struct lease_view *view = &stored->view;
    const struct text *names = stored->names;
    uint32_t hashes[LEASE_NAMES_MAX];
    struct lock *found[LEASE_NAMES_MAX];
    size_t name_count = stored->name_count;

    finish_abandoning(locks);
    for (size_t i = 0; i < name_count; i++) {
        hashes[i] = lock_hash(locks, names[i]);
        found[i] = lock_lookup(locks, names[i], hashes[i]);

        struct lease *known = find_holder(locks, found[i], view->token);

        if (known != NULL) {
            update(locks, known, stored);
            return true;
        }
        if (!fits(found[i], view))
            return false;
    }

    struct lease *lease = lease_new(&(struct lock_request){.name_count = name_count,
                                                           .kind = view->kind,
                                                           .ttl = view->ttl,
                                                           .stamp = view->stamp,
                                                           .ttl_unchosen = view->ttl_unchosen,
                                                           .owner = view->owner,
                                                           .id = view->id,
                                                           .origin = origin,
                                                           .arrival = view->since});

    for (size_t i = 0; i < name_count; i++) {
        /* cppcheck-suppress uninitvar ; the first loop has set as many */
        struct lock *lock = found[i];

        lease->parts[i].lock =
            lock != NULL ? lock : lock_create(locks, names[i], hashes[i], view->limit);
    }
    lease_set_waited(lease, view->waited);
    resume_holding(locks, lease, view->token, view->slot);
    update(locks, lease, stored);
    return true;
}

void locks_replay_end(struct locks *locks, const struct lease_ending *ending)
{
    finish_abandoning(locks);

    struct lease *lease = find_holder(locks, lock_named(locks, ending->name), ending->token);

    revocations_note(&locks->revocations, ending);
    if (lease == NULL || !lease_has_ended(lease))
        locks->events.recalled(locks->events.context, lease, ending);
    if (lease != NULL)
        stop_holding(locks, lease);
}

struct walk {
    void (*visit)(void *context, struct lease *lease);
    void *context;
};

static void walk_name(void *context, struct table_entry *entry)
{
    const struct walk *walk = context;
    const struct lease_part *part = CONTAINER_OF(entry, struct lock, entry)->holders;

    if (part != NULL && part->lease->kind == LOCK_EXCLUSIVE && part == &part->lease->parts[0])
        walk->visit(walk->context, part->lease);
}

static void walk_token(void *context, struct table_entry *entry)
{
    const struct walk *walk = context;

    walk->visit(walk->context, CONTAINER_OF(entry, struct lease_options, by_token)->lease);
}

lease_cursor locks_walk(const struct locks *locks, lease_cursor cursor,
                        void (*visit)(void *context, struct lease *lease), void *context)
{
    struct walk walk = {visit, context};

    if (cursor < WALKING_BY_TOKEN) {
        cursor = table_scan(&locks->by_name, (table_cursor)cursor, walk_name, &walk);
        return cursor != 0 || locks->by_token.count == 0 ? cursor : WALKING_BY_TOKEN;
    }
    cursor = table_scan(&locks->by_token, (table_cursor)cursor, walk_token, &walk);
    return cursor != 0 ? cursor | WALKING_BY_TOKEN : 0;
}

struct giving_up {
    struct locks *locks;
    lease_time now;
};

static void give_up_if_unconfirmed(void *context, struct lease *lease)
{
    const struct giving_up *giving_up = context;

    if (!is_unconfirmed(giving_up->locks, lease))
        return;
    if (!lease_has_ended(lease)) {
        unbind_lease(giving_up->locks, lease);
        promise_until(giving_up->locks, lease, time_min(lease->end.at, giving_up->now));
    }

    /* A pin or a minimum hold has no holder to reclaim it, and no higher token has displaced it. */
    if (lease->end.at > giving_up->now)
        confirm_lease(giving_up->locks, lease, giving_up->now);
}

lease_cursor locks_give_up_unconfirmed(struct locks *locks, lease_cursor cursor, lease_time now)
{
    return locks_walk(locks, cursor, give_up_if_unconfirmed, &(struct giving_up){locks, now});
}
