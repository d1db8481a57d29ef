/*
 * One connection's state and life cycle, and its place in the pool's lists. Only src/server uses
 * it.
 *
 * A connection is opening, perhaps shakes hands, is served, and lingers until its peer closes. It
 * can be destroyed in any phase. server/admission.h drives the first two phases and
 * server/serving.h the third; server/pool.h calls them both.
 */
#ifndef SERVER_CONNECTION_H
#define SERVER_CONNECTION_H

#include <event2/event.h>
#include <event2/event_struct.h>
#include <sys/queue.h>

#include "base/heap.h"
#include "base/throttle.h"
#include "os/transport.h"
#include "os/yield.h"
#include "service/service.h"

/* How long a finished client has to take its last replies and close. */
#define FAREWELL_TIME (5 * SECOND)

/*
 * How a socket is watched while input is left in it. EV_READ is needed too: libevent reports a
 * reset only as EV_READ or EV_WRITE, and would spin on a socket that is watched for EV_CLOSED
 * alone.
 */
#define ON_EDGE (EV_READ | EV_CLOSED | EV_ET)

TAILQ_HEAD(connection_queue, connection);

/* A connection that has sent a request or two is brief, and goes first; see server/pool.h. */
enum lane {
    LANE_BRIEF,
    LANE_BULKY,
    LANE_TOTAL,
};

#define BRIEF_SIZE 512

/* Each is counted apart. */
enum group {
    GROUP_CLIENTS,
    GROUP_EXCESS, /* over the clients' limit, and open to be told so, unless they are links */
    GROUP_DOWNLINKS,
    GROUP_UPLINKS, /* the service keeps one, but an earlier one may still be closing */
    GROUP_COUNT,
};

struct connection_list {
    struct connection_queue members; /* the oldest first */
    size_t count;
};

/* What all connections share. */
struct pool {
    struct event_base *base;
    event_callback_fn on_event; /* its context is the connection */
    struct service *service;
    struct connection_list groups[GROUP_COUNT];
    struct connection_list woken[LANE_TOTAL];
    struct connection_list put_off[LANE_TOTAL]; /* they have events that are yet to be handled */
    struct heap deadlines;
    size_t limit;             /* of GROUP_CLIENTS */
    unsigned handshake_steps; /* in this pass */
    unsigned endings;         /* steps toward closing, since the flush last looked */
    struct yielder yielder;
    uint64_t reads; /* and writes, that moved any bytes */
    uint64_t writes;
    mono_time busy_since; /* the first event of this pass, or FOREVER */
    mono_time read_at;    /* the latest event's time */
    uint64_t accepted;
    uint64_t refused;
    uint64_t failed_handshakes;
    struct throttle limit_warnings;
    struct throttle header_warnings;
    struct throttle handshake_warnings;
    char input[CLIENT_READ_MAX];
};

enum phase {
    /*
     * Its first bytes are awaited. If it needs neither a header nor TLS it is a client meanwhile,
     * so that the service counts it, times it out and ends it, even if it never speaks.
     */
    PHASE_OPENING,

    PHASE_HANDSHAKE,
    PHASE_SERVING,

    /*
     * Everything is written, and input is discarded until the peer closes. Closing with input
     * unread would send a reset, which can destroy replies that are still on their way.
     */
    PHASE_LINGERING,
};

struct connection {
    struct pool *pool;
    struct client *client; /* while serving, and perhaps while opening */
    struct transport transport;
    enum phase phase : 8;
    enum group group : 8;
    short watched;
    short put_off; /* the events that it has yet to handle */
    enum lane put_off_lane : 8;
    enum lane woken_lane : 8;
    enum lane lane : 8; /* by its last read */
    bool is_muted;      /* its event is deleted until it is taken up */
    bool is_web;        /* it came to the listener for HTTP */
    bool lacks_memory;  /* that, and not their number, has put it among the excess */
    bool owes_header;
    bool undecided; /* the bytes that were peeked at are too few */
    bool woken;
    bool paused;         /* input came that the client had no room for */
    bool blocked;        /* the socket took less than was offered */
    bool read_blocked;   /* TLS must write before it can read on */
    bool input_buffered; /* inside TLS */
    bool input_ended;
    char *peer; /* only until it is served */
    struct deadline deadline;
    TAILQ_ENTRY(connection) in_group;
    TAILQ_ENTRY(connection) in_woken;
    TAILQ_ENTRY(connection) in_put_off;
    struct event event;
};

static inline bool connection_is_link(const struct connection *connection)
{
    return connection->group == GROUP_DOWNLINKS || connection->group == GROUP_UPLINKS;
}

/* Whether the clients' connections, with so many more, could take more than they may. */
bool connections_lack_memory(const struct pool *pool, bool with_tls, size_t newcomers);

/* Takes over `fd`. The connection is opening, and is not yet watched. */
struct connection *connection_new(struct pool *pool, int fd, enum group group);

/* Closes it at once, whatever it is owed, and frees it. */
void connection_destroy(struct connection *connection, mono_time now);

/* Ends its output, and waits for the peer to close. It may be destroyed at once. */
void connection_linger(struct connection *connection, mono_time now);

/* Handles an event while it lingers. It may be destroyed. */
void connection_discard_input(struct connection *connection);

/* One that is still over the limit when it leaves its opening is counted as refused. */
void connection_enter_phase(struct connection *connection, enum phase phase, mono_time now);

/* The service forgets it, but the socket stays open. */
void connection_free_client(struct connection *connection, mono_time now);

/* Returns false if the connection had to be destroyed. */
bool connection_watch(struct connection *connection, short events, mono_time now);

/* Never puts off an earlier deadline. */
void connection_close_by(struct connection *connection, mono_time at);

/* Has the next pool_flush() look at it. It is the handle that the service knows. */
void connection_wake(struct connection *connection);
void connection_unwake(struct connection *connection);

/* Joins the back of the pool's `put_off`. */
void connection_put_off(struct connection *connection, short events, enum lane lane);

/* Leaves it. Returns the events, or zero if the connection had to be destroyed. */
short connection_take_up(struct connection *connection);

void connection_change_group(struct connection *connection, enum group group);

/* NULL if the group is empty. The younger ones follow through `in_group`. */
struct connection *connection_oldest(const struct pool *pool, enum group group);

/* The time of an event. It also marks the pool as busy since then. */
mono_time connection_read_clock(struct pool *pool);

#endif
