/*
 * What the store asks of Redis, and what it hears back. The driver in src/redis carries these to a
 * real server and the simulator to a model of one. Neither holds any lock or leadership logic.
 */
#ifndef STORE_MESSAGES_H
#define STORE_MESSAGES_H

#include "base/limits.h"
#include "base/text.h"

/* The head of the hash picket:{NAMESPACE}:state. */
#define FIELD_FORMAT "format"
#define FIELD_POSITION "position"
#define FIELD_LEADER "leader"
#define FIELD_ROSTER "roster"

/* Its other fields are the entries of the log: this prefix, and the entry's number. */
#define FIELD_ENTRY "log:"

/* No call writes or deletes more fields than this, besides those of the head. */
#define CALL_CHANGES_MAX 1000

/* A read of the log takes no further entry once it has this many, or this many bytes. */
#define READ_ENTRIES_MAX 1000
#define READ_BYTES 200000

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
    uint64_t full_syncs;                 /* sync_full; only a topology check fills it in */
    bool online;                         /* of a replica: WAIT can count it */
    bool salvaged; /* of the private Redis, in a call's reply: it once lost data to damage */
};

enum redis_kind {
    REDIS_SINGLE,
    REDIS_PRIVATE,
    REDIS_URL_LIST,
    REDIS_SENTINELS,
    REDIS_CLUSTER,
};

struct sentinel_facts {
    size_t count;
    size_t answering;
    bool withhold;       /* an ACL hides the other Sentinels */
    duration down_after; /* zero if unknown */
    duration least_ttl;  /* with which a holder outlasts a failover */
};

#define PRODUCT_SIZE 40

struct redis_facts {
    struct redis_node primary;
    struct redis_node replicas[REDIS_REPLICAS_MAX]; /* only a topology check fills in their ids */
    size_t replica_count;                           /* those listed above */
    size_t unlisted_replicas;                       /* those that did not fit */
    bool replicas_share_address;
    bool clustered;

    /* Only a topology check fills in the rest. */
    bool remote;          /* the daemon reaches it beyond loopback */
    bool synced;          /* known to sync every write before its reply */
    size_t named_nodes;   /* the primary and replicas, by the Sentinels, list or cluster; or zero */
    uint64_t used_memory; /* in bytes, without what Redis does not count against its limit */
    uint64_t max_memory;  /* zero for no limit */
    bool evicts;          /* at that limit it drops keys, rather than refuse writes */

    /* No decision rests on these. They are for telling an operator. */
    enum redis_kind kind;
    char product[PRODUCT_SIZE]; /* such as "Valkey 9.1.0"; may be empty */
    wall_time wall_clock;       /* as it answered; zero if unknown */
    duration clock_lead;        /* of the daemon's wall clock over that */
    wall_time certificate_ends; /* zero without TLS */
    struct sentinel_facts sentinels;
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
     * A Redis that is out of memory refuses a call only if this is set. It takes the others all
     * the same, since leases can be dropped only by writing.
     */
    bool needs_room;

    /*
     * Return the head, and follow the call with INFO. Such a call must not fail merely because
     * Redis has forgotten the script.
     */
    bool inspect;
    uint64_t read_from; /* with `inspect`, unless zero: also return the log from this entry on */
    unsigned acks;      /* if not zero, follow it with WAIT for this many, and only then INFO */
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
    bool full; /* the guards matched, there was something to write, and Redis is out of memory */

    /* Only after `read_from`. They stop at the first missing one, or at the limits above. */
    const struct text *entries;
    size_t entry_count;
};

/* One page of HSCAN over the fields that start with a digit: the leases of format 1. */
struct scan_reply {
    uint64_t cursor;
    const struct text *items; /* field, value, field, value... */
    size_t item_count;
};

enum confirmation {
    PRIMARY_CONFIRMED,

    /* Too few Sentinels answered, and none of those named another primary. */
    PRIMARY_UNCONTESTED,
    PRIMARY_UNCONFIRMED,
};

struct topology_report {
    enum confirmation confirmation;
    const struct redis_facts *facts; /* NULL if UNCONFIRMED */
    const char *why;                 /* unless CONFIRMED: the cause, for an operator */
};

/*
 * The way to Redis. Each function copies what it needs and never calls back before it returns.
 * Calls and scans travel on one connection to the primary, several at a time, and are answered in
 * order. Any error or timeout ends that connection, and with it all that is outstanding.
 */
struct store_driver {
    void *context;
    void (*call)(void *context, const struct store_call *call);
    void (*scan)(void *context, uint64_t cursor);

    /*
     * Confirms, by questions sent after this moment, that the connected Redis is still the primary
     * according to whatever names it, and gathers all the facts. It runs beside calls and scans,
     * one at a time, and always ends in store_topology_checked() or store_redis_down(). An answer
     * that names another primary ends the connection.
     */
    void (*check_topology)(void *context);
};

/* The driver reports to the store through these. Replies are borrowed for the call. */

struct store;

void store_redis_up(struct store *store, mono_time now);

/* Also for a failed attempt to connect. `why` tells an operator the cause, and is copied. */
void store_redis_down(struct store *store, const char *why, mono_time now);

void store_called(struct store *store, const struct call_reply *reply, mono_time now);
void store_scanned(struct store *store, const struct scan_reply *reply, mono_time now);
void store_topology_checked(struct store *store, const struct topology_report *report,
                            mono_time now);

#endif
