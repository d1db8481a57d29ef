/* The calls on a lock that is held: renew, check, hand over, release and detach. */
#include "client/cleanup.h"
#include "client/failure.h"
#include "client/hold.h"
#include "client/ownership.h"
#include "client/reentry.h"
#include "client/request.h"
#include "os/clock.h"

/* Returns true if a daemon in grace could not vouch for the lease, and it has been reclaimed. */
static bool ask_once(struct picket_lock *lock, struct caller *caller, struct text request,
                     bool renews)
{
    driver_call(caller, request);
    hold_confirm(lock, caller, renews);
    return caller->answer.reason == REASON_GRACE && picket_held(lock) && !lock->is_attached &&
           (renews || lock->has_watchdog) && hold_reclaim(lock, caller->call.deadline);
}

/* `renewal` is NULL for a CHECK. */
static enum picket_result ask(struct picket_lock *lock, struct caller *caller, struct text request,
                              const struct picket_renew_options *renewal)
{
    bool changes_options =
        renewal != NULL && (renewal->owner != NULL || renewal->pin_ms > 0 || renewal->unpin);
    bool is_confirmed;
    const char *loss;

    if (hold_is_over(lock))
        return failure_lost(picket_loss_reason(lock));
    caller->call.may_be_put_off = caller->call.for_own_lease = true;
    caller->call.in_grace = GRACE_FAIL;

    /* A reclaim restores the old options, so new ones are sent again after it. */
    do
        is_confirmed = ask_once(lock, caller, request, renewal != NULL);
    while (is_confirmed && changes_options);
    is_confirmed |= caller->answer.result == PICKET_OK;
    if (is_confirmed && changes_options && renewal->owner != NULL)
        (void)text_copy(lock->owner, sizeof lock->owner, text_of(renewal->owner));
    loss = picket_loss_reason(lock);
    if (loss != NULL && (is_confirmed || hold_is_over(lock)))
        return failure_lost(loss);
    return is_confirmed ? PICKET_OK : failure_from_answer(&caller->answer);
}

static enum picket_result confirm(struct picket_lock *lock,
                                  const struct picket_renew_options *renewal, int64_t timeout_ms)
{
    struct picket *client = lock->client;
    struct buffer request = {0};
    enum picket_result result;
    struct caller caller;

    if (!caller_init(&caller, client, 0, timeout_ms))
        return PICKET_INVALID;
    if (renewal != NULL)
        request_renewal(&request, hold_name(lock), lock->token, renewal, lock->keep_ms);
    else
        request_start(&request, "CHECK", hold_name(lock), lock->token);
    if (request.failed) {
        result = failure_no_memory();
    } else {
        int entry = client_enter(client);

        result = ask(lock, &caller, buffer_text(&request), renewal);
        driver_hand_over(client);
        client_leave(client, entry);
    }
    buffer_free(&request);
    return result;
}

enum picket_result picket_renew_with_sized(struct picket_lock *lock,
                                           const struct picket_renew_options *given, size_t size)
{
    struct picket_renew_options options;

    if (!argument_options(&options, sizeof options, given, size) || !argument_renewal(&options))
        return PICKET_INVALID;
    return confirm(lock, &options, options.timeout_ms);
}

enum picket_result picket_renew(struct picket_lock *lock, int64_t ttl_ms, int64_t timeout_ms)
{
    return picket_renew_with(
        lock, &(struct picket_renew_options){.ttl_ms = ttl_ms, .timeout_ms = timeout_ms});
}

enum picket_result picket_check(struct picket_lock *lock, int64_t timeout_ms)
{
    return confirm(lock, NULL, timeout_ms);
}

enum picket_result picket_note_owner(struct picket_lock *lock, const char *owner)
{
    if (!argument_owner(owner))
        return PICKET_INVALID;

    int entry = client_enter(lock->client);

    (void)text_copy(lock->owner, sizeof lock->owner, text_of(owner != NULL ? owner : ""));
    client_leave(lock->client, entry);
    return PICKET_OK;
}

void picket_disown(struct picket_lock *lock)
{
    int entry = client_enter(lock->client);

    reentry_remove(lock);
    ownership_drop(lock);
    client_leave(lock->client, entry);
}

void picket_adopt(struct picket_lock *lock)
{
    int entry = client_enter(lock->client);

    reentry_remove(lock);
    if (lock->depth > 0 && lock->loss != REASON_FORKED) {
        ownership_take(lock);
        /* Without memory, taking it again is reported as a deadlock. */
        if (lock->reenters && !reentry_add(lock))
            reentry_remove(lock);
    }
    client_leave(lock->client, entry);
}

/* Returns true if that was the last acquisition, and the lock is now the caller's to free. */
static bool let_go(struct picket_lock *lock, bool lease_goes_on)
{
    /* At zero already, another thread is releasing it and waits for this callback to end. */
    if (lock->depth == 0 || --lock->depth > 0)
        return false;
    hold_end(lock, lease_goes_on);
    return true;
}

/* `loss` is what was known when the release began. */
static enum picket_result judge_release(const struct caller *caller, const char *loss)
{
    const struct answer *answer = &caller->answer;
    bool may_be_own_doing = answer->reason == REASON_RELEASED || answer->reason == REASON_UNKNOWN;

    if (answer->result == PICKET_OK && loss == NULL)
        return PICKET_OK;
    /* An earlier copy got through, or else the lease ended after the program had done with it. */
    if (answer->result == PICKET_LOST && loss == NULL && caller->call.in_doubt && may_be_own_doing)
        return PICKET_OK;
    if (loss != NULL && (answer->result != PICKET_LOST || answer->reason == REASON_UNKNOWN))
        return failure_lost(loss);
    return failure_from_answer(answer);
}

/*
 * In a grace period RELEASE answers OK for any token, so only CHECK can tell whether a lease has
 * outlived its deadline. It gets half of the release's time.
 */
static bool outlived_deadline(struct picket_lock *lock, const struct caller *release)
{
    struct buffer *request = &lock->watch_request;
    struct caller check;

    request_start(request, "CHECK", hold_name(lock), lock->token);
    if (request->failed || !caller_init(&check, lock->client, 0, 0))
        return false;
    check.call.deadline = check.contact_by =
        release->started_at + (release->call.deadline - release->started_at) / 2;
    check.call.may_be_put_off = check.call.for_own_lease = true;
    check.call.in_grace = GRACE_FAIL;
    driver_call(&check, buffer_text(request));
    return check.answer.result == PICKET_OK;
}

/* A lost lease is released too: a revoked one blocks the lock until then, and so may a kept one. */
static enum picket_result send_release(struct picket_lock *lock, struct caller *caller,
                                       const char *loss)
{
    struct buffer *request = &lock->renewal_request;

    if (loss == REASON_DEADLINE && !hold_is_over(lock) && outlived_deadline(lock, caller))
        loss = NULL;
    caller->call.for_own_lease = true;
    request_start(request, "RELEASE", hold_name(lock), lock->token);
    if (request->failed)
        return failure_no_memory();
    driver_call(caller, buffer_text(request));
    if (caller->answer.result == PICKET_UNAVAILABLE)
        cleanup_release(lock->client, hold_name(lock), lock->token,
                        hold_gone_by(lock, clock_now()));
    return judge_release(caller, loss);
}

enum picket_result picket_release(struct picket_lock *lock, int64_t timeout_ms)
{
    struct picket *client = lock->client;
    enum picket_result result;
    struct caller caller;

    /* The lock is freed whatever the result, so a bad timeout must not stop the release. */
    if (!caller_init(&caller, client, 0, timeout_ms) && !caller_init(&caller, client, 0, 0))
        return PICKET_INVALID;

    int entry = client_enter(client);
    const char *loss = picket_loss_reason(lock);
    bool is_last = let_go(lock, false);

    if (is_last && loss != REASON_FORKED)
        result = send_release(lock, &caller, loss);
    else
        result = loss != NULL ? failure_lost(loss) : PICKET_OK;
    driver_hand_over(client);
    client_leave(client, entry);
    if (is_last)
        hold_free(lock);
    return result;
}

void picket_detach(struct picket_lock *lock)
{
    struct picket *client = lock->client;
    int entry = client_enter(client);
    bool is_last = let_go(lock, true);

    driver_hand_over(client);
    client_leave(client, entry);
    if (is_last)
        hold_free(lock);
}
