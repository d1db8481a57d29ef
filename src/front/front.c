/* The connections' input: frames, turns and timers. */
#include "front/front.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "front/dispatch.h"

/* A client that has had this many requests read lets the others go. */
#define TURN_WORK 1024
#define BYTES_PER_WORK 128
#define WRITE_WORK 12 /* each turn ends in one */

/* For each of a tick's walks over clients, counted in clients and their open requests. */
#define WALK_WORK 4096

/* Nothing else tells a client that was held to its share that the crowd has gone. */
#define CROWD_RECHECK SECOND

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

static size_t wait_for_room(struct front_client *client)
{
    client->backlogged = true;
    client_block(client, OBSTACLE_ROOM,
                 client_is_within_allowance(client) ? client->front->now + CROWD_RECHECK : FOREVER);
    return 0;
}

/* Returns the size of the first request, or zero if it stays unread. */
static size_t take_request(struct front_client *client, struct text input)
{
    if (!client_has_room(client, true))
        return wait_for_room(client);
    if (client->work >= TURN_WORK) {
        client_block(client, OBSTACLE_TURN, FOREVER);
        return 0;
    }

    const struct frame *frame = &client->front->frame;
    enum frame_state state = read_frame(client, input);

    if (!client_has_room(client, false) &&
        !(state == FRAME_COMPLETE && dispatch_is_of_holder(frame)))
        return wait_for_room(client);
    if (state == FRAME_PARTIAL)
        return client->input_state >= INPUT_ENDED ? input.size : 0;
    if (state != FRAME_COMPLETE) {
        refuse_stream(client, state);
        return input.size;
    }
    client->has_spoken = true;
    client->work += 1 + frame->size / BYTES_PER_WORK;
    dispatch_frame(client, frame);
    return client->obstacle == OBSTACLE_PENALTY && client->penalized == NULL ? 0 : frame->size;
}

static void review(struct front_client *client)
{
    struct front *front = client->front;

    if (client->revision == front->revision)
        return;
    client->revision = front->revision;
    if (front->old_users != NULL)
        client_set_account(client,
                           users_carry_over(front->users, front->old_users, client->account));
    else
        client_close_input(client, INPUT_CUT);
}

static void review_clients(struct front *front, size_t budget)
{
    struct front_client *client;

    for (size_t work = 0; work < budget && (client = front->next_to_review) != NULL;
         work += 1 + client->replies.count) {
        front->next_to_review = LIST_NEXT(client, in_front);
        review(client);
    }
    if (front->next_to_review == NULL && front->old_users != NULL) {
        users_free(front->old_users);
        front->old_users = NULL;
    }
}

static void begin_review(struct front *front)
{
    front->revision++;
    front->next_to_review = LIST_FIRST(&front->clients);
    review_clients(front, WALK_WORK);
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
    review(client);
    client_block(client, OBSTACLE_NONE, FOREVER);
    buffer_consume(&client->input, take_turn(client, buffer_text(&client->input)));
    if (buffer_size(&client->input) == 0)
        buffer_free(&client->input);
    client_recount(client);
    client_wake(client);
}

void front_client_receive(struct front_client *client, struct text bytes, mono_time now)
{
    bool is_first = buffer_size(&client->input) == 0;
    bool is_all = bytes.size < front_read_size(client->front);

    client->front->now = now;
    review(client);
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
    client_recount(client);

    /* A read that does not fill the buffer has emptied the socket. */
    if (client->obstacle == OBSTACLE_NONE && is_all)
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
    buffers_note_progress(&client->front->buffers, &client->use);
    client_review_room(client);
}

bool front_client_finished(const struct front_client *client)
{
    return client->input_state >= INPUT_ENDED && client->obstacle == OBSTACLE_NONE &&
           replies_any(&client->replies) == NULL;
}

void front_client_count_outside(struct front_client *client, size_t size)
{
    client->outside_size = client->is_dropped ? 0 : size;
    client_recount(client);
}

bool front_client_is_dropped(const struct front_client *client)
{
    return client->is_dropped;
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
    client->revision = front->revision;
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
    if (client->front->next_to_review == client)
        client->front->next_to_review = LIST_NEXT(client, in_front);
    LIST_REMOVE(client, in_front);
    client->front->totals.clients--;
    free(client->default_owner);
    free(client);
}

struct front *front_new(const struct front_host *host, struct users *users,
                        const struct backend *backend, const struct hash_key *key, uint64_t random,
                        bool has_peers)
{
    struct front *front = must_allocate(sizeof *front);

    front->host = *host;
    front->users = users;
    relay_init(&front->relay, backend,
               &(struct relay_events){front, client_call_waiting, client_call_done}, random,
               has_peers);
    call_pool_init(&front->pool);
    TAILQ_INIT(&front->runnable);
    buffers_init(&front->buffers);
    front->logins.key = *key;
    return front;
}

void front_free(struct front *front)
{
    assert(front->totals.clients == 0);
    relay_drop_all(&front->relay, front->now);
    call_pool_free(&front->pool);
    heap_free(&front->timers);
    logins_free(&front->logins);
    review_clients(front, SIZE_MAX);
    users_free(front->users);
    free(front);
}

void front_set_users(struct front *front, struct users *users, mono_time now)
{
    front->now = now;
    review_clients(front, SIZE_MAX);
    front->old_users = front->users;
    front->users = users;
    begin_review(front);
}

void front_set_buffer_limit(struct front *front, size_t size)
{
    buffers_set_limit(&front->buffers, size);
}

size_t front_buffered(const struct front *front)
{
    return front->buffers.total;
}

size_t front_read_size(const struct front *front)
{
    return buffers_read_size(&front->buffers);
}

void front_switch(struct front *front, const struct backend *backend, mono_time now)
{
    front->now = now;
    relay_switch(&front->relay, backend, now);
}

bool front_is_replaying(const struct front *front)
{
    return !TAILQ_EMPTY(&front->relay.unsent);
}

void front_note_lead(struct front *front, mono_time now)
{
    front->now = now;
    relay_send_cleanups(&front->relay, now);
}

void front_close(struct front *front, mono_time now)
{
    front->now = now;
    review_clients(front, SIZE_MAX);
    front->closed = true;
    begin_review(front);
}

bool front_is_empty(const struct front *front)
{
    return front->totals.clients == 0 && TAILQ_EMPTY(&front->relay.jobs) &&
           !front_is_replaying(front);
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
    if (penalized != NULL)
        client_answer(client, penalized);
}

static void evict(struct front_client *client)
{
    struct front *front = client->front;

    if (throttle_once_in(&front->eviction_warnings, THROTTLE_WINDOW, front->now))
        host_log(front->host.log, LEVEL_WARNING,
                 "closed the connection from %s, which had %zu bytes of requests and unread "
                 "replies: clients have used up their share of limits.memory",
                 client->peer, client->use.size);
    front->totals.evictions++;
    client_drop(client);
    client_wake(client);
}

static void limit_buffers(struct front *front)
{
    for (size_t work = 0; work < WALK_WORK && buffers_overflow(&front->buffers); work++) {
        struct buffer_use *use = buffers_next_victim(&front->buffers);

        if (use == NULL)
            continue;

        struct front_client *client = CONTAINER_OF(use, struct front_client, use);

        work += client->replies.count;
        evict(client);
    }
}

mono_time front_tick(struct front *front, mono_time now)
{
    uint64_t unreported = throttle_take_report(&front->auth_warnings, now);
    struct front_client *client;
    struct deadline *timer;

    front->now = now;
    review_clients(front, WALK_WORK);
    relay_replay(&front->relay, now);
    limit_buffers(front);
    for (size_t work = 0; work < WALK_WORK && (timer = heap_due(&front->timers, now)) != NULL;
         work++) {
        client = CONTAINER_OF(timer, struct front_client, timer);
        work += client->replies.count;
        fire_timer(client);
    }
    for (size_t work = 0; work < TURN_WORK && (client = TAILQ_FIRST(&front->runnable)) != NULL;
         work += client->work + WRITE_WORK)
        resume(client);
    if (unreported > 0)
        host_log(front->host.log, LEVEL_WARNING,
                 "%" PRIu64 " more logins failed in the last %d seconds", unreported,
                 (int)(THROTTLE_WINDOW / SECOND));
    return time_min(heap_next(&front->timers), throttle_report_at(&front->auth_warnings));
}

bool front_is_busy(const struct front *front)
{
    return !TAILQ_EMPTY(&front->runnable) || front->next_to_review != NULL ||
           front_is_replaying(front) || buffers_overflow(&front->buffers);
}
