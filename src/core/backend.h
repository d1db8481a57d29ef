/*
 * How requests reach a core: this daemon's own, or the leader's over a link.
 *
 * A session is one user on one connection, and a job is one of its requests until it has a result.
 * Their memory is the caller's. A session's jobs take effect in the order of their submission.
 */
#ifndef CORE_BACKEND_H
#define CORE_BACKEND_H

#include <sys/queue.h>

#include "base/heap.h"
#include "base/table.h"
#include "core/account.h"
#include "core/request.h"

#define SESSION_WAITS_MAX 10000

/* A session's reports wait while this much is held for it. */
#define SESSION_HELD_SIZE_MAX ((size_t)256 * 1024)

enum memory_level {
    MEMORY_ENOUGH,
    MEMORY_FULL,      /* no lease or wait is added */
    MEMORY_EXHAUSTED, /* no lease grows either, and connections are rationed */
};

/* Requests of holders, which go before those that ask for a lock. */
static inline bool verb_keeps_a_lease(enum verb verb)
{
    return verb == VERB_RENEW || verb == VERB_RELEASE || verb == VERB_RECLAIM;
}

/* How far a REVOKE of many holders has come. */
struct revoke_progress {
    token newest; /* later grants are not meant; zero until it has begun */
    token next;
    size_t count;
    lease_time free_at;
};

struct job {
    struct session *session;
    uint64_t id; /* among its front's */
    struct request request;
    struct buffer texts; /* the request's */
    struct result result;
    bool started; /* a backend may have carried it out */

    TAILQ_ENTRY(job) in_owner;
    struct table_entry by_id; /* for either end of a link */

    /* The backend's. */
    enum {
        JOB_QUEUED,
        JOB_WAITING,
        JOB_LEAVING, /* its wait is cancelled, but others' were first */
        JOB_HELD,
        JOB_READY
    } stage;
    TAILQ_ENTRY(job) in_stage;
    TAILQ_ENTRY(job) in_session;
    mono_time received_at;
    uint64_t ticket;
    size_t weight;
    struct wait *wait;
    bool is_unsent;
    bool has_acted; /* it has asked something of the store, and is run again for the answer */
    struct revoke_progress revoked;
};

TAILQ_HEAD(job_list, job);

struct session_events {
    /*
     * It has joined a queue, or watches a lease, and its request's `mark` and `wait` are up to
     * date. This may come from within `submit`.
     */
    void (*waiting)(struct job *job, mono_time now);

    /* The job has its result, and is the caller's again. No call into the backend is under way. */
    void (*done)(struct job *job, mono_time now);
};

/* What a session's queued jobs wait for. */
enum session_hold {
    HOLD_NONE,
    HOLD_TURN,   /* nothing any more */
    HOLD_STORE,  /* a leader, or Redis */
    HOLD_GRACE,  /* the time from which reclaims are answered */
    HOLD_ROOM,   /* its client, to read its replies */
    HOLD_REPORT, /* a pass that has time for a costly job */

    /* Room in the next commit, in one of the lanes of core/turns.h. */
    HOLD_LIGHT_HOLDER,
    HOLD_HEAVY_HOLDER,
    HOLD_LIGHT_ASKER,
    HOLD_HEAVY_ASKER,
};

#define HOLD_COUNT (HOLD_HEAVY_ASKER + 1)

struct session {
    const struct session_events *events;
    session_key key; /* random; the same on every core that it is opened on */
    struct account *account;
    const char *peer;

    /* If this points at true, it is about to be detached: nothing more is run or granted for it. */
    const bool *is_cut_off;

    /* The backend's. */
    LIST_ENTRY(session) in_core;
    enum session_hold hold;
    TAILQ_ENTRY(session) in_hold;
    struct deadline timer;
    mono_time store_deadline; /* shared by all the jobs that wait for the store together */
    struct job_list queued;
    struct job_list jobs;
    struct origin *origin;
    size_t queued_count;
    size_t wait_count;
    size_t held_size;
    size_t held_weight;
    bool paused;
};

/* Whether its client keeps up with its results. */
static inline bool session_has_room(const struct session *session)
{
    return !session->paused && session->held_size < SESSION_HELD_SIZE_MAX;
}

struct backend {
    void *context;
    void (*open)(void *context, struct session *session, mono_time now);

    /* Its account has changed, though not its user. */
    void (*update)(void *context, struct session *session, bool drop_keeps, mono_time now);

    /* Its client is behind with reading, or no longer is. Reports wait meanwhile. */
    void (*pause)(void *context, struct session *session, bool paused, mono_time now);
    void (*submit)(void *context, struct job *job, mono_time now);

    /* Acts on the request's `cancellation`, which the caller has just set. */
    void (*cancel)(void *context, struct job *job, mono_time now);

    /* It has no jobs left, and its client is gone. */
    void (*close)(void *context, struct session *session, mono_time now);

    /*
     * Gives back the session and its jobs, which get no result. They may come again, here or on
     * another core, so its grants stay, and what it keeps and its places in queues wait for it.
     */
    void (*detach)(void *context, struct session *session, mono_time now);

    /* The same for one job, so that a session with many can be detached over several passes. */
    void (*take_back)(void *context, struct job *job, mono_time now);
};

/* In a table that has jobs by the hash_number() of their ids. */
struct job *job_find(const struct table *jobs, uint64_t id);

/* Frees its buffers, or with `to_reuse` only those that have grown large. */
void job_trim(struct job *job, bool to_reuse);

#endif
