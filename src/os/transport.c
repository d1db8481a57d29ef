#include "os/transport.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

int transport_dial(const struct sockaddr *address, socklen_t size)
{
    const int on = 1;
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -1;
    if (address->sa_family != AF_UNIX)
        (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (connect(fd, address, size) == 0 || errno == EINPROGRESS)
        return fd;

    int error = errno;

    (void)close(fd);
    errno = error;
    return -1;
}

int transport_dial_error(int fd)
{
    int error = 0;
    socklen_t size = sizeof error;

    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

static enum transport_result tls_failure(const struct transport *transport, int returned)
{
    switch (SSL_get_error(transport->tls, returned)) {
    case SSL_ERROR_WANT_READ:
        return TRANSPORT_WANTS_READ;
    case SSL_ERROR_WANT_WRITE:
        return TRANSPORT_WANTS_WRITE;
    case SSL_ERROR_ZERO_RETURN:
        return TRANSPORT_ENDED;
    default:
        return TRANSPORT_BROKEN;
    }
}

static enum transport_result receive(int fd, char *space, size_t capacity, int flags, size_t *size)
{
    ssize_t received = recv(fd, space, capacity, flags | MSG_DONTWAIT);

    if (received < 0)
        return errno == EAGAIN || errno == EINTR ? TRANSPORT_WANTS_READ : TRANSPORT_BROKEN;
    *size = (size_t)received;
    return received > 0 ? TRANSPORT_DONE : TRANSPORT_ENDED;
}

enum transport_result transport_peek(struct transport *transport, char *space, size_t capacity,
                                     size_t *size)
{
    return receive(transport->fd, space, capacity, MSG_PEEK, size);
}

bool transport_skip(struct transport *transport, char *space, size_t size)
{
    return recv(transport->fd, space, size, 0) == (ssize_t)size;
}

enum transport_result transport_check_peer(const struct transport *transport)
{
    struct pollfd peer = {.fd = transport->fd, .events = POLLRDHUP};

    if (poll(&peer, 1, 0) <= 0)
        return TRANSPORT_DONE;
    return (peer.revents & POLLERR) != 0 ? TRANSPORT_BROKEN : TRANSPORT_ENDED;
}

enum transport_result transport_handshake(struct transport *transport)
{
    ERR_clear_error();

    int returned = SSL_do_handshake(transport->tls);
    return returned == 1 ? TRANSPORT_DONE : tls_failure(transport, returned);
}

bool transport_peer_is_plain(void)
{
    int reason = ERR_GET_REASON(ERR_peek_error());

    return reason == SSL_R_WRONG_VERSION_NUMBER || reason == SSL_R_HTTP_REQUEST;
}

enum transport_result transport_read(struct transport *transport, char *space, size_t capacity,
                                     size_t *size)
{
    if (transport->tls != NULL) {
        ERR_clear_error();
        return SSL_read_ex(transport->tls, space, capacity, size) == 1 ? TRANSPORT_DONE
                                                                       : tls_failure(transport, 0);
    }
    return receive(transport->fd, space, capacity, 0, size);
}

size_t transport_unread(const struct transport *transport)
{
    int size = 0;

    (void)ioctl(transport->fd, FIONREAD, &size);
    return (size_t)size;
}

bool transport_has_buffered_input(const struct transport *transport)
{
    return transport->tls != NULL && SSL_has_pending(transport->tls) == 1;
}

/* OpenSSL writes one record a call. */
static enum transport_result write_records(struct transport *transport, struct text bytes,
                                           size_t *sent)
{
    ERR_clear_error();
    for (size_t size = 0; *sent < bytes.size; *sent += size)
        if (SSL_write_ex(transport->tls, bytes.data + *sent, bytes.size - *sent, &size) != 1)
            return tls_failure(transport, 0);
    return TRANSPORT_DONE;
}

enum transport_result transport_write(struct transport *transport, struct text bytes, size_t *sent)
{
    *sent = 0;
    if (transport->tls != NULL)
        return write_records(transport, bytes, sent);

    ssize_t size = send(transport->fd, bytes.data, bytes.size, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (size < 0)
        return errno == EAGAIN || errno == EINTR ? TRANSPORT_WANTS_WRITE : TRANSPORT_BROKEN;
    *sent = (size_t)size;
    return *sent == bytes.size ? TRANSPORT_DONE : TRANSPORT_WANTS_WRITE;
}

void transport_drop_tls(struct transport *transport)
{
    if (transport->tls == NULL)
        return;
    SSL_free(transport->tls);
    transport->tls = NULL;

    /* The queue is shared with every other connection, those to Redis too. */
    ERR_clear_error();
}

void transport_end_output(struct transport *transport)
{
    if (transport->tls != NULL)
        (void)SSL_shutdown(transport->tls);
    transport_drop_tls(transport);
    (void)shutdown(transport->fd, SHUT_WR);
}

void transport_close(struct transport *transport)
{
    transport_drop_tls(transport);
    (void)close(transport->fd);
}
