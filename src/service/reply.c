#include "service/reply.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "service/answer.h"
#include "service/state.h"

/* Spare replies keep their small buffers, so that a busy daemon allocates nothing for a request. */
#define SPARES_MAX 4096
#define SPARE_CAPACITY_MAX 256

static struct reply_list *list_of(const struct reply *reply)
{
    struct reply_queue *queue = &reply->client->replies;

    return reply->tag_size > 0 ? &queue->tagged : &queue->untagged;
}

static void destroy(struct reply *reply)
{
    buffer_free(&reply->bytes);
    free(reply);
}

struct reply *reply_open(struct client *client, enum framing framing, struct text tag)
{
    struct reply_desk *desk = &client->service->desk;
    struct reply *reply = TAILQ_FIRST(&desk->spares);

    if (reply != NULL) {
        TAILQ_REMOVE(&desk->spares, reply, in_client);
        desk->spare_count--;
    } else {
        reply = must_allocate(sizeof *reply);
    }
    reply->client = client;
    reply->state = REPLY_OPEN;
    reply->framing = framing;
    reply->is_watch = false;
    reply->interruption = INTERRUPTION_CANCEL;
    if (tag.size > 0) {
        buffer_add(&reply->bytes, tag);
        buffer_add(&reply->bytes, TEXT(" "));
    }
    reply->tag_size = buffer_size(&reply->bytes);
    TAILQ_INSERT_TAIL(list_of(reply), reply, in_client);
    return reply;
}

/* Takes a reply in any state back to OPEN, with its bytes as they are. */
static void leave_stage(struct reply *reply)
{
    struct reply_queue *queue = &reply->client->replies;

    if (reply->state == REPLY_WAITING) {
        TAILQ_REMOVE(&queue->waits, reply, in_stage);
        queue->wait_count--;
    } else if (reply->state != REPLY_OPEN) {
        queue->decided_count--;
        queue->decided_size -= buffer_size(&reply->bytes);
    }
    if (reply->state == REPLY_HELD)
        TAILQ_REMOVE(&reply->client->service->desk.held, reply, in_stage);
    reply->state = REPLY_OPEN;
}

void reply_reopen(struct reply *reply)
{
    leave_stage(reply);
    reply->bytes.end = reply->tag_size;
}

void reply_discard(struct reply *reply)
{
    struct reply_desk *desk = &reply->client->service->desk;

    leave_stage(reply);
    TAILQ_REMOVE(list_of(reply), reply, in_client);
    if (desk->spare_count == SPARES_MAX || reply->bytes.capacity > SPARE_CAPACITY_MAX) {
        destroy(reply);
        return;
    }
    buffer_clear(&reply->bytes);
    TAILQ_INSERT_HEAD(&desk->spares, reply, in_client);
    desk->spare_count++;
}

static void decide(struct reply *reply, enum reply_state state)
{
    struct reply_queue *queue = &reply->client->replies;

    assert(reply->state == REPLY_OPEN);
    if (reply->framing == FRAMING_LINE)
        buffer_add(&reply->bytes, TEXT("\n"));
    if (reply->bytes.failed)
        out_of_memory();
    reply->state = state;
    queue->decided_count++;
    queue->decided_size += buffer_size(&reply->bytes);
}

/* Moves a ready reply to the output if its turn has come, with those that waited behind it. */
static void deliver(struct reply *reply)
{
    struct client *client = reply->client;
    bool tagged = reply->tag_size > 0;

    if (!tagged && reply != TAILQ_FIRST(&client->replies.untagged))
        return;
    while (reply != NULL && reply->state == REPLY_READY) {
        struct reply *next = tagged ? NULL : TAILQ_NEXT(reply, in_client);

        buffer_add(&client->replies.output, buffer_text(&reply->bytes));
        reply_discard(reply);
        reply = next;
    }
    if (client->replies.output.failed)
        out_of_memory();
    client_made_room(client);
    client_wake(client);
}

void reply_send(struct reply *reply)
{
    decide(reply, REPLY_READY);
    deliver(reply);
}

void reply_hold(struct reply *reply)
{
    struct service *service = reply->client->service;

    decide(reply, REPLY_HELD);
    reply->ticket = store_ticket(service->store);
    TAILQ_INSERT_TAIL(&service->desk.held, reply, in_stage);
}

void reply_wait(struct reply *reply, struct wait *wait, const struct text *names, size_t count)
{
    struct reply_queue *queue = &reply->client->replies;

    for (size_t i = 0; i < count; i++) {
        buffer_add(&reply->bytes, names[i]);
        buffer_add(&reply->bytes, TEXT("\n"));
    }
    reply->state = REPLY_WAITING;
    reply->wait = wait;
    TAILQ_INSERT_TAIL(&queue->waits, reply, in_stage);
    queue->wait_count++;
}

struct text reply_tag(const struct reply *reply)
{
    return reply->tag_size > 0 ? (struct text){reply->bytes.data + 1, reply->tag_size - 2}
                               : TEXT("");
}

struct text reply_body(const struct reply *reply)
{
    struct text all = buffer_text(&reply->bytes);

    return (struct text){all.data + reply->tag_size, all.size - reply->tag_size};
}

void reply_queue_init(struct reply_queue *queue)
{
    TAILQ_INIT(&queue->untagged);
    TAILQ_INIT(&queue->tagged);
    TAILQ_INIT(&queue->waits);
}

static void discard_all(struct reply_list *list)
{
    for (struct reply *reply = TAILQ_FIRST(list), *next; reply != NULL; reply = next) {
        next = TAILQ_NEXT(reply, in_client);
        reply_discard(reply);
    }
}

void reply_queue_clear(struct reply_queue *queue)
{
    assert(queue->wait_count == 0);
    discard_all(&queue->untagged);
    discard_all(&queue->tagged);
    buffer_free(&queue->output);
}

void reply_desk_init(struct reply_desk *desk)
{
    TAILQ_INIT(&desk->held);
    TAILQ_INIT(&desk->spares);
}

void reply_desk_free(struct reply_desk *desk)
{
    for (struct reply *reply = TAILQ_FIRST(&desk->spares), *next; reply != NULL; reply = next) {
        next = TAILQ_NEXT(reply, in_client);
        destroy(reply);
    }
}

void reply_desk_confirm(struct reply_desk *desk, ticket through)
{
    struct reply *reply;

    while ((reply = TAILQ_FIRST(&desk->held)) != NULL && reply->ticket <= through) {
        TAILQ_REMOVE(&desk->held, reply, in_stage);
        reply->state = REPLY_READY;
        deliver(reply);
    }
}

void reply_desk_abandon(struct reply_desk *desk)
{
    for (struct reply *reply = TAILQ_FIRST(&desk->held), *next; reply != NULL; reply = next) {
        next = TAILQ_NEXT(reply, in_stage);
        reply_reopen(reply);
        answer_unavailable(reply);
        reply_send(reply);
    }
}
