/*
 * The verbs that come with a token: RENEW, RECLAIM, CHECK and RELEASE.
 *
 * In a grace period the table may lack leases that are still held, so nobody is told LOST for a
 * lease that is merely unknown. Only RECLAIM confirms one, because its sender undertakes to ignore
 * a reply that comes after its deadline. A RECLAIM can itself be late, though, and bring back a
 * lease whose successor has yet to speak. So until the grace period ends, such a lease answers a
 * plain RENEW or CHECK only on the connection that reclaimed it.
 */
#include "service/answer.h"
#include "service/commands.h"
#include "service/lease_access.h"
#include "service/state.h"
#include "service/waits.h"

/* Returns true, having blocked the client, if an old leader may still be granting. */
static bool is_too_early(const struct request *request)
{
    struct service *service = request->service;

    if (!request->in_grace || service->now >= store_reclaims_from(service->store))
        return false;
    client_block(request->client, OBSTACLE_GRACE, store_reclaims_from(service->store));
    return true;
}

static bool is_live(const struct request *request, const struct lease *lease)
{
    return locks_standing(request->service->locks, lease, request->now) == STANDING_LIVE;
}

/* Returns the lease if its holder may be told a deadline. Otherwise it has answered, or blocked. */
static struct lease *find_confirmed(const struct request *request, bool changes_it)
{
    struct lease *lease = lease_named(request);
    struct lease_view view;

    if (lease == NULL) {
        if (!answer_if_lost(request))
            answer_unconfirmed(request->reply);
        return NULL;
    }
    if (changes_it && !may_change(request, lease))
        return NULL;
    lease_describe(lease, &view);
    if (view.revoked) {
        answer_lost(request->reply, lease_end_name(LEASE_REVOKED));
        return NULL;
    }
    if (!is_live(request, lease) ||
        (request->in_grace && view.reclaimed && lease_origin(lease) != request->client->origin)) {
        answer_unconfirmed(request->reply);
        return NULL;
    }
    return is_too_early(request) ? NULL : lease;
}

/* A leader that comes back with its memory blocks a name for the lease's own TTL, and no longer. */
static void extend(const struct request *request, struct lease *lease, bool within_own_ttl)
{
    struct service *service = request->service;
    duration ttl = request->ttl > 0 ? request->ttl : lease_ttl(lease);

    if (!request->in_grace)
        locks_unmark_reclaimed(lease);
    if (within_own_ttl)
        ttl = time_min(ttl, lease_ttl(lease));
    locks_renew(service->locks, lease, time_min(ttl, service->max_ttl), request->now);
    if (request->given & OPTION_KEEP)
        locks_keep(service->locks, lease, &request->client->keeper, request->keep, request->now);
    service->metrics.renewals++;
    if (is_live(request, lease))
        answer_lease(request->reply, lease, 0, request->now);
    else
        answer_lost(request->reply, lease_end_name(LEASE_MAX_HOLD));
}

void command_renew(struct request *request)
{
    struct lease *lease = find_confirmed(request, true);

    if (lease != NULL)
        extend(request, lease, request->in_grace);
}

static void reclaim_unknown(struct request *request)
{
    struct service *service = request->service;
    struct lock_request wanted = lock_request_of(request);

    if (!store_accept_token(service->store, request->token, service->now)) {
        answer_lost(request->reply, NULL);
        return;
    }
    wanted.ttl = time_min(wanted.ttl, store_longest_ttl(service->store));

    struct outcome outcome =
        locks_reclaim(service->locks, &wanted, request->token, request->slot, request->now);

    if (outcome.verdict != VERDICT_HELD) {
        answer_refusal(request->reply, &outcome, request->now);
        return;
    }
    service->metrics.reclaims++;
    extend(request, lease_named(request), true);
}

void command_reclaim(struct request *request)
{
    struct service *service = request->service;
    struct lease *lease = lease_named(request);
    struct lease_view view;

    if (lease == NULL) {
        if (!answer_if_lost(request) && !is_too_early(request))
            reclaim_unknown(request);
        return;
    }
    if (!may_change(request, lease))
        return;
    lease_describe(lease, &view);
    if (view.revoked) {
        answer_lost(request->reply, lease_end_name(LEASE_REVOKED));
        return;
    }
    if (is_too_early(request))
        return;

    bool was_live = is_live(request, lease);

    service->metrics.reclaims += !was_live;
    if (request->in_grace && (!was_live || view.reclaimed))
        locks_mark_reclaimed(service->locks, lease, client_origin(request->client));

    /* A table from before a loss comes with a clock that may be ahead or behind. */
    if (request->in_grace && !was_live && request->max_hold > 0)
        lease_move_hold(lease, lock_request_of(request).arrival + request->max_hold);
    extend(request, lease, request->in_grace || !was_live);
}

void command_release(struct request *request)
{
    struct lease *lease = lease_named(request);
    struct lease_view view;

    if (lease == NULL) {
        if (!answer_if_lost(request)) {
            end_unknown(request, LEASE_RELEASED);
            answer_ok(request->reply, 0);
        }
        return;
    }
    if (!may_change(request, lease))
        return;
    lease_describe(lease, &view);
    locks_release(request->service->locks, lease, request->now);
    if (view.revoked)
        answer_lost(request->reply, lease_end_name(LEASE_REVOKED));
    else
        answer_ok(request->reply, 0);
}

static void watch(struct request *request, struct lease *lease)
{
    struct reply *reply = request->reply;
    struct outcome outcome =
        locks_watch(request->service->locks, lease, request->wait, reply, request->now);

    reply->is_watch = true;
    if (outcome.verdict == VERDICT_QUEUED)
        reply_wait(reply, outcome.wait, request->names, 1);
    else
        answer_outcome(reply, &outcome, request->now);
}

void command_check(struct request *request)
{
    struct lease *lease = find_confirmed(request, false);

    if (lease == NULL)
        return;
    if (request->wait == 0 || request->client->input_state != INPUT_OPEN)
        answer_lease(request->reply, lease, 0, request->now);
    else if (has_too_many_waits(request->client))
        refuse_wait(request);
    else
        watch(request, lease);
}
