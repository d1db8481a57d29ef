/*
 * A new request: whether it repeats an earlier one, and whether it is granted, queued or refused.
 *
 * A request that is sent again never makes a second lease. It finds the first by its client's id,
 * or after a change of leader by the stamp that its front gave it, and gets that grant or takes
 * over that place in the queue.
 */
#include "locks/internal.h"

static bool has_name(const struct lease *lease, struct text name)
{
    for (size_t i = 0; i < lease->name_count; i++) {
        if (text_equal(lease_name(lease, i), name))
            return true;
    }
    return false;
}

static bool is_retry_of(const struct lock_request *request, struct lease *lease)
{
    for (size_t i = 0; i < request->name_count; i++) {
        if (!has_name(lease, request->names[i]))
            return false;
    }
    return lease->name_count == request->name_count && lease->kind == request->kind &&
           lease->parts[0].lock->limit == request->limit &&
           text_equal(lease_user(lease), request->origin->user);
}

/* VERDICT_QUEUED, or the limit that keeps it out. */
static enum verdict check_room_to_wait(struct locks *locks, const struct lock_request *request)
{
    const struct locks_limits *limits = &locks->limits;
    size_t waiters = locks->arrivals.count;

    if (request->no_memory)
        return VERDICT_NO_MEMORY;
    if (quota_is_used(request->quota.waiters,
                      census_usage(&locks->census, request->origin)->waiters))
        return VERDICT_WAITER_QUOTA;

    /* Hand-offs ignore the limit on leases, so waiters count against both limits together. */
    if (waiters >= limits->waiters ||
        locks->ends.count + waiters >= limits->leases + limits->waiters)
        return VERDICT_TOO_MANY_WAITERS;
    return VERDICT_QUEUED;
}

/* VERDICT_HELD, or the limit that keeps it out. */
static enum verdict check_room_to_hold(struct locks *locks, const struct lock_request *request)
{
    if (request->no_memory)
        return VERDICT_NO_MEMORY;
    if (request->no_room)
        return VERDICT_NO_ROOM;
    if (quota_is_used(request->quota.leases, census_usage(&locks->census, request->origin)->leases))
        return VERDICT_LEASE_QUOTA;
    return locks->ends.count < locks->limits.leases ? VERDICT_HELD : VERDICT_TOO_MANY_LEASES;
}

static struct outcome acquire_afresh(struct locks *locks, const struct lock_request *request,
                                     const uint32_t *hashes, lease_time now)
{
    struct lock *found[LEASE_NAMES_MAX];
    const struct lock *obstacle = NULL;
    size_t count = request->name_count;

    for (size_t i = 0; i < count; i++) {
        const struct lock *lock = found[i] = lock_lookup(locks, request->names[i], hashes[i]);

        if (lock == NULL)
            continue;
        if (lock->limit != request->limit)
            return (struct outcome){.verdict = VERDICT_LIMIT_CONFLICT, .limit = lock->limit};
        if (obstacle == NULL && (lock->queue != NULL || !lock_has_room(lock, request->kind)))
            obstacle = lock;
    }
    if (obstacle != NULL && request->wait == 0)
        return refusal(VERDICT_BUSY, obstacle, 0);

    enum verdict verdict =
        obstacle != NULL ? check_room_to_wait(locks, request) : check_room_to_hold(locks, request);

    if (verdict != VERDICT_QUEUED && verdict != VERDICT_HELD)
        return (struct outcome){.verdict = verdict};

    struct lease *lease = lease_new(request);
    struct grant_options options = grant_options_of(request);

    for (size_t i = 0; i < count; i++) {
        lease->parts[i].lock =
            found[i] != NULL ? found[i]
                             : lock_create(locks, request->names[i], hashes[i], request->limit);
    }
    if (obstacle != NULL || (locks->queues_held && request->wait > 0 &&
                             check_room_to_wait(locks, request) == VERDICT_QUEUED))
        return enqueue(locks, request, lease, NULL, now);
    index_id(locks, lease);
    return grant(locks, lease, &options, now);
}

/* The live lease or waiter that the request repeats, or NULL. */
static struct lease *find_earlier(struct locks *locks, const struct lock_request *request,
                                  uint32_t hash, lease_time now)
{
    struct lease *earlier = NULL;

    if (request->id.size > 0)
        earlier = find_by_id(locks, request->id);
    else if (request->resent && request->stamp != 0)
        earlier = find_by_stamp(locks, lock_lookup(locks, request->names[0], hash),
                                request->origin->peer, request->stamp);
    if (earlier == NULL || earlier->token == 0)
        return earlier;

    /* Only a stamp finds one that has ended. Nobody heard of it, so its minimum hold goes too. */
    if (lease_has_ended(earlier))
        end_lease(locks, earlier, earlier->options->end_reason, now);
    else if (!expire_if_over(locks, earlier, now))
        return earlier;
    admit_ready(locks, 1, now);
    return NULL;
}

static bool is_bound_to(const struct lease *lease, session_key key)
{
    return lease->options != NULL && lease->options->session != NULL &&
           lease->options->session->key == key;
}

/* Its client was never told, and without an id cannot ask again: it would block for hours. */
static bool withdraw_if_long(struct locks *locks, struct lease *lease, lease_time now)
{
    struct lease_options *options = lease->options;

    if (options == NULL || options->id_size > 0 ||
        (options->pin_until == 0 && options->min_end == 0))
        return false;
    options->min_end = 0;
    end_lease(locks, lease, LEASE_RELEASED, now);
    return true;
}

static struct outcome take_over_place(struct locks *locks, const struct lock_request *request,
                                      struct lease *earlier, lease_time now)
{
    struct lease *lease = lease_new(request);

    for (size_t i = 0; i < request->name_count; i++)
        lease->parts[i].lock = lock_named(locks, request->names[i]);
    return enqueue(locks, request, lease, earlier, now);
}

struct outcome locks_acquire(struct locks *locks, const struct lock_request *request,
                             lease_time now)
{
    uint32_t hashes[LEASE_NAMES_MAX];

    hashes[0] = 0;
    for (size_t i = 0; i < request->name_count; i++) {
        hashes[i] = lock_hash(locks, request->names[i]);
        if (first_due(locks, now) != NULL)
            expire_overdue_holders(locks, lock_lookup(locks, request->names[i], hashes[i]), now);
    }
    admit_ready(locks, 1, now);

    struct lease *earlier = find_earlier(locks, request, hashes[0], now);

    if (request->lookup_only && (earlier == NULL || earlier->token == 0))
        return (struct outcome){.verdict = VERDICT_CANCELLED};
    if (earlier == NULL)
        return acquire_afresh(locks, request, hashes, now);
    if (!is_retry_of(request, earlier))
        return (struct outcome){.verdict = VERDICT_ID_CONFLICT};
    if (request->lookup_only && withdraw_if_long(locks, earlier, now))
        return (struct outcome){.verdict = VERDICT_CANCELLED};
    if (earlier->token != 0) {
        if (request->lookup_only && is_bound_to(earlier, request->session))
            locks_keep(locks, earlier, 0, 0, now);
        if (locks_standing(locks, earlier, now) != STANDING_LIVE)
            return (struct outcome){.verdict = VERDICT_UNCONFIRMED};
        if (earlier->revoked)
            return (struct outcome){.verdict = VERDICT_LOST, .reason = LEASE_REVOKED};
        if (request->keep > 0 && !request->lookup_only)
            locks_keep(locks, earlier, request->session, request->keep, now);
        return (struct outcome){.verdict = VERDICT_HELD, .lease = earlier};
    }
    if (request->wait > 0)
        return take_over_place(locks, request, earlier, now);
    refuse_waiter(locks, earlier->options->waiter, VERDICT_CANCELLED, NULL, now);
    return acquire_afresh(locks, request, hashes, now);
}
