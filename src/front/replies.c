#include "front/replies.h"

#include <stdlib.h>

#include "base/memory.h"
#include "front/encode.h"

#define SPARES_MAX 4096

/* An OK that was held up for less than this is as fresh as one that crosses a network. */
#define STALE_AFTER (50 * MILLISECOND)

void call_pool_init(struct call_pool *pool)
{
    TAILQ_INIT(&pool->spares);
}

static void destroy(struct call *call)
{
    job_trim(&call->relayed.job, false);
    free(call);
}

void call_pool_free(struct call_pool *pool)
{
    for (struct call *call = TAILQ_FIRST(&pool->spares), *next; call != NULL; call = next) {
        next = TAILQ_NEXT(call, in_order);
        destroy(call);
    }
}

void call_pool_return(struct call_pool *pool, struct call *call)
{
    if (pool->count == SPARES_MAX) {
        destroy(call);
        return;
    }
    job_trim(&call->relayed.job, true);
    TAILQ_INSERT_HEAD(&pool->spares, call, in_order);
    pool->count++;
}

void replies_init(struct replies *replies, struct call_pool *pool)
{
    replies->pool = pool;
    TAILQ_INIT(&replies->untagged);
    TAILQ_INIT(&replies->tagged);
    TAILQ_INIT(&replies->waits);
}

static struct call_list *list_of(const struct call *call)
{
    return call->tag_size > 0 ? &call->replies->tagged : &call->replies->untagged;
}

struct call *replies_open(struct replies *replies, enum framing framing, struct text tag)
{
    struct call *call = TAILQ_FIRST(&replies->pool->spares);

    if (call != NULL) {
        TAILQ_REMOVE(&replies->pool->spares, call, in_order);
        replies->pool->count--;
    } else {
        call = must_allocate(sizeof *call);
    }
    call->relayed.job.request = (struct request){0};
    call->replies = replies;
    call->state = CALL_OPEN;
    call->framing = framing;
    call->interruption = INTERRUPTION_NONE;
    call->may_wait = call->is_spelled = call->is_rechecked = false;
    call->size = 0;
    call->tag_size = tag.size;
    if (tag.size > 0)
        memcpy(call->tag, tag.data, tag.size);
    TAILQ_INSERT_TAIL(list_of(call), call, in_order);
    replies->count++;
    replies->busy_count++;
    return call;
}

static void set_size(struct call *call, size_t size)
{
    call->replies->busy_size += size - call->size;
    call->size = size;
}

void replies_note_request(struct call *call)
{
    set_size(call, buffer_size(&call->relayed.job.texts));
    call->may_wait = call->relayed.job.request.wait > 0;
    if (call->may_wait)
        TAILQ_INSERT_TAIL(&call->replies->waits, call, in_waits);
}

void replies_note_waiting(struct call *call)
{
    if (call->state != CALL_OPEN)
        return;
    call->state = CALL_WAITING;
    call->replies->busy_count--;
    set_size(call, 0);
}

static void stop_waiting(struct call *call)
{
    if (call->may_wait)
        TAILQ_REMOVE(&call->replies->waits, call, in_waits);
    call->may_wait = false;
    call->replies->busy_count += call->state == CALL_WAITING;
}

void replies_forget(struct call *call)
{
    struct replies *replies = call->replies;

    stop_waiting(call);
    set_size(call, 0);
    replies->count--;
    replies->busy_count--;
    TAILQ_REMOVE(list_of(call), call, in_order);
    call->replies = NULL;
    if (call->state == CALL_READY)
        call_pool_return(replies->pool, call);
}

static void send_reply(struct call *call)
{
    struct buffer *output = &call->replies->output;
    const struct result *result = &call->relayed.job.result;

    if (call->tag_size > 0) {
        buffer_add(output, (struct text){call->tag, call->tag_size});
        buffer_add(output, TEXT(" "));
    }
    if (call->is_spelled)
        buffer_add(output, buffer_text(&result->text));
    else
        encode_result(output, call->framing, result);
    if (call->framing == FRAMING_LINE)
        buffer_add(output, TEXT("\n"));
    if (output->failed)
        out_of_memory();
    replies_forget(call);
}

static bool is_stale(const struct call *call, mono_time now)
{
    const struct result *result = &call->relayed.job.result;

    return call->state == CALL_READY && !call->is_spelled && now > call->ready_at &&
           (result->kind == RESULT_GRANT || result->kind == RESULT_LEASE) &&
           now - call->ready_at >= time_min(result->ttl, STALE_AFTER);
}

bool replies_finish(struct call *call, mono_time now)
{
    bool is_tagged = call->tag_size > 0;

    stop_waiting(call);
    call->state = CALL_READY;
    call->ready_at = now;
    if (!is_tagged && call != TAILQ_FIRST(&call->replies->untagged)) {
        set_size(call, buffer_size(&call->relayed.job.result.text));
        return false;
    }
    while (call != NULL && call->state == CALL_READY) {
        struct call *next = is_tagged ? NULL : TAILQ_NEXT(call, in_order);

        if (is_stale(call, now))
            return true;
        send_reply(call);
        call = next;
    }
    return false;
}

struct call *replies_reopen_stale(struct replies *replies, struct call *previous, mono_time now)
{
    struct call *call =
        previous != NULL ? TAILQ_NEXT(previous, in_order) : TAILQ_FIRST(&replies->untagged);

    for (; call != NULL && call->state != CALL_WAITING; call = TAILQ_NEXT(call, in_order)) {
        if (is_stale(call, now)) {
            call->state = CALL_OPEN;
            return call;
        }
    }
    return NULL;
}

struct call *replies_any(const struct replies *replies)
{
    return TAILQ_FIRST(TAILQ_EMPTY(&replies->untagged) ? &replies->tagged : &replies->untagged);
}

bool replies_are_stuck(const struct replies *replies, size_t size_max)
{
    const struct call *first = TAILQ_FIRST(&replies->untagged);

    return buffer_size(&replies->output) >= size_max ||
           (replies->busy_size >= size_max && first != NULL && first->state == CALL_WAITING);
}
