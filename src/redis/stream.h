/*
 * Bytes to and from one server, over TCP, TLS or a unix socket. Output goes straight to the socket,
 * so a round trip costs one write, one wait and one read. Callbacks come only from the loop.
 */
#ifndef REDIS_STREAM_H
#define REDIS_STREAM_H

#include "base/buffer.h"
#include "os/connector.h"
#include "os/transport.h"
#include "redis/dialer.h"

struct stream;

struct stream_events {
    void (*opened)(struct stream *stream);
    void (*received)(struct stream *stream, struct text bytes);

    /* It is closed by then. `lasts`: the two ends disagree, so another attempt will fail too. */
    void (*failed)(struct stream *stream, const char *why, bool lasts);
};

enum stream_state {
    STREAM_CLOSED,
    STREAM_CONNECTING,
    STREAM_SECURING,
    STREAM_OPEN,
};

struct stream {
    enum stream_state state;
    struct address target;
    struct address peer;  /* once open: the same, but numeric */
    struct buffer output; /* may be added to as soon as stream_open() returns */

    const struct dialer *dialer;
    const struct stream_events *events;
    struct connector *connector;
    bool answered;
    struct transport transport; /* its fd is -1 until it has connected */
    struct event *timer;
    struct event *readable;
    struct event *writable;
};

void stream_init(struct stream *stream, const struct dialer *dialer,
                 const struct stream_events *events);
void stream_free(struct stream *stream);

void stream_open(struct stream *stream, const struct address *target);
void stream_close(struct stream *stream);

/* Sends the output: now if it can, and otherwise when it can. */
void stream_flush(struct stream *stream);

#endif
