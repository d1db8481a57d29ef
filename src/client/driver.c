#include "client/driver.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "client/failure.h"
#include "client/wakeup.h"
#include "os/clock.h"

/* Output is put off, to share a write with that of resuming threads, only up to this size. */
#define BATCH_SIZE 1024

static bool is_cancelled(const struct caller *caller)
{
    return caller->canceller != NULL && caller->canceller->cancelled;
}

static void stop_following(struct caller *caller)
{
    TAILQ_REMOVE(&caller->client->followers, caller, among_followers);
    caller->following = false;
}

static void take_answer(struct call *call, const struct answer *answer, mono_time now)
{
    struct caller *caller = CONTAINER_OF(call, struct caller, call);

    (void)now;
    caller->answer = *answer;
    caller->answered = true;
    caller->connection = caller->client->exchange.connection;
    if (answer->result == PICKET_DEADLOCK || (caller->wants_json && answer->result == PICKET_OK))
        caller->body = strndup(answer->body.size > 0 ? answer->body.data : "", answer->body.size);
    if (caller->following) {
        stop_following(caller);
        caller->client->resuming++;
        (void)pthread_cond_signal(&caller->wake);
    }
}

bool caller_init(struct caller *caller, struct picket *client, int64_t wait_ms, int64_t timeout_ms)
{
    mono_time now = clock_now();
    duration wait, timeout;

    if (!argument_wait("wait_ms", wait_ms, &wait) ||
        !argument_wait("timeout_ms", timeout_ms, &timeout))
        return false;
    if (timeout == 0)
        timeout = client->timeout;
    *caller = (struct caller){
        .call.wait_until = wait > 0 ? now + wait : 0,
        .call.deadline = now + wait + timeout,
        .call.in_grace = wait == 0 ? GRACE_RETRY_IF_SHORT : GRACE_RETRY,
        .call.done = take_answer,
        .client = client,
        .started_at = now,
        .contact_by = now + timeout,
        .wake = PTHREAD_COND_INITIALIZER,
    };
    return true;
}

/* The last of the resuming threads sends for all of them. */
static void flush(struct picket *client)
{
    struct channel *channel = &client->exchange.channel;
    bool was_congested = channel->congested;
    size_t size = buffer_size(&channel->output);

    if (size > 0 && (client->resuming == 0 || size >= BATCH_SIZE))
        channel_flush(channel);
    if (client->driven && (channel->congested != was_congested ||
                           exchange_next_time(&client->exchange) < client->poll_until)) {
        client->poll_until = 0;
        wake_driver(client);
    }
}

static void answer_doorbell(struct picket *client)
{
    struct caller *follower;
    eventfd_t rings;

    (void)eventfd_read(client->doorbell, &rings);
    TAILQ_FOREACH (follower, &client->followers, among_followers)
        if (is_cancelled(follower))
            (void)pthread_cond_signal(&follower->wake);
}

static void poll_until(struct pollfd *polled, size_t count, mono_time until)
{
    struct timespec timeout = timespec_of(time_min(until - clock_now(), HOUR));

    while (ppoll(polled, count, &timeout, NULL) < 0 && errno == EINTR)
        timeout = timespec_of(0); /* a reply that is there must not pass for silence */
}

/* Reading ahead is deaf to the doorbell and keeps time only roughly, so it needs some leeway. */
static bool may_read_ahead(struct picket *client, mono_time now)
{
    return !atomic_exchange(&client->rung, false) && client->exchange.prompt_count > 0 &&
           !client->renewer_drives && client->poll_until - now > 4 * READ_AHEAD_TIME &&
           channel_prepare_read_ahead(&client->exchange.channel);
}

void driver_step(struct picket *client, mono_time until)
{
    struct exchange *exchange = &client->exchange;
    uint64_t connection = exchange->connection;
    mono_time now = clock_now();

    exchange_prepare(exchange, now);
    flush(client);
    client->poll_until = until = time_min(until, exchange_next_time(exchange));
    client->driven = true;

    struct pollfd polled[EXCHANGE_POLLED_MAX + 1];
    size_t count = exchange_interests(exchange, polled);
    bool reads_ahead = count == 1 && may_read_ahead(client, now);

    polled[count] = (struct pollfd){.fd = client->doorbell, .events = POLLIN};
    (void)pthread_mutex_unlock(&client->mutex);
    if (reads_ahead && channel_read_ahead(&exchange->channel))
        polled[0].revents = POLLIN;
    else
        poll_until(polled, count + 1, until);
    (void)pthread_mutex_lock(&client->mutex);

    client->driven = false;
    now = clock_now();
    if (polled[count].revents != 0)
        answer_doorbell(client);
    exchange_react(exchange, polled, count, now);
    if (exchange->connection != connection)
        wake_to_tend_by(client, now); /* `keep` was bound to that connection */
}

void driver_hand_over(struct picket *client)
{
    flush(client);
    if (client->driven || client->resuming > 0)
        return;
    if (!TAILQ_EMPTY(&client->followers))
        (void)pthread_cond_signal(&TAILQ_FIRST(&client->followers)->wake);
    else if (!exchange_is_idle(&client->exchange))
        wake_renewer_by(client, client->called_at + DRIVER_LINGER);
}

static void follow(struct caller *caller, mono_time until)
{
    struct picket *client = caller->client;

    flush(client);
    caller->following = true;
    TAILQ_INSERT_TAIL(&client->followers, caller, among_followers);
    thread_wait(&caller->wake, &client->mutex, until);
    if (caller->following)
        stop_following(caller);
    else
        client->resuming--;
}

static mono_time give_up_time(const struct caller *caller)
{
    bool in_contact = caller->client->exchange.heard_at > caller->started_at;

    return in_contact ? caller->call.deadline : caller->contact_by;
}

void driver_await(struct caller *caller)
{
    struct picket *client = caller->client;
    mono_time now = clock_now();

    caller->answered = false;
    if (!is_cancelled(caller))
        exchange_submit(&client->exchange, &caller->call, now);
    while (!caller->answered && !is_cancelled(caller) && now < give_up_time(caller)) {
        if (client->driven)
            follow(caller, give_up_time(caller));
        else
            driver_step(client, give_up_time(caller));
        now = clock_now();
    }
    client->called_at = now;
    if (caller->answered)
        return;
    if (is_cancelled(caller))
        answer_make(&caller->answer, PICKET_CANCELLED, "the wait was cancelled");
    else
        exchange_explain(&client->exchange, &caller->answer);
}

void driver_call(struct caller *caller, struct text request)
{
    caller->call.request = request;
    driver_await(caller);
    exchange_withdraw(&caller->client->exchange, &caller->call);
    driver_hand_over(caller->client);
}

bool caller_set_canceller(struct caller *caller, const struct picket_canceller *canceller)
{
    caller->canceller = canceller;
    return argument_accept("the canceller", canceller != NULL && canceller->client != caller->client
                                                ? "belongs to another client"
                                                : NULL);
}

struct picket_canceller *picket_canceller_new(struct picket *client)
{
    struct picket_canceller *canceller = malloc(sizeof *canceller);

    if (canceller == NULL)
        (void)failure_no_memory();
    else
        *canceller = (struct picket_canceller){.client = client};
    return canceller;
}

void picket_canceller_free(struct picket_canceller *canceller)
{
    free(canceller);
}

void picket_cancel(struct picket_canceller *canceller)
{
    struct picket *client = canceller->client;

    canceller->cancelled = true;
    wake_driver(client);
}
