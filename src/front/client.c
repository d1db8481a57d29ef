#include "front/client.h"

#define AUTH_TIME (10 * SECOND)

static const struct allowance before_auth = {8192, 16, 4096};
static const struct allowance after_auth = {REQUEST_SIZE_MAX, 2048, (size_t)256 * 1024};

const struct allowance *client_allowance(const struct front_client *client)
{
    return client->account != NULL ? &after_auth : &before_auth;
}

/* A request that waits counts with the leases instead. */
static size_t size_of_calls(const struct replies *replies)
{
    return replies->busy_count * sizeof(struct call) + replies->busy_size;
}

bool client_is_within_allowance(const struct front_client *client)
{
    const struct replies *replies = &client->replies;
    const struct allowance *allowance = client_allowance(client);

    /* A wait that has ended still looks like one from here, until its result is confirmed. */
    return replies->busy_count < allowance->pipelined &&
           replies->count < SESSION_WAITS_MAX + allowance->pipelined &&
           replies->busy_size + buffer_size(&replies->output) < allowance->unsent_size;
}

bool client_has_room(const struct front_client *client, bool as_holder)
{
    const struct buffers *buffers = &client->front->buffers;
    size_t owed = size_of_calls(&client->replies) + buffer_size(&client->replies.output);

    return client_is_within_allowance(client) &&
           (as_holder ? buffers_have_room_for_holder(buffers, owed)
                      : buffers_have_room(buffers, owed));
}

void client_recount(struct front_client *client)
{
    const struct buffer *output = &client->replies.output;

    buffers_count(&client->front->buffers, &client->use,
                  client->input.capacity + size_of_calls(&client->replies) + client->outside_size +
                      (buffer_size(output) > 0 ? output->capacity : 0));
}

static void set_timer(struct front_client *client)
{
    mono_time at = time_min(client->auth_deadline, client->blocked_until);

    if (at < FOREVER)
        heap_set(&client->front->timers, &client->timer, at);
    else
        heap_remove(&client->front->timers, &client->timer);
}

void client_block(struct front_client *client, enum obstacle obstacle, mono_time until)
{
    if (client->obstacle == OBSTACLE_TURN)
        TAILQ_REMOVE(&client->front->runnable, client, in_queue);
    client->obstacle = obstacle;
    if (obstacle == OBSTACLE_TURN)
        TAILQ_INSERT_TAIL(&client->front->runnable, client, in_queue);
    client->blocked_until = until;
    set_timer(client);
}

void client_review_room(struct front_client *client)
{
    client_recount(client);
    if (client->session != NULL)
        relay_pause(client->session, replies_are_stuck(&client->replies, after_auth.unsent_size),
                    client->front->now);
    if (client->obstacle == OBSTACLE_ROOM && client_has_room(client, false)) {
        client_block(client, OBSTACLE_TURN, FOREVER);
        client_wake(client);
    }
}

static struct relayed_session *session_of(struct front_client *client)
{
    if (client->session == NULL)
        client->session = relay_open(&client->front->relay, client->account, client->peer);
    return client->session;
}

/* A wait whose connection ends may come again over another. */
static unsigned cancellation_for(enum input_state state)
{
    if (state == INPUT_OPEN)
        return CANCEL_NONE;
    return CANCEL_SAVE_PLACE | (state == INPUT_CUT ? CANCEL_DROP : CANCEL_ANSWER);
}

void client_submit(struct front_client *client, struct call *call)
{
    struct request *request = &call->relayed.job.request;

    if (request->wait > 0)
        request->cancellation = cancellation_for(client->input_state);
    if (request->cancellation & CANCEL_DROP)
        call->interruption = INTERRUPTION_STOPPING;
    request->backlogged = client->backlogged;
    call->relayed.read_at = client->arrival;
    replies_note_request(call);
    relay_submit(session_of(client), &call->relayed, client->front->now);
}

/* No OK may leave for a lease that has ended while the reply stood behind another. */
static void recheck(struct front_client *client, struct call *call)
{
    struct job *job = &call->relayed.job;
    struct text names = job->request.names;

    if (!call->is_rechecked)
        call->promised_until = call->ready_at + job->result.ttl;
    call->is_rechecked = true;
    call->first_result = job->result;
    job->request = (struct request){.verb = VERB_CHECK,
                                    .names = text_cut(&names, NAME_SEPARATOR),
                                    .id = job->request.id, /* for withdraw_if_granted() */
                                    .token = job->result.token,
                                    .has_token = true,
                                    .urgent = true};
    call->relayed.read_at = client->front->now;
    relay_submit(session_of(client), &call->relayed, client->front->now);
}

static void explain_interruption(struct call *call)
{
    struct result *result = &call->relayed.job.result;

    if (call->interruption == INTERRUPTION_SIGNED_OUT)
        result_error(result, ERROR_AUTH,
                     "this connection's user changed or was removed: AUTH again");
    else if (call->interruption == INTERRUPTION_DENIED)
        result_error(result, ERROR_DENIED, "this user's prefixes no longer cover that name");
    else
        result_error(result, ERROR_UNAVAILABLE, "this daemon is stopping; reconnect and try again");
}

/* Returns whether the connection must be closed after it. */
static bool finish(struct front_client *client, struct call *call)
{
    const struct result *result = &call->relayed.job.result;
    mono_time now = client->front->now;
    bool is_error = result->kind == RESULT_ERROR && !call->is_spelled;

    /* Redis client libraries cannot follow a redirection, but they do reconnect. */
    bool closes = is_error && result->code == ERROR_NOTLEADER && call->framing == FRAMING_RESP;

    if (is_error)
        client->front->totals.errors[result->code]++;
    for (bool stale = replies_finish(call, now); stale;) {
        call = replies_reopen_stale(&client->replies, NULL, now);
        if (client->account != NULL) {
            for (; call != NULL; call = replies_reopen_stale(&client->replies, call, now))
                recheck(client, call);
            break;
        }
        call->interruption = INTERRUPTION_SIGNED_OUT;
        explain_interruption(call);
        stale = replies_finish(call, now);
    }
    return closes;
}

void client_answer(struct front_client *client, struct call *call)
{
    if (finish(client, call))
        client_close_input(client, INPUT_DISCARDED);
    client_review_room(client);
    client_wake(client);
}

static struct call *call_of(struct relayed_job *job)
{
    return CONTAINER_OF(job, struct call, relayed);
}

static struct front_client *client_of(const struct call *call)
{
    return CONTAINER_OF(call->replies, struct front_client, replies);
}

void client_call_waiting(struct relayed_job *job)
{
    struct call *call = call_of(job);

    if (call->replies == NULL)
        return;
    replies_note_waiting(call);
    client_review_room(client_of(call));
}

/* If no core can tell, an error would hide from the client a lease that it still has. */
static bool passes_recheck(const struct call *call, mono_time now)
{
    const struct result *result = &call->relayed.job.result;

    return result->kind == RESULT_LEASE ||
           (result->kind == RESULT_ERROR && now < call->promised_until);
}

void client_call_done(void *context, struct relayed_job *job, mono_time now)
{
    struct front *front = context;
    struct call *call = call_of(job);
    struct result *result = &job->job.result;

    front->now = now;
    if (call->replies == NULL) {
        call_pool_return(&front->pool, call);
        return;
    }
    if (result->kind == RESULT_DROPPED) {
        explain_interruption(call);
    } else if (call->is_rechecked && passes_recheck(call, now)) {
        call->first_result.text = result->text;
        *result = call->first_result;
    }
    client_answer(client_of(call), call);
}

size_t client_cancel(struct front_client *client, struct text tag)
{
    struct call *call;
    size_t count = 0;

    TAILQ_FOREACH (call, &client->replies.waits, in_waits) {
        count++;
        if (call->tag_size > 0 && text_equal((struct text){call->tag + 1, call->tag_size - 1}, tag))
            relay_cancel(&call->relayed, CANCEL_ANSWER, client->front->now);
    }
    return count;
}

static void interrupt(struct call *call, enum interruption why, unsigned cancellation,
                      mono_time now)
{
    if (call->interruption == INTERRUPTION_NONE)
        call->interruption = why;
    relay_cancel(&call->relayed, cancellation, now);
}

void client_close_input(struct front_client *client, enum input_state state)
{
    struct call *call;

    if (state > client->input_state)
        client->input_state = state;
    TAILQ_FOREACH (call, &client->replies.waits, in_waits)
        interrupt(call, state == INPUT_CUT ? INTERRUPTION_STOPPING : INTERRUPTION_NONE,
                  cancellation_for(state), client->front->now);
    client_wake(client);
}

static bool is_denied(const struct call *call, const struct account *account)
{
    for (struct text names = call->relayed.job.request.names; names.size > 0;) {
        if (!account_allows(account, text_cut(&names, NAME_SEPARATOR)))
            return true;
    }
    return false;
}

static void end_session(struct front_client *client)
{
    if (client->session == NULL)
        return;
    relay_pause(client->session, false, client->front->now);
    relay_release(client->session, client->front->now);
    client->session = NULL;
}

void client_set_account(struct front_client *client, struct account *account)
{
    const struct account *old = client->account;
    bool is_same_user = old != NULL && account != NULL && text_equal(old->name, account->name);
    bool loses_nothing = is_same_user && account_covers(account, old);
    mono_time now = client->front->now;

    client->account = account;
    for (struct call *call = loses_nothing ? NULL : TAILQ_FIRST(&client->replies.waits);
         call != NULL; call = TAILQ_NEXT(call, in_waits)) {
        if (!is_same_user)
            interrupt(call, INTERRUPTION_SIGNED_OUT, CANCEL_DROP, now);
        else if (is_denied(call, account))
            interrupt(call, INTERRUPTION_DENIED, CANCEL_DROP, now);
    }
    if (!is_same_user)
        end_session(client);
    else if (client->session != NULL)
        relay_update(client->session, account, !loses_nothing, now);
    if (account != NULL)
        client->auth_deadline = FOREVER;
    else if (client->auth_deadline == FOREVER)
        client->auth_deadline = now + AUTH_TIME;
    set_timer(client);
    client_review_room(client);
}

/* These have their effect even if nobody reads the reply. */
static bool is_worth_finishing(enum verb verb)
{
    return verb == VERB_RELEASE || verb == VERB_RENEW || verb == VERB_REVOKE;
}

/*
 * A grant whose reply still stands behind another is known to nobody, and without an id cannot be
 * asked for again. Its release becomes one more of the client's calls.
 */
static void withdraw_if_granted(struct front_client *client, const struct call *call)
{
    const struct job *job = &call->relayed.job;
    bool is_ready = call->state == CALL_READY;
    const struct result *result = is_ready ? &job->result : &call->first_result;

    if (!(is_ready || call->is_rechecked) || result->kind != RESULT_GRANT ||
        job->request.id.size > 0 || client->session == NULL)
        return;

    struct relayed_job *release = &replies_open(&client->replies, call->framing, TEXT(""))->relayed;

    release->job.request = relay_withdrawal(job->request.names, result->token);
    request_keep_texts(&release->job.request, &release->job.texts);
    release->read_at = client->front->now;
    relay_submit(client->session, release, client->front->now);
}

void client_drop(struct front_client *client)
{
    struct call *call;

    client->input_state = INPUT_DISCARDED;
    client->auth_deadline = FOREVER;
    client->is_dropped = true;
    client->outside_size = 0;
    if (client->penalized != NULL)
        client->penalized->state = CALL_READY;
    client->penalized = NULL;
    while ((call = replies_any(&client->replies)) != NULL) {
        bool is_open = call->state != CALL_READY;

        withdraw_if_granted(client, call);
        replies_forget(call);
        if (!is_open)
            continue;
        call->relayed.orphaned = true;
        if (!is_worth_finishing(call->relayed.job.request.verb))
            relay_cancel(&call->relayed, CANCEL_DROP | CANCEL_SAVE_PLACE, client->front->now);
    }
    end_session(client);
    client_block(client, OBSTACLE_NONE, FOREVER);
    buffer_free(&client->input);
    buffer_free(&client->replies.output);
    client_recount(client);
}
