#include "service/lease_access.h"

#include "service/answer.h"
#include "service/state.h"
#include "service/waits.h"

struct origin *client_origin(struct client *client)
{
    if (client->origin == NULL)
        client->origin = origin_new(text_of(client->peer), client->account->name);
    return client->origin;
}

static enum lock_kind kind_of(const struct request *request)
{
    if (request->limit > 0)
        return LOCK_SEMAPHORE;
    return request->shared ? LOCK_SHARED : LOCK_EXCLUSIVE;
}

struct lock_request lock_request_of(const struct request *request)
{
    const struct service *service = request->service;
    struct client *client = request->client;

    return (struct lock_request){.names = request->names,
                                 .name_count = request->name_count,
                                 .kind = kind_of(request),
                                 .limit = request->limit,
                                 .ttl = request->ttl > 0 ? request->ttl : service->default_ttl,
                                 .ttl_unchosen =
                                     request->ttl == 0 && service->default_ttl < service->max_ttl,
                                 .keep = request->keep,
                                 .max_hold = request->max_hold,
                                 .owner = request->owner,
                                 .id = request->id,
                                 .origin = client_origin(client),
                                 .keeper = &client->keeper,
                                 .arrival = request->now - (service->now - client->arrival),
                                 .handle = request->reply};
}

struct lease *lease_named(const struct request *request)
{
    return locks_find_lease(request->service->locks, request->names[0], request->token,
                            request->now);
}

bool answer_if_lost(const struct request *request)
{
    /* A lease that was ended while unknown is on record under only the name that was given then. */
    for (size_t i = 0; i < request->name_count; i++) {
        enum lease_end reason;

        if (!history_find(request->service->history, request->names[i], request->token, &reason))
            continue;

        /* What expired by one daemon's clock may have been extended by another. */
        if (request->in_grace && (reason == LEASE_EXPIRED || reason == LEASE_MAX_HOLD))
            continue;
        answer_lost(request->reply, lease_end_name(reason));
        return true;
    }
    if (!request->in_grace)
        answer_lost(request->reply, NULL);
    return !request->in_grace;
}

void end_unknown(const struct request *request, enum lease_end reason)
{
    locks_end_unknown(
        request->service->locks,
        &(struct lease_ending){request->token, request->names[0], reason, request->now});
}

/* Changing a lease changes all of its names. */
bool may_change(const struct request *request, const struct lease *lease)
{
    const struct account *account = request->client->account;

    if (!account->admin && !text_equal(lease_user(lease), account->name))
        return answer_error(request->reply, ERROR_DENIED,
                            "the lease belongs to another user: only that user or an admin may "
                            "renew or release it");
    for (size_t i = 0; account->prefix_count > 0 && i < lease_name_count(lease); i++) {
        if (!account_allows(account, lease_name(lease, i)))
            return answer_error(request->reply, ERROR_DENIED,
                                "the lease also holds a name outside the prefixes of user %.*s",
                                TEXT_ARGS(account->name));
    }
    return true;
}

bool has_too_many_waits(const struct client *client)
{
    return client->replies.wait_count >= CLIENT_WAITS_MAX;
}

void refuse_wait(const struct request *request)
{
    answer_error(request->reply, ERROR_LIMIT,
                 "a connection has at most %d waits: CANCEL some, or open another",
                 CLIENT_WAITS_MAX);
}
