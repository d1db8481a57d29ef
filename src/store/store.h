/*
 * Keeps the lock table in Redis, and decides when this daemon may serve from it.
 *
 * It pauses, resumes, loads and empties the table itself. The service above it makes requests of
 * the table only in STORE_SERVING and STORE_GRACE, and holds each reply back until its ticket is
 * confirmed. phases.h has the state machine, and trust.h the rules of recovery.
 */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include "locks/locks.h"
#include "store/records.h"

enum store_state {
    STORE_WAITING, /* starting, reconnecting, loading or proving: worth a short wait */
    STORE_STANDBY, /* another daemon leads */
    STORE_SERVING,
    STORE_GRACE,   /* it leads, and grants nothing; holders may reclaim */
    STORE_STOPPED, /* after store_stop(), or for good because of `problem` */
};

struct store_status {
    enum store_state state;
    bool leading;       /* it leads, or led until Redis went out of reach */
    bool in_touch;      /* Redis answers, and is confirmed as the primary */
    bool failed;        /* STOPPED because of `problem` */
    bool heir;          /* in STANDBY: it has the table, and may take over without a grace period */
    bool first_start;   /* the grace period, its own or its leader's, is one that INIT can end */
    const char *leader; /* in STANDBY, the leader's address */
    const char *problem;     /* in WAITING, or when failed: why, for an operator */
    const char *proof;       /* in SERVING: why Redis was trusted, or NULL if it was not */
    duration grace_left;     /* in GRACE */
    const char *grace_cause; /* in GRACE: why, for an operator */
    token store_id; /* the same on all daemons that share the keys in Redis; zero if unknown */
    token epoch;
    token term;             /* changes whenever it serves from another table than before */
    size_t expected_fronts; /* the other daemons that may have requests for it as a term begins */
    token last_token;
    duration last_commit_time; /* during `confirmed`: from sending that commit to its reply */
    uint64_t log_bytes;        /* about what the log takes in Redis, as far as the leader knows */
    uint64_t commits;
    uint64_t takeovers;
    uint64_t repairs; /* rewrites of Redis from memory */
    uint64_t compactions;
    uint64_t grace_periods;
};

/* What DOCTOR needs besides the status. */
struct store_setup {
    const struct store_options *options;
    struct profile profile;
    wall_time wall_clock;

    /* These mean something only while it is in touch with Redis. */
    const struct redis_facts *redis;
    size_t known_nodes;         /* of Redis, even if they are down */
    uint64_t room_used_percent; /* of what the leases may take of Redis's maxmemory */
    bool in_grace;              /* it, or its leader */
};

/* Returns NULL, and a static message, if the state file is damaged or from a newer release. */
struct store *store_new(const struct store_options *options, const struct store_host *host,
                        const struct store_events *events, struct locks *locks, const char **error);
void store_free(struct store *store);

/* Sends whatever is due. Call it at the end of every pass; it returns when it next has work. */
mono_time store_tick(struct store *store, mono_time now);

/* The answer to store_host.save. */
void store_saved(struct store *store, bool saved, mono_time now);

enum store_state store_state(const struct store *store);

/* The texts are valid until the next call into the store. */
void store_status(const struct store *store, struct store_status *status, mono_time now);

void store_setup(const struct store *store, struct store_setup *setup);

/* The store fills in the clock, and whether the disk fails. */
void store_set_profile(struct store *store, const struct profile *profile);

/* The leader's record as this daemon last knew it, its own if it leads. Zeroed if it knows none. */
const struct leader_record *store_leader(const struct store *store);
const struct roster *store_roster(const struct store *store);
process_id store_process(const struct store *store);

/* Whether it leads, or led until Redis went out of reach. */
bool store_is_leading(const struct store *store);

/* Whether it leads, with a table that it may change. Any other table is a copy of the log. */
bool store_owns_table(const struct store *store);

/* The link to the leader has closed. `gone`, unless zero, is a leader that no longer listens. */
void store_expect_takeover(struct store *store, process_id gone, mono_time now);

/* The lease clock. It jumps only while the table is paused. */
lease_time store_clock(const struct store *store, mono_time now);

/*
 * The ticket for a reply that was just decided. It covers every change so far, and a commit that
 * has not been sent yet. It may be called from the table's events.
 */
ticket store_ticket(struct store *store);

/* For locks_events.next_token. */
token store_next_token(struct store *store, mono_time now);

enum store_room {
    ROOM_ENOUGH,
    ROOM_USED_UP,    /* more leases would fill Redis */
    ROOM_REDIS_FULL, /* Redis refuses to grow */
};

/* Whether Redis has the memory for another lease. */
enum store_room store_room(const struct store *store);

/* What gives it more, as in "release some, or ...". */
const char *store_room_cure(const struct store *store);

/* Whether to keep the log short, at the cost of more compactions. */
void store_set_frugal(struct store *store, bool frugal);

/* In GRACE: until this time no holder may be told a deadline, as an old leader may still grant. */
mono_time store_reclaims_from(const struct store *store);

/* The longest TTL that a lease from before the grace period can have. */
duration store_longest_ttl(const struct store *store);

/* In GRACE: a request came with a token, so the namespace is not new. */
void store_note_trace(struct store *store);

/* Returns false if the token is ahead of the counter. Otherwise no later grant has a lower one. */
bool store_accept_token(struct store *store, token claimed, mono_time now);

/*
 * The operator vouches that no earlier holder or absent Redis node matters: ends a grace period,
 * or else drops the nodes that hold up commits. Returns false if there was nothing to do; otherwise
 * the store is WAITING until it serves.
 */
bool store_resume(struct store *store, mono_time now);

/* In GRACE: ends it as store_resume() does if it is a first start. Else returns why it is not. */
const char *store_init(struct store *store, mono_time now);

/*
 * Hands over or signs out, and reaches STOPPED. If others depend on this daemon it keeps trying for
 * up to 25 s, unless it is told a second time; else it takes a few seconds whatever Redis does.
 * A leader with heirs stays until it knows which of them took over.
 */
void store_stop(struct store *store, mono_time now);

#endif
