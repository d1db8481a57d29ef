/*
 * Holders that bring back leases which Redis may have lost. Of two leases that conflict, the one
 * with the higher token was granted after the other had ended, so it wins.
 */
#include "locks/internal.h"

static bool conflicts(const struct claim *holder, const struct lock_request *request, unsigned slot)
{
    if (holder->lock->limit != request->limit)
        return true;
    if (request->kind == LOCK_SEMAPHORE)
        return holder->lease->slot == slot;
    return request->kind == LOCK_EXCLUSIVE || holder->lease->kind == LOCK_EXCLUSIVE;
}

/* The first of the name's holders that conflicts with the request and has at least `least`. */
static struct lease *find_rival(const struct lock *lock, const struct lock_request *request,
                                unsigned slot, token least)
{
    if (lock == NULL || (lock->limit == request->limit && lock_has_room(lock, request->kind) &&
                         (request->limit == 0 || !lock_slot_is_taken(lock, slot))))
        return NULL;

    const struct claim *holder = lock->holders;

    for (uint32_t i = 0; i < lock->holder_count; i++, holder = holder->next) {
        if (holder->lease->token >= least && conflicts(holder, request, slot))
            return holder->lease;
    }
    return NULL;
}

static struct lock *lock_named(const struct locks *locks, struct text name)
{
    return lock_lookup(locks, name, lock_hash(locks, name));
}

struct outcome locks_reclaim(struct locks *locks, const struct lock_request *request, token claimed,
                             unsigned slot, lease_time now)
{
    const struct text *names = request->names;
    struct lease *loser;

    for (size_t i = 0; i < request->name_count; i++) {
        const struct lock *lock = lock_named(locks, names[i]);

        if (revocations_have(&locks->revocations, names[i], claimed))
            return (struct outcome){.verdict = VERDICT_LOST, .reason = LEASE_REVOKED};
        if (find_holder(locks, lock, claimed) != NULL ||
            find_rival(lock, request, slot, claimed) != NULL)
            return (struct outcome){.verdict = VERDICT_LOST, .reason = LEASE_DISPLACED};
    }
    for (size_t i = 0; i < request->name_count; i++) {
        while ((loser = find_rival(lock_named(locks, names[i]), request, slot, 0)) != NULL)
            end_lease(locks, loser, LEASE_DISPLACED, now);
    }
    if (locks->ends.count >= locks->limits.leases)
        return (struct outcome){.verdict = VERDICT_TOO_MANY_LEASES};

    struct lease *lease = lease_new(request);

    for (size_t i = 0; i < request->name_count; i++) {
        struct lock *lock = lock_named(locks, names[i]);

        lease->claims[i].lock =
            lock != NULL ? lock
                         : lock_create(locks, names[i], lock_hash(locks, names[i]), request->limit);
    }
    if (request->max_hold > 0)
        lease_terms(lease)->hard_end = request->arrival + request->max_hold;
    lease->reclaimed = true;
    resume_holding(locks, lease, claimed, slot);
    locks_renew(locks, lease, request->ttl, now);
    return (struct outcome){.verdict = VERDICT_HELD, .lease = lease};
}

void locks_mark_reclaimed(struct locks *locks, struct lease *lease, struct origin *origin)
{
    lease->reclaimed = true;
    if (!text_equal(origin->user, lease->origin->user))
        return;
    locks->text_size -= lease_text_size(lease);
    origin->references++;
    origin_drop(lease->origin);
    lease->origin = origin;
    locks->text_size += lease_text_size(lease);
}

void locks_unmark_reclaimed(struct lease *lease)
{
    lease->reclaimed = false;
}

void locks_end_unknown(struct locks *locks, const struct lease_ending *ending)
{
    revocations_note(&locks->revocations, ending);
    changes_note_end(&locks->changes, NULL, ending, false);
    locks->events.recalled(locks->events.context, NULL, ending);
}

void lease_move_hold(struct lease *lease, lease_time end)
{
    if (lease->terms != NULL && lease->terms->hard_end != 0)
        lease->terms->hard_end = end;
}
