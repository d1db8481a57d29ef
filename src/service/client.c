/* A connection's life: its input, its turns, its limits and its end. */
#include <stdlib.h>

#include "base/memory.h"
#include "service/answer.h"
#include "service/commands.h"
#include "service/state.h"
#include "service/waits.h"

#define AUTH_TIME (10 * SECOND)

/* How much is read ahead while requests wait for the store, so that they wait together. */
#define STALLED_INPUT_MAX 65536

/* An empty output buffer larger than this is given back. */
#define IDLE_OUTPUT_CAPACITY 512

struct allowance {
    size_t request_size;
    size_t pipelined;
    size_t unsent_size;
};

static const struct allowance before_auth = {8192, 16, 4096};
static const struct allowance after_auth = {REQUEST_SIZE_MAX, 2048, (size_t)256 * 1024};

static const struct allowance *allowance_of(const struct client *client)
{
    return client->account != NULL ? &after_auth : &before_auth;
}

static bool has_room(const struct client *client)
{
    const struct reply_queue *replies = &client->replies;
    const struct allowance *allowance = allowance_of(client);

    return replies->decided_count < allowance->pipelined &&
           replies->decided_size + buffer_size(&replies->output) < allowance->unsent_size;
}

static void set_timer(struct client *client)
{
    mono_time at = time_min(client->auth_deadline, client->blocked_until);

    if (at < FOREVER)
        heap_set(&client->service->timers, &client->timer, at);
    else
        heap_remove(&client->service->timers, &client->timer);
}

static struct client_queue *queue_of(const struct client *client)
{
    if (client->obstacle == OBSTACLE_TURN)
        return &client->service->runnable;
    if (client->obstacle == OBSTACLE_GRACE)
        return &client->service->early;
    return client->obstacle == OBSTACLE_STORE ? &client->service->stalled : NULL;
}

void client_block(struct client *client, enum obstacle obstacle, mono_time until)
{
    struct client_queue *queue = queue_of(client);

    if (queue != NULL)
        TAILQ_REMOVE(queue, client, in_queue);
    client->obstacle = obstacle;
    if ((queue = queue_of(client)) != NULL)
        TAILQ_INSERT_TAIL(queue, client, in_queue);
    client->blocked_until = until;
    set_timer(client);
}

void client_close_input(struct client *client, enum input_state state)
{
    if (state > client->input_state)
        client->input_state = state;
    waits_interrupt(client, state == INPUT_CUT ? INTERRUPTION_UNAVAILABLE : INTERRUPTION_CANCEL);
    client_wake(client);
}

/* The stream cannot be followed any further. */
static void refuse_stream(struct client *client, enum frame_state state)
{
    const struct frame *frame = &client->service->frame;
    struct reply *reply = reply_open(client, frame->framing, TEXT(""));

    if (state == FRAME_TOO_LONG)
        answer_error(reply, ERROR_LIMIT, "a request is at most %zu bytes%s; closing the connection",
                     allowance_of(client)->request_size,
                     client->account == NULL ? " before AUTH" : "");
    else
        answer_error(reply, ERROR_SYNTAX, "%s; closing the connection", frame->fault);
    reply_send(reply);
    client_close_input(client, INPUT_DISCARDED);
}

static bool is_blank(struct text text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] != ' ' && text.data[i] != '\t' && text.data[i] != '\r')
            return false;
    }
    return true;
}

static enum frame_state read_frame(struct client *client, struct text input)
{
    struct frame *frame = &client->service->frame;
    enum frame_state state = frame_read(frame, input, allowance_of(client)->request_size);

    if (!client->has_spoken && text_starts_with(input, TEXT("\x16\x03"))) {
        frame->fault = "this looks like TLS, but the daemon has no tls section";
        return FRAME_BROKEN;
    }
    /* Running it could lock half a name. */
    if (state == FRAME_PARTIAL && client->input_state == INPUT_ENDED && !is_blank(input)) {
        frame->fault = "the input ended inside a request: end each one with a newline";
        return FRAME_BROKEN;
    }
    return state;
}

/* Returns the size of the first request, or zero if it stays unread. */
static size_t take_request(struct client *client, struct text input)
{
    if (!has_room(client) || client->work >= TURN_WORK) {
        client_block(client, has_room(client) ? OBSTACLE_TURN : OBSTACLE_ROOM, FOREVER);
        return 0;
    }

    enum frame_state state = read_frame(client, input);

    if (state == FRAME_PARTIAL)
        return client->input_state >= INPUT_ENDED ? input.size : 0;
    if (state != FRAME_COMPLETE) {
        refuse_stream(client, state);
        return input.size;
    }
    client->has_spoken = true;
    client->work++;
    command_run(client, &client->service->frame);
    if (client->obstacle != OBSTACLE_NONE)
        return 0;
    client->begun = false;
    return client->service->frame.size;
}

/* Returns how much of `input` is dealt with. */
static size_t take_turn(struct client *client, struct text input)
{
    size_t done = 0;

    client->work = 0;
    while (done < input.size && client->input_state != INPUT_DISCARDED) {
        size_t size = take_request(client, (struct text){input.data + done, input.size - done});

        if (size == 0)
            break;
        done += size;
    }
    if (client->obstacle == OBSTACLE_NONE && !client->overflowed)
        client->store_deadline = 0;
    return client->input_state == INPUT_DISCARDED ? input.size : done;
}

void client_resume(struct client *client)
{
    client_block(client, OBSTACLE_NONE, FOREVER);
    buffer_consume(&client->input, take_turn(client, buffer_text(&client->input)));
    if (buffer_size(&client->input) == 0)
        buffer_free(&client->input);
    client_wake(client);
}

void client_receive(struct client *client, struct text bytes, mono_time now)
{
    bool is_first = buffer_size(&client->input) == 0;

    client->service->now = now;
    if (client->input_state >= INPUT_ENDED)
        return;
    client->arrival = now;

    size_t done = is_first ? take_turn(client, bytes) : 0;

    if (done < bytes.size)
        buffer_add(&client->input, (struct text){bytes.data + done, bytes.size - done});
    if (client->input.failed)
        out_of_memory();
    if (client->obstacle == OBSTACLE_STORE && buffer_size(&client->input) >= STALLED_INPUT_MAX)
        client->overflowed = true;
    if (!is_first && client->obstacle == OBSTACLE_NONE)
        client_resume(client);
    else if (!client_wants_input(client))
        client_wake(client);
}

bool client_wants_input(const struct client *client)
{
    if (client->input_state >= INPUT_ENDED)
        return false;
    if (client->obstacle == OBSTACLE_STORE)
        return buffer_size(&client->input) < STALLED_INPUT_MAX;
    return client->obstacle == OBSTACLE_NONE;
}

void client_hang_up(struct client *client, mono_time now)
{
    client->service->now = now;
    if (client->input_state < INPUT_HUNG_UP)
        client_close_input(client, INPUT_HUNG_UP);
}

void client_end_input(struct client *client, mono_time now)
{
    client->service->now = now;
    if (client->input_state >= INPUT_ENDED)
        return;
    client_close_input(client, INPUT_ENDED);
    if (client->obstacle == OBSTACLE_NONE)
        client_resume(client);
}

struct text client_output(const struct client *client)
{
    return buffer_text(&client->replies.output);
}

void client_made_room(struct client *client)
{
    if (client->obstacle == OBSTACLE_ROOM && has_room(client)) {
        client_block(client, OBSTACLE_TURN, FOREVER);
        client_wake(client);
    }
}

void client_sent(struct client *client, size_t size, mono_time now)
{
    struct buffer *output = &client->replies.output;

    client->service->now = now;
    buffer_consume(output, size);
    if (buffer_size(output) == 0 && output->capacity > IDLE_OUTPUT_CAPACITY)
        buffer_free(output);
    client_made_room(client);
}

bool client_finished(const struct client *client)
{
    return client->input_state >= INPUT_ENDED && client->obstacle == OBSTACLE_NONE &&
           TAILQ_EMPTY(&client->replies.untagged) && TAILQ_EMPTY(&client->replies.tagged);
}

/* Forgets everything that the client is owed. */
static void drop(struct client *client)
{
    client->input_state = INPUT_DISCARDED;
    client->auth_deadline = FOREVER;
    waits_interrupt(client, INTERRUPTION_GONE);
    client_block(client, OBSTACLE_NONE, FOREVER);
    buffer_free(&client->input);
    reply_queue_clear(&client->replies);
}

void client_timer_fired(struct client *client)
{
    if (client->service->now < client->auth_deadline) {
        client_block(client, OBSTACLE_TURN, FOREVER);
        return;
    }
    drop(client);
    client_wake(client);
}

static bool is_denied(const struct reply *reply, const void *account)
{
    for (struct text names = reply_body(reply); names.size > 0;) {
        if (!account_allows(account, text_cut(&names, '\n')))
            return true;
    }
    return false;
}

static void forget_user(struct client *client)
{
    if (client->origin != NULL)
        origin_drop(client->origin);
    client->origin = NULL;
    locks_drop_keeper(client->service->locks, &client->keeper, service_clock(client->service));
}

void client_set_account(struct client *client, const struct account *account)
{
    const struct account *old = client->account;

    client->account = account;
    if (old != NULL && (account == NULL || !text_equal(old->name, account->name))) {
        waits_interrupt(client, INTERRUPTION_SIGNED_OUT);
        forget_user(client);
    } else if (old != NULL && !account_covers(account, old)) {
        waits_interrupt_if(client, is_denied, account, INTERRUPTION_DENIED);
        forget_user(client);
    }
    if (account != NULL)
        client->auth_deadline = FOREVER;
    else if (client->auth_deadline == FOREVER)
        client->auth_deadline = client->service->now + AUTH_TIME;
    set_timer(client);
    client_made_room(client);
}

struct client *client_new(struct service *service, void *handle, const char *peer, mono_time now)
{
    size_t peer_size = strnlen(peer, ADDRESS_TEXT_MAX);
    struct client *client = must_allocate(sizeof *client + peer_size + 1);

    service->now = now;
    client->service = service;
    client->handle = handle;
    memcpy(client->peer, peer, peer_size);
    client->auth_deadline = FOREVER;
    client->blocked_until = FOREVER;
    reply_queue_init(&client->replies);
    LIST_INSERT_HEAD(&service->clients, client, in_service);
    service->client_count++;
    client_set_account(client, accounts_anonymous(service->accounts));
    if (service->stopping)
        client->input_state = INPUT_CUT;
    return client;
}

void client_free(struct client *client, mono_time now)
{
    client->service->now = now;
    drop(client);
    forget_user(client);
    LIST_REMOVE(client, in_service);
    client->service->client_count--;
    free(client);
}
