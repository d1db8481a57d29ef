/*
 * Carries jobs to whichever core leads, and keeps each until it has a result.
 *
 * When the leader changes, every open job is sent again, oldest first and with its age, so that the
 * queues form again in the same order. An ACQUIRE has an id or a stamp, by which the new leader
 * finds a grant that the old one made. The few requests that cannot be repeated safely fail
 * instead. A long replay takes several passes, and meanwhile a session with little to replay does
 * not wait for the others'.
 *
 * An ACQUIRE that fails for want of a leader may have been granted all the same. If it asked for
 * `keep`, a pin or a minimum hold, a lease that its client knows nothing of would then outlast its
 * TTL. So it leaves a cleanup, which the relay takes to each core until one has dealt with it.
 */
#ifndef FRONT_RELAY_H
#define FRONT_RELAY_H

#include "core/backend.h"

struct relayed_job {
    struct job job;
    mono_time read_at; /* no earlier than the request really arrived */
    mono_time sent_at;
    bool orphaned;   /* nobody is left to answer */
    bool is_unsent;  /* to the present backend */
    bool is_cleanup; /* the relay's own */
};

struct relay_events {
    void *context;
    void (*waiting)(struct relayed_job *job);
    void (*done)(void *context, struct relayed_job *job, mono_time now);
};

struct relay {
    const struct backend *backend;
    struct relay_events events;
    struct job_list jobs; /* in the order in which they were sent */
    struct job_list unsent;
    LIST_HEAD(, relayed_session) sessions;
    uint64_t serial; /* starts at random; numbers sessions and jobs */
    bool stamps;     /* another core may come to lead */
};

struct relayed_session;

void relay_init(struct relay *relay, const struct backend *backend,
                const struct relay_events *events, uint64_t random, bool stamps);

/* Ends every job as dropped. Release every session first. */
void relay_drop_all(struct relay *relay, mono_time now);

/* Moves every session and job to `backend`, which may be the one that has them. */
void relay_switch(struct relay *relay, const struct backend *backend, mono_time now);

/* Sends some more of the jobs that a switch has left unsent. */
void relay_replay(struct relay *relay, mono_time now);

/* The backend may be able to serve now, though it is the same one. */
void relay_send_cleanups(struct relay *relay, mono_time now);

struct relayed_session *relay_open(struct relay *relay, struct account *account, const char *peer);
void relay_update(struct relayed_session *session, struct account *account, bool drop_keeps,
                  mono_time now);
void relay_pause(struct relayed_session *session, bool paused, mono_time now);

/* The session is closed once its jobs are done. */
void relay_release(struct relayed_session *session, mono_time now);

/* Takes a job with its request, whose texts it keeps, and `read_at`. */
void relay_submit(struct relayed_session *session, struct relayed_job *job, mono_time now);
void relay_cancel(struct relayed_job *job, unsigned cancellation, mono_time now);

/* The request that takes back a grant of which nobody has heard. It points into `names`. */
struct request relay_withdrawal(struct text names, token granted);

#endif
