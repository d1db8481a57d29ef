/*
 * Each request has one reply, from when it is read until its bytes join the client's output:
 *
 *     OPEN -> [WAITING for a lock] -> [HELD for its commit] -> READY
 *
 * A tagged reply leaves once it is ready, an untagged one after the untagged ones before it.
 */
#ifndef SERVICE_REPLY_H
#define SERVICE_REPLY_H

#include "protocol/errors.h"
#include "protocol/frame.h"
#include "store/store.h"

struct client;
struct service;

enum reply_state {
    REPLY_OPEN,
    REPLY_WAITING,
    REPLY_HELD,
    REPLY_READY,
};

/* Why the service itself cancels a wait. */
enum interruption {
    INTERRUPTION_CANCEL, /* it gets its usual reply */
    INTERRUPTION_SIGNED_OUT,
    INTERRUPTION_DENIED,
    INTERRUPTION_UNAVAILABLE,
    INTERRUPTION_GONE, /* nobody is left to answer */
};

struct reply {
    TAILQ_ENTRY(reply) in_client; /* among its client's tagged or untagged replies, or the spares */
    TAILQ_ENTRY(reply) in_stage;  /* among its client's waits, or the held replies */
    struct client *client;
    enum reply_state state;
    enum framing framing;
    ticket ticket;
    struct wait *wait;
    bool is_watch;
    enum interruption interruption;
    size_t tag_size;     /* with its `@` and the space after it */
    struct buffer bytes; /* the tag, then the reply; while it waits, the names, each ended by LF */
};

TAILQ_HEAD(reply_list, reply);

/* One client's replies. */
struct reply_queue {
    struct reply_list untagged;
    struct reply_list tagged;
    struct reply_list waits;
    size_t wait_count;
    size_t decided_count; /* held or ready, and not yet in the output */
    size_t decided_size;
    struct buffer output;
};

/* What all clients' replies share. */
struct reply_desk {
    struct reply_list held; /* in the order of their tickets */
    struct reply_list spares;
    size_t spare_count;
};

void reply_desk_init(struct reply_desk *desk);
void reply_desk_free(struct reply_desk *desk);
void reply_desk_confirm(struct reply_desk *desk, ticket through);

/* Turns every held reply into ERR UNAVAILABLE. */
void reply_desk_abandon(struct reply_desk *desk);

void reply_queue_init(struct reply_queue *queue);

/* Drops the replies and the output. End the waits first. */
void reply_queue_clear(struct reply_queue *queue);

struct reply *reply_open(struct client *client, enum framing framing, struct text tag);

/* One of these four follows reply_open(). Only a waiting reply may be used afterwards. */
void reply_discard(struct reply *reply);
void reply_send(struct reply *reply);
void reply_hold(struct reply *reply);
void reply_wait(struct reply *reply, struct wait *wait, const struct text *names, size_t count);

/* The wait has settled: the reply is open again. */
void reply_reopen(struct reply *reply);

/* Without its `@`; empty if there is none. */
struct text reply_tag(const struct reply *reply);

/* What follows the tag. */
struct text reply_body(const struct reply *reply);

#endif
