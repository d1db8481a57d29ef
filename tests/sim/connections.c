#include "connections.h"

#include "checks.h"
#include "excuses.h"
#include "truth.h"
#include "wires.h"

#define SETTLE_INTERVAL (50 * MILLISECOND)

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
    connection->process = daemon->process;
    connection->listener = listener;
    TAILQ_INIT(&connection->unread);
    TAILQ_INIT(&connection->unanswered);
    TAILQ_INIT(&connection->failed);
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

static void settle(struct request *request, const struct reply *reply)
{
    history_settled(request, reply);
    excuses_request_ended(request);
}

static void settle_failed(void *context)
{
    struct connection *connection = context;
    struct request *request;

    if (!wires_are_drained(connection->process)) {
        after(SETTLE_INTERVAL, settle_failed, connection);
        return;
    }
    TAILQ_FOREACH (request, &connection->failed, link)
        settle(request, NULL);
    TAILQ_INIT(&connection->failed);
}

/* An error says nothing of a copy that is still on its way to a leader, or queued there. */
static void settle_when_drained(struct request *request)
{
    struct connection *connection = request->connection;

    if (wires_are_drained(connection->process)) {
        settle(request, NULL);
        return;
    }
    if (TAILQ_EMPTY(&connection->failed))
        after(SETTLE_INTERVAL, settle_failed, connection);
    TAILQ_INSERT_TAIL(&connection->failed, request, link);
}

/* A daemon goes on with some requests of a client that has gone, until they time out. */
static bool may_have_orphans(const struct connection *connection)
{
    const struct daemon *daemon = connection->daemon;
    const struct daemon *server = daemon_server(daemon);
    true_time since = time_max(connection->closed_at, daemon->rerouted_at);

    if (daemon->process != connection->process || daemon->service == NULL)
        return false;
    if (daemon->frozen || server->frozen)
        return true;
    if (daemon_state(server) == STORE_SERVING)
        return run.now <= time_max(daemon->rerouted_at, server->recovered_at) + MILLISECOND ||
               (server != daemon && run.now == connection->closed_at);
    return daemon_state(server) == STORE_GRACE || run.now < since + 2 * STORE_TIMEOUT;
}

/* A `keep` outlasts its connection's last commit, and a new leader waits for its keeper a while. */
static void unbind_when_committed(void *context)
{
    const struct connection *connection = context;
    true_time replayed = truth_last_start() + REPLAY_TIME + daemons_drift(REPLAY_TIME);
    bool is_exact = replayed < connection->settled_at && TAILQ_EMPTY(&connection->unanswered);

    if (truth_last_commit() <= time_max(connection->settled_at, replayed) + SETTLE_INTERVAL)
        after(2 * SETTLE_INTERVAL, unbind_when_committed, context);
    else
        history_unbound(connection, is_exact ? connection->settled_led : truth_led_time());
}

static void settle_closed(void *context)
{
    struct connection *connection = context;
    struct request *request;

    if (may_have_orphans(connection) || !wires_are_drained(connection->process)) {
        after(SETTLE_INTERVAL, settle_closed, connection);
        return;
    }
    TAILQ_FOREACH (request, &connection->unanswered, link)
        settle(request, NULL);
    connection->settled_at = run.now;
    connection->settled_led = truth_led_time();
    if (connection->keeps)
        unbind_when_committed(connection);
}

static void close_connection(struct connection *connection)
{
    struct request *request;

    TRACE("daemon%u closes connection %u", connection->daemon->index, connection->number);
    LIST_REMOVE(connection, link);
    connection->closed = true;
    connection->closed_at = run.now;
    if (connection->client != NULL)
        client_free(connection->client, daemon_now(connection->daemon));
    TAILQ_FOREACH (request, &connection->unanswered, link)
        history_answered(request);
    history_hung_up(connection);
    if (connection->keeps || !TAILQ_EMPTY(&connection->unanswered))
        settle_closed(connection);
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
    connection->keeps |= request->keep > 0;
    history_arrived(request);
    excuses_request_arrived(daemon, request);
    client_receive(connection->client, line, daemon_now(daemon));
    daemon_observe(daemon);
}

static void accept_connection(struct connection *connection)
{
    struct daemon *daemon = connection->daemon;

    connection->client =
        client_new(daemon->service, &connection->woken, "10.0.0.1:50000", daemon_now(daemon));
    connection->signing_in = daemons_have_users();
    if (connection->signing_in)
        client_receive(connection->client,
                       connection->is_tenants ? TEXT("AUTH tenant s\n") : TEXT("AUTH admin s\n"),
                       daemon_now(daemon));
}

static void read_connection(struct connection *connection)
{
    struct daemon *daemon = connection->daemon;

    if (connection->client == NULL && !daemon->stopping)
        accept_connection(connection);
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

static void take_reply(struct connection *connection, struct text line,
                       const struct postmark *answerer)
{
    struct reply reply;
    struct request *request;

    if (connection->signing_in && text_equal(line, TEXT("OK"))) {
        connection->signing_in = false;
        return;
    }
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
    request->answerer = *answerer;
    history_answered(request);
    if (reply.kind == REPLY_UNAVAILABLE || reply.kind == REPLY_NOT_LEADER)
        settle_when_drained(request);
    else
        settle(request, &reply);
    check_reply(request, &reply);
    if (connection->listener != NULL)
        connection->listener->replied(connection->listener, request, &reply);
}

/* Returns whether the service was told anything that it may need a tick for. */
static bool write_connection(struct connection *connection, const struct postmark *answerer)
{
    struct text output = client_output(connection->client);

    connection->woken = false;
    for (struct text rest = output; rest.size > 0;)
        take_reply(connection, text_cut(&rest, '\n'), answerer);
    if (output.size > 0)
        client_sent(connection->client, output.size, daemon_now(connection->daemon));
    if (!client_finished(connection->client) || client_output(connection->client).size > 0)
        return connection->woken || can_read(connection);
    check_closing(connection);
    close_connection(connection);
    return true;
}

bool connections_write(struct daemon *daemon, const struct postmark *answerer)
{
    struct connection *next;
    bool again = false;

    for (struct connection *each = LIST_FIRST(&daemon->connections); each != NULL; each = next) {
        next = LIST_NEXT(each, link);
        if (each->woken)
            again |= write_connection(each, answerer);
    }
    return again;
}
