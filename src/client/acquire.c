/* picket_acquire() */
#include <errno.h>

#include "client/cleanup.h"
#include "client/failure.h"
#include "client/reentry.h"
#include "client/renewer.h"
#include "client/request.h"
#include "os/clock.h"
#include "os/random.h"
#include "protocol/names.h"

#define STALE_GRANTS_MAX 3

/* How long to chase a grant whose TTL the server chose. */
#define UNKNOWN_TTL MINUTE

static bool options_are_valid(const struct picket_acquire_options *options)
{
    if (options->and_count >= LEASE_NAMES_MAX)
        return argument_accept("a lock", "can have at most 32 names");
    for (size_t i = 0; i < options->and_count; i++)
        if (!argument_name(options->and_names != NULL ? options->and_names[i] : NULL))
            return false;
    return argument_duration("ttl_ms", options->ttl_ms) &&
           argument_duration("keep_ms", options->keep_ms) &&
           argument_duration("max_hold_ms", options->max_hold_ms) &&
           (options->owner == NULL ||
            argument_accept("the owner", owner_fault(text_of(options->owner))));
}

static bool make_id(char id[LOCK_ID_LENGTH + 1])
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

    if (!random_fill(id, LOCK_ID_LENGTH))
        return false;
    for (size_t i = 0; i < LOCK_ID_LENGTH; i++)
        id[i] = alphabet[(unsigned char)id[i] % (sizeof alphabet - 1)];
    id[LOCK_ID_LENGTH] = '\0';
    return true;
}

static enum picket_result write_request(struct buffer *out, struct picket_lock *lock,
                                        const struct picket_acquire_options *options)
{
    if (!make_id(lock->id))
        return failure_set(PICKET_SYSTEM, "cannot make a random id: %m");
    request_start(out, "ACQUIRE", hold_name(lock), 0);
    request_add_text(out, "id", lock->id);
    request_add_ms(out, "ttl", options->ttl_ms);
    request_add_text(out, "owner", options->owner);
    request_add_text(out, "shared", options->shared ? "yes" : NULL);
    request_add_number(out, "limit", options->limit);
    request_add_ms(out, "max_hold", options->max_hold_ms);
    request_add_ms(out, "keep", options->keep_ms);
    for (size_t i = 0; i < options->and_count; i++)
        request_add_text(out, "and", options->and_names[i]);
    return out->failed ? failure_no_memory() : PICKET_OK;
}

/*
 * Asks until there is an outcome to pass on. A grant that was slow to arrive is not one: asking
 * again with the same id tells how much of it is really left.
 */
static void await_outcome(struct caller *caller)
{
    struct answer *answer = &caller->answer;

    for (int stale = 0;;) {
        driver_await(caller);

        mono_time now = clock_now();
        duration left = answer_safe_until(answer, caller->call.sent_at) - now;

        /* A delayed copy, from an earlier connection, has taken this request's place. */
        if (answer->result == PICKET_BUSY && answer->reason == REASON_CANCELLED)
            continue;
        if (answer->result != PICKET_OK)
            return;
        if (answer->token != 0 && left > (stale == 0 ? answer->ttl_ms * MILLISECOND / 2 : 0))
            return;
        caller->call.in_doubt = true;
        if (++stale == STALE_GRANTS_MAX) {
            answer_make(answer, PICKET_UNAVAILABLE,
                        "each grant ran out before it arrived: ask for a longer TTL");
            return;
        }
    }
}

static enum picket_result obtain(struct picket_lock *lock, struct caller *caller,
                                 const struct picket_acquire_options *options)
{
    struct picket *client = lock->client;
    struct call *call = &caller->call;
    duration ttl = options->ttl_ms > 0 ? options->ttl_ms * MILLISECOND : UNKNOWN_TTL;

    await_outcome(caller);
    if (caller->answer.result == PICKET_OK)
        hold_begin(lock, caller, options->max_hold_ms);
    else if (call->state == CALL_SENT || (call->in_doubt && caller->answer.result != PICKET_BUSY))
        cleanup_undo_acquire(client, hold_name(lock), call,
                             clock_now() + client->timeout + ttl + options->keep_ms * MILLISECOND);
    else
        exchange_withdraw(&client->exchange, call);
    driver_hand_over(client);
    return failure_from_answer(&caller->answer);
}

/* Sets `taken` to `wanted`, or to a lock that the thread holds already. */
static enum picket_result take(struct picket_lock *wanted, struct caller *caller,
                               const struct picket_acquire_options *options,
                               struct picket_lock **taken)
{
    enum picket_result result = options->no_reentry ? PICKET_OK : reentry_find(wanted, taken);
    const char *loss = *taken != NULL ? picket_loss_reason(*taken) : NULL;

    if (loss != NULL) {
        *taken = NULL;
        return failure_lost(loss);
    }
    if (*taken != NULL)
        (*taken)->depth++;
    if (*taken != NULL || result != PICKET_OK)
        return result;
    if ((errno = renewer_start(wanted->client)) != 0)
        return failure_set(PICKET_SYSTEM, "cannot start a thread: %m");
    result = options->no_reentry || reentry_add(wanted) ? obtain(wanted, caller, options)
                                                        : failure_no_memory();
    if (result == PICKET_OK)
        *taken = wanted;
    else
        reentry_remove(wanted);
    return result;
}

enum picket_result picket_acquire_sized(struct picket *client, const char *name,
                                        const struct picket_acquire_options *given, size_t size,
                                        struct picket_lock **lock)
{
    struct picket_acquire_options options;
    struct buffer request = {0};
    struct picket_lock *wanted;
    enum picket_result result;
    struct caller caller;
    bool kept = false;

    *lock = NULL;
    if (!argument_options(&options, sizeof options, given, size) || !argument_name(name) ||
        !options_are_valid(&options) ||
        !argument_accept("the canceller",
                         options.canceller != NULL && options.canceller->client != client
                             ? "belongs to another client"
                             : NULL) ||
        !caller_init(&caller, client, options.wait_ms, options.timeout_ms))
        return PICKET_INVALID;
    if ((wanted = hold_new(client, name, &options)) == NULL)
        return failure_no_memory();
    result = write_request(&request, wanted, &options);
    if (result == PICKET_OK) {
        int entry = client_enter(client);

        caller.call.request = buffer_text(&request);
        caller.canceller = options.canceller;
        result = take(wanted, &caller, &options, lock);
        kept = *lock == wanted;
        client_leave(client, entry);
    }
    if (!kept)
        hold_free(wanted);
    buffer_free(&request);
    return result;
}
