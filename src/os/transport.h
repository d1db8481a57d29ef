/*
 * The bytes of one connection, in the clear or through TLS: for the daemon's clients, for Redis and
 * for the library. Nothing here waits, prints or aborts; each user has its own way to await the
 * socket. Only TLS that is set directly on the socket can raise SIGPIPE.
 */
#ifndef OS_TRANSPORT_H
#define OS_TRANSPORT_H

#include <sys/socket.h>

#include "base/text.h"
#include "os/tls.h"

struct transport {
    int fd;
    SSL *tls; /* NULL if plain */
};

enum transport_result {
    TRANSPORT_DONE,
    TRANSPORT_WANTS_READ,
    TRANSPORT_WANTS_WRITE,
    TRANSPORT_ENDED, /* the peer sends no more */
    TRANSPORT_BROKEN,
};

/* Returns a non-blocking socket, which is writable once connect() has ended; or -1 with errno. */
int transport_dial(const struct sockaddr *address, socklen_t size);

/* Once it is writable: zero if it has connected, and otherwise an errno. */
int transport_dial_error(int fd);

/* Shows the socket's first bytes, beneath any TLS, and leaves them there. */
enum transport_result transport_peek(struct transport *transport, char *space, size_t capacity,
                                     size_t *size);

/* Drops bytes that transport_peek() has shown. Returns false if the connection is broken. */
bool transport_skip(struct transport *transport, char *space, size_t size);

/* ENDED or BROKEN if the peer has left, even with input unread; otherwise DONE. */
enum transport_result transport_check_peer(const struct transport *transport);

/* Takes either side of a handshake one step on. If BROKEN, tls_explain() says why. */
enum transport_result transport_handshake(struct transport *transport);

/* After a broken handshake: the peer was not speaking TLS at all. */
bool transport_peer_is_plain(void);

enum transport_result transport_read(struct transport *transport, char *space, size_t capacity,
                                     size_t *size);

/* How many bytes wait in the socket, beneath any TLS. */
size_t transport_unread(const struct transport *transport);

/* True if input has left the socket but was not yet read, so that no event will announce it. */
bool transport_has_buffered_input(const struct transport *transport);

/*
 * Sends as much as fits; the next call must start with the unsent bytes. WANTS_READ means that the
 * peer is in the middle of a message of TLS's own.
 */
enum transport_result transport_write(struct transport *transport, struct text bytes, size_t *sent);

/* Goes on in the clear. */
void transport_drop_tls(struct transport *transport);

/* Tells the peer that nothing more will come. Reads after this give raw bytes, to be discarded. */
void transport_end_output(struct transport *transport);

void transport_close(struct transport *transport);

#endif
