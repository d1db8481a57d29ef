/* What can be asked of a granted lease: finding, extending, relabelling and ending it. */
#include "locks/watches.h"

/* So many of a session's leases stop being kept at once. The reaper gets the rest. */
#define PROMPT_UNBINDINGS 16

const struct lock *locks_find(struct locks *locks, struct text name, lease_time now)
{
    struct lock *lock = expire_overdue_holders(locks, lock_named(locks, name), now);

    if (lock == NULL || !may_admit(locks))
        return lock;
    admit_ready(locks, 1, now);
    return lock_named(locks, name);
}

bool locks_has_holder(const struct locks *locks, struct text name)
{
    const struct lock *lock = lock_named(locks, name);

    return lock != NULL && lock->holder_count > 0;
}

size_t locks_queue_length(const struct locks *locks, struct text name)
{
    const struct lock *lock = lock_named(locks, name);

    return lock != NULL ? lock_waiter_count(lock) : 0;
}

struct lease *locks_find_lease(struct locks *locks, struct text name, token wanted, lease_time now)
{
    struct lease *lease = find_holder(locks, lock_named(locks, name), wanted);

    if (lease == NULL || !expire_if_over(locks, lease, now))
        return lease;
    admit_ready(locks, 1, now);
    return find_holder(locks, lock_named(locks, name), wanted);
}

void locks_renew(struct locks *locks, struct lease *lease, duration ttl, lease_time now)
{
    lease_time promised = time_max(lease_promised(lease), now + ttl);

    if (lease_pin_until(lease) != 0 && lease_pin_until(lease) <= now) {
        promised = time_max(promised, lease_pin_until(lease));
        set_pin(locks, lease, 0);
    }
    confirm_lease(locks, lease, now);
    promise_until(locks, lease, promised);
}

void locks_pin(struct locks *locks, struct lease *lease, duration pin, lease_time now)
{
    /* Any reply so far may have told the holder this much. */
    lease_time promised = lease_end_if_dropped(lease, now);

    set_pin(locks, lease, pin > 0 ? now + pin : 0);
    promise_until(locks, lease, promised);
    changes_note(&locks->changes, lease);
}

void locks_relabel(struct locks *locks, struct lease *lease, struct text owner)
{
    if (text_equal(lease_owner(lease), owner))
        return;
    uncount_lease(locks, lease);
    lease_set_owner(lease, owner);
    count_lease(locks, lease);
    changes_note(&locks->changes, lease);
}

void locks_drop_session(struct locks *locks, session_key session, lease_time now)
{
    size_t count = drop_session(locks, session);

    for (size_t i = 0; i < count && i < PROMPT_UNBINDINGS && changes_have_room(&locks->changes);
         i++)
        settle_binding(locks, next_unsettled_lease(locks), now);
}

void locks_release(struct locks *locks, struct lease *lease, lease_time now)
{
    end_lease(locks, lease, lease->revoked ? LEASE_REVOKED : LEASE_RELEASED, now);
    admit_ready(locks, 1, now);
}

static void mark_revoked(struct locks *locks, struct lease *lease, lease_time now)
{
    uncount_lease(locks, lease);
    lease->revoked = true;
    count_lease(locks, lease);
    lease_lift_min_hold(lease);
    locks_keep(locks, lease, 0, 0, now);
    locks_pin(locks, lease, 0, now);
    changes_mark_bulk(&locks->changes, lease);
    lose_lease(locks, lease, LEASE_REVOKED, now);
}

lease_time locks_revoke(struct locks *locks, struct lease *lease, bool at_once, lease_time now)
{
    if (!lease->revoked && !lease_has_ended(lease))
        mark_revoked(locks, lease, now);
    if (!at_once && !lease_has_ended(lease))
        return lease->end.at;
    end_lease(locks, lease, LEASE_REVOKED, now);
    admit_ready(locks, 1, now);
    return now;
}

struct wait *locks_watch(struct locks *locks, struct lease *lease, duration wait, void *handle,
                         lease_time now)
{
    return watch_lease(locks, lease, now + wait, handle);
}

struct wait *locks_watch_name(struct locks *locks, struct text name, duration wait, void *handle,
                              lease_time now)
{
    return watch_name(locks, name, lock_version(lock_named(locks, name)), now + wait, handle);
}
