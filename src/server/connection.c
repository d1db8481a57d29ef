#include "server/connection.h"

#include <assert.h>
#include <event2/event_struct.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/memory.h"
#include "os/clock.h"
#include "os/log.h"
#include "server/opening.h"

/* For a PROXY header and a TLS handshake together. */
#define HANDSHAKE_TIME (5 * SECOND)

/* How long a plain connection over the limit has to show that it is a link. */
#define GREETING_TIME (200 * MILLISECOND)

/* How long a finished client has to take its last replies and close. */
#define FAREWELL_TIME (5 * SECOND)

/* How often a hurried connection is asked whether its last replies have arrived. */
#define DELIVERY_CHECK_INTERVAL (5 * MILLISECOND)

/* A step can take a millisecond, so a crowd of handshakes must not share one pass. */
#define HANDSHAKE_STEPS_PER_PASS 4

/* Nor a crowd of departures: ending a TCP connection costs several times what a reply does. */
#define ENDINGS_PER_PASS 128

/*
 * How a socket is watched while input is left in it. EV_READ is needed too: libevent reports a
 * reset only as EV_READ or EV_WRITE, and would spin on a socket that is watched for EV_CLOSED
 * alone.
 */
#define ON_EDGE (EV_READ | EV_CLOSED | EV_ET)

enum phase {
    /*
     * Its first bytes are awaited. If it needs neither a header nor TLS it is a client meanwhile,
     * so that the service counts it, times it out and ends it, even if it never speaks.
     */
    PHASE_OPENING,

    PHASE_HANDSHAKE,
    PHASE_SERVING,

    /*
     * Everything is written, and input is discarded until the peer closes. Closing with input
     * unread would send a reset, which can destroy replies that are still on their way.
     */
    PHASE_LINGERING,
};

struct connection {
    struct connections *pool;
    struct client *client; /* while serving, and perhaps while opening */
    struct transport transport;
    enum phase phase : 8;
    enum group group : 8;
    short watched;
    bool owes_header;
    bool undecided; /* the bytes that were peeked at are too few */
    bool woken;
    bool paused;         /* input came that the client had no room for */
    bool blocked;        /* the socket took less than was offered */
    bool read_blocked;   /* TLS must write before it can read on */
    bool input_buffered; /* inside TLS */
    bool input_ended;
    char *peer; /* only until it is served */
    struct deadline deadline;
    TAILQ_ENTRY(connection) in_group;
    TAILQ_ENTRY(connection) in_woken;
    struct event event;
};

static void on_event(evutil_socket_t fd, short what, void *context);

void connection_wake(struct connection *connection)
{
    if (connection->woken)
        return;
    connection->woken = true;
    connection->pool->woken_count++;
    TAILQ_INSERT_TAIL(&connection->pool->woken, connection, in_woken);
}

static void unwake(struct connection *connection)
{
    if (!connection->woken)
        return;
    connection->woken = false;
    connection->pool->woken_count--;
    TAILQ_REMOVE(&connection->pool->woken, connection, in_woken);
}

static void free_client(struct connection *connection, mono_time now)
{
    connection->pool->endings++;
    if (connection->client != NULL)
        client_free(connection->client, now);
    connection->client = NULL;
    unwake(connection);
}

static struct connection *oldest(const struct connections *pool, enum group group)
{
    return TAILQ_FIRST(&pool->groups[group].members);
}

static void join_group(struct connection *connection, enum group group)
{
    connection->group = group;
    connection->pool->groups[group].count++;
    TAILQ_INSERT_TAIL(&connection->pool->groups[group].members, connection, in_group);
}

static void leave_group(struct connection *connection)
{
    struct connection_group *group = &connection->pool->groups[connection->group];

    group->count--;
    TAILQ_REMOVE(&group->members, connection, in_group);
}

static void enter_phase(struct connection *connection, enum phase phase, mono_time now)
{
    struct connections *pool = connection->pool;

    if (connection->phase == PHASE_OPENING && connection->group == GROUP_EXCESS) {
        pool->refused++;
        if (complaint_is_due(&pool->limit_complaint, now))
            log_warning("refused %s: all %zu connections are in use (limits.connections)",
                        connection->peer, pool->limit);
    }
    connection->phase = phase;
    connection->undecided = false;
}

static void destroy(struct connection *connection, mono_time now)
{
    struct connections *pool = connection->pool;

    enter_phase(connection, PHASE_LINGERING, now);
    free_client(connection, now);
    if (connection->watched != 0)
        (void)event_del(&connection->event);
    transport_close(&connection->transport);
    heap_remove(&pool->deadlines, &connection->deadline);
    leave_group(connection);
    free(connection->peer);
    free(connection);
}

/* Returns false if the connection had to be destroyed. */
static bool watch(struct connection *connection, short events, mono_time now)
{
    if (events == connection->watched)
        return true;
    if (connection->watched != 0)
        (void)event_del(&connection->event);
    connection->watched = events;
    (void)event_assign(&connection->event, connection->pool->base, connection->transport.fd,
                       (short)(events | EV_PERSIST), on_event, connection);
    if (event_add(&connection->event, NULL) == 0)
        return true;
    destroy(connection, now);
    return false;
}

/* Never puts off an earlier deadline. */
static void close_by(struct connection *connection, mono_time at)
{
    if (connection->deadline.place == 0 || at < connection->deadline.at)
        heap_set(&connection->pool->deadlines, &connection->deadline, at);
}

static void linger(struct connection *connection, mono_time now)
{
    free_client(connection, now);
    transport_end_output(&connection->transport);
    if (connection->input_ended) {
        destroy(connection, now);
        return;
    }
    enter_phase(connection, PHASE_LINGERING, now);
    close_by(connection, now + FAREWELL_TIME);
    watch(connection, EV_READ, now);
}

/* A new socket always has room for one line. */
static void send_line(struct transport *transport, const char *line)
{
    size_t sent;

    (void)transport_write(transport, text_of(line), &sent);
}

static void send_refusal(const struct connections *pool, struct transport *transport)
{
    char line[128];

    (void)snprintf(line, sizeof line,
                   "ERR LIMIT this daemon takes %zu connections; share them, or raise "
                   "limits.connections\n",
                   pool->limit);
    send_line(transport, line);
}

/* Nothing is left between the connection and its requests. Returns false if it is refused. */
static bool begin(struct connection *connection, mono_time now)
{
    struct connections *pool = connection->pool;

    heap_remove(&pool->deadlines, &connection->deadline);
    if (connection->group == GROUP_EXCESS) {
        send_refusal(pool, &connection->transport);
        linger(connection, now);
        return false;
    }
    enter_phase(connection, PHASE_SERVING, now);
    if (connection->client == NULL)
        connection->client = client_new(pool->service, connection, connection->peer, now);
    free(connection->peer);
    connection->peer = NULL;
    connection->input_buffered = transport_has_buffered_input(&connection->transport);
    connection_wake(connection);
    return true;
}

static void note_failed_handshake(struct connection *connection, const char *why, mono_time now)
{
    struct connections *pool = connection->pool;

    pool->failed_handshakes++;
    log_write(complaint_is_due(&pool->handshake_complaint, now) ? LEVEL_WARNING : LEVEL_DEBUG,
              "TLS handshake with %s failed: %s", connection->peer, why);
}

static void fail_handshake(struct connection *connection, mono_time now)
{
    char error[TLS_ERROR_MAX];
    bool plain = transport_peer_is_plain();

    note_failed_handshake(
        connection,
        plain ? "it does not speak TLS" : tls_explain(connection->transport.tls, 0, error), now);
    transport_drop_tls(&connection->transport);
    if (plain)
        send_line(&connection->transport, "ERR AUTH this address takes TLS connections only\n");
    linger(connection, now);
}

static void shake_hands(struct connection *connection, mono_time now)
{
    if (connection->pool->handshake_steps++ >= HANDSHAKE_STEPS_PER_PASS)
        return;
    switch (transport_handshake(&connection->transport)) {
    case TRANSPORT_DONE:
        begin(connection, now);
        break;
    case TRANSPORT_WANTS_READ:
        watch(connection, EV_READ, now);
        break;
    case TRANSPORT_WANTS_WRITE:
        watch(connection, EV_WRITE, now);
        break;
    case TRANSPORT_ENDED: /* a load balancer's check, most likely */
        destroy(connection, now);
        break;
    case TRANSPORT_BROKEN:
        fail_handshake(connection, now);
        break;
    }
}

/* For a new connection, and again after its PROXY header. */
static void await_opening(struct connection *connection, mono_time now)
{
    struct connections *pool = connection->pool;

    connection->undecided = false;
    if (connection->owes_header || connection->transport.tls != NULL) {
        close_by(connection, now + HANDSHAKE_TIME);
    } else if (connection->group == GROUP_EXCESS) {
        close_by(connection, now + GREETING_TIME);
    } else {
        heap_remove(&pool->deadlines, &connection->deadline);
        connection->client = client_new(pool->service, connection, connection->peer, now);
        connection_wake(connection);
    }
    watch(connection, EV_READ, now);
}

static void note_bad_opening(struct connection *connection, const char *why, const char *detail,
                             mono_time now)
{
    log_write(
        complaint_is_due(&connection->pool->header_complaint, now) ? LEVEL_WARNING : LEVEL_DEBUG,
        "closed the connection from %s: %s%s", connection->peer, why, detail != NULL ? detail : "");
}

static void take_header(struct connection *connection, const struct proxy_header *header,
                        mono_time now)
{
    if (!transport_skip(&connection->transport, connection->pool->input, header->size)) {
        destroy(connection, now);
        return;
    }
    if (header->client[0] != '\0') {
        free(connection->peer);
        connection->peer = must_copy(header->client);
    }
    connection->owes_header = false;
    await_opening(connection, now);
}

/* False greetings must not keep a standby out, nor put out one that is in. */
static bool make_room_for_downlink(struct connections *pool, mono_time now)
{
    if (pool->groups[GROUP_DOWNLINKS].count < DOWNLINKS_MAX)
        return true;
    for (struct connection *each = oldest(pool, GROUP_DOWNLINKS); each != NULL;
         each = TAILQ_NEXT(each, in_group)) {
        if (each->client == NULL || !client_is_authenticated_link(each->client)) {
            destroy(each, now);
            return true;
        }
    }
    return false;
}

/* Returns false if the connection had to be destroyed. */
static bool become_downlink(struct connection *connection, mono_time now)
{
    struct connections *pool = connection->pool;

    if (!make_room_for_downlink(pool, now)) {
        note_bad_opening(connection, "it is a standby, and no more can have a link", NULL, now);
        destroy(connection, now);
        return false;
    }
    if (connection->group == GROUP_EXCESS)
        pool->accepted++;
    free_client(connection, now);
    transport_drop_tls(&connection->transport);
    leave_group(connection);
    join_group(connection, GROUP_DOWNLINKS);
    connection->client = client_new_downlink(pool->service, connection, connection->peer, now);
    return begin(connection, now);
}

/* Returns true if the connection is still there and has left its opening, with input to be read. */
static bool follow_opening(struct connection *connection, const struct opening *opening,
                           mono_time now)
{
    switch (opening->kind) {
    case OPENING_UNDECIDED:
        connection->undecided = true;
        watch(connection, ON_EDGE, now);
        break;
    case OPENING_HEADER:
        take_header(connection, &opening->header, now);
        break;
    case OPENING_LINK:
        return become_downlink(connection, now);
    case OPENING_CLIENT:
        if (connection->transport.tls == NULL)
            return begin(connection, now);
        enter_phase(connection, PHASE_HANDSHAKE, now);
        return watch(connection, EV_READ, now);
    case OPENING_FORBIDDEN:
        /* An error line would be taken for the reply to the first request. */
        note_bad_opening(connection, opening->why, opening->header.fault, now);
        transport_drop_tls(&connection->transport);
        linger(connection, now);
        break;
    }
    return false;
}

/* Returns as follow_opening() does. */
static bool examine(struct connection *connection, mono_time now)
{
    struct transport *transport = &connection->transport;
    struct text input = {connection->pool->input, 0};
    struct opening opening;

    /* Asked first, so that whatever the peer sent before it left is seen. */
    bool ended = connection->undecided && transport_check_peer(transport) != TRANSPORT_DONE;
    enum transport_result result =
        transport_peek(transport, connection->pool->input, OPENING_MAX, &input.size);

    if (result == TRANSPORT_DONE) {
        opening_read(&opening, input, connection->owes_header, ended);
        return follow_opening(connection, &opening, now);
    }
    if (result != TRANSPORT_WANTS_READ)
        destroy(connection, now);
    return false;
}

static mono_time read_clock(struct connections *pool)
{
    mono_time now = clock_now();

    pool->busy_since = time_min(pool->busy_since, now);
    return now;
}

static void receive(struct connection *connection)
{
    struct connections *pool = connection->pool;
    size_t size = 0;
    enum transport_result result =
        transport_read(&connection->transport, pool->input, sizeof pool->input, &size);
    mono_time now = read_clock(pool);

    connection->input_buffered =
        result == TRANSPORT_DONE && transport_has_buffered_input(&connection->transport);
    if (connection->input_buffered || connection->read_blocked || result != TRANSPORT_DONE)
        connection_wake(connection);
    connection->read_blocked = result == TRANSPORT_WANTS_WRITE;
    if (result == TRANSPORT_DONE) {
        client_receive(connection->client, (struct text){pool->input, size}, now);
    } else if (result == TRANSPORT_ENDED) {
        connection->input_ended = true;
        connection->paused = true;
        client_end_input(connection->client, now);
    } else if (result == TRANSPORT_BROKEN) {
        destroy(connection, now);
    }
}

/* A client that is not being read must still leave the queues when its peer goes. */
static void check_peer(struct connection *connection)
{
    enum transport_result peer = transport_check_peer(&connection->transport);

    if (peer == TRANSPORT_BROKEN)
        destroy(connection, read_clock(connection->pool));
    else if (peer == TRANSPORT_ENDED)
        client_hang_up(connection->client, read_clock(connection->pool));
}

static void serve(struct connection *connection, short what)
{
    if ((what & EV_WRITE) != 0) {
        connection->blocked = false;
        connection_wake(connection);
    }
    if (connection->paused) {
        if ((connection->watched & EV_ET) != 0)
            check_peer(connection);
    } else if ((what & EV_READ) != 0 || connection->read_blocked) {
        if (client_wants_input(connection->client)) {
            receive(connection);
        } else {
            connection->paused = true;
            connection_wake(connection);
        }
    }
}

static void discard_input(struct connection *connection)
{
    struct connections *pool = connection->pool;
    size_t size;
    enum transport_result result =
        transport_read(&connection->transport, pool->input, sizeof pool->input, &size);

    if (result == TRANSPORT_ENDED || result == TRANSPORT_BROKEN)
        destroy(connection, read_clock(pool));
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
    struct connection *connection = context;

    (void)fd;
    if (connection->phase == PHASE_OPENING && !examine(connection, read_clock(connection->pool)))
        return;
    switch (connection->phase) {
    case PHASE_OPENING:
        break;
    case PHASE_HANDSHAKE:
        shake_hands(connection, read_clock(connection->pool));
        break;
    case PHASE_SERVING:
        serve(connection, what);
        break;
    case PHASE_LINGERING:
        discard_input(connection);
        break;
    }
}

/* Returns false if the connection is broken. */
static bool send_output(struct connection *connection, mono_time now)
{
    struct text output = client_output(connection->client);
    size_t sent;

    if (output.size == 0 || connection->blocked)
        return true;

    enum transport_result result = transport_write(&connection->transport, output, &sent);
    if (sent > 0)
        client_sent(connection->client, sent, now);
    connection->blocked = result == TRANSPORT_WANTS_WRITE;
    return result != TRANSPORT_BROKEN;
}

static short events_wanted(const struct connection *connection)
{
    int reading = connection->paused || connection->undecided ? ON_EDGE : EV_READ;
    bool writing = connection->blocked || (connection->read_blocked && !connection->paused);

    if (connection->read_blocked && !connection->paused)
        reading = 0;
    return (short)(reading | (writing ? EV_WRITE : 0));
}

static void flush(struct connection *connection, mono_time now)
{
    if (!send_output(connection, now)) {
        destroy(connection, now);
        return;
    }
    if (client_finished(connection->client)) {
        if (client_output(connection->client).size == 0) {
            linger(connection, now);
            return;
        }
        close_by(connection, now + FAREWELL_TIME);
    }
    if (connection->paused && !connection->input_ended && client_wants_input(connection->client))
        connection->paused = false;
    if (watch(connection, events_wanted(connection), now) && connection->input_buffered &&
        !connection->paused)
        event_active(&connection->event, EV_READ, 0);
}

/* It is over the limit, and could be told so at once if it might not yet prove to be a link. */
static bool awaits_refusal(const struct connection *connection)
{
    return connection->group == GROUP_EXCESS && connection->phase == PHASE_OPENING &&
           !connection->owes_header && connection->transport.tls == NULL;
}

static bool is_unserved(const struct connection *connection)
{
    return connection->client == NULL && connection->phase != PHASE_LINGERING;
}

/* Once the peer's kernel has every reply, a reset does no more harm than the exit that follows. */
static bool is_delivered(const struct connection *connection)
{
    int unacknowledged = 0;

    return connection->phase == PHASE_LINGERING &&
           (ioctl(connection->transport.fd, SIOCOUTQ, &unacknowledged) != 0 || unacknowledged <= 1);
}

static void time_out(struct connection *connection, mono_time now)
{
    if (awaits_refusal(connection)) {
        begin(connection, now);
        return;
    }
    if (is_unserved(connection) && connection->owes_header)
        note_bad_opening(connection,
                         "it is in trusted_proxies, but sent no whole PROXY header in time", NULL,
                         now);
    else if (is_unserved(connection))
        note_failed_handshake(connection, "it took too long", now);
    destroy(connection, now);
}

static bool close_overdue(struct connections *pool, mono_time now)
{
    struct deadline *due;
    bool any = false;

    while (pool->endings < ENDINGS_PER_PASS && (due = heap_due(&pool->deadlines, now)) != NULL) {
        time_out(CONTAINER_OF(due, struct connection, deadline), now);
        any = true;
    }
    return any;
}

bool connections_flush(struct connections *pool, mono_time now)
{
    bool any = pool->woken_count > 0;

    /* One that is woken again meanwhile waits for the next pass. */
    pool->endings = 0;
    for (size_t turns = pool->woken_count; turns > 0 && pool->endings < ENDINGS_PER_PASS; turns--) {
        struct connection *connection = TAILQ_FIRST(&pool->woken);

        if (connection == NULL)
            break;
        unwake(connection);
        assert(TAILQ_FIRST(&pool->woken) != connection);
        flush(connection, now);
    }
    pool->handshake_steps = 0;
    pool->busy_since = FOREVER;
    return close_overdue(pool, now) || any;
}

mono_time connections_next_deadline(const struct connections *pool)
{
    return pool->woken_count > 0 ? 0 : heap_next(&pool->deadlines);
}

mono_time connections_hurry(struct connections *pool, mono_time now)
{
    for (size_t i = 0; i < GROUP_COUNT; i++) {
        struct connection *next;

        for (struct connection *each = oldest(pool, i); each != NULL; each = next) {
            next = TAILQ_NEXT(each, in_group);
            if (is_unserved(each) || is_delivered(each))
                destroy(each, now);
        }
    }
    return now + DELIVERY_CHECK_INTERVAL;
}

static bool start_tls(struct connection *connection, SSL_CTX *context)
{
    SSL *tls = connection->transport.tls = SSL_new(context);

    if (tls == NULL || SSL_set_fd(tls, connection->transport.fd) != 1)
        return false;

    /* One system call for a record, not one for its header and one for its body. */
    SSL_set_read_ahead(tls, 1);
    return true;
}

static struct connection *new_connection(struct connections *pool, int fd, enum group group)
{
    struct connection *connection = must_allocate(sizeof *connection);

    connection->pool = pool;
    connection->transport.fd = fd;
    join_group(connection, group);
    return connection;
}

static bool has_greeted(struct connection *connection)
{
    struct text input = {connection->pool->input, 0};

    return connection->phase == PHASE_OPENING &&
           transport_peek(&connection->transport, connection->pool->input, OPENING_MAX,
                          &input.size) == TRANSPORT_DONE &&
           text_starts_with(input, TEXT(LINK_GREETING));
}

static void make_room_for_excess(struct connections *pool, mono_time now)
{
    struct connection *connection = oldest(pool, GROUP_EXCESS);

    if (pool->groups[GROUP_EXCESS].count < EXCESS_MAX)
        return;

    /* In a flood, a link's greeting may be there before its event has had a turn. */
    if (has_greeted(connection)) {
        become_downlink(connection, now);
        return;
    }
    if (awaits_refusal(connection))
        send_refusal(pool, &connection->transport);
    destroy(connection, now);
}

void connections_add(struct connections *pool, int fd, const char *peer, SSL_CTX *tls,
                     bool from_proxy, mono_time now)
{
    bool admitted = pool->groups[GROUP_CLIENTS].count < pool->limit;

    if (admitted)
        pool->accepted++;
    else
        make_room_for_excess(pool, now);

    struct connection *connection =
        new_connection(pool, fd, admitted ? GROUP_CLIENTS : GROUP_EXCESS);

    connection->peer = must_copy(peer);
    connection->owes_header = from_proxy;
    if (tls == NULL || start_tls(connection, tls))
        await_opening(connection, now);
    else
        destroy(connection, now);
}

void connections_add_uplink(struct connections *pool, int fd, mono_time now)
{
    struct connection *connection = new_connection(pool, fd, GROUP_UPLINKS);

    connection->client = client_new_uplink(pool->service, connection, now);
    begin(connection, now);
}

void connections_init(struct connections *pool, struct event_base *base, struct service *service)
{
    *pool = (struct connections){.base = base, .service = service, .busy_since = FOREVER};
    TAILQ_INIT(&pool->woken);
    for (size_t i = 0; i < GROUP_COUNT; i++)
        TAILQ_INIT(&pool->groups[i].members);
}

void connections_close(struct connections *pool)
{
    mono_time now = clock_now();

    for (size_t i = 0; i < GROUP_COUNT; i++) {
        struct connection *next;

        for (struct connection *each = oldest(pool, i); each != NULL; each = next) {
            next = TAILQ_NEXT(each, in_group);
            destroy(each, now);
        }
    }
    heap_free(&pool->deadlines);
}
