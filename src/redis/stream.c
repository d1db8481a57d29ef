#include "redis/stream.h"

#include <errno.h>
#include <stdio.h>

#include <openssl/err.h>

#include "base/memory.h"
#include "discovery/refusal.h"

/* At least a TLS record, so that OpenSSL never holds bytes of which the socket shows nothing. */
#define READ_SIZE 65536

static void on_ready(evutil_socket_t fd, short what, void *context);

static void close_socket(struct stream *stream)
{
    if (stream->transport.fd < 0)
        return;
    event_free(stream->readable);
    event_free(stream->writable);
    /* Without a goodbye, Redis logs an error for each connection. */
    if (stream->transport.tls != NULL && stream->state == STREAM_OPEN)
        transport_end_output(&stream->transport);
    transport_close(&stream->transport);
    stream->transport.fd = -1;
}

void stream_close(struct stream *stream)
{
    close_socket(stream);
    connector_give_up(stream->connector);
    (void)event_del(stream->timer);
    buffer_free(&stream->output);
    stream->state = STREAM_CLOSED;
}

static void fail(struct stream *stream, const char *what, const char *cause, bool lasts)
{
    char why[CAUSE_MAX];

    (void)snprintf(why, sizeof why, "%s: %s", what, cause);
    stream_close(stream);
    stream->events->failed(stream, why, lasts);
}

static void fail_tls(struct stream *stream)
{
    char error[TLS_ERROR_MAX];
    bool lasts = ERR_GET_LIB(ERR_peek_error()) == ERR_LIB_SSL;

    fail(stream,
         "TLS failed (check the host name or redis.tls_server_name, redis.ca_file and "
         "redis.cert_file)",
         tls_explain(stream->transport.tls, 0, error), lasts);
}

static void on_timer(evutil_socket_t fd, short what, void *stream)
{
    (void)fd;
    (void)what;
    fail(stream, "TLS failed (check that this port speaks TLS)", "the handshake timed out", false);
}

static void finish_opening(struct stream *stream)
{
    stream->state = STREAM_OPEN;
    (void)event_del(stream->timer);
    stream_flush(stream);
    stream->events->opened(stream);
}

/* Whether a call that gave `result` only has to wait for the socket. */
static bool must_wait(struct stream *stream, enum transport_result result)
{
    if (result == TRANSPORT_WANTS_WRITE)
        (void)event_add(stream->writable, NULL);
    return result == TRANSPORT_WANTS_READ || result == TRANSPORT_WANTS_WRITE;
}

static void secure(struct stream *stream)
{
    enum transport_result result = transport_handshake(&stream->transport);

    if (result == TRANSPORT_DONE)
        finish_opening(stream);
    else if (must_wait(stream, result))
        timer_start(stream->timer, CONNECT_TIME);
    else
        fail_tls(stream);
}

static void on_connected(void *context, const struct connect_result *result)
{
    struct stream *stream = context;

    if (result->outcome != CONNECT_DONE) {
        fail(stream,
             result->outcome == CONNECT_UNRESOLVED
                 ? "cannot resolve the name (check its spelling, and DNS)"
                 : "cannot connect (check that it runs at this address)",
             result->error, false);
        return;
    }
    stream->transport.fd = result->fd;
    stream->peer = result->peer;
    stream->readable =
        dialer_event(stream->dialer, stream->transport.fd, EV_READ | EV_PERSIST, on_ready, stream);
    stream->writable =
        dialer_event(stream->dialer, stream->transport.fd, EV_WRITE, on_ready, stream);
    (void)event_add(stream->readable, NULL);
    if (stream->dialer->tls == NULL || stream->target.is_unix) {
        finish_opening(stream);
        return;
    }
    stream->state = STREAM_SECURING;
    stream->transport.tls = dialer_new_tls(stream->dialer, stream->target.host);
    if (stream->transport.tls != NULL &&
        SSL_set_fd(stream->transport.tls, stream->transport.fd) == 1)
        secure(stream);
    else
        fail_tls(stream);
}

static void receive(struct stream *stream)
{
    char bytes[READ_SIZE];
    size_t size = 0;

    errno = 0;

    enum transport_result result = transport_read(&stream->transport, bytes, sizeof bytes, &size);

    stream->answered |= result == TRANSPORT_DONE;
    if (result == TRANSPORT_DONE)
        stream->events->received(stream, (struct text){bytes, size});
    else if (must_wait(stream, result))
        return;
    else if (stream->transport.tls != NULL && ERR_peek_error() != 0)
        fail_tls(stream);
    else
        fail(stream,
             stream->transport.tls != NULL || stream->answered
                 ? "the connection was lost"
                 : "it hung up without a word (if it wants TLS, use rediss:// or redis.tls)",
             errno != 0 ? strerror(errno) : "the server closed it", false);
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
    struct stream *stream = context;

    (void)fd;
    if (stream->state == STREAM_SECURING)
        secure(stream);
    else if (what & EV_WRITE)
        stream_flush(stream);
    else
        receive(stream);
}

void stream_flush(struct stream *stream)
{
    size_t sent = 0;

    if (stream->output.failed)
        out_of_memory();
    if (stream->state != STREAM_OPEN || buffer_size(&stream->output) == 0)
        return;

    enum transport_result result =
        transport_write(&stream->transport, buffer_text(&stream->output), &sent);

    buffer_consume(&stream->output, sent);

    /* An error is left for the next read, which may find its cause too. */
    if (result != TRANSPORT_DONE && !must_wait(stream, result))
        ERR_clear_error();
}

void stream_open(struct stream *stream, const struct address *target)
{
    stream_close(stream);
    stream->target = *target;
    stream->answered = false;
    stream->state = STREAM_CONNECTING;
    connector_start(stream->connector, target);
}

void stream_init(struct stream *stream, const struct dialer *dialer,
                 const struct stream_events *events)
{
    *stream = (struct stream){.dialer = dialer, .events = events, .transport.fd = -1};
    stream->timer = dialer_event(dialer, -1, 0, on_timer, stream);
    stream->connector = connector_new(dialer->base, dialer->resolver, on_connected, stream);
}

void stream_free(struct stream *stream)
{
    stream_close(stream);
    connector_free(stream->connector);
    event_free(stream->timer);
}
