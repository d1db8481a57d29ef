#include "client/errand.h"

#include <stdlib.h>

#include "client/keeper.h"
#include "client/request.h"
#include "os/clock.h"

struct errand {
    struct call call;
    struct picket *client;
    struct buffer request;
    LIST_ENTRY(errand) among_errands;
    char name[];
};

static void errand_free(struct errand *errand)
{
    exchange_withdraw(&errand->client->exchange, &errand->call);
    LIST_REMOVE(errand, among_errands);
    buffer_free(&errand->request);
    free(errand);
}

/* Only the answer to an ACQUIRE has a token. */
static void take_answer(struct call *call, const struct answer *answer, mono_time now)
{
    struct errand *errand = CONTAINER_OF(call, struct errand, call);

    if (answer->result == PICKET_OK && answer->token != 0)
        errand_release(errand->client, errand->name, answer->token,
                       time_max(call->deadline, now + answer->ttl_ms * MILLISECOND));
    errand_free(errand);
}

/* Takes `request` over. */
static struct errand *errand_new(struct picket *client, const char *name, struct buffer *request,
                                 mono_time until)
{
    size_t size = strlen(name) + 1;
    struct errand *errand = request->failed ? NULL : malloc(sizeof *errand + size);

    if (errand == NULL) {
        buffer_free(request);
        return NULL;
    }
    errand->call = (struct call){.request = buffer_text(request),
                                 .deadline = until,
                                 .for_own_lease = true,
                                 .done = take_answer};
    errand->client = client;
    errand->request = *request;
    memcpy(errand->name, name, size);
    LIST_INSERT_HEAD(&client->errands, errand, among_errands);
    keeper_tend_by(client, until);
    return errand;
}

void errand_release(struct picket *client, const char *name, token fence, mono_time until)
{
    struct buffer request = {0};
    struct errand *errand;

    request_start(&request, "RELEASE", name, fence);
    errand = errand_new(client, name, &request, until);
    if (errand != NULL)
        exchange_submit(&client->exchange, &errand->call, clock_now());
}

void errand_undo_acquire(struct picket *client, const char *name, struct call *call,
                         mono_time until)
{
    struct buffer request = {0};
    struct errand *errand;

    /* Sent again, with its id and without its wait, the request returns any lease that it got. */
    buffer_add(&request, call->request);
    errand = errand_new(client, name, &request, until);
    if (errand != NULL)
        exchange_bequeath(&client->exchange, call, &errand->call, clock_now());
    else
        exchange_withdraw(&client->exchange, call);
}

mono_time errands_tend(struct picket *client, mono_time now)
{
    mono_time next = FOREVER;

    for (struct errand *errand = LIST_FIRST(&client->errands), *after; errand != NULL;
         errand = after) {
        after = LIST_NEXT(errand, among_errands);
        if (now >= errand->call.deadline)
            errand_free(errand);
        else
            next = time_min(next, errand->call.deadline);
    }
    return next;
}

void errands_drop(struct picket *client)
{
    (void)errands_tend(client, INT64_MAX);
}
