/* One connection's state, for this folder only: its user, its limits, and its calls. */
#ifndef FRONT_CLIENT_H
#define FRONT_CLIENT_H

#include "base/throttle.h"
#include "front/buffers.h"
#include "front/front.h"
#include "front/logins.h"
#include "front/replies.h"

/* Why a client's next request stays unread. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_TURN,    /* none any more: it is in the `runnable` queue */
    OBSTACLE_PENALTY, /* an AUTH has failed, or must wait for that of another connection */
    OBSTACLE_ROOM,    /* too many replies are owed or unsent */
};

enum input_state {
    INPUT_OPEN,
    INPUT_HUNG_UP,   /* more may arrive, but nothing waits any longer */
    INPUT_ENDED,     /* what has arrived is still answered */
    INPUT_CUT,       /* the same, by this side's choice, so half a request is no error */
    INPUT_DISCARDED, /* nothing more is read */
};

struct front_client {
    struct front *front;
    void *handle;
    LIST_ENTRY(front_client) in_front;

    struct account *account;         /* NULL while it has no access */
    struct relayed_session *session; /* opened for its first request to a core */
    char *default_owner;             /* from CLIENT SETNAME, or NULL */
    mono_time auth_deadline;
    unsigned revision; /* the front's, when it was last reviewed */

    struct buffer input;
    enum input_state input_state;
    mono_time arrival; /* of the latest input, so never before a request's real arrival */
    bool has_spoken;
    bool backlogged; /* its input has been held up for room, and is not yet all read */
    size_t work;     /* of this turn, in plain requests */

    enum obstacle obstacle;
    TAILQ_ENTRY(front_client) in_queue;
    mono_time blocked_until;
    struct deadline timer;
    struct call *penalized;      /* the failed AUTH, which is answered at `blocked_until` */
    mono_time login_waits_since; /* zero unless its AUTH waits for that of another connection */

    struct replies replies;
    struct buffer_use use;
    size_t outside_size; /* what the host has buffered for it */
    bool is_dropped;
    char peer[];
};

struct front {
    struct front_host host;
    struct users *users;
    struct relay relay;
    struct call_pool pool;
    mono_time now; /* as of the latest call from outside */
    bool closed;

    /* A reload, or closing, reaches a few clients in each pass, and any that speaks meanwhile. */
    unsigned revision;
    struct front_client *next_to_review;
    struct users *old_users; /* until a reload has reached them all */

    LIST_HEAD(, front_client) clients;
    TAILQ_HEAD(, front_client) runnable;
    struct heap timers;
    struct front_totals totals;
    struct buffers buffers;
    struct throttle eviction_warnings; /* about clients that were closed for their buffers */
    struct logins logins;
    struct throttle auth_warnings;
    struct frame frame; /* the request in hand */
};

struct allowance {
    size_t request_size;
    size_t pipelined;
    size_t unsent_size;
};

const struct allowance *client_allowance(const struct front_client *client);
bool client_is_within_allowance(const struct front_client *client);

/* Whether it may send another request: any, or with `as_holder` one that keeps or ends a lease. */
bool client_has_room(const struct front_client *client, bool as_holder);

/* Its buffers may have changed. */
void client_recount(struct front_client *client);

static inline void client_wake(const struct front_client *client)
{
    client->front->host.wake(client->front->host.context, client->handle);
}

/* Leaves its next request unread, or with OBSTACLE_TURN has it read in the next tick. */
void client_block(struct front_client *client, enum obstacle obstacle, mono_time until);

/* Some replies have left the queue or the output, or have joined them. */
void client_review_room(struct front_client *client);

/* Sends a call that has its request to the core. */
void client_submit(struct front_client *client, struct call *call);

/* Sends the reply of a call that has its result. */
void client_answer(struct front_client *client, struct call *call);

/* Ends the waits with that tag, without its `@`. Returns how many waits it looked at. */
size_t client_cancel(struct front_client *client, struct text tag);

/* Moves the input on to `state`, never back, and ends the client's waits. */
void client_close_input(struct front_client *client, enum input_state state);

/* Ends the waits and keeps that `account`, which may be NULL, does not allow. */
void client_set_account(struct front_client *client, struct account *account);

/* Forgets everything that the client is owed. */
void client_drop(struct front_client *client);

/* The relay's events. `context` is the front. */
void client_call_waiting(struct relayed_job *job);
void client_call_done(void *context, struct relayed_job *job, mono_time now);

#endif
