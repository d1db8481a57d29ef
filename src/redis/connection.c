#include "redis/connection.h"

#include "base/memory.h"
#include "discovery/refusal.h"

struct expectation {
    int type;
    reply_handler *handler;
};

static struct redis_connection *connection_of(struct stream *stream)
{
    return CONTAINER_OF(stream, struct redis_connection, stream);
}

static bool is_idle(const struct redis_connection *connection)
{
    return buffer_size(&connection->expected) == 0;
}

void redis_connection_close(struct redis_connection *connection)
{
    stream_close(&connection->stream);
    if (connection->reader != NULL)
        redisReaderFree(connection->reader);
    connection->reader = NULL;
    buffer_free(&connection->expected);
    (void)event_del(connection->timer);
}

static void fail(struct redis_connection *connection, const char *cause, const char *error)
{
    redis_connection_close(connection);
    connection->failed(connection, cause, error);
}

void redis_connection_fail(struct redis_connection *connection, const char *cause)
{
    fail(connection, cause, "");
}

void redis_connection_give_up(struct redis_connection *connection, const char *cause)
{
    fail(connection, cause, ERROR_UNFIT);
}

void redis_connection_reject(struct redis_connection *connection, const redisReply *reply)
{
    char why[CAUSE_MAX];

    if (reply->type != REDIS_REPLY_ERROR) {
        redis_connection_give_up(connection,
                                 "it sent a reply that Redis would not: check the address");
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
    redis_connection_fail(context, "it does not answer: it is frozen, overloaded or cut off");
}

static void restart_timer(struct redis_connection *connection)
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

static void dispatch(struct redis_connection *connection, const redisReply *reply)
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
        redis_connection_reject(connection, reply);
    }
}

static void on_received(struct stream *stream, struct text bytes)
{
    struct redis_connection *connection = connection_of(stream);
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
        redis_connection_give_up(connection,
                                 "it does not speak Redis's protocol: check the port, and "
                                 "whether it wants TLS");
}

void redis_connection_expect(struct redis_connection *connection, int type, reply_handler *handler)
{
    const struct expectation expected = {type, handler};
    bool was_idle = is_idle(connection);

    buffer_add(&connection->expected, (struct text){(const char *)&expected, sizeof expected});
    if (connection->expected.failed)
        out_of_memory();
    if (was_idle)
        restart_timer(connection);
}

void redis_connection_ask(struct redis_connection *connection, int type, reply_handler *handler,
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
    redis_connection_expect(connection, type, handler);
}

void redis_connection_flush(struct redis_connection *connection)
{
    stream_flush(&connection->stream);
}

/* The error is never quoted, since it might echo the password. */
static void on_login(struct redis_connection *connection, const redisReply *reply)
{
    if (reply->type != REDIS_REPLY_ERROR)
        return;

    const char *cure = refusal_cure(reply->str, connection->to_sentinel);
    fail(connection, cure != NULL ? cure : refusal_cure("WRONGPASS", connection->to_sentinel),
         refusal_lasts(reply->str) ? ERROR_UNFIT : "");
}

void redis_connection_open(struct redis_connection *connection, const struct address *target)
{
    const struct dialer *dialer = connection->stream.dialer;
    const struct login *login = connection->to_sentinel ? &dialer->sentinel : &dialer->redis;

    redis_connection_close(connection);
    connection->reader = redisReaderCreate();
    if (connection->reader == NULL)
        out_of_memory();
    connection->timeout = CONNECT_TIME;
    stream_open(&connection->stream, target);
    if (login->username != NULL)
        redis_connection_ask(connection, REPLY_ANY, on_login, "AUTH %s %s", login->username,
                             login->password != NULL ? login->password : "");
    else if (login->password != NULL)
        redis_connection_ask(connection, REPLY_ANY, on_login, "AUTH %s", login->password);
}

void redis_connection_init(struct redis_connection *connection, const struct dialer *dialer,
                           failure_handler *failed)
{
    static const struct stream_events events = {on_opened, on_received, on_failed};

    *connection = (struct redis_connection){.failed = failed};
    stream_init(&connection->stream, dialer, &events);
    connection->timer = dialer_event(dialer, -1, 0, on_silence, connection);
}

void redis_connection_free(struct redis_connection *connection)
{
    redis_connection_close(connection);
    stream_free(&connection->stream);
    event_free(connection->timer);
}
