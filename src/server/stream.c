#include "server/stream.h"

#include <errno.h>
#include <openssl/err.h>
#include <sys/socket.h>
#include <unistd.h>

static enum stream_result tls_failure(const struct stream *stream, int returned)
{
    switch (SSL_get_error(stream->tls, returned)) {
    case SSL_ERROR_WANT_READ:
        return STREAM_WANTS_READ;
    case SSL_ERROR_WANT_WRITE:
        return STREAM_WANTS_WRITE;
    case SSL_ERROR_ZERO_RETURN:
        return STREAM_ENDED;
    default:
        return STREAM_BROKEN;
    }
}

enum stream_result stream_handshake(struct stream *stream)
{
    ERR_clear_error();

    int returned = SSL_accept(stream->tls);
    return returned == 1 ? STREAM_DONE : tls_failure(stream, returned);
}

bool stream_peer_is_plain(void)
{
    int reason = ERR_GET_REASON(ERR_peek_error());

    return reason == SSL_R_WRONG_VERSION_NUMBER || reason == SSL_R_HTTP_REQUEST;
}

enum stream_result stream_read(struct stream *stream, char *space, size_t capacity, size_t *size)
{
    if (stream->tls != NULL) {
        ERR_clear_error();
        return SSL_read_ex(stream->tls, space, capacity, size) == 1 ? STREAM_DONE
                                                                    : tls_failure(stream, 0);
    }

    ssize_t received = recv(stream->fd, space, capacity, 0);
    if (received < 0)
        return errno == EAGAIN || errno == EINTR ? STREAM_WANTS_READ : STREAM_BROKEN;
    *size = (size_t)received;
    return received > 0 ? STREAM_DONE : STREAM_ENDED;
}

bool stream_has_buffered_input(const struct stream *stream)
{
    return stream->tls != NULL && SSL_has_pending(stream->tls) == 1;
}

/* OpenSSL writes one record a call. */
static enum stream_result write_records(struct stream *stream, struct text bytes, size_t *sent)
{
    ERR_clear_error();
    for (size_t size = 0; *sent < bytes.size; *sent += size)
        if (SSL_write_ex(stream->tls, bytes.data + *sent, bytes.size - *sent, &size) != 1)
            return tls_failure(stream, 0) == STREAM_WANTS_WRITE ? STREAM_WANTS_WRITE
                                                                : STREAM_BROKEN;
    return STREAM_DONE;
}

enum stream_result stream_write(struct stream *stream, struct text bytes, size_t *sent)
{
    *sent = 0;
    if (stream->tls != NULL)
        return write_records(stream, bytes, sent);

    ssize_t size = send(stream->fd, bytes.data, bytes.size, MSG_NOSIGNAL);
    if (size < 0)
        return errno == EAGAIN || errno == EINTR ? STREAM_WANTS_WRITE : STREAM_BROKEN;
    *sent = (size_t)size;
    return *sent == bytes.size ? STREAM_DONE : STREAM_WANTS_WRITE;
}

void stream_drop_tls(struct stream *stream)
{
    if (stream->tls == NULL)
        return;
    SSL_free(stream->tls);
    stream->tls = NULL;

    /* The queue is shared with every other connection, those to Redis too. */
    ERR_clear_error();
}

void stream_end_output(struct stream *stream)
{
    if (stream->tls != NULL)
        (void)SSL_shutdown(stream->tls);
    stream_drop_tls(stream);
    (void)shutdown(stream->fd, SHUT_WR);
}

void stream_close(struct stream *stream)
{
    stream_drop_tls(stream);
    (void)close(stream->fd);
}
