#include "unheard.h"

#include "connections.h"
#include "reservations.h"

/* No other client uses it. */
#define NAME 12

#define REQUESTS 200
#define TTL (200 * MILLISECOND)

static unsigned remaining;

static void acquire(void *context)
{
    struct connection *connection = context;
    struct attempt wish = {.names = {NAME}, .name_count = 1, .ttl = TTL};

    if (connection->closed)
        return;
    if (remaining-- == 0) {
        connection_leave(connection, 0);
        return;
    }
    *(one_in(2) ? &wish.pin : &wish.min_hold) = LONGEST_PIN;
    connection_send(
        connection,
        &(struct request){.verb = VERB_ACQUIRE, .attempt = history_add_attempt(&wish), .ttl = TTL});
}

static void take_reply(struct listener *listener, const struct request *request,
                       const struct reply *reply)
{
    (void)listener;
    if (request->verb != VERB_ACQUIRE)
        return;
    if (reply->kind == REPLY_OK)
        connection_send(
            request->connection,
            &(struct request){.verb = VERB_REVOKE, .grant = request->grant, .at_once = true});
    after(reply->kind == REPLY_OK ? 0 : 50 * MILLISECOND, acquire, request->connection);
}

static void ignore(struct listener *listener)
{
    (void)listener;
}

void unheard_begin(struct daemon *standby)
{
    static struct listener listener = {take_reply, ignore};
    struct connection *connection = connection_open(standby, &listener);

    remaining = REQUESTS;
    if (connection != NULL)
        acquire(connection);
}
