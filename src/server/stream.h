/* The bytes of one non-blocking connection, in the clear or through TLS. */
#ifndef SERVER_STREAM_H
#define SERVER_STREAM_H

#include "base/text.h"
#include "os/tls.h"

struct stream {
    int fd;
    SSL *tls; /* NULL if plain */
};

enum stream_result {
    STREAM_DONE,
    STREAM_WANTS_READ,
    STREAM_WANTS_WRITE,
    STREAM_ENDED, /* the peer sends no more */
    STREAM_BROKEN,
};

/* Takes the server's side of a handshake one step on. If BROKEN, tls_explain() says why. */
enum stream_result stream_handshake(struct stream *stream);

/* After a broken handshake: the peer was not speaking TLS at all. */
bool stream_peer_is_plain(void);

enum stream_result stream_read(struct stream *stream, char *space, size_t capacity, size_t *size);

/* True if input has left the socket but was not yet read, so that no event will announce it. */
bool stream_has_buffered_input(const struct stream *stream);

/* Sends as much as fits. After WANTS_WRITE, the next call must start with the unsent bytes. */
enum stream_result stream_write(struct stream *stream, struct text bytes, size_t *sent);

/* Goes on in the clear. */
void stream_drop_tls(struct stream *stream);

/* Tells the peer that nothing more will come. Reads after this give raw bytes, to be discarded. */
void stream_end_output(struct stream *stream);

void stream_close(struct stream *stream);

#endif
