/* picket_acquire() and picket_attach() */
#include <errno.h>
#include <stdlib.h>

#include "client/cleanup.h"
#include "client/failure.h"
#include "client/ownership.h"
#include "client/reentry.h"
#include "client/renewer.h"
#include "client/request.h"
#include "os/clock.h"
#include "os/random.h"

#define STALE_GRANTS_MAX 3

/* How long to chase a grant whose TTL the server chose. */
#define UNKNOWN_TTL MINUTE

/* The request's text grows in this order, and is cut back to an earlier size where that is due. */
struct acquisition {
    struct caller caller;
    struct picket_acquire_options options;
    bool lists_holding;
    struct buffer request;
    size_t plain_size; /* before what would outlast a release or a crash: min_hold and pin */
    size_t own_size;   /* before `holding` */
};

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
           argument_duration("pin_ms", options->pin_ms) &&
           argument_duration("min_hold_ms", options->min_hold_ms) &&
           argument_accept("holding", options->holding == NULL && options->holding_count > 0
                                          ? "is NULL"
                                          : NULL) &&
           argument_owner(options->owner);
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

static enum picket_result write_request(struct acquisition *acquisition, struct picket_lock *lock)
{
    const struct picket_acquire_options *options = &acquisition->options;
    struct buffer *out = &acquisition->request;

    if (!make_id(lock->id))
        return failure_set(PICKET_SYSTEM, "cannot make a random id: %m");
    request_start(out, "ACQUIRE", hold_name(lock), 0);
    request_add_text(out, "id", lock->id);
    request_add_ms(out, "ttl", options->ttl_ms);
    request_add_text(out, "owner", lock->owner);
    request_add_text(out, "shared", options->shared ? "yes" : NULL);
    request_add_number(out, "limit", options->limit);
    request_add_ms(out, "max_hold", options->max_hold_ms);
    request_add_ms(out, "keep", options->keep_ms);
    for (size_t i = 0; i < options->and_count; i++)
        request_add_text(out, "and", options->and_names[i]);
    acquisition->plain_size = buffer_size(out);
    request_add_ms(out, "min_hold", options->min_hold_ms);
    request_add_ms(out, "pin", options->pin_ms);
    acquisition->own_size = buffer_size(out);
    return out->failed ? failure_no_memory() : PICKET_OK;
}

/*
 * Asks until there is an outcome to pass on. A grant that was slow to arrive is not one: asking
 * again with the same id tells how much of it is really left.
 */
static void await_outcome(struct acquisition *acquisition)
{
    struct caller *caller = &acquisition->caller;
    struct answer *answer = &caller->answer;

    for (int stale = 0;;) {
        driver_await(caller);

        mono_time now = clock_now();
        duration left = answer_safe_until(answer, caller->call.sent_at) - now;

        /* A delayed copy, from an earlier connection, has taken this request's place. */
        if (answer->result == PICKET_BUSY && answer->reason == REASON_CANCELLED)
            continue;
        /* During a rolling upgrade, the daemon may be one that looks for no deadlocks. */
        if (answer->result == PICKET_INVALID && caller->call.request.size > acquisition->own_size) {
            caller->call.request.size = acquisition->own_size;
            continue;
        }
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

/* A grant may have been made, or be on its way. Looking for it must not start a minimum hold. */
static void undo(struct picket_lock *lock, struct acquisition *acquisition)
{
    const struct picket_acquire_options *options = &acquisition->options;
    struct picket *client = lock->client;
    duration ttl = options->ttl_ms > 0 ? options->ttl_ms * MILLISECOND : UNKNOWN_TTL;
    duration life = ttl + time_max(options->keep_ms, options->pin_ms) * MILLISECOND;

    acquisition->caller.call.request.size = acquisition->plain_size;
    cleanup_undo_acquire(client, hold_name(lock), &acquisition->caller.call,
                         clock_now() + client->timeout + life);
}

static enum picket_result obtain(struct picket_lock *lock, struct acquisition *acquisition)
{
    const struct picket_acquire_options *options = &acquisition->options;
    struct picket *client = lock->client;
    struct caller *caller = &acquisition->caller;
    struct call *call = &caller->call;

    if (acquisition->lists_holding)
        ownership_write(client, &acquisition->request, options->holding, options->holding_count);
    if (acquisition->request.failed)
        return failure_no_memory();
    call->request = buffer_text(&acquisition->request);
    await_outcome(acquisition);

    enum picket_result result = caller->answer.result;
    bool was_refused = result == PICKET_BUSY || result == PICKET_DEADLOCK;

    if (result == PICKET_OK)
        hold_begin(lock, caller, options);
    else if (call->state == CALL_SENT || (call->in_doubt && !was_refused))
        undo(lock, acquisition);
    else
        exchange_withdraw(&client->exchange, call);
    driver_hand_over(client);
    if (result == PICKET_DEADLOCK)
        return failure_deadlock(&caller->answer, caller->body != NULL ? caller->body : "");
    return failure_from_answer(&caller->answer);
}

static enum picket_result renew_first(struct picket_lock *lock, struct acquisition *acquisition)
{
    struct caller *caller = &acquisition->caller;

    caller->call.may_be_put_off = true;
    driver_call(caller, buffer_text(&acquisition->request));
    if (caller->answer.result == PICKET_OK)
        hold_begin(lock, caller, &acquisition->options);
    return failure_from_answer(&caller->answer);
}

/* Sets `taken` to `wanted`, or to a lock that the thread holds already. */
static enum picket_result take(struct picket_lock *wanted, struct acquisition *acquisition,
                               struct picket_lock **taken)
{
    enum picket_result result =
        wanted->reenters && !wanted->is_attached ? reentry_find(wanted, taken) : PICKET_OK;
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
    if (wanted->reenters && !reentry_add(wanted))
        result = failure_no_memory();
    else
        result = (wanted->is_attached ? renew_first : obtain)(wanted, acquisition);
    if (result == PICKET_OK)
        *taken = wanted;
    else
        reentry_remove(wanted);
    return result;
}

/* Returns false, having recorded a bad argument. */
static bool prepare(struct acquisition *acquisition, struct picket *client, bool may_wait)
{
    const struct picket_acquire_options *options = &acquisition->options;

    acquisition->request = (struct buffer){0};
    return options_are_valid(options) &&
           caller_init(&acquisition->caller, client, may_wait ? options->wait_ms : 0,
                       options->timeout_ms) &&
           caller_set_canceller(&acquisition->caller, options->canceller);
}

/* `result` is that of writing the request. Frees `wanted` unless it becomes `*lock`. */
static enum picket_result finish(struct acquisition *acquisition, enum picket_result result,
                                 struct picket_lock *wanted, struct picket_lock **lock)
{
    struct picket *client = wanted->client;
    bool kept = false;

    if (result == PICKET_OK) {
        int entry = client_enter(client);

        result = take(wanted, acquisition, lock);
        kept = *lock == wanted;
        client_leave(client, entry);
    }
    if (!kept)
        hold_free(wanted);
    buffer_free(&acquisition->request);
    free(acquisition->caller.body);
    return result;
}

enum picket_result picket_acquire_sized(struct picket *client, const char *name,
                                        const struct picket_acquire_options *given, size_t size,
                                        struct picket_lock **lock)
{
    struct acquisition acquisition;
    struct picket_acquire_options *options = &acquisition.options;
    struct picket_lock *wanted;

    *lock = NULL;
    if (!argument_options(options, sizeof *options, given, size) || !argument_name(name) ||
        !prepare(&acquisition, client, true))
        return PICKET_INVALID;
    if ((wanted = hold_new(client, name, options)) == NULL)
        return failure_no_memory();

    /* A program built with an earlier header knows neither PICKET_DEADLOCK nor picket_disown(). */
    acquisition.lists_holding =
        options->wait_ms > 0 && size > offsetof(struct picket_acquire_options, holding);
    return finish(&acquisition, write_request(&acquisition, wanted), wanted, lock);
}

enum picket_result picket_attach_sized(struct picket *client, const char *name, picket_token fence,
                                       const struct picket_acquire_options *given, size_t size,
                                       struct picket_lock **lock)
{
    struct acquisition acquisition;
    struct picket_acquire_options *options = &acquisition.options;
    struct picket_lock *wanted;

    *lock = NULL;
    if (!argument_options(options, sizeof *options, given, size) || !argument_lease(name, fence) ||
        !argument_accept("max_hold_ms", options->max_hold_ms > 0
                                            ? "can be set only by the acquire, not when attaching"
                                            : NULL) ||
        !prepare(&acquisition, client, false))
        return PICKET_INVALID;
    if ((wanted = hold_new(client, name, options)) == NULL)
        return failure_no_memory();

    const struct picket_renew_options renewal = {
        .ttl_ms = options->ttl_ms, .owner = options->owner, .pin_ms = options->pin_ms};

    wanted->is_attached = true;
    request_renewal(&acquisition.request, name, fence, &renewal, options->keep_ms);
    return finish(&acquisition, acquisition.request.failed ? failure_no_memory() : PICKET_OK,
                  wanted, lock);
}
