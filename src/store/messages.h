/*
 * What the store asks of Redis, and what it hears back. The link in src/redis carries these to a
 * real server and the simulator to a model of one. Neither holds any lock or leadership logic.
 */
#ifndef STORE_MESSAGES_H
#define STORE_MESSAGES_H

#include "base/limits.h"
#include "base/text.h"

/* The fields of picket:{NAMESPACE}:state that are not leases. A lease's field is its token. */
#define FIELD_FORMAT "format"
#define FIELD_POSITION "position"
#define FIELD_LEADER "leader"
#define FIELD_ROSTER "roster"

/* No call has more changes to leases than this, besides the four fields above. */
#define CALL_CHANGES_MAX 1000

/* How long WAIT may take. */
#define REPLICA_WAIT_TIME (500 * MILLISECOND)

#define REDIS_ID_SIZE 41
#define REDIS_REPLICAS_MAX 8

/* What INFO says of one Redis process. An unknown id is empty. No text holds a blank. */
struct redis_node {
    char address[ADDRESS_TEXT_MAX + 1]; /* host:port, spelled as a primary's INFO lists a replica */
    char run_id[REDIS_ID_SIZE];
    char replid[REDIS_ID_SIZE];
    char previous_replid[REDIS_ID_SIZE]; /* master_replid2; empty for all zeros */
    uint64_t full_syncs;                 /* sync_full; only a survey fills it in */
    bool online;                         /* of a replica: WAIT can count it */
};

struct redis_facts {
    struct redis_node primary;
    struct redis_node replicas[REDIS_REPLICAS_MAX]; /* only a survey fills in their ids */
    size_t replica_count;                           /* those listed above */
    size_t unlisted_replicas;                       /* those that did not fit */
    bool clustered;
    bool synced; /* known to sync every write before its reply; only a survey fills it in */
};

/* A value that a call insists on. Empty text stands for a missing key or field. */
struct guard {
    bool checked;
    struct text value;
};

/*
 * One atomic call of the script. If every checked guard matches, it does these in order: INCRBY
 * (if `increment` or `wipe`), delete the whole hash (if `wipe`), HSET, HDEL. Otherwise it writes
 * nothing. A call with nothing to write is a read.
 */
struct store_call {
    struct guard position;
    struct guard counter;
    struct guard roster;
    uint64_t increment;
    bool wipe;
    const struct text *writes; /* field, value, field, value... */
    size_t write_count;        /* texts, so twice the fields */
    const struct text *deletes;
    size_t delete_count;

    /*
     * Return the head, and follow the call with INFO. Such a call must not fail merely because
     * Redis has forgotten the script.
     */
    bool inspect;
    unsigned acks; /* if not zero, follow it with WAIT for this many, and only then INFO */
};

/* The counter and the four fields, as they are after the call. Missing ones are empty. */
struct store_head {
    struct text counter;
    struct text format;
    struct text position;
    struct text leader;
    struct text roster;
};

struct call_reply {
    bool applied;
    struct store_head head;          /* only after `inspect` */
    const struct redis_facts *facts; /* only after `inspect` or `acks` */
    unsigned acks;                   /* what WAIT counted */
};

/* One page of HSCAN over the state hash. */
struct scan_reply {
    uint64_t cursor;
    const struct text *items; /* field, value, field, value... */
    size_t item_count;
};

/*
 * The way to Redis. Each function copies what it needs and never calls back before it returns.
 * Calls and scans travel on one connection to the primary, several at a time, and are answered in
 * order. Any error or timeout ends that connection, and with it all that is outstanding.
 */
struct store_link {
    void *context;
    void (*call)(void *context, const struct store_call *call);
    void (*scan)(void *context, uint64_t cursor);

    /*
     * Confirms, by questions sent after this moment, that the connected Redis is still the primary
     * according to whatever names it, and gathers all the facts. It runs beside calls and scans,
     * one at a time, and always ends in store_surveyed() or store_link_down().
     */
    void (*survey)(void *context);
};

/* The link reports to the store through these. Replies are borrowed for the call. */

struct store;

void store_link_up(struct store *store, mono_time now);

/* Also for a failed attempt to connect. `why` tells an operator the cause, and is copied. */
void store_link_down(struct store *store, const char *why, mono_time now);

void store_called(struct store *store, const struct call_reply *reply, mono_time now);
void store_scanned(struct store *store, const struct scan_reply *reply, mono_time now);

/* `facts` is NULL if the primary could not be confirmed. */
void store_surveyed(struct store *store, const struct redis_facts *facts, mono_time now);

#endif
