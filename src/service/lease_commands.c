/* The verbs that take leases and take them away: ACQUIRE, CANCEL and REVOKE. */
#include <stdlib.h>

#include "base/memory.h"
#include "service/answer.h"
#include "service/commands.h"
#include "service/lease_access.h"
#include "service/state.h"
#include "service/waits.h"

/* Looking at this many waits costs about as much as a request. */
#define WAITS_PER_WORK 32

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
    struct lock_request wanted = lock_request_of(request);

    wanted.wait = may_wait ? request->wait : 0;
    wanted.no_room = store_room(service->store) != ROOM_ENOUGH;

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

/* In a grace period, no lock is free before that ends. */
static void answer_free_in(const struct request *request, duration free_in)
{
    struct store_status status;

    store_status(request->service->store, &status, request->service->now);
    answer_ok(request->reply, 1);
    answer_number(request->reply, TEXT("free_in_ms="),
                  whole_milliseconds(time_round_up(time_max(free_in, status.grace_left))));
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
    answer_free_in(request, free_in);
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

    const struct lease *lease = lease_named(request);

    if (lease != NULL) {
        if (may_change(request, lease))
            revoke_tokens(request, &request->token, 1);
    } else if (!answer_if_lost(request)) {
        end_unknown(request, LEASE_REVOKED);
        answer_free_in(request, 0);
    }
}
