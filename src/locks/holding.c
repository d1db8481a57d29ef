/* The life of a granted lease: finding it, extending it and ending it. */
#include "locks/internal.h"

/* A request looks at this many of a name's holders for overdue ones. The reaper gets the rest. */
#define OVERDUE_CHECKS_MAX 64

void index_id(struct locks *locks, struct lease *lease)
{
    struct terms *terms = lease->terms;

    if (terms == NULL || terms->id_size == 0)
        return;
    table_add(&locks->by_id, &terms->by_id,
              hash_text(&locks->key, (struct text){terms->id, terms->id_size}));
    terms->id_indexed = true;
}

void unindex_id(struct locks *locks, struct lease *lease)
{
    if (lease->terms == NULL || !lease->terms->id_indexed)
        return;
    table_remove(&locks->by_id, &lease->terms->by_id);
    lease->terms->id_indexed = false;
}

struct lease *find_by_id(const struct locks *locks, struct text id)
{
    uint32_t hash = hash_text(&locks->key, id);
    struct table_entry *entry = NULL;

    while ((entry = table_find(&locks->by_id, hash, entry)) != NULL) {
        const struct terms *terms = CONTAINER_OF(entry, struct terms, by_id);

        if (text_equal((struct text){terms->id, terms->id_size}, id))
            return terms->lease;
    }
    return NULL;
}

static uint32_t hash_token(const struct locks *locks, token value)
{
    return hash_text(&locks->key, (struct text){(const char *)&value, sizeof value});
}

struct lease *find_holder(const struct locks *locks, const struct lock *lock, token wanted)
{
    if (lock == NULL || lock->holders == NULL)
        return NULL;
    if (lock->holders->lease->token == wanted)
        return lock->holders->lease;

    uint32_t hash = hash_token(locks, wanted);
    struct table_entry *entry = NULL;

    while ((entry = table_find(&locks->by_token, hash, entry)) != NULL) {
        struct lease *lease = CONTAINER_OF(entry, struct terms, by_token)->lease;

        for (size_t i = 0; lease->token == wanted && i < lease->name_count; i++) {
            if (lease->claims[i].lock == lock)
                return lease;
        }
    }
    return NULL;
}

size_t lease_text_size(const struct lease *lease)
{
    size_t size = lease->owner_size + lease->origin->peer.size + lease->origin->user.size;

    for (size_t i = 0; i < lease->name_count; i++)
        size += lease->claims[i].lock->name_size;
    return size + (lease->terms != NULL ? lease->terms->id_size : 0);
}

void start_holding(struct locks *locks, struct lease *lease)
{
    for (size_t i = 0; i < lease->name_count; i++)
        claim_hold(&lease->claims[i]);
    if (lease->kind != LOCK_EXCLUSIVE)
        table_add(&locks->by_token, &lease_terms(lease)->by_token, hash_token(locks, lease->token));
    locks->text_size += lease_text_size(lease);
}

void resume_holding(struct locks *locks, struct lease *lease, token granted, unsigned slot)
{
    const struct terms *terms = lease->terms;
    struct lease *namesake =
        terms != NULL ? find_by_id(locks, (struct text){terms->id, terms->id_size}) : NULL;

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

void stop_holding(struct locks *locks, struct lease *lease)
{
    locks->text_size -= lease_text_size(lease);
    keeper_unbind(locks, lease);
    unindex_id(locks, lease);
    heap_remove(&locks->ends, &lease->end);
    if (lease->kind != LOCK_EXCLUSIVE)
        table_remove(&locks->by_token, &lease->terms->by_token);
    for (size_t i = 0; i < lease->name_count; i++) {
        struct claim *claim = &lease->claims[i];

        claim_let_go(claim);
        wake_queue(locks, claim->lock);
        lock_free_if_unused(locks, claim->lock);
    }
    lease_free(lease);
}

void promise_until(struct locks *locks, struct lease *lease, lease_time promised)
{
    struct terms *terms = lease->terms;

    if (terms != NULL && terms->hard_end != 0)
        promised = time_min(promised, terms->hard_end);
    if (terms != NULL && lease_is_kept(lease)) {
        terms->promised = promised;
        promised = lease_end_if_dropped(lease, FOREVER);
    }
    heap_set(&locks->ends, &lease->end, promised);
}

static void settle_watches(struct locks *locks, const struct lease *lease, enum lease_end reason,
                           lease_time now)
{
    while (lease->terms != NULL && !LIST_EMPTY(&lease->terms->waits))
        wait_settle(locks, LIST_FIRST(&lease->terms->waits), VERDICT_LOST, reason, now);
}

void end_lease(struct locks *locks, struct lease *lease, enum lease_end reason, lease_time now)
{
    struct lease_ending ending = {lease->token, lease_name(lease, 0), reason, now};

    revocations_note(&locks->revocations, &ending);
    changes_note_end(&locks->changes, lease, &ending, lease->end.at <= now);
    locks->events.ended(locks->events.context, lease, reason, now);
    settle_watches(locks, lease, reason, now);
    stop_holding(locks, lease);
}

static lease_time blocked_until(const struct locks *locks, const struct lease *lease)
{
    if (locks->blocked_from == 0)
        return 0;
    return locks->blocked_from +
           time_max(lease_ttl(lease), lease->ttl_unchosen ? locks->longest_ttl : 0);
}

enum lease_standing locks_standing(const struct locks *locks, const struct lease *lease,
                                   lease_time now)
{
    if (lease->end.at > now)
        return is_doubted(locks, lease) ? STANDING_UNCONFIRMED : STANDING_LIVE;
    return time_max(lease->end.at, blocked_until(locks, lease)) <= time_min(now, locks->horizon)
               ? STANDING_OVER
               : STANDING_UNCONFIRMED;
}

bool expire_if_over(struct locks *locks, struct lease *lease, lease_time now)
{
    enum lease_end reason = LEASE_EXPIRED;

    if (locks_standing(locks, lease, now) != STANDING_OVER)
        return false;
    if (lease->revoked)
        reason = LEASE_REVOKED;
    else if (lease->terms != NULL && lease->terms->hard_end != 0 &&
             lease->terms->hard_end <= lease->end.at)
        reason = LEASE_MAX_HOLD;
    end_lease(locks, lease, reason, now);
    return true;
}

void reap_lease(struct locks *locks, struct lease *lease, lease_time now)
{
    if (expire_if_over(locks, lease, now))
        return;
    lease->doubted = true;
    keeper_unbind(locks, lease);
    heap_set(&locks->ends, &lease->end, blocked_until(locks, lease));
}

struct lock *expire_overdue_holders(struct locks *locks, struct lock *lock, lease_time now)
{
    if (lock == NULL || first_due(locks, now) == NULL)
        return lock;

    struct claim *claim = lock->holders;
    uint32_t count = lock->holder_count;

    for (uint32_t i = 0; i < count && i < OVERDUE_CHECKS_MAX; i++) {
        struct lease *lease = claim->lease;
        bool is_last_user = lock->holder_count == 1 && lock->queue == NULL;

        claim = claim->next;
        if (expire_if_over(locks, lease, now) && is_last_user)
            return NULL;
    }
    return lock;
}

const struct lock *locks_find(struct locks *locks, struct text name, lease_time now)
{
    struct lock *lock = lock_lookup(locks, name, lock_hash(locks, name));

    lock = expire_overdue_holders(locks, lock, now);
    admit_ready(locks, now);
    return lock;
}

bool locks_has_holder(const struct locks *locks, struct text name)
{
    const struct lock *lock = lock_lookup(locks, name, lock_hash(locks, name));

    return lock != NULL && lock->holder_count > 0;
}

struct lease *locks_find_lease(struct locks *locks, struct text name, token wanted, lease_time now)
{
    struct lease *lease =
        find_holder(locks, lock_lookup(locks, name, lock_hash(locks, name)), wanted);

    if (lease == NULL || !expire_if_over(locks, lease, now))
        return lease;
    admit_ready(locks, now);
    return NULL;
}

void locks_renew(struct locks *locks, struct lease *lease, duration ttl, lease_time now)
{
    lease->renewed = time_max(now, locks->doubted_before);
    lease->doubted = false;
    promise_until(locks, lease, time_max(lease_promised(lease), now + ttl));
    changes_note(&locks->changes, lease);
}

static void rebind(struct locks *locks, struct lease *lease, struct binding binding, lease_time now)
{
    /* Any reply so far may have told the holder this much. */
    lease_time promised = lease_end_if_dropped(lease, now);

    if (binding.until > now)
        keeper_bind(locks, lease, binding);
    else
        keeper_unbind(locks, lease);
    promise_until(locks, lease, promised);
    changes_note(&locks->changes, lease);
}

void locks_keep(struct locks *locks, struct lease *lease, keeper_key keeper, duration keep,
                lease_time now)
{
    rebind(locks, lease, (struct binding){keeper, now + keep, false}, now);
    if (keep > 0 && !lease->terms->keeper->present)
        locks_set_keeper_present(locks, keeper, true);
}

void settle_binding(struct locks *locks, struct lease *lease, lease_time now)
{
    const struct terms *terms = lease->terms;
    bool may_stay = locks_standing(locks, lease, now) == STANDING_LIVE;

    rebind(locks, lease,
           (struct binding){terms->keeper->key, may_stay ? terms->keep_until : 0, !terms->lapsed},
           now);
}

void locks_drop_keeper(struct locks *locks, keeper_key keeper, lease_time now)
{
    struct lease *lease;

    while ((lease = keeper_any_lease(locks, keeper)) != NULL)
        locks_keep(locks, lease, 0, 0, now);
}

void locks_release(struct locks *locks, struct lease *lease, lease_time now)
{
    end_lease(locks, lease, lease->revoked ? LEASE_REVOKED : LEASE_RELEASED, now);
    admit_ready(locks, now);
}

void locks_revoke(struct locks *locks, struct lease *lease, lease_time now)
{
    lease->revoked = true;
    unindex_id(locks, lease);
    locks_keep(locks, lease, 0, 0, now);
    settle_watches(locks, lease, LEASE_REVOKED, now);
}
