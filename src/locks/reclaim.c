/*
 * Holders that bring back leases which Redis may have lost. Of two leases that conflict, the one
 * with the higher token was granted after the other had ended, so it wins.
 */
#include "locks/internal.h"

static bool conflicts(const struct lease_part *holder, const struct lock_request *request,
                      unsigned slot)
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

    const struct lease_part *holder = lock->holders;

    /* Only readers can be more, and then all of them conflict: displace_rivals() meets the rest. */
    for (uint32_t i = 0; i < lock->holder_count && i < SEMAPHORE_LIMIT_MAX;
         i++, holder = holder->next) {
        if (holder->lease->token >= least && conflicts(holder, request, slot))
            return holder->lease;
    }
    return NULL;
}

/* VERDICT_HELD once none is left. */
static enum verdict displace_rivals(struct locks *locks, const struct lock_request *request,
                                    token claimed, unsigned slot, lease_time now)
{
    struct lease *rival;
    size_t count = 0;

    for (size_t i = 0; i < request->name_count; i++) {
        while ((rival = find_rival(lock_named(locks, request->names[i]), request, slot, 0)) !=
               NULL) {
            if (rival->token >= claimed)
                return VERDICT_LOST;
            if (++count > LEASE_NAMES_MAX && !changes_have_room(&locks->changes))
                return VERDICT_AGAIN;
            end_lease(locks, rival, LEASE_DISPLACED, now);
        }
    }
    return VERDICT_HELD;
}

/* Only a minimum hold is left of it here, but another daemon may have extended it. */
static bool may_come_back(const struct lease *lease)
{
    return lease_has_ended(lease) && lease->options->end_reason != LEASE_RELEASED;
}

struct outcome locks_reclaim(struct locks *locks, const struct lock_request *request, token claimed,
                             unsigned slot, lease_time now)
{
    const struct text *names = request->names;
    struct lease *remnant = find_holder(locks, lock_named(locks, names[0]), claimed);
    lease_time min_end = request->min_hold > 0 ? request->arrival + request->min_hold : 0;

    for (size_t i = 0; i < request->name_count; i++) {
        if (revocations_have(&locks->revocations, names[i], claimed))
            return (struct outcome){.verdict = VERDICT_LOST, .reason = LEASE_REVOKED};
    }
    if (remnant != NULL && !may_come_back(remnant))
        return (struct outcome){.verdict = VERDICT_LOST, .reason = LEASE_RELEASED};
    if (remnant != NULL) {
        min_end = min_end != 0 ? min_end : remnant->options->min_end;
        end_lease(locks, remnant, remnant->options->end_reason, now);
    }
    for (size_t i = 0; i < request->name_count; i++) {
        const struct lock *lock = lock_named(locks, names[i]);

        if (find_holder(locks, lock, claimed) != NULL ||
            find_rival(lock, request, slot, claimed) != NULL)
            return (struct outcome){.verdict = VERDICT_LOST, .reason = LEASE_DISPLACED};
    }

    enum verdict verdict = displace_rivals(locks, request, claimed, slot, now);

    if (verdict != VERDICT_HELD)
        return (struct outcome){.verdict = verdict, .reason = LEASE_DISPLACED};
    if (locks->ends.count >= locks->limits.leases)
        return (struct outcome){.verdict = VERDICT_TOO_MANY_LEASES};

    struct lease *lease = lease_new(request);

    for (size_t i = 0; i < request->name_count; i++) {
        struct lock *lock = lock_named(locks, names[i]);

        lease->parts[i].lock =
            lock != NULL ? lock
                         : lock_create(locks, names[i], lock_hash(locks, names[i]), request->limit);
    }
    if (request->max_hold > 0)
        lease_options(lease)->hard_end = request->arrival + request->max_hold;
    if (min_end != 0)
        lease_options(lease)->min_end = min_end;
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
    uncount_lease(locks, lease);
    origin->references++;
    origin_drop(lease->origin);
    lease->origin = origin;
    count_lease(locks, lease);
}

void locks_unmark_reclaimed(struct lease *lease)
{
    lease->reclaimed = false;
}

void locks_end_unknown(struct locks *locks, const struct lease_ending *ending)
{
    struct lease *remnant = find_holder(locks, lock_named(locks, ending->name), ending->token);

    revocations_note(&locks->revocations, ending);

    /* A logged ending would take the rest of its minimum hold with it. */
    if (remnant != NULL) {
        remnant->options->end_reason = (uint8_t)ending->reason;
        changes_note(&locks->changes, remnant);
    } else {
        changes_note_end(&locks->changes, NULL, ending, false);
    }
    locks->events.recalled(locks->events.context, NULL, ending);
}

void lease_move_holds(struct lease *lease, const struct lock_request *request)
{
    struct lease_options *options = lease->options;

    if (options != NULL && options->hard_end != 0 && request->max_hold > 0)
        options->hard_end = request->arrival + request->max_hold;
    if (options != NULL && options->min_end != 0 && request->min_hold > 0)
        options->min_end = request->arrival + request->min_hold;
}
