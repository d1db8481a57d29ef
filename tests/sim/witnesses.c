#include "witnesses.h"

#include "connections.h"

/* No actor uses it. */
#define QUEUED_NAME 7

#define WAITERS 5
#define SPRINTERS 4
#define TTL (2 * SECOND)

static true_time sprints_until;

static void ignore(struct listener *listener)
{
    (void)listener;
}

static struct connection *connect_anywhere(struct listener *listener)
{
    return connection_open(daemon_at(random_below(daemon_count())), listener);
}

static void acquire(struct connection *connection, struct attempt wish, struct request request)
{
    if (connection == NULL)
        return;
    wish.has_id = one_in(4);
    request.verb = VERB_ACQUIRE;
    request.attempt = history_add_attempt(&wish);
    request.ttl = wish.ttl;
    connection_send(connection, &request);
}

static void release(const struct request *granted)
{
    connection_send(granted->connection,
                    &(struct request){.verb = VERB_RELEASE, .grant = granted->grant});
}

static bool is_grant(const struct request *request, const struct reply *reply)
{
    return request->verb == VERB_ACQUIRE && reply->kind == REPLY_OK;
}

static void release_and_leave(struct listener *listener, const struct request *request,
                              const struct reply *reply)
{
    (void)listener;
    if (is_grant(request, reply))
        release(request);
    else
        connection_leave(request->connection, 0);
}

static void join_queue(void *context)
{
    static struct listener listener = {release_and_leave, ignore};

    (void)context;
    acquire(
        connect_anywhere(&listener),
        (struct attempt){.names = {QUEUED_NAME}, .name_count = 1, .ttl = TTL},
        (struct request){.wait = one_in(2) ? FOREVER : random_between(300, 2000) * MILLISECOND});
}

static void stop_keeping(void *context)
{
    const struct request *granted = context;

    if (granted->connection->closed)
        return;

    /* A RELEASE that is sent again frees the lock while other daemons' waits are yet to come. */
    connection_send(
        granted->connection,
        &(struct request){.verb = one_in(2) ? VERB_CHECK : VERB_RELEASE, .grant = granted->grant});
}

static void keep_for_a_while(struct listener *listener, const struct request *request,
                             const struct reply *reply)
{
    (void)listener;
    if (is_grant(request, reply))
        after(WITNESSES_LEAD_TIME + random_scale(MILLISECOND, 2 * SECOND), stop_keeping,
              (void *)request);
    else if (request->verb == VERB_CHECK)
        release(request);
    else
        connection_leave(request->connection, 0);
}

static void sprint(struct connection *connection)
{
    acquire(connection, (struct attempt){.ttl = TTL}, (struct request){0});
}

static void sprint_on(struct listener *listener, const struct request *request,
                      const struct reply *reply)
{
    if (request->verb == VERB_RELEASE && run.now < sprints_until)
        sprint(request->connection);
    else
        release_and_leave(listener, request, reply);
}

static void start_sprinting(void *context)
{
    static struct listener listener = {sprint_on, ignore};

    (void)context;
    sprint(connect_anywhere(&listener));
}

void witnesses_begin(void)
{
    static struct listener keeper = {keep_for_a_while, ignore};
    duration round_trip = 6 * network_longest_delay();

    acquire(connect_anywhere(&keeper),
            (struct attempt){.names = {QUEUED_NAME}, .name_count = 1, .ttl = 50 * MILLISECOND},
            (struct request){.keep = MINUTE});
    for (unsigned i = 0; i < WAITERS; i++)
        after(random_between(MILLISECOND, 2 * WITNESSES_LEAD_TIME), join_queue, NULL);
    sprints_until = run.now + WITNESSES_LEAD_TIME + round_trip;
    for (unsigned i = 0; i < SPRINTERS; i++)
        after(WITNESSES_LEAD_TIME - random_between(0, 2 * round_trip), start_sprinting, NULL);
}
