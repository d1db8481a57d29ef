#include "server/admission.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "os/log.h"
#include "server/opening.h"
#include "web/web.h"

/* For a PROXY header and a TLS handshake together. */
#define HANDSHAKE_TIME (5 * SECOND)

/* How long a plain connection over the limit has to show that it is a link. */
#define GREETING_TIME (200 * MILLISECOND)

/* A step can take a millisecond, so a crowd of handshakes must not share one pass. */
#define HANDSHAKE_STEPS_PER_PASS 4

/* A new socket always has room for this. */
static void send_error(struct connection *connection, enum error_code code, const char *message)
{
    struct buffer bytes = {0};
    size_t sent;

    if (connection->is_web)
        web_turn_away(code, message, &bytes);
    else
        buffer_printf(&bytes, "ERR %s %s\n", error_code_name(code), message);
    (void)transport_write(&connection->transport, buffer_text(&bytes), &sent);
    buffer_free(&bytes);
}

static void send_refusal(struct connection *connection)
{
    char message[128];

    (void)snprintf(message, sizeof message,
                   "this daemon takes %zu connections; share them, or raise limits.connections",
                   connection->pool->limit);
    send_error(
        connection, ERROR_LIMIT,
        connection->lacks_memory
            ? "this daemon has no memory for another connection; share them, or raise limits.memory"
            : message);
}

static void add_client(struct connection *connection, mono_time now)
{
    connection->client = (connection->is_web ? client_new_web : client_new)(
        connection->pool->service, connection, connection->peer, now);
}

/* Nothing is left between the connection and its requests. Returns false if it is refused. */
static bool begin(struct connection *connection, mono_time now)
{
    struct pool *pool = connection->pool;

    heap_remove(&pool->deadlines, &connection->deadline);
    if (connection->group == GROUP_EXCESS) {
        send_refusal(connection);
        connection_linger(connection, now);
        return false;
    }
    connection_enter_phase(connection, PHASE_SERVING, now);
    if (connection->client == NULL)
        add_client(connection, now);
    free(connection->peer);
    connection->peer = NULL;
    connection->input_buffered = transport_has_buffered_input(&connection->transport);
    connection_wake(connection);
    return true;
}

static void note_failed_handshake(struct connection *connection, const char *why, mono_time now)
{
    struct pool *pool = connection->pool;

    pool->failed_handshakes++;
    log_write(throttle_once_in(&pool->handshake_warnings, THROTTLE_WINDOW, now) ? LEVEL_WARNING
                                                                                : LEVEL_DEBUG,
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
        send_error(connection, ERROR_AUTH, "this address takes TLS connections only");
    connection_linger(connection, now);
}

void admission_shake_hands(struct connection *connection, mono_time now)
{
    if (connection->pool->handshake_steps++ >= HANDSHAKE_STEPS_PER_PASS)
        return;

    /* The excess are few, and one that is not told why would only come again. */
    if (connection->group != GROUP_EXCESS && connections_lack_memory(connection->pool, true, 0)) {
        if (connection->pool->groups[GROUP_EXCESS].count >= EXCESS_MAX) {
            note_failed_handshake(connection, "there is no memory for it (limits.memory)", now);
            connection_destroy(connection, now);
            return;
        }
        connection->lacks_memory = true;
        connection_change_group(connection, GROUP_EXCESS);
    }
    switch (transport_handshake(&connection->transport)) {
    case TRANSPORT_DONE:
        begin(connection, now);
        break;
    case TRANSPORT_WANTS_READ:
        connection_watch(connection, EV_READ, now);
        break;
    case TRANSPORT_WANTS_WRITE:
        connection_watch(connection, EV_WRITE, now);
        break;
    case TRANSPORT_ENDED: /* a load balancer's check, most likely */
        connection_destroy(connection, now);
        break;
    case TRANSPORT_BROKEN:
        fail_handshake(connection, now);
        break;
    }
}

/* For a new connection, and again after its PROXY header. */
static void await_opening(struct connection *connection, mono_time now)
{
    struct pool *pool = connection->pool;

    connection->undecided = false;
    if (connection->owes_header || connection->transport.tls != NULL) {
        connection_close_by(connection, now + HANDSHAKE_TIME);
    } else if (connection->group == GROUP_EXCESS) {
        connection_close_by(connection, now + GREETING_TIME);
    } else {
        heap_remove(&pool->deadlines, &connection->deadline);
        add_client(connection, now);
        connection_wake(connection);
    }
    connection_watch(connection, EV_READ, now);
}

static void note_bad_opening(struct connection *connection, const char *why, const char *detail,
                             mono_time now)
{
    log_write(
        throttle_once_in(&connection->pool->header_warnings, THROTTLE_WINDOW, now) ? LEVEL_WARNING
                                                                                   : LEVEL_DEBUG,
        "closed the connection from %s: %s%s", connection->peer, why, detail != NULL ? detail : "");
}

static void take_header(struct connection *connection, const struct proxy_header *header,
                        mono_time now)
{
    if (!transport_skip(&connection->transport, connection->pool->input, header->size)) {
        connection_destroy(connection, now);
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
static bool make_room_for_downlink(struct pool *pool, mono_time now)
{
    if (pool->groups[GROUP_DOWNLINKS].count < DOWNLINKS_MAX)
        return true;
    for (struct connection *each = connection_oldest(pool, GROUP_DOWNLINKS); each != NULL;
         each = TAILQ_NEXT(each, in_group)) {
        if (each->client == NULL || !client_is_authenticated_link(each->client)) {
            connection_destroy(each, now);
            return true;
        }
    }
    return false;
}

/* Returns false if the connection had to be destroyed. */
static bool become_downlink(struct connection *connection, mono_time now)
{
    struct pool *pool = connection->pool;

    if (connection->is_web) {
        note_bad_opening(connection, "it is a standby, and this address is for HTTP", NULL, now);
        connection_destroy(connection, now);
        return false;
    }
    if (!make_room_for_downlink(pool, now)) {
        note_bad_opening(connection, "it is a standby, and no more can have a link", NULL, now);
        connection_destroy(connection, now);
        return false;
    }
    if (connection->group == GROUP_EXCESS)
        pool->accepted++;
    connection_free_client(connection, now);
    transport_drop_tls(&connection->transport);
    connection_change_group(connection, GROUP_DOWNLINKS);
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
        connection_watch(connection, ON_EDGE, now);
        break;
    case OPENING_HEADER:
        take_header(connection, &opening->header, now);
        break;
    case OPENING_LINK:
        return become_downlink(connection, now);
    case OPENING_CLIENT:
        if (connection->transport.tls == NULL)
            return begin(connection, now);
        connection_enter_phase(connection, PHASE_HANDSHAKE, now);
        return connection_watch(connection, EV_READ, now);
    case OPENING_FORBIDDEN:
        /* An error line would be taken for the reply to the first request. */
        note_bad_opening(connection, opening->why, opening->header.fault, now);
        transport_drop_tls(&connection->transport);
        connection_linger(connection, now);
        break;
    }
    return false;
}

bool admission_examine(struct connection *connection, mono_time now)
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
        connection_destroy(connection, now);
    return false;
}

/* It is over the limit, and could be told so at once if it might not yet prove to be a link. */
static bool awaits_refusal(const struct connection *connection)
{
    return connection->group == GROUP_EXCESS && connection->phase == PHASE_OPENING &&
           !connection->owes_header && connection->transport.tls == NULL;
}

void admission_time_out(struct connection *connection, mono_time now)
{
    if (awaits_refusal(connection)) {
        begin(connection, now);
        return;
    }
    if (connection->owes_header)
        note_bad_opening(connection,
                         "it is in trusted_proxies, but sent no whole PROXY header in time", NULL,
                         now);
    else
        note_failed_handshake(connection, "it took too long", now);
    connection_destroy(connection, now);
}

static bool start_tls(struct connection *connection, SSL_CTX *context)
{
    SSL *tls = connection->transport.tls = SSL_new(context);

    if (tls == NULL || SSL_set_fd(tls, connection->transport.fd) != 1)
        return false;
    SSL_set_accept_state(tls);

    /* One system call for a record, not one for its header and one for its body. */
    SSL_set_read_ahead(tls, 1);
    return true;
}

static bool has_greeted(struct connection *connection)
{
    struct text input = {connection->pool->input, 0};

    return connection->phase == PHASE_OPENING &&
           transport_peek(&connection->transport, connection->pool->input, OPENING_MAX,
                          &input.size) == TRANSPORT_DONE &&
           text_starts_with(input, TEXT(LINK_GREETING));
}

static void make_room_for_excess(struct pool *pool, mono_time now)
{
    struct connection *connection = connection_oldest(pool, GROUP_EXCESS);

    if (pool->groups[GROUP_EXCESS].count < EXCESS_MAX)
        return;

    /* In a flood, a link's greeting may be there before its event has had a turn. */
    if (has_greeted(connection)) {
        become_downlink(connection, now);
        return;
    }
    if (awaits_refusal(connection))
        send_refusal(connection);
    connection_destroy(connection, now);
}

void admission_start(struct pool *pool, int fd, const char *peer, SSL_CTX *tls, bool from_proxy,
                     bool is_web, mono_time now)
{
    bool lacks_memory = connections_lack_memory(pool, tls != NULL, 1);
    bool admitted = pool->groups[GROUP_CLIENTS].count < pool->limit && !lacks_memory;

    if (admitted)
        pool->accepted++;
    else
        make_room_for_excess(pool, now);

    struct connection *connection =
        connection_new(pool, fd, admitted ? GROUP_CLIENTS : GROUP_EXCESS);

    connection->peer = must_copy(peer);
    connection->lacks_memory = lacks_memory;
    connection->owes_header = from_proxy;
    connection->is_web = is_web;
    if (tls == NULL || start_tls(connection, tls))
        await_opening(connection, now);
    else
        connection_destroy(connection, now);
}

void admission_add_uplink(struct pool *pool, int fd, mono_time now)
{
    struct connection *connection = connection_new(pool, fd, GROUP_UPLINKS);

    connection->client = client_new_uplink(pool->service, connection, now);
    begin(connection, now);
}
