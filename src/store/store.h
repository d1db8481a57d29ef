/*
 * Keeps the lock table in Redis, and decides when this daemon may serve from it.
 *
 * It pauses, resumes, loads and empties the table itself. The service above it makes requests of
 * the table only in STORE_SERVING, and holds each reply back until its ticket is confirmed.
 */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include "locks/locks.h"
#include "store/messages.h"

/* How long a request may wait for Redis, leaving room to answer within two seconds. */
#define STORE_PATIENCE (1900 * MILLISECOND)

/* The saved witness is always exactly this long, so that it is overwritten within one sector. */
#define WITNESS_SIZE 384

#define REPLICA_ACKS_AUTO (-1)

/* A place in the stream of changes. Tickets never decrease, and zero is always confirmed. */
typedef uint64_t ticket;

enum store_state {
    STORE_WAITING, /* starting, reconnecting, loading or proving: worth a short wait */
    STORE_STANDBY, /* another daemon leads */
    STORE_SERVING,
    STORE_GRACE,
    STORE_STOPPED, /* after store_stop(), or for good because of `problem` */
};

struct store_options {
    const char *address; /* what standbys tell clients while this daemon leads */
    duration max_ttl;
    duration switchover_time; /* how long a leader can go on using a primary that was replaced */
    int replica_acks;
    bool private_redis;  /* no other daemon can reach it, and nothing replaces it */
    uint64_t redis_key;  /* the same for as long as the configuration names the same Redis */
    struct text witness; /* as last saved; empty in a new state directory */
    uint64_t random;     /* becomes the daemon's id if there is no witness */
};

/* The world outside. None of these calls back into the store. */
struct store_host {
    struct store_link link;
    void *context;
    wall_time (*wall_clock)(void *context);

    /* Overwrites the witness in the state directory; if `durable`, syncs it before returning. */
    bool (*save)(void *context, struct text witness, bool durable);
    void (*log)(void *context, enum log_level level, const char *message);
};

struct store_events {
    void *context;

    /* Replies with tickets up to this one may leave. */
    void (*confirmed)(void *context, ticket through);

    /*
     * No reply that is still held back may ever leave. Straight after this, the table withdraws
     * their grants and settles every wait as UNAVAILABLE.
     */
    void (*abandoned)(void *context);
};

struct store_status {
    enum store_state state;
    bool leading;        /* it leads, or led until Redis went out of reach */
    bool in_touch;       /* Redis answers, and is confirmed as the primary */
    bool failed;         /* STOPPED because of `problem` */
    const char *leader;  /* in STANDBY, the leader's address */
    const char *problem; /* in WAITING, or when failed: why, for an operator */
    const char *proof;   /* in SERVING: why Redis was trusted, or NULL if it was not */
    duration grace_left; /* in GRACE */
    token epoch;
    token last_token;
    duration last_commit_time; /* during `confirmed`: from sending that commit to its reply */
    uint64_t commits;
    uint64_t takeovers;
    uint64_t repairs; /* rewrites of Redis from memory */
    uint64_t grace_periods;
};

/* Returns NULL, and a static message, if the witness is damaged or from a newer release. */
struct store *store_new(const struct store_options *options, const struct store_host *host,
                        const struct store_events *events, struct locks *locks, const char **error);
void store_free(struct store *store);

/* Sends whatever is due. Call it at the end of every pass; it returns when it next has work. */
mono_time store_tick(struct store *store, mono_time now);

enum store_state store_state(const struct store *store);

/* The texts are valid until the next call into the store. */
void store_status(const struct store *store, struct store_status *status, mono_time now);

/* The lease clock. It jumps only while the table is empty and paused. */
lease_time store_clock(const struct store *store, mono_time now);

/*
 * The ticket for a reply that was just decided. It covers every change so far, and a commit that
 * has not been sent yet. It may be called from the table's events.
 */
ticket store_ticket(struct store *store);

/* The longest TTL to grant now: max_ttl, or less until every standby has saved that value. */
duration store_ttl_limit(const struct store *store);

/*
 * The operator vouches that no earlier holder or absent Redis node matters: ends a grace period,
 * or else drops the nodes that hold up commits. Returns false if there was nothing to do; otherwise
 * the store is WAITING until it serves.
 */
bool store_resume(struct store *store, mono_time now);

/* Commits what is pending, resigns, and reaches STOPPED within seconds whatever Redis does. */
void store_stop(struct store *store, mono_time now);

#endif
