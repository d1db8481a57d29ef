#include "redis/connection.h"

#include "base/memory.h"
#include "discovery/refusal.h"

struct expectation {
    int type;
    reply_handler *handler;
};

static struct connection *connection_of(struct stream *stream)
{
    return CONTAINER_OF(stream, struct connection, stream);
}

static bool is_idle(const struct connection *connection)
{
    return buffer_size(&connection->expected) == 0;
}

void connection_close(struct connection *connection)
{
    stream_close(&connection->stream);
    if (connection->reader != NULL)
        redisReaderFree(connection->reader);
    connection->reader = NULL;
    buffer_free(&connection->expected);
    (void)event_del(connection->timer);
}

static void fail(struct connection *connection, const char *cause, const char *error)
{
    connection_close(connection);
    connection->failed(connection, cause, error);
}

void connection_fail(struct connection *connection, const char *cause)
{
    fail(connection, cause, "");
}

void connection_give_up(struct connection *connection, const char *cause)
{
    fail(connection, cause, ERROR_UNFIT);
}

void connection_reject(struct connection *connection, const redisReply *reply)
{
    char why[CAUSE_MAX];

    if (reply->type != REDIS_REPLY_ERROR) {
        connection_give_up(connection, "it sent a reply that Redis would not: check the address");
        return;
    }
    refusal_explain(why, reply->str, connection->to_sentinel);
    fail(connection, why, reply->str);
}

static void on_failed(struct stream *stream, const char *why, bool lasts)
{
    fail(connection_of(stream), why, lasts ? ERROR_UNFIT : "");
}

static void on_silence(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    connection_fail(context, "it does not answer: it is frozen, overloaded or cut off");
}

static void restart_timer(struct connection *connection)
{
    if (connection->stream.state == STREAM_OPEN && !is_idle(connection))
        timer_start(connection->timer, connection->timeout);
    else
        (void)event_del(connection->timer);
}

static void on_opened(struct stream *stream)
{
    restart_timer(connection_of(stream));
}

static void dispatch(struct connection *connection, const redisReply *reply)
{
    struct expectation expected = {.type = -1};

    if (!is_idle(connection)) {
        memcpy(&expected, buffer_text(&connection->expected).data, sizeof expected);
        buffer_consume(&connection->expected, sizeof expected);
    }
    if (expected.type == REPLY_ANY || expected.type == reply->type ||
        (expected.type > 0 && reply->type == REDIS_REPLY_NIL)) {
        if (expected.handler != NULL)
            expected.handler(connection, reply);
    } else {
        connection_reject(connection, reply);
    }
}

static void on_received(struct stream *stream, struct text bytes)
{
    struct connection *connection = connection_of(stream);
    int status = redisReaderFeed(connection->reader, bytes.data, bytes.size);
    void *reply;

    /* If a handler opens the connection anew, it is not yet OPEN when the handler returns. */
    while (status == REDIS_OK && stream->state == STREAM_OPEN &&
           (status = redisReaderGetReply(connection->reader, &reply)) == REDIS_OK &&
           reply != NULL) {
        dispatch(connection, reply);
        freeReplyObject(reply);
    }
    if (status == REDIS_OK)
        restart_timer(connection);
    else
        connection_give_up(connection, "it does not speak Redis's protocol: check the port, and "
                                       "whether it wants TLS");
}

void connection_expect(struct connection *connection, int type, reply_handler *handler)
{
    const struct expectation expected = {type, handler};
    bool was_idle = is_idle(connection);

    buffer_add(&connection->expected, (struct text){(const char *)&expected, sizeof expected});
    if (connection->expected.failed)
        out_of_memory();
    if (was_idle)
        restart_timer(connection);
}

void connection_ask(struct connection *connection, int type, reply_handler *handler,
                    const char *format, ...)
{
    va_list arguments;
    char *command;

    va_start(arguments, format);
    int size = redisvFormatCommand(&command, format, arguments);
    va_end(arguments);
    if (size < 0)
        out_of_memory();
    buffer_add(&connection->stream.output, (struct text){command, (size_t)size});
    redisFreeCommand(command);
    connection_expect(connection, type, handler);
}

void connection_flush(struct connection *connection)
{
    stream_flush(&connection->stream);
}

/* The error is never quoted, since it might echo the password. */
static void on_login(struct connection *connection, const redisReply *reply)
{
    if (reply->type != REDIS_REPLY_ERROR)
        return;

    const char *cure = refusal_cure(reply->str, connection->to_sentinel);
    fail(connection, cure != NULL ? cure : refusal_cure("WRONGPASS", connection->to_sentinel),
         refusal_lasts(reply->str) ? ERROR_UNFIT : "");
}

void connection_open(struct connection *connection, const struct address *target)
{
    const struct dialer *dialer = connection->stream.dialer;
    const struct login *login = connection->to_sentinel ? &dialer->sentinel : &dialer->redis;

    connection_close(connection);
    connection->reader = redisReaderCreate();
    if (connection->reader == NULL)
        out_of_memory();
    connection->timeout = CONNECT_TIME;
    stream_open(&connection->stream, target);
    if (login->username != NULL)
        connection_ask(connection, REPLY_ANY, on_login, "AUTH %s %s", login->username,
                       login->password != NULL ? login->password : "");
    else if (login->password != NULL)
        connection_ask(connection, REPLY_ANY, on_login, "AUTH %s", login->password);
}

void connection_init(struct connection *connection, const struct dialer *dialer,
                     failure_handler *failed)
{
    static const struct stream_events events = {on_opened, on_received, on_failed};

    *connection = (struct connection){.failed = failed};
    stream_init(&connection->stream, dialer, &events);
    connection->timer = dialer_event(dialer, -1, 0, on_silence, connection);
}

void connection_free(struct connection *connection)
{
    connection_close(connection);
    stream_free(&connection->stream);
    event_free(connection->timer);
}
