#include "service/waits.h"

#include <assert.h>

#include "service/answer.h"
#include "service/describe.h"
#include "service/state.h"

/* Other daemons count on these bounds when they wait for a lease that they cannot see. */
static duration time_to_tell(const struct service *service, const struct lease *lease,
                             lease_time now)
{
    duration left = time_min(lease_remaining(lease, now), service->max_ttl);

    if (left > lease_ttl(lease) && store_state(service->store) != STORE_SERVING)
        return lease_ttl(lease);
    return left;
}

void answer_lease(struct reply *reply, const struct lease *lease, unsigned more, lease_time now)
{
    answer_ok(reply, 2 + more);
    answer_number(reply, TEXT(""), lease_token(lease));
    answer_number(reply, TEXT("ttl_ms="),
                  whole_milliseconds(time_to_tell(reply->client->service, lease, now)));
}

static void answer_grant(struct reply *reply, const struct outcome *outcome, lease_time now)
{
    struct lease_view view;

    lease_describe(outcome->lease, &view);
    answer_lease(reply, outcome->lease, view.kind == LOCK_SEMAPHORE ? 2 : 1, now);
    answer_number(reply, TEXT("waited_ms="), whole_milliseconds(outcome->waited));
    if (view.kind == LOCK_SEMAPHORE)
        answer_number(reply, TEXT("slot="), view.slot);
}

static void answer_limit_conflict(struct reply *reply, unsigned limit)
{
    if (limit == 0)
        answer_error(reply, ERROR_CONFLICT,
                     "the name is in use as a plain lock: leave out limit=, or use another name");
    else
        answer_error(reply, ERROR_CONFLICT,
                     "the name is in use as a semaphore: ask with limit=%u, or use another name",
                     limit);
}

static void answer_no_room(struct reply *reply)
{
    if (store_room(reply->client->service->store) == ROOM_REDIS_FULL)
        answer_error(reply, ERROR_UNAVAILABLE,
                     "Redis is out of memory, so no lease is added; renewals and releases go on. "
                     "Free some, or raise its maxmemory");
    else
        answer_error(reply, ERROR_LIMIT,
                     "more leases would fill Redis's memory: release some, or raise its maxmemory");
}

void answer_refusal(struct reply *reply, const struct outcome *outcome, lease_time now)
{
    switch (outcome->verdict) {
    case VERDICT_BUSY:
    case VERDICT_CANCELLED:
        answer_busy(reply, outcome->holder, outcome->waiters, outcome->verdict != VERDICT_BUSY,
                    now);
        break;
    case VERDICT_LOST:
        answer_lost(reply, lease_end_name(outcome->reason));
        break;
    case VERDICT_UNCONFIRMED:
        answer_unconfirmed(reply);
        break;
    case VERDICT_NO_ROOM:
        answer_no_room(reply);
        break;
    case VERDICT_HELD:
    case VERDICT_QUEUED:
    case VERDICT_UNAVAILABLE:
        answer_unavailable(reply);
        break;
    case VERDICT_ID_CONFLICT:
        answer_error(reply, ERROR_CONFLICT,
                     "that id belongs to a different request: use a new random id for each one");
        break;
    case VERDICT_LIMIT_CONFLICT:
        answer_limit_conflict(reply, outcome->limit);
        break;
    case VERDICT_TOO_MANY_LEASES:
        answer_error(reply, ERROR_LIMIT, "too many leases: release some, or raise limits.leases");
        break;
    case VERDICT_TOO_MANY_WAITERS:
        answer_error(reply, ERROR_LIMIT, "too many waiters: try later, or raise limits.waiters");
        break;
    }
}

void answer_outcome(struct reply *reply, const struct outcome *outcome, lease_time now)
{
    assert(outcome->verdict != VERDICT_QUEUED);
    if (outcome->verdict != VERDICT_HELD) {
        reply->client->service->metrics.failures += !reply->is_watch;
        answer_refusal(reply, outcome, now);
    } else if (reply->is_watch) {
        answer_lease(reply, outcome->lease, 0, now);
    } else {
        answer_grant(reply, outcome, now);
    }
}

static void answer_interruption(struct reply *reply)
{
    if (reply->interruption == INTERRUPTION_SIGNED_OUT)
        answer_error(reply, ERROR_AUTH,
                     "this connection's user changed or was removed: AUTH again");
    else if (reply->interruption == INTERRUPTION_DENIED)
        answer_error(reply, ERROR_DENIED, "this user's prefixes no longer cover that name");
    else
        answer_unavailable(reply);
}

void wait_settled(void *context, void *handle, const struct outcome *outcome, lease_time now)
{
    struct service *service = context;
    struct reply *reply = handle;

    reply_reopen(reply);
    if (reply->interruption != INTERRUPTION_CANCEL) {
        service->metrics.failures += !reply->is_watch;
        if (reply->interruption == INTERRUPTION_GONE) {
            reply_discard(reply);
            return;
        }
        answer_interruption(reply);
        reply_send(reply);
        return;
    }
    service->metrics.timeouts += outcome->verdict == VERDICT_BUSY;
    answer_outcome(reply, outcome, now);
    if (outcome->verdict == VERDICT_UNAVAILABLE)
        reply_send(reply);
    else
        reply_hold(reply);
}

/*
 * Ending a watch on an overdue lease settles its other watches too, so no place in the list is
 * safe to keep meanwhile. The chosen waits first move to its end, and are taken from there.
 */
void waits_interrupt_if(struct client *client,
                        bool (*matches)(const struct reply *reply, const void *context),
                        const void *context, enum interruption why)
{
    struct reply_list *waits = &client->replies.waits;
    struct reply *reply = TAILQ_FIRST(waits);

    for (size_t left = client->replies.wait_count; left > 0; left--) {
        struct reply *next = TAILQ_NEXT(reply, in_stage);

        if (matches(reply, context)) {
            reply->interruption = why;
            TAILQ_REMOVE(waits, reply, in_stage);
            TAILQ_INSERT_TAIL(waits, reply, in_stage);
        }
        reply = next;
    }
    while ((reply = TAILQ_LAST(waits, reply_list)) != NULL && matches(reply, context))
        locks_cancel(client->service->locks, reply->wait, service_clock(client->service));
}

static bool always(const struct reply *reply, const void *context)
{
    (void)reply;
    (void)context;
    return true;
}

void waits_interrupt(struct client *client, enum interruption why)
{
    waits_interrupt_if(client, always, NULL, why);
}
