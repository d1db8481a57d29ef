/* What is stored besides leases: the head of the state hash, and each daemon's witness file. */
#ifndef STORE_RECORDS_H
#define STORE_RECORDS_H

#include "base/buffer.h"
#include "store/quorum.h"

/* Of everything in Redis and in the state directory. A newer one is refused. */
#define STORED_FORMAT 1

#define ROSTER_MAX 32

typedef uint64_t daemon_id;

/*
 * Which leases a copy of the state holds. A table is one daemon's unbroken spell of serving, named
 * by the epoch in which it began. Its revision rises with each commit that changes a lease.
 */
struct version {
    token table;
    uint64_t revision;
};

/* Some table was served, but nothing more is known of it. */
#define UNKNOWN_VERSION ((struct version){1, 0})

static inline bool version_before(struct version a, struct version b)
{
    return a.table < b.table || (a.table == b.table && a.revision < b.revision);
}

/* Rewritten by every commit, and compared by the next. */
struct position {
    token epoch;
    uint64_t sequence;
    lease_time clock;
    struct version version;
    token last_token; /* the counter's value, in case that key is evicted */
};

/* Identifies one unbroken history of one Redis process. */
struct history {
    char address[ADDRESS_TEXT_MAX + 1];
    char run_id[REDIS_ID_SIZE];
    char replid[REDIS_ID_SIZE];
    bool synced; /* it syncs every write, and has no replica that could replace it */
};

struct leader_record {
    daemon_id daemon;
    char address[ADDRESS_TEXT_MAX + 1];
    bool resigned;
    bool incomplete;       /* the leases in the hash must not be loaded */
    lease_time not_before; /* if incomplete, when grace ends; zero until it has begun */
    duration max_ttl;      /* the largest that is still in force */
    struct history history;
    struct quorum quorum;
};

/* What one daemon knows. It reports this on the roster, and saves it in its state directory. */
struct testimony {
    daemon_id daemon;
    token led;           /* the last epoch in which it set out to serve */
    struct version seen; /* the newest that it knows to have reached Redis */
    token last_token;
    duration max_ttl;
    unsigned majority_acks; /* the replicas that a commit must reach, by the newest record seen */
};

struct member {
    struct testimony testimony;
    token answers;  /* the epoch that Redis showed when it wrote this */
    uint64_t beats; /* changes with each report */
};

struct roster {
    struct member members[ROSTER_MAX];
    size_t count;
};

struct witness {
    struct testimony testimony;
    uint64_t redis_key;  /* the Redis that the testimony is about */
    token stopped_epoch; /* with `stopped_sequence`, where a clean stop left Redis */
    uint64_t stopped_sequence;
};

/* Each writer appends. Each reader returns false for missing or damaged text. */

void position_write(struct buffer *out, const struct position *position);
bool position_read(struct text text, struct position *position);

void leader_record_write(struct buffer *out, const struct leader_record *record);
bool leader_record_read(struct text text, struct leader_record *record);

void roster_write(struct buffer *out, const struct roster *roster);
bool roster_read(struct text text, struct roster *roster); /* an empty roster is valid */
const struct member *roster_find(const struct roster *roster, daemon_id daemon);
void roster_remove(struct roster *roster, daemon_id daemon);

/* Adds or replaces. A full roster loses the member that has gone longest without a report. */
void roster_put(struct roster *roster, const struct member *member);

void witness_write(struct buffer *out, const struct witness *witness);

/* Returns NULL, or what is wrong with the text. */
const char *witness_read(struct text text, struct witness *witness);

#endif
