/*
 * The head of the state hash, which is everything in Redis but the log: the position, the leader's
 * record and the roster. Writers append, and readers return false for missing or damaged text.
 */
#ifndef STORE_RECORDS_H
#define STORE_RECORDS_H

#include "base/buffer.h"
#include "store/host.h"
#include "store/profile.h"
#include "store/quorum.h"

/* Of everything in Redis and in the state directory. A newer one is refused. */
#define STORED_FORMAT 2

/* The most standbys. */
#define ROSTER_MAX 32

#define VERSION_TEXT_SIZE 32

/* Lasts as long as a state directory. */
typedef uint64_t daemon_id;

/* Lasts as long as a process. */
typedef uint64_t process_id;

/* Orders the states of Redis. The revision rises with each commit that is more than a heartbeat. */
struct version {
    token epoch;
    uint64_t revision;
};

static inline bool version_before(struct version a, struct version b)
{
    return a.epoch < b.epoch || (a.epoch == b.epoch && a.revision < b.revision);
}

/*
 * A term is one daemon's unbroken service from one table. It is named by the epoch in which it
 * began, and zero means that none is known. This one stands for a term of which no more is known.
 */
#define SOME_TERM 1

/* What has become of the fields in which format 1 kept one lease each. */
enum old_fields {
    OLD_FIELDS_GONE,
    OLD_FIELDS_IN_USE, /* they come before the first entry */
    OLD_FIELDS_TO_DELETE,
};

/* Replaying the entries from `first` to just before `next` gives the table. */
struct log_extent {
    token id;        /* the epoch in which this log was begun */
    uint64_t oldest; /* entries from here to `first` are yet to be deleted */
    uint64_t first;
    uint64_t next;
    uint64_t sum;   /* of the last entry */
    uint64_t bytes; /* about what those from `first` on take in Redis */
    unsigned old_fields;
    bool incomplete; /* a repair has yet to write some leases */
};

/* Rewritten by every commit, and compared by the next. */
struct position {
    struct version version;
    uint64_t sequence;
    lease_time clock;
    token term;       /* the epoch in which the latest leader began to grant; see leader.c */
    token last_token; /* the counter's value, in case that key is evicted */
    struct log_extent log;
};

/* Identifies one unbroken history of one Redis process. */
struct redis_history {
    char address[ADDRESS_TEXT_MAX + 1];
    char run_id[REDIS_ID_SIZE];
    char replid[REDIS_ID_SIZE];
    bool synced; /* it syncs every write, and has no replica that could replace it */
};

/* The settings that decide how long a grace period is. */
struct time_limits {
    duration max_ttl;
    duration switchover;
};

static inline struct time_limits longer_limits(struct time_limits a, struct time_limits b)
{
    return (struct time_limits){time_max(a.max_ttl, b.max_ttl),
                                time_max(a.switchover, b.switchover)};
}

static inline bool limits_cover(struct time_limits a, struct time_limits b)
{
    return a.max_ttl >= b.max_ttl && a.switchover >= b.switchover;
}

struct grace {
    bool on;
    bool owed; /* for leases from another Redis, which no daemon's memory has */

    /* Zero until it has begun, which is once the claim is answered. */
    lease_time reclaims_from;
    lease_time ends;
};

struct heir_list {
    daemon_id daemons[ROSTER_MAX];
    size_t count;
};

bool heir_list_has(const struct heir_list *list, daemon_id daemon);

struct leader_record {
    daemon_id daemon;
    process_id process;
    char address[ADDRESS_TEXT_MAX + 1];
    char spare_address[ADDRESS_TEXT_MAX + 1];
    char link_secret[2 * LINK_SECRET_SIZE + 1]; /* in hexadecimal */
    bool resigned;
    daemon_id successor; /* the heir that it asks to go first */
    token store_id;
    struct time_limits limits; /* the largest that are still in force */
    struct grace grace;
    token grace_epoch;       /* when the last one began that no memory proof could cut short */
    bool after_grace;        /* the log may still have leases that nobody reclaimed in it */
    lease_time blocked_from; /* see locks_block_from() */
    struct redis_history history;
    struct quorum quorum;
    struct heir_list heirs;
    struct profile profile;
};

/* What a standby reports of itself. */
struct member {
    daemon_id daemon;
    process_id process;
    uint64_t beats;      /* rises with each report */
    struct version seen; /* the newest that it knows to have reached Redis */
    token term;          /* the latest that it knows of, its own included */
    token last_token;
    token answers;             /* it will never again trust a state from before this epoch */
    struct time_limits limits; /* the largest that it knows of */
    bool unsaved;              /* its disk does not have those, or fails */
    token owes;                /* it needs a grace period that began in this epoch or later */
    uint64_t damaged;          /* an entry of the log that it could not read */
    bool leaving;
    bool current; /* it has the table */
    duration uptime;
    char address[ADDRESS_TEXT_MAX + 1];
    char version[VERSION_TEXT_SIZE];
    struct profile profile;
};

struct roster {
    struct member members[ROSTER_MAX];
    size_t count;
};

void position_write(struct buffer *out, const struct position *position);
bool position_read(struct text text, struct position *position);

void leader_record_write(struct buffer *out, const struct leader_record *record);
bool leader_record_read(struct text text, struct leader_record *record);

/* Reads both as format 1 wrote them. Its lease fields become the start of an empty log. */
bool format_1_read(struct text position_text, struct text leader_text, struct position *position,
                   struct leader_record *record);

void roster_write(struct buffer *out, const struct roster *roster);
bool roster_read(struct text text, struct roster *roster); /* an empty roster is valid */
const struct member *roster_find(const struct roster *roster, daemon_id daemon);
void roster_remove(struct roster *roster, daemon_id daemon);

/* Adds or replaces. A full roster loses the member that has gone longest without a report. */
void roster_put(struct roster *roster, const struct member *member);

#endif
