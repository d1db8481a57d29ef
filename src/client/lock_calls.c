/* The calls on a lock that is held: renew, check, release and detach. */
#include "client/errand.h"
#include "client/failure.h"
#include "client/hold.h"
#include "client/request.h"
#include "os/clock.h"

static enum picket_result confirm(struct picket_lock *lock, const char *verb, int64_t ttl_ms,
                                  int64_t keep_ms, int64_t timeout_ms)
{
    struct picket *client = lock->client;
    const char *loss = lock->loss;
    struct buffer request = {0};
    enum picket_result result;
    struct caller caller;

    if (!argument_duration("ttl_ms", ttl_ms) || !caller_init(&caller, client, 0, timeout_ms))
        return PICKET_INVALID;
    if (loss != NULL && loss != REASON_DEADLINE)
        return failure_lost(loss);
    request_start(&request, verb, hold_name(lock), lock->token);
    request_add_ms(&request, "ttl", ttl_ms);
    request_add_ms(&request, "keep", keep_ms);
    if (request.failed) {
        result = failure_no_memory();
    } else {
        int entry = client_enter(client);

        driver_call(&caller, buffer_text(&request));
        hold_confirm(lock, &caller, keep_ms > 0);
        result = failure_from_answer(&caller.answer);
        if (result == PICKET_OK && (loss = picket_loss_reason(lock)) != NULL)
            result = failure_lost(loss);
        driver_hand_over(client);
        client_leave(client, entry);
    }
    buffer_free(&request);
    return result;
}

enum picket_result picket_renew(struct picket_lock *lock, int64_t ttl_ms, int64_t timeout_ms)
{
    return confirm(lock, "RENEW", ttl_ms, lock->keep_ms, timeout_ms);
}

enum picket_result picket_check(struct picket_lock *lock, int64_t timeout_ms)
{
    return confirm(lock, "CHECK", 0, 0, timeout_ms);
}

/* Returns true if that was the last acquisition, and the lock is now the caller's to free. */
static bool let_go(struct picket_lock *lock)
{
    /* At zero already, another thread is releasing it and waits for this callback to end. */
    if (lock->depth == 0 || --lock->depth > 0)
        return false;
    hold_end(lock);
    return true;
}

/* `loss` is what was known when the release began. */
static enum picket_result judge_release(const struct caller *caller, const char *loss)
{
    const struct answer *answer = &caller->answer;
    bool may_be_own_doing = answer->reason == REASON_RELEASED || answer->reason == REASON_UNKNOWN;

    if (answer->result == PICKET_OK && (loss == NULL || loss == REASON_DEADLINE))
        return PICKET_OK;
    /* An earlier copy got through, or else the lease ended after the program had done with it. */
    if (answer->result == PICKET_LOST && loss == NULL && caller->call.in_doubt && may_be_own_doing)
        return PICKET_OK;
    if (loss != NULL && (answer->result != PICKET_LOST || answer->reason == REASON_UNKNOWN))
        return failure_lost(loss);
    return failure_from_answer(answer);
}

/* A lost lease is released too: a revoked one blocks the lock until then, and so may a kept one. */
static enum picket_result send_release(struct picket_lock *lock, struct caller *caller,
                                       const char *loss)
{
    struct buffer *request = &lock->renewal_request;

    request_start(request, "RELEASE", hold_name(lock), lock->token);
    if (request->failed)
        return failure_no_memory();
    driver_call(caller, buffer_text(request));
    if (caller->answer.result == PICKET_UNAVAILABLE)
        errand_release(lock->client, hold_name(lock), lock->token, hold_gone_by(lock, clock_now()));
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
    bool is_last = let_go(lock);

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
    bool is_last = let_go(lock);

    driver_hand_over(client);
    client_leave(client, entry);
    if (is_last)
        hold_free(lock);
}
