/* The connections' input: frames, turns and timers. */
#include "front/front.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "front/dispatch.h"
#include "store/problem.h"

/* A client that has had this many requests read lets the others go. */
#define TURN_WORK 1024

/* An empty output buffer larger than this is given back. */
#define IDLE_OUTPUT_CAPACITY 512

/* The stream cannot be followed any further. */
static void refuse_stream(struct front_client *client, enum frame_state state)
{
    const struct frame *frame = &client->front->frame;
    struct call *call = replies_open(&client->replies, frame->framing, TEXT(""));
    struct result *result = &call->relayed.job.result;

    if (state == FRAME_TOO_LONG)
        result_error(
            result, ERROR_LIMIT, "a request is at most %zu bytes%s; closing the connection",
            client_allowance(client)->request_size, client->account == NULL ? " before AUTH" : "");
    else
        result_error(result, ERROR_SYNTAX, "%s; closing the connection", frame->fault);
    client_answer(client, call);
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

static enum frame_state read_frame(struct front_client *client, struct text input)
{
    struct frame *frame = &client->front->frame;
    enum frame_state state = frame_read(frame, input, client_allowance(client)->request_size);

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
static size_t take_request(struct front_client *client, struct text input)
{
    if (!client_has_room(client) || client->work >= TURN_WORK) {
        client->backlogged |= !client_has_room(client);
        client_block(client, client_has_room(client) ? OBSTACLE_TURN : OBSTACLE_ROOM, FOREVER);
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
    dispatch_frame(client, &client->front->frame);
    return client->front->frame.size;
}

/* Returns how much of `input` is dealt with. */
static size_t take_turn(struct front_client *client, struct text input)
{
    size_t done = 0;

    client->work = 0;
    while (done < input.size && client->input_state != INPUT_DISCARDED &&
           client->obstacle == OBSTACLE_NONE) {
        size_t size = take_request(client, (struct text){input.data + done, input.size - done});

        if (size == 0)
            break;
        done += size;
    }
    return client->input_state == INPUT_DISCARDED ? input.size : done;
}

/* Takes a turn at the requests that were left unread. */
static void resume(struct front_client *client)
{
    client_block(client, OBSTACLE_NONE, FOREVER);
    buffer_consume(&client->input, take_turn(client, buffer_text(&client->input)));
    if (buffer_size(&client->input) == 0)
        buffer_free(&client->input);
    client_wake(client);
}

void front_client_receive(struct front_client *client, struct text bytes, mono_time now)
{
    bool is_first = buffer_size(&client->input) == 0;

    client->front->now = now;
    if (client->input_state >= INPUT_ENDED)
        return;
    client->arrival = now;

    size_t done = is_first ? take_turn(client, bytes) : 0;

    if (done < bytes.size)
        buffer_add(&client->input, (struct text){bytes.data + done, bytes.size - done});
    if (client->input.failed)
        out_of_memory();
    if (!is_first && client->obstacle == OBSTACLE_NONE)
        resume(client);
    else if (!front_client_wants_input(client))
        client_wake(client);

    /* A read that does not fill the buffer has emptied the socket. */
    if (client->obstacle == OBSTACLE_NONE && bytes.size < CLIENT_READ_MAX)
        client->backlogged = false;
}

bool front_client_wants_input(const struct front_client *client)
{
    return client->input_state < INPUT_ENDED && client->obstacle == OBSTACLE_NONE;
}

void front_client_hang_up(struct front_client *client, mono_time now)
{
    client->front->now = now;
    if (client->input_state < INPUT_HUNG_UP)
        client_close_input(client, INPUT_HUNG_UP);
}

void front_client_end_input(struct front_client *client, mono_time now)
{
    client->front->now = now;
    if (client->input_state >= INPUT_ENDED)
        return;
    client_close_input(client, INPUT_ENDED);
    if (client->obstacle == OBSTACLE_NONE)
        resume(client);
}

struct text front_client_output(const struct front_client *client)
{
    return buffer_text(&client->replies.output);
}

void front_client_sent(struct front_client *client, size_t size, mono_time now)
{
    struct buffer *output = &client->replies.output;

    client->front->now = now;
    buffer_consume(output, size);
    if (buffer_size(output) == 0 && output->capacity > IDLE_OUTPUT_CAPACITY)
        buffer_free(output);
    client_review_room(client);
}

bool front_client_finished(const struct front_client *client)
{
    return client->input_state >= INPUT_ENDED && client->obstacle == OBSTACLE_NONE &&
           replies_any(&client->replies) == NULL;
}

const struct account *front_client_account(const struct front_client *client)
{
    return client->account;
}

struct front_client *front_client_new(struct front *front, void *handle, const char *peer,
                                      mono_time now)
{
    size_t peer_size = strnlen(peer, ADDRESS_TEXT_MAX);
    struct front_client *client = must_allocate(sizeof *client + peer_size + 1);

    front->now = now;
    client->front = front;
    client->handle = handle;
    memcpy(client->peer, peer, peer_size);
    client->auth_deadline = FOREVER;
    client->blocked_until = FOREVER;
    replies_init(&client->replies, &front->pool);
    LIST_INSERT_HEAD(&front->clients, client, in_front);
    front->totals.clients++;
    client_set_account(client, users_anonymous(front->users));
    if (front->closed)
        client->input_state = INPUT_CUT;
    return client;
}

void front_client_free(struct front_client *client, mono_time now)
{
    client->front->now = now;
    client_drop(client);
    LIST_REMOVE(client, in_front);
    client->front->totals.clients--;
    free(client->default_owner);
    free(client);
}

struct front *front_new(const struct front_host *host, struct users *users,
                        const struct backend *backend, uint64_t random, bool has_peers)
{
    struct front *front = must_allocate(sizeof *front);

    front->host = *host;
    front->users = users;
    relay_init(&front->relay, backend,
               &(struct relay_events){front, client_call_waiting, client_call_done}, random,
               has_peers);
    call_pool_init(&front->pool);
    TAILQ_INIT(&front->runnable);
    return front;
}

void front_free(struct front *front)
{
    assert(front->totals.clients == 0);
    relay_drop_all(&front->relay, front->now);
    call_pool_free(&front->pool);
    heap_free(&front->timers);
    users_free(front->users);
    free(front);
}

void front_set_users(struct front *front, struct users *users, mono_time now)
{
    struct users *old = front->users;
    struct front_client *client;

    front->now = now;
    front->users = users;
    LIST_FOREACH (client, &front->clients, in_front)
        client_set_account(client, users_carry_over(users, old, client->account));
    users_free(old);
}

void front_switch(struct front *front, const struct backend *backend, mono_time now)
{
    front->now = now;
    relay_switch(&front->relay, backend, now);
}

void front_note_lead(struct front *front, mono_time now)
{
    front->now = now;
    relay_settle_doubts(&front->relay, now);
}

void front_close(struct front *front, mono_time now)
{
    struct front_client *client;

    front->now = now;
    front->closed = true;
    LIST_FOREACH (client, &front->clients, in_front)
        client_close_input(client, INPUT_CUT);
}

bool front_is_empty(const struct front *front)
{
    return front->totals.clients == 0 && TAILQ_EMPTY(&front->relay.jobs);
}

const struct front_totals *front_totals(const struct front *front)
{
    return &front->totals;
}

const struct users *front_users(const struct front *front)
{
    return front->users;
}

static void fire_timer(struct front_client *client)
{
    struct call *penalized = client->penalized;

    if (client->front->now >= client->auth_deadline) {
        client_drop(client);
        client_wake(client);
        return;
    }
    client->penalized = NULL;
    client_block(client, OBSTACLE_TURN, FOREVER);
    client_answer(client, penalized);
}

mono_time front_tick(struct front *front, mono_time now)
{
    uint64_t unreported = throttle_take_report(&front->auth_warnings, now);
    struct front_client *client;
    struct deadline *timer;

    front->now = now;
    while ((timer = heap_due(&front->timers, now)) != NULL)
        fire_timer(CONTAINER_OF(timer, struct front_client, timer));
    for (size_t work = 0; work < TURN_WORK && (client = TAILQ_FIRST(&front->runnable)) != NULL;
         work += client->work + 1)
        resume(client);
    if (unreported > 0)
        host_log(front->host.log, LEVEL_WARNING,
                 "%" PRIu64 " more logins failed in the last %d seconds", unreported,
                 (int)(THROTTLE_WINDOW / SECOND));
    return time_min(heap_next(&front->timers), throttle_report_at(&front->auth_warnings));
}

bool front_is_busy(const struct front *front)
{
    return !TAILQ_EMPTY(&front->runnable);
}
