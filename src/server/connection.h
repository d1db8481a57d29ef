/*
 * Carries bytes between client sockets and the service.
 *
 * A pass of the loop reads once from each connection that has input, so a flood slows only itself.
 * Nothing is written then. After the service's tick, connections_flush() writes directly to each
 * connection that the service woke. A connection's event changes only when it meets a limit.
 */
#ifndef SERVER_CONNECTION_H
#define SERVER_CONNECTION_H

#include <event2/event.h>
#include <sys/queue.h>

#include "base/heap.h"
#include "server/complaint.h"
#include "server/transport.h"
#include "service/service.h"

TAILQ_HEAD(connection_queue, connection);

/* What all connections share. */
struct connections {
    struct event_base *base;
    struct service *service;
    LIST_HEAD(, connection) all;
    struct connection_queue woken;
    size_t woken_count;
    struct heap deadlines;
    size_t admitted; /* open, and within the limit */
    size_t refused;  /* open only to be told of the limit */
    size_t limit;
    unsigned handshake_steps; /* in this pass */
    unsigned endings;         /* steps toward closing, in this flush */
    mono_time busy_since;     /* the first event of this pass, or FOREVER */
    uint64_t failed_handshakes;
    struct complaint handshake_complaint;
    char input[CLIENT_READ_MAX];
};

/* No more than this many refused connections are open at once. */
#define REFUSED_MAX 32

void connections_init(struct connections *pool, struct event_base *base, struct service *service);

/* Closes them all, whatever they are owed. */
void connections_close(struct connections *pool);

/* Takes over `fd`. `tls` is NULL for a plain one. Returns false if it is over the limit. */
bool connections_add(struct connections *pool, int fd, const char *peer, SSL_CTX *tls,
                     mono_time now);

/* Has the next connections_flush() look at it. It is the handle that the service knows. */
void connection_wake(struct connection *connection);

/* Writes to the woken, and closes the overdue. Returns true if the service may have more to do. */
bool connections_flush(struct connections *pool, mono_time now);

/* When connections_flush() next has work. */
mono_time connections_next_deadline(const struct connections *pool);

/* Before an exit: closes those that are owed nothing. Returns when to call it again. */
mono_time connections_hurry(struct connections *pool, mono_time now);

#endif
