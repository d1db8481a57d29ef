/*
 * The life of a granted lease: how it starts to hold its locks, what it is promised, and its end.
 *
 * A lease that ends within its minimum hold stays among the holders until that is over. To its
 * holder, its watches and the history it has ended, and it only keeps others out.
 */
#include "locks/deadlocks.h"
#include "locks/watches.h"

/* A request looks at this many of a name's holders for overdue ones. The reaper gets the rest. */
#define OVERDUE_CHECKS_MAX 64

/* Pins and minimum holds are long on purpose. */
static bool counts_by_age(const struct lease *lease)
{
    return lease->options == NULL || (lease->options->pin_until == 0 && !lease->options->ended);
}

static void note_holders_change(struct locks *locks, const struct lease *lease)
{
    for (size_t i = 0; i < lease->name_count; i++) {
        part_toggle_digest(&lease->parts[i]);
        watches_note_change(locks, lease->parts[i].lock);
    }
}

void count_lease(struct locks *locks, struct lease *lease)
{
    locks->text_size += lease_text_size(lease);
    census_usage(&locks->census, lease->origin)->leases++;
    if (counts_by_age(lease))
        census_add_age(&locks->census, lease->since);
    note_holders_change(locks, lease);
}

void uncount_lease(struct locks *locks, struct lease *lease)
{
    locks->text_size -= lease_text_size(lease);
    census_usage(&locks->census, lease->origin)->leases--;
    if (counts_by_age(lease))
        census_remove_age(&locks->census, lease->since);
    note_holders_change(locks, lease);
}

void start_holding(struct locks *locks, struct lease *lease)
{
    for (size_t i = 0; i < lease->name_count; i++)
        part_hold(&lease->parts[i]);
    if (lease->kind != LOCK_EXCLUSIVE)
        index_sharer(locks, lease);
    if (locks->newest_token < lease->token)
        locks->newest_token = lease->token;
    count_lease(locks, lease);
}

void resume_holding(struct locks *locks, struct lease *lease, token granted, unsigned slot)
{
    const struct lease_options *options = lease->options;
    struct lease *namesake =
        options != NULL ? find_by_id(locks, (struct text){options->id, options->id_size}) : NULL;

    lease->token = granted;
    lease_set_slot(lease, slot);

    /* A stale table may have an earlier lease with this id. A retry means the later one. */
    if (namesake != NULL && namesake->token < granted)
        unindex_id(locks, namesake);
    if (namesake == NULL || namesake->token < granted)
        index_id(locks, lease);
    start_holding(locks, lease);
    if (locks->changes.confirmed_token < granted)
        locks->changes.confirmed_token = granted;
}

void lose_lease(struct locks *locks, struct lease *lease, enum lease_end reason, lease_time now)
{
    unindex_id(locks, lease);
    deadlocks_remove_lease(locks->deadlocks, lease);
    watches_note_loss(locks, lease, reason, now);
}

void stop_holding(struct locks *locks, struct lease *lease)
{
    uncount_lease(locks, lease);
    unbind_lease(locks, lease);
    unindex_id(locks, lease);
    deadlocks_remove_lease(locks->deadlocks, lease);
    heap_remove(&locks->ends, &lease->end);
    if (lease->kind != LOCK_EXCLUSIVE)
        unindex_sharer(locks, lease);
    for (size_t i = 0; i < lease->name_count; i++) {
        struct lease_part *part = &lease->parts[i];

        part_let_go(part);
        wake_queue(locks, part->lock);
        lock_free_if_unused(locks, part->lock);
    }
    lease_free(lease);
}

void promise_until(struct locks *locks, struct lease *lease, lease_time promised)
{
    struct lease_options *options = lease->options;

    if (options != NULL && options->hard_end != 0)
        promised = time_min(promised, options->hard_end);
    if (options != NULL && lease_outlasts_promise(lease)) {
        options->promised = promised;
        promised = lease_end_if_dropped(lease, FOREVER);
    }
    heap_set(&locks->ends, &lease->end, promised);
}

void set_pin(struct locks *locks, struct lease *lease, lease_time until)
{
    if (lease_pin_until(lease) == until)
        return;
    uncount_lease(locks, lease);
    lease_options(lease)->pin_until = until;
    count_lease(locks, lease);
}

void confirm_lease(struct locks *locks, struct lease *lease, lease_time now)
{
    if (is_unconfirmed(locks, lease))
        deadlocks_look_again(locks->deadlocks, now);
    lease->renewed = time_max(now, locks->unconfirmed_before);
    lease->unconfirmed = false;
    changes_note(&locks->changes, lease);
}

static bool has_min_hold_left(const struct lease *lease, lease_time now)
{
    return lease->options != NULL && !lease->options->ended && lease->options->min_end > now;
}

static void end_within_min_hold(struct locks *locks, struct lease *lease, enum lease_end reason,
                                lease_time now)
{
    struct lease_options *options = lease->options;
    bool is_expiry = lease->end.at <= now;

    confirm_lease(locks, lease, now);
    if (is_expiry)
        changes_mark_bulk(&locks->changes, lease);
    locks->events.ended(locks->events.context, lease, reason, now);
    lose_lease(locks, lease, reason, now);
    unbind_lease(locks, lease);
    uncount_lease(locks, lease);
    options->ended = true;
    options->end_reason = (uint8_t)reason;
    options->pin_until = options->hard_end = 0;
    count_lease(locks, lease);
    promise_until(locks, lease, options->min_end);
}

void end_lease(struct locks *locks, struct lease *lease, enum lease_end reason, lease_time now)
{
    struct lease_ending ending = {lease->token, lease_name(lease, 0), reason, now};

    if (has_min_hold_left(lease, now) && reason != LEASE_DISPLACED && reason != LEASE_WITHDRAWN) {
        end_within_min_hold(locks, lease, reason, now);
        return;
    }
    revocations_note(&locks->revocations, &ending);
    changes_note_end(&locks->changes, lease, &ending,
                     lease->end.at <= now || reason == LEASE_REVOKED || reason == LEASE_DISPLACED);
    if (!lease_has_ended(lease))
        locks->events.ended(locks->events.context, lease, reason, now);
    watches_note_loss(locks, lease, reason, now);
    stop_holding(locks, lease);
}

bool expire_if_over(struct locks *locks, struct lease *lease, lease_time now)
{
    enum lease_end reason = LEASE_EXPIRED;

    if (locks_standing(locks, lease, now) != STANDING_OVER)
        return false;
    if (lease_has_ended(lease))
        reason = lease->options->end_reason;
    else if (lease->revoked)
        reason = LEASE_REVOKED;
    else if (lease->options != NULL && lease->options->hard_end != 0 &&
             lease->options->hard_end <= lease->end.at)
        reason = LEASE_MAX_HOLD;
    end_lease(locks, lease, reason, now);
    return true;
}

void reap_lease(struct locks *locks, struct lease *lease, lease_time now)
{
    if (expire_if_over(locks, lease, now))
        return;
    lease->unconfirmed = true;
    unbind_lease(locks, lease);
    set_pin(locks, lease, 0);
    heap_set(&locks->ends, &lease->end, lease_blocked_until(locks, lease));
}

struct lock *expire_overdue_holders(struct locks *locks, struct lock *lock, lease_time now)
{
    if (lock == NULL || first_due(locks, now) == NULL)
        return lock;

    struct lease_part *part = lock->holders;
    uint32_t count = lock->holder_count;

    if (count > OVERDUE_CHECKS_MAX)
        count = changes_have_room(&locks->changes) ? OVERDUE_CHECKS_MAX : 0;
    for (uint32_t i = 0; i < count; i++) {
        struct lease *lease = part->lease;
        bool is_last_user =
            lock->holder_count == 1 && lock->queue == NULL && !has_min_hold_left(lease, now);

        part = part->next;
        if (expire_if_over(locks, lease, now) && is_last_user)
            return NULL;
    }
    return lock;
}

static void rebind(struct locks *locks, struct lease *lease, struct binding binding, lease_time now)
{
    /* Any reply so far may have told the holder this much. */
    lease_time promised = lease_end_if_dropped(lease, now);

    if (binding.until > now)
        bind_lease(locks, lease, binding);
    else
        unbind_lease(locks, lease);
    promise_until(locks, lease, promised);
    changes_note(&locks->changes, lease);
}

void locks_keep(struct locks *locks, struct lease *lease, session_key session, duration keep,
                lease_time now)
{
    rebind(locks, lease, (struct binding){session, now + keep, false}, now);
    if (keep > 0 && !lease->options->session->present)
        locks_set_session_present(locks, session, true);
}

void settle_binding(struct locks *locks, struct lease *lease, lease_time now)
{
    const struct lease_options *options = lease->options;
    bool may_stay =
        !options->session->dropped && locks_standing(locks, lease, now) == STANDING_LIVE;

    rebind(locks, lease,
           (struct binding){options->session->key, may_stay ? options->keep_until : 0,
                            !options->lapsed},
           now);
    changes_mark_bulk(&locks->changes, lease);
}
