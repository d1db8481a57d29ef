/* The state that the files of this folder share. Nothing outside the folder includes it. */
#ifndef SERVICE_STATE_H
#define SERVICE_STATE_H

#include "base/heap.h"
#include "protocol/frame.h"
#include "service/access.h"
#include "service/audit_queue.h"
#include "service/contention.h"
#include "service/history.h"
#include "service/metrics.h"
#include "service/reply.h"
#include "service/service.h"
#include "service/throttle.h"

/* Work is counted in plain requests. A client that has had a turn's worth lets the others go. */
#define TURN_WORK 1024

/* Why a client's next request stays unread. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_TURN,    /* none any more: it is in the service's `runnable` queue */
    OBSTACLE_STORE,   /* it is in the `stalled` queue, until `blocked_until` at most */
    OBSTACLE_GRACE,   /* it is in the `early` queue, until `blocked_until` at most */
    OBSTACLE_PENALTY, /* a failed AUTH, until `blocked_until` */
    OBSTACLE_ROOM,    /* too many replies are unsent */
};

enum input_state {
    INPUT_OPEN,
    INPUT_HUNG_UP,   /* more may arrive, but nothing waits any longer */
    INPUT_ENDED,     /* what has arrived is still answered */
    INPUT_CUT,       /* the same, by this side's choice, so half a request is no error */
    INPUT_DISCARDED, /* nothing more is read */
};

struct client {
    struct service *service;
    void *handle;
    LIST_ENTRY(client) in_service;

    const struct account *account; /* NULL while it has no access */
    struct origin *origin;         /* made for its first lease */
    struct keeper keeper;
    mono_time auth_deadline;

    struct buffer input;
    enum input_state input_state;
    mono_time arrival; /* of the latest input, so never before a request's real arrival */
    bool has_spoken;
    size_t work;

    enum obstacle obstacle;
    TAILQ_ENTRY(client) in_queue;
    mono_time blocked_until;
    struct deadline timer;
    mono_time store_deadline; /* shared by all the requests that wait for the store together */
    bool overflowed;          /* some of those are still in the socket */
    bool begun;               /* the request that stays unread has had its first effect */

    struct reply_queue replies;
    char peer[];
};

TAILQ_HEAD(client_queue, client);

struct service {
    struct service_host host;
    struct locks *locks;
    struct store *store;
    char *namespace;
    unsigned database;
    duration default_ttl;
    duration max_ttl;
    struct accounts *accounts;

    mono_time now; /* as of the latest call from outside */
    mono_time started;
    bool leading;
    bool stopping;

    LIST_HEAD(, client) clients;
    size_t client_count;
    struct client_queue runnable;
    struct client_queue stalled;
    struct client_queue early; /* holders that came in the first moments of a grace period */
    size_t extra_work;         /* what all clients together have been charged in this pass */
    struct heap timers;
    struct reply_desk desk;

    struct history *history;
    struct contention *contention;
    struct metrics metrics;
    bool auditing;
    struct audit_queue audit;
    struct throttle expiry_warnings;
    struct throttle auth_warnings;

    struct frame frame;   /* the request in hand */
    struct buffer report; /* its JSON */
};

static inline lease_time service_clock(const struct service *service)
{
    return store_clock(service->store, service->now);
}

static inline void client_wake(const struct client *client)
{
    client->service->host.wake(client->service->host.context, client->handle);
}

/* For a request that costs more than a plain one. */
static inline void client_charge(struct client *client, size_t work)
{
    client->work += work;
    client->service->extra_work += work;
}

void service_log(const struct service *service, enum log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Leaves the request in hand unread, or with OBSTACLE_TURN has it read in the next tick. */
void client_block(struct client *client, enum obstacle obstacle, mono_time until);

/* Takes a turn at the requests that were left unread. */
void client_resume(struct client *client);
void client_timer_fired(struct client *client);

/* Some replies have left the queue or the output. */
void client_made_room(struct client *client);

/* Moves the input on to `state`, never back, and cancels the client's waits. */
void client_close_input(struct client *client, enum input_state state);

/* Ends the waits and keeps that `account`, which may be NULL, does not allow. */
void client_set_account(struct client *client, const struct account *account);

#endif
