/*
 * Carries bytes between the service and the sockets of clients and of links.
 *
 * A pass of the loop reads once from each connection that has input, so a flood slows only itself.
 * Nothing is written then. After the service's tick, connections_flush() writes directly to each
 * connection that the service woke. A connection's event changes only when it meets a limit.
 *
 * A new connection is first examined: server/opening.h says what its first bytes make of it. They
 * are only peeked at, so that TLS or the service can still read them, and no buffer is needed.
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

/* Each is counted apart. */
enum group {
    GROUP_CLIENTS,
    GROUP_EXCESS, /* over the clients' limit, and open to be told so, unless they are links */
    GROUP_DOWNLINKS,
    GROUP_UPLINKS, /* the service keeps one, but an earlier one may still be closing */
    GROUP_COUNT,
};

struct connection_group {
    struct connection_queue members; /* the oldest first */
    size_t count;
};

/* What all connections share. */
struct connections {
    struct event_base *base;
    struct service *service;
    struct connection_group groups[GROUP_COUNT];
    struct connection_queue woken;
    size_t woken_count;
    struct heap deadlines;
    size_t limit;             /* of GROUP_CLIENTS */
    unsigned handshake_steps; /* in this pass */
    unsigned endings;         /* steps toward closing, in this flush */
    mono_time busy_since;     /* the first event of this pass, or FOREVER */
    uint64_t accepted;
    uint64_t refused;
    uint64_t failed_handshakes;
    struct complaint limit_complaint;
    struct complaint header_complaint;
    struct complaint handshake_complaint;
    char input[CLIENT_READ_MAX];
};

/* One more closes the oldest. */
#define EXCESS_MAX 32

/* One more closes the oldest that has not authenticated, or else is closed itself. */
#define DOWNLINKS_MAX 32

void connections_init(struct connections *pool, struct event_base *base, struct service *service);

/* Closes them all, whatever they are owed. */
void connections_close(struct connections *pool);

/* Takes over `fd`. `tls` is NULL for a plain one. If `from_proxy`, it owes a PROXY header. */
void connections_add(struct connections *pool, int fd, const char *peer, SSL_CTX *tls,
                     bool from_proxy, mono_time now);

/* Takes over `fd`, which is the connection that the service's `dial` asked for. */
void connections_add_uplink(struct connections *pool, int fd, mono_time now);

/* Has the next connections_flush() look at it. It is the handle that the service knows. */
void connection_wake(struct connection *connection);

/* Writes to the woken, and closes the overdue. Returns true if the service may have more to do. */
bool connections_flush(struct connections *pool, mono_time now);

/* When connections_flush() next has work. */
mono_time connections_next_deadline(const struct connections *pool);

/* Before an exit: closes those that the service does not have, once they are owed nothing. Returns
 * when to call it again. */
mono_time connections_hurry(struct connections *pool, mono_time now);

#endif
