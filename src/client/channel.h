/*
 * One connection to one server, from the name look-up on. Only channel_read_ahead() blocks. OpenSSL
 * works on memory, so that all writing is done by one send(), which raises no SIGPIPE.
 */
#ifndef CLIENT_CHANNEL_H
#define CLIENT_CHANNEL_H

#include <poll.h>

#include "base/buffer.h"
#include "client/lookup.h"
#include "os/transport.h"

#define READ_AHEAD_TIME (5 * MILLISECOND)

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
    struct transport transport; /* its TLS works on memory, and not on its socket */
    bool can_block;
    size_t read_ahead; /* bytes that lie just past the end of `input` */
    bool congested;    /* the socket took less than there was to send */
    bool tls_failed;
    struct buffer input;
    struct buffer output;
    struct buffer sealed; /* output that TLS has encrypted */
    char trouble[TLS_ERROR_MAX];
};

/* A host with several addresses is tried from number `turn` on. */
void channel_open(struct channel *channel, const struct address *address, SSL_CTX *context,
                  size_t turn);

/* Connects to the very endpoint that the open channel `other` has reached. */
void channel_open_beside(struct channel *channel, const struct channel *other);

/* What to poll for. The descriptor is negative if there is nothing. */
struct pollfd channel_interest(const struct channel *channel);

/* Moves on after poll() reported `events`. An open channel adds what has arrived to `input`. */
void channel_progress(struct channel *channel, short events);

/*
 * A reply that is due any moment costs less to await in recv() than in poll(). If the first of
 * these agrees, the second waits for about READ_AHEAD_TIME, during which other threads may send. It
 * returns true if there is input for channel_progress().
 */
bool channel_prepare_read_ahead(struct channel *channel);
bool channel_read_ahead(struct channel *channel);

/* Sends as much of `output` as the socket takes. */
void channel_flush(struct channel *channel);

/* Marks the channel broken, unless it is already. Its socket stays open, and safe to poll. */
void channel_break(struct channel *channel, const char *trouble);

/* Sends nothing, so a forked child can close its copy without disturbing the parent. */
void channel_close(struct channel *channel);

#endif
