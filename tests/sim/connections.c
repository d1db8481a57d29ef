#include "connections.h"

#include "checks.h"
#include "excuses.h"

static unsigned last_connection;
static unsigned last_tag;

void connections_begin(void)
{
    last_connection = last_tag = 0;
}

struct connection *connection_open(struct daemon *daemon, struct listener *listener)
{
    if (daemon->service == NULL || daemon->stopping)
        return NULL;

    struct connection *connection = run_allocate(sizeof *connection);

    connection->number = ++last_connection;
    connection->daemon = daemon;
    connection->listener = listener;
    TAILQ_INIT(&connection->unread);
    TAILQ_INIT(&connection->unanswered);
    LIST_INSERT_HEAD(&daemon->connections, connection, link);
    return connection;
}

struct request *connection_send(struct connection *connection, const struct request *wanted)
{
    struct request *request = run_allocate(sizeof *request);

    *request = *wanted;
    if (request->grant != NULL)
        request->attempt = request->grant->attempt;
    request->tag = ++last_tag;
    request->connection = connection;
    TAILQ_INSERT_TAIL(&connection->unread, request, link);
    timer_hasten(&connection->daemon->pass, run.now);
    return request;
}

static void hang_up(void *context)
{
    struct connection *connection = context;

    if (connection->closed)
        return;
    connection->hung_up = true;
    connection->reset = one_in(2);
    timer_hasten(&connection->daemon->pass, run.now);
}

void connection_leave(struct connection *connection, duration delay)
{
    connection->listener = NULL;
    after(delay, hang_up, connection);
}

void connection_wake(struct connection *connection)
{
    connection->woken = true;
}

static void close_connection(struct connection *connection)
{
    struct request *request;

    TRACE("daemon%u closes connection %u", connection->daemon->index, connection->number);
    LIST_REMOVE(connection, link);
    connection->closed = true;
    if (connection->client != NULL)
        client_free(connection->client, daemon_now(connection->daemon));
    TAILQ_FOREACH (request, &connection->unanswered, link) {
        history_answered(request, NULL);
        excuses_request_ended(connection->daemon, request);
    }
    history_hung_up(connection);
    if (connection->listener != NULL)
        connection->listener->closed(connection->listener);
}

void connections_close_all(struct daemon *daemon)
{
    while (!LIST_EMPTY(&daemon->connections))
        close_connection(LIST_FIRST(&daemon->connections));
}

static bool can_read(const struct connection *connection)
{
    return !TAILQ_EMPTY(&connection->unread) && client_wants_input(connection->client);
}

static void read_request(struct connection *connection)
{
    struct request *request = TAILQ_FIRST(&connection->unread);
    struct daemon *daemon = connection->daemon;
    char space[REQUEST_LINE_MAX];
    struct text line = request_spell(request, space);

    TAILQ_REMOVE(&connection->unread, request, link);
    TAILQ_INSERT_TAIL(&connection->unanswered, request, link);
    TRACE("daemon%u connection %u > %.*s", daemon->index, connection->number, (int)line.size - 1,
          line.data);
    history_arrived(request, daemon_state(daemon));
    excuses_request_arrived(daemon, request);
    client_receive(connection->client, line, daemon_now(daemon));
    daemon_observe(daemon);
}

static void read_connection(struct connection *connection)
{
    struct daemon *daemon = connection->daemon;

    if (connection->client == NULL && !daemon->stopping)
        connection->client =
            client_new(daemon->service, connection, "10.0.0.1:50000", daemon_now(daemon));
    while (connection->client != NULL && can_read(connection))
        read_request(connection);
    if (connection->client == NULL || connection->reset) {
        close_connection(connection);
    } else if (connection->hung_up && TAILQ_EMPTY(&connection->unread)) {
        TRACE("daemon%u connection %u > (end of input)", daemon->index, connection->number);
        connection->hung_up = false;
        history_hung_up(connection);
        client_end_input(connection->client, daemon_now(daemon));
    }
}

void connections_read(struct daemon *daemon)
{
    struct connection *next;

    for (struct connection *each = LIST_FIRST(&daemon->connections); each != NULL; each = next) {
        next = LIST_NEXT(each, link);
        read_connection(each);
    }
}

static void take_reply(struct connection *connection, struct text line)
{
    struct reply reply;
    struct request *request;

    TRACE("daemon%u connection %u < %.*s", connection->daemon->index, connection->number,
          TEXT_ARGS(line));
    if (!reply_parse(line, &reply)) {
        violation("protocol", "an unexpected reply: %.*s", TEXT_ARGS(line));
        return;
    }
    TAILQ_FOREACH (request, &connection->unanswered, link)
        if (request->tag == reply.tag)
            break;
    if (request == NULL) {
        violation("protocol", "a reply to no request: %.*s", TEXT_ARGS(line));
        return;
    }
    TAILQ_REMOVE(&connection->unanswered, request, link);
    check_reply(request, &reply);
    excuses_request_ended(connection->daemon, request);
    if (connection->listener != NULL)
        connection->listener->replied(connection->listener, request, &reply);
}

/* Returns whether the service was told anything that it may need a tick for. */
static bool write_connection(struct connection *connection)
{
    struct text output = client_output(connection->client);

    connection->woken = false;
    for (struct text rest = output; rest.size > 0;)
        take_reply(connection, text_cut(&rest, '\n'));
    if (output.size > 0)
        client_sent(connection->client, output.size, daemon_now(connection->daemon));
    if (!client_finished(connection->client) || client_output(connection->client).size > 0)
        return connection->woken || can_read(connection);
    close_connection(connection);
    return true;
}

bool connections_write(struct daemon *daemon)
{
    struct connection *next;
    bool again = false;

    for (struct connection *each = LIST_FIRST(&daemon->connections); each != NULL; each = next) {
        next = LIST_NEXT(each, link);
        if (each->woken)
            again |= write_connection(each);
    }
    return again;
}
