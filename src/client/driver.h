/*
 * Shares the connection among threads, without a thread of its own for I/O, which would cost every
 * call two switches. At most one thread at a time is the driver: it polls, with the mutex released,
 * and hands out all the answers. Other callers sleep as followers. A driver that has its own answer
 * hands over to a follower, or else to the renewer, so no open call is ever left unattended.
 *
 * Everything here needs the client's mutex.
 */
#ifndef CLIENT_DRIVER_H
#define CLIENT_DRIVER_H

#include "client/client.h"

/* How long the renewer leaves the connection to a caller who may be about to call again. */
#define DRIVER_LINGER (10 * MILLISECOND)

/* A call that a thread waits for. */
struct caller {
    struct call call;
    const struct picket_canceller *canceller;
    bool wants_json;

    char *body; /* a copy of the answer's, to free() */
    struct answer answer;
    uint64_t connection; /* that brought the answer */

    struct picket *client;
    mono_time started_at;
    mono_time contact_by; /* it gives up then, if no server has been heard since the start */
    bool answered;
    bool following;
    pthread_cond_t wake;
    TAILQ_ENTRY(caller) among_followers;
};

/* These two need no mutex. They return false, having recorded a bad argument. */
bool caller_init(struct caller *caller, struct picket *client, int64_t wait_ms, int64_t timeout_ms);
bool caller_set_canceller(struct caller *caller, const struct picket_canceller *canceller);

/*
 * Submits the call and waits until `answer` is filled. If that was made up, after a timeout or a
 * cancellation, the call is still pending: withdraw or transfer it, then call driver_hand_over().
 */
void driver_await(struct caller *caller);

/* Does all of that for a request that leaves nothing to clean up. */
void driver_call(struct caller *caller, struct text request);

/* Polls once, until `until` at the latest, without the mutex meanwhile. Nobody else may drive. */
void driver_step(struct picket *client, mono_time until);

/* Sends what is waiting, and sees that some thread will read the replies. */
void driver_hand_over(struct picket *client);

#endif
