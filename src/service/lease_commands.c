/* The verbs that take, extend, watch and end leases. */
#include <stdlib.h>

#include "base/memory.h"
#include "protocol/values.h"
#include "service/answer.h"
#include "service/commands.h"
#include "service/describe.h"
#include "service/state.h"
#include "service/waits.h"

/* Looking at this many waits costs about as much as a request. */
#define WAITS_PER_WORK 32

static bool may_grant_for(const struct request *request, duration ttl)
{
    duration limit = store_ttl_limit(request->service->store);
    char space[DURATION_TEXT_SIZE];

    return ttl <= limit ||
           answer_error(request->reply, ERROR_UNAVAILABLE,
                        "a TTL above %s must wait until every standby has saved the new "
                        "lease.max_ttl; try again, or ask for less",
                        duration_format(space, limit));
}

static bool has_too_many_waits(const struct client *client)
{
    return client->replies.wait_count >= CLIENT_WAITS_MAX;
}

static void refuse_wait(const struct request *request)
{
    answer_error(request->reply, ERROR_LIMIT,
                 "a connection has at most %d waits: CANCEL some, or open another",
                 CLIENT_WAITS_MAX);
}

static struct origin *origin_of(struct client *client)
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

/* Of several names, only those that somebody holds were in the way. */
static void note_conflict(const struct request *request)
{
    struct service *service = request->service;

    for (size_t i = 0; i < request->name_count; i++) {
        if (request->name_count > 1) {
            const struct lock *lock = locks_find(service->locks, request->names[i], request->now);

            if (lock == NULL || lock_holder_count(lock) == 0)
                continue;
        }
        contention_note(service->contention, request->names[i], service->now);
    }
}

void command_acquire(struct request *request)
{
    struct service *service = request->service;
    struct client *client = request->client;
    bool may_wait = client->input_state == INPUT_OPEN && !has_too_many_waits(client);
    duration ttl = request->ttl > 0 ? request->ttl : service->default_ttl;

    if (!may_grant_for(request, ttl))
        return;

    struct lock_request wanted = {.names = request->names,
                                  .name_count = request->name_count,
                                  .kind = kind_of(request),
                                  .limit = request->limit,
                                  .ttl = ttl,
                                  .wait = may_wait ? request->wait : 0,
                                  .keep = request->keep,
                                  .max_hold = request->max_hold,
                                  .owner = request->owner,
                                  .id = request->id,
                                  .origin = origin_of(client),
                                  .keeper = &client->keeper,
                                  .arrival = request->now - (service->now - client->arrival),
                                  .handle = request->reply};
    struct outcome outcome = locks_acquire(service->locks, &wanted, request->now);
    bool conflicted = outcome.verdict == VERDICT_QUEUED || outcome.verdict == VERDICT_BUSY;
    bool wait_withheld = outcome.verdict == VERDICT_BUSY && wanted.wait < request->wait;

    service->metrics.acquires++;
    if (outcome.verdict == VERDICT_QUEUED) {
        reply_wait(request->reply, outcome.wait, request->names, request->name_count);
    } else if (wait_withheld && client->input_state == INPUT_OPEN) {
        service->metrics.failures++;
        refuse_wait(request);
    } else {
        if (wait_withheld)
            outcome.verdict = VERDICT_CANCELLED;
        else if (outcome.verdict == VERDICT_BUSY && request->wait > 0)
            service->metrics.timeouts++;
        answer_outcome(request->reply, &outcome, request->now);
    }
    if (conflicted)
        note_conflict(request);
}

/* Returns NULL, having written LOST, unless the request's token holds its name. */
static struct lease *find_lease(const struct request *request, struct lease_view *view)
{
    struct service *service = request->service;
    struct lease *lease =
        locks_find_lease(service->locks, request->names[0], request->token, request->now);
    enum lease_end reason;

    if (lease != NULL)
        lease_describe(lease, view);
    else if (history_find(service->history, request->names[0], request->token, &reason))
        answer_lost(request->reply, lease_end_name(reason));
    else
        answer_lost(request->reply, NULL);
    return lease;
}

/* Changing a lease changes all of its names. */
static bool may_change(const struct request *request, const struct lease *lease)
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

static void answer_revoked(const struct request *request)
{
    answer_lost(request->reply, lease_end_name(LEASE_REVOKED));
}

void command_renew(struct request *request)
{
    struct service *service = request->service;
    struct lease_view view;
    struct lease *lease = find_lease(request, &view);

    if (lease == NULL || !may_change(request, lease))
        return;
    if (view.revoked) {
        answer_revoked(request);
        return;
    }

    duration ttl = request->ttl > 0 ? request->ttl : time_min(view.ttl, service->max_ttl);

    if (!may_grant_for(request, ttl))
        return;
    locks_renew(service->locks, lease, ttl, request->now);
    if (request->given & OPTION_KEEP)
        locks_keep(service->locks, lease, &request->client->keeper, request->keep, request->now);
    service->metrics.renewals++;
    answer_lease(request->reply, lease, 0, request->now);
}

void command_release(struct request *request)
{
    struct lease_view view;
    struct lease *lease = find_lease(request, &view);

    if (lease == NULL || !may_change(request, lease))
        return;
    locks_release(request->service->locks, lease, request->now);
    if (view.revoked)
        answer_revoked(request);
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
    struct lease_view view;
    struct lease *lease = find_lease(request, &view);

    if (lease == NULL)
        return;
    if (view.revoked)
        answer_revoked(request);
    else if (request->wait == 0 || request->client->input_state != INPUT_OPEN)
        answer_lease(request->reply, lease, 0, request->now);
    else if (has_too_many_waits(request->client))
        refuse_wait(request);
    else
        watch(request, lease);
}

static bool has_tag(const struct reply *reply, const void *tag)
{
    return text_equal(reply_tag(reply), *(const struct text *)tag);
}

void command_cancel(struct request *request)
{
    struct client *client = request->client;
    struct text tag = request->word_count == 1 ? request->words[0] : TEXT("");

    if (text_starts_with(tag, TEXT("@")))
        tag = (struct text){tag.data + 1, tag.size - 1};
    if (tag.size == 0) {
        request_misused(request, "give the one tag whose wait should end");
        return;
    }
    client_charge(client, client->replies.wait_count / WAITS_PER_WORK);
    waits_interrupt_if(client, has_tag, &tag, INTERRUPTION_CANCEL);
    answer_simply(request->reply, TEXT("OK"));
}

/* By token, since freeing one holder may admit a waiter, who is not to be revoked. */
static void revoke_tokens(const struct request *request, const token *tokens, size_t count)
{
    struct locks *locks = request->service->locks;
    struct text user = request->client->account->name;
    duration free_in = 0;

    for (size_t i = 0; i < count; i++) {
        struct lease *lease = locks_find_lease(locks, request->names[0], tokens[i], request->now);
        struct lease_view view;

        if (lease == NULL)
            continue;
        lease_describe(lease, &view);
        if (!view.revoked)
            locks_revoke(locks, lease, request->now);
        if (request->at_once)
            locks_release(locks, lease, request->now);
        else
            free_in = time_max(free_in, lease_remaining(lease, request->now));
    }
    client_charge(request->client, count);
    if (count > 0)
        service_log(request->service, LEVEL_INFO, "%.*s at %s revoked %zu lease%s on \"%.*s\"%s",
                    TEXT_ARGS(user.size > 0 ? user : TEXT("a client")), request->client->peer,
                    count, count == 1 ? "" : "s", TEXT_ARGS(request->names[0]),
                    request->at_once ? ", freeing it at once" : "");
    answer_ok(request->reply, 1);
    answer_number(request->reply, TEXT("free_in_ms="),
                  whole_milliseconds(free_in + MILLISECOND - 1));
}

static void revoke_all(const struct request *request)
{
    const struct lock *lock = locks_find(request->service->locks, request->names[0], request->now);
    size_t count = lock != NULL ? lock_holder_count(lock) : 0;
    const struct lease **holders = must_allocate((count + 1) * sizeof(struct lease *));
    token *tokens = must_allocate((count + 1) * sizeof *tokens);
    size_t allowed = 0;

    if (count > 0)
        lock_holders(lock, holders, count);
    for (; allowed < count && may_change(request, holders[allowed]); allowed++)
        tokens[allowed] = lease_token(holders[allowed]);
    if (allowed == count)
        revoke_tokens(request, tokens, count);
    free(tokens);
    free(holders);
}

void command_revoke(struct request *request)
{
    if (!(request->given & OPTION_TOKEN)) {
        revoke_all(request);
        return;
    }

    struct lease_view view;
    const struct lease *lease = find_lease(request, &view);

    if (lease != NULL && may_change(request, lease))
        revoke_tokens(request, &request->token, 1);
}
