#include "client/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define READ_SIZE 16384

void channel_break(struct channel *channel, const char *trouble)
{
    if (channel->state != CHANNEL_BROKEN)
        (void)snprintf(channel->trouble, sizeof channel->trouble, "%s", trouble);
    channel->state = CHANNEL_BROKEN;
}

static void break_on_errno(struct channel *channel, int error)
{
    char space[128];

    channel_break(channel, strerror_r(error, space, sizeof space));
}

static void close_socket(struct channel *channel)
{
    if (channel->has_socket)
        transport_close(&channel->transport);
    channel->has_socket = false;
}

/* Returns 0 or an errno. */
static int start_connecting(struct channel *channel, const struct endpoint *endpoint)
{
    close_socket(channel);
    channel->transport.fd =
        transport_dial((const struct sockaddr *)&endpoint->address, endpoint->size);
    channel->has_socket = channel->transport.fd >= 0;
    return channel->has_socket ? 0 : errno;
}

/* `error` is how the previous endpoint failed. */
static void try_next_endpoint(struct channel *channel, int error)
{
    const struct endpoints *endpoints = &channel->endpoints;

    channel->state = CHANNEL_CONNECTING;
    while (channel->tried < endpoints->count) {
        size_t index = (channel->first + channel->tried++) % endpoints->count;

        error = start_connecting(channel, &endpoints->each[index]);
        if (error == 0)
            return;
    }
    break_on_errno(channel, error);
}

void channel_open(struct channel *channel, const struct address *address, SSL_CTX *context,
                  size_t turn)
{
    struct endpoint *literal = &channel->endpoints.each[0];

    channel->address = *address;
    channel->context = address->is_unix ? NULL : context;
    channel->first = turn;
    literal->size = address_to_socket(address, &literal->address);
    if (literal->size > 0) {
        channel->endpoints.count = 1;
        try_next_endpoint(channel, 0);
        return;
    }
    channel->state = CHANNEL_RESOLVING;
    channel->lookup = lookup_start(address);
    if (channel->lookup == NULL)
        break_on_errno(channel, errno);
}

void channel_open_beside(struct channel *channel, const struct channel *other)
{
    size_t reached = (other->first + other->tried - 1) % other->endpoints.count;

    channel->address = other->address;
    channel->context = other->context;
    channel->endpoints.each[0] = other->endpoints.each[reached];
    channel->endpoints.count = 1;
    try_next_endpoint(channel, 0);
}

static void finish_resolving(struct channel *channel)
{
    const char *error = lookup_result(channel->lookup, &channel->endpoints);

    if (error != NULL)
        channel_break(channel, error);
    else
        try_next_endpoint(channel, EHOSTUNREACH);
}

/* The socket itself, beneath any TLS. */
static struct transport bare_socket(const struct channel *channel)
{
    return (struct transport){.fd = channel->transport.fd};
}

static void check_tls(struct channel *channel, enum transport_result result)
{
    char cause[TLS_ERROR_MAX];

    if (result == TRANSPORT_DONE || result == TRANSPORT_WANTS_READ)
        return;
    channel->tls_failed = result == TRANSPORT_BROKEN;
    errno = 0;
    channel_break(channel, tls_explain(channel->transport.tls, 0, cause));
}

/* Encrypts the output, and collects whatever else OpenSSL has to say. */
static void seal(struct channel *channel)
{
    BIO *from = SSL_get_wbio(channel->transport.tls);
    size_t size;
    char *room;

    if (channel->state == CHANNEL_OPEN && buffer_size(&channel->output) > 0) {
        check_tls(channel,
                  transport_write(&channel->transport, buffer_text(&channel->output), &size));
        buffer_consume(&channel->output, size);
    }
    size = BIO_ctrl_pending(from);
    if (size > 0 && (room = buffer_reserve(&channel->sealed, size)) != NULL &&
        BIO_read_ex(from, room, size, &size) == 1)
        channel->sealed.end += size;
}

void channel_flush(struct channel *channel)
{
    struct buffer *wire = channel->transport.tls != NULL ? &channel->sealed : &channel->output;
    struct transport bare = bare_socket(channel);
    size_t sent;

    if (channel->state != CHANNEL_OPEN && channel->state != CHANNEL_HANDSHAKING)
        return;
    if (channel->transport.tls != NULL)
        seal(channel);
    if (channel->output.failed || channel->sealed.failed) {
        break_on_errno(channel, ENOMEM);
        return;
    }
    if (buffer_size(wire) == 0)
        return;
    /* After an error, reading finds the server's last words and then the same error. */
    (void)transport_write(&bare, buffer_text(wire), &sent);
    buffer_consume(wire, sent);
    channel->congested = buffer_size(wire) > 0;
}

/* Takes the handshake as far as it goes, and then decrypts. */
static void unseal(struct channel *channel)
{
    enum transport_result result = TRANSPORT_DONE;

    if (channel->state == CHANNEL_HANDSHAKING) {
        result = transport_handshake(&channel->transport);
        if (result == TRANSPORT_DONE)
            channel->state = CHANNEL_OPEN;
        check_tls(channel, result);
        channel_flush(channel);
    }
    while (channel->state == CHANNEL_OPEN && result == TRANSPORT_DONE) {
        char *room = buffer_reserve(&channel->input, READ_SIZE);
        size_t size = 0;

        if (room == NULL) {
            break_on_errno(channel, ENOMEM);
            return;
        }
        result = transport_read(&channel->transport, room, READ_SIZE, &size);
        if (result == TRANSPORT_DONE)
            channel->input.end += size;
        check_tls(channel, result);
    }
}

static void start_tls(struct channel *channel)
{
    BIO *in = BIO_new(BIO_s_mem());
    BIO *out = BIO_new(BIO_s_mem());

    if (in != NULL && out != NULL)
        channel->transport.tls = tls_client_new(channel->context, channel->address.host);
    if (channel->transport.tls == NULL) {
        BIO_free(in);
        BIO_free(out);
        channel_break(channel, "cannot set up TLS for that host");
        return;
    }
    SSL_set_bio(channel->transport.tls, in, out);
    channel->state = CHANNEL_HANDSHAKING;
    unseal(channel);
}

static void finish_connecting(struct channel *channel)
{
    const struct timeval limit = {.tv_usec = READ_AHEAD_TIME};
    int error = transport_dial_error(channel->transport.fd);

    if (error != 0) {
        try_next_endpoint(channel, error);
        return;
    }
    channel->can_block =
        setsockopt(channel->transport.fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0 &&
        fcntl(channel->transport.fd, F_SETFL, 0) == 0;
    if (channel->context != NULL)
        start_tls(channel);
    else
        channel->state = CHANNEL_OPEN;
}

bool channel_prepare_read_ahead(struct channel *channel)
{
    return channel->state == CHANNEL_OPEN && channel->can_block && !channel->congested &&
           buffer_reserve(&channel->input, READ_SIZE) != NULL;
}

/* The end of the stream, which an error leads to as well, is left for poll() to find. */
bool channel_read_ahead(struct channel *channel)
{
    ssize_t size =
        recv(channel->transport.fd, channel->input.data + channel->input.end, READ_SIZE, 0);

    channel->read_ahead = size > 0 ? (size_t)size : 0;
    return size > 0;
}

static void receive(struct channel *channel)
{
    struct transport bare = bare_socket(channel);
    enum transport_result result = TRANSPORT_DONE;
    size_t size = channel->read_ahead;
    char *room = buffer_reserve(&channel->input, READ_SIZE); /* no move, if it has read ahead */

    channel->read_ahead = 0;
    if (room != NULL && size == 0)
        result = transport_read(&bare, room, READ_SIZE, &size);
    if (result == TRANSPORT_WANTS_READ)
        return;
    if (room == NULL || result == TRANSPORT_BROKEN) {
        break_on_errno(channel, room == NULL ? ENOMEM : errno);
    } else if (result == TRANSPORT_ENDED) {
        channel_break(channel, "the server closed the connection");
    } else if (channel->transport.tls == NULL) {
        channel->input.end += size;
    } else if (BIO_write(SSL_get_rbio(channel->transport.tls), room, (int)size) == (int)size) {
        unseal(channel);
    } else {
        break_on_errno(channel, ENOMEM);
    }
}

struct pollfd channel_interest(const struct channel *channel)
{
    switch (channel->state) {
    case CHANNEL_RESOLVING:
        return (struct pollfd){.fd = lookup_descriptor(channel->lookup), .events = POLLIN};
    case CHANNEL_CONNECTING:
        return (struct pollfd){.fd = channel->transport.fd, .events = POLLOUT};
    case CHANNEL_HANDSHAKING:
    case CHANNEL_OPEN:
        return (struct pollfd){.fd = channel->transport.fd,
                               .events = channel->congested ? POLLIN | POLLOUT : POLLIN};
    default:
        return (struct pollfd){.fd = -1};
    }
}

void channel_progress(struct channel *channel, short events)
{
    if (channel->state == CHANNEL_RESOLVING) {
        finish_resolving(channel);
    } else if (channel->state == CHANNEL_CONNECTING) {
        finish_connecting(channel);
    } else if (channel->state != CHANNEL_BROKEN) {
        if (events & POLLOUT)
            channel_flush(channel);
        if (events & ~POLLOUT)
            receive(channel);
    }
}

void channel_close(struct channel *channel)
{
    close_socket(channel);
    lookup_free(channel->lookup);
    buffer_free(&channel->input);
    if (channel->output.data != NULL) /* AUTH went through it */
        explicit_bzero(channel->output.data, channel->output.capacity);
    buffer_free(&channel->output);
    buffer_free(&channel->sealed);
    *channel = (struct channel){0};
}
