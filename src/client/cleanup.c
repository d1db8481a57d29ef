#include "client/cleanup.h"

#include <stdlib.h>

#include "client/request.h"
#include "client/wakeup.h"
#include "os/clock.h"

struct cleanup {
    struct call call;
    struct picket *client;
    struct buffer request;
    LIST_ENTRY(cleanup) among_cleanups;
    char name[];
};

static void cleanup_free(struct cleanup *cleanup)
{
    exchange_withdraw(&cleanup->client->exchange, &cleanup->call);
    LIST_REMOVE(cleanup, among_cleanups);
    buffer_free(&cleanup->request);
    free(cleanup);
}

static void ignore_answer(struct call *call, const struct answer *answer, mono_time now)
{
    (void)answer;
    (void)now;
    cleanup_free(CONTAINER_OF(call, struct cleanup, call));
}

/* Of an ACQUIRE and a RELEASE, only the first is answered with a token. */
static void take_answer(struct call *call, const struct answer *answer, mono_time now)
{
    struct cleanup *cleanup = CONTAINER_OF(call, struct cleanup, call);

    if (answer->result == PICKET_OK && answer->token != 0)
        cleanup_release(cleanup->client, cleanup->name, answer->token,
                        time_max(call->deadline, now + answer->ttl_ms * MILLISECOND));
    cleanup_free(cleanup);
}

/* Takes `request` over. */
static struct cleanup *cleanup_new(struct picket *client, const char *name, struct buffer *request,
                                   mono_time until)
{
    size_t size = strlen(name) + 1;
    struct cleanup *cleanup = request->failed ? NULL : malloc(sizeof *cleanup + size);

    if (cleanup == NULL) {
        buffer_free(request);
        return NULL;
    }
    cleanup->call = (struct call){.request = buffer_text(request),
                                  .deadline = until,
                                  .for_own_lease = true,
                                  .done = take_answer};
    cleanup->client = client;
    cleanup->request = *request;
    memcpy(cleanup->name, name, size);
    LIST_INSERT_HEAD(&client->cleanups, cleanup, among_cleanups);
    wake_to_tend_by(client, until);
    return cleanup;
}

void cleanup_release(struct picket *client, const char *name, token fence, mono_time until)
{
    struct buffer request = {0};
    struct cleanup *cleanup;

    request_start(&request, "RELEASE", name, fence);
    cleanup = cleanup_new(client, name, &request, until);
    if (cleanup != NULL)
        exchange_submit(&client->exchange, &cleanup->call, clock_now());
}

void cleanup_unbind(struct picket *client, const char *name, token fence)
{
    struct buffer request = {0};
    struct cleanup *cleanup;

    request_start(&request, "RENEW", name, fence);
    request_add_text(&request, "keep", "0");
    cleanup = cleanup_new(client, name, &request, clock_now() + client->timeout);
    if (cleanup == NULL)
        return;
    cleanup->call.may_be_put_off = true;
    cleanup->call.in_grace = GRACE_FAIL;
    cleanup->call.done = ignore_answer;
    exchange_submit(&client->exchange, &cleanup->call, clock_now());
}

void cleanup_undo_acquire(struct picket *client, const char *name, struct call *call,
                          mono_time until)
{
    struct buffer request = {0};
    struct cleanup *cleanup;

    /* Sent again, with its id and without its wait, the request returns any lease that it got. */
    buffer_add(&request, call->request);
    cleanup = cleanup_new(client, name, &request, until);
    if (cleanup != NULL)
        exchange_transfer(&client->exchange, call, &cleanup->call, clock_now());
    else
        exchange_withdraw(&client->exchange, call);
}

mono_time cleanups_tend(struct picket *client, mono_time now)
{
    mono_time next = FOREVER;

    for (struct cleanup *cleanup = LIST_FIRST(&client->cleanups), *after; cleanup != NULL;
         cleanup = after) {
        after = LIST_NEXT(cleanup, among_cleanups);
        if (now >= cleanup->call.deadline)
            cleanup_free(cleanup);
        else
            next = time_min(next, cleanup->call.deadline);
    }
    return next;
}

void cleanups_drop(struct picket *client)
{
    (void)cleanups_tend(client, INT64_MAX);
}
