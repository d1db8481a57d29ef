/*
 * One connection to one server, from the name look-up on. Nothing here blocks. OpenSSL works on
 * memory, so that all writing is done by one send(), which raises no SIGPIPE.
 */
#ifndef CLIENT_CHANNEL_H
#define CLIENT_CHANNEL_H

#include <poll.h>

#include "base/buffer.h"
#include "client/lookup.h"
#include "os/tls.h"

enum channel_state {
    CHANNEL_CLOSED,
    CHANNEL_RESOLVING,
    CHANNEL_CONNECTING,
    CHANNEL_HANDSHAKING,
    CHANNEL_OPEN,
    CHANNEL_BROKEN, /* `trouble` says why; `input` may still hold replies */
};

/* A zeroed channel is closed. */
struct channel {
    enum channel_state state;
    struct address address;
    SSL_CTX *context; /* borrowed; NULL without TLS */
    struct lookup *lookup;
    struct endpoints endpoints;
    size_t first; /* the endpoint to start with */
    size_t tried;
    bool has_socket;
    int socket;
    bool congested; /* the socket took less than there was to send */
    SSL *tls;
    bool tls_failed;
    struct buffer input;
    struct buffer output;
    struct buffer sealed; /* output that TLS has encrypted */
    char trouble[TLS_ERROR_MAX];
};

/* A host with several addresses is tried from number `turn` on. */
void channel_open(struct channel *channel, const struct address *address, SSL_CTX *context,
                  size_t turn);

/* What to poll for. The descriptor is negative if there is nothing. */
struct pollfd channel_interest(const struct channel *channel);

/* Moves on after poll() reported `events`. An open channel adds what has arrived to `input`. */
void channel_progress(struct channel *channel, short events);

/* Sends as much of `output` as the socket takes. */
void channel_flush(struct channel *channel);

/* Marks the channel broken, unless it is already. Its socket stays open, and safe to poll. */
void channel_break(struct channel *channel, const char *trouble);

/* Sends nothing, so a forked child can close its copy without disturbing the parent. */
void channel_close(struct channel *channel);

#endif
