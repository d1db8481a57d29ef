/*
 * The store's state machine, for this folder only.
 *
 *                           +--> LOADING --------------+
 *     WATCHING -> CLAIMING -+--------------------------+--> SERVING
 *        ^                  +--> PROVING --> GRACE ----+  (from either, by the memory proof)
 *        |                                     |
 *        +-------------------------------------+--- and from any phase, on any doubt
 *
 * There is one answer to every surprise: go back to WATCHING, look at Redis afresh, and claim a
 * new epoch. The new epoch fences off any commit of the old one that is still on its way.
 */
#ifndef STORE_INTERNAL_H
#define STORE_INTERNAL_H

#include "locks/recovery.h"
#include "store/records.h"
#include "store/store.h"

#define HEARTBEAT_INTERVAL (200 * MILLISECOND)
#define POLL_INTERVAL (50 * MILLISECOND)
#define TAKEOVER_TIME SECOND
#define SURVEY_INTERVAL SECOND

/* No commit is sent later than this after the start of the last good survey. */
#define CONFIRMATION_LIFE (3 * SECOND)

#define UNCONFIRMED_PRIMARY                                                                        \
    "cannot confirm that this Redis is still the primary; check the Sentinels, the cluster or DNS"

#define COMMIT_CHANGES 512
#define FLIGHTS_MAX 8
#define PROBLEM_SIZE 400

enum phase {
    PHASE_WATCHING, /* reading Redis, as a standby or on the way to a claim */
    PHASE_CLAIMING,
    PHASE_LOADING,
    PHASE_PROVING, /* in grace, but the memory proof is expected any moment */
    PHASE_GRACE,
    PHASE_SERVING,
    PHASE_STOPPED,
};

enum flight_kind {
    FLIGHT_IGNORED, /* a report, or anything sent before the last doubt */
    FLIGHT_READ,
    FLIGHT_CLAIM,
    FLIGHT_COMMIT,
    FLIGHT_SCAN,
};

/* A call or scan that Redis has yet to answer. */
struct flight {
    enum flight_kind kind;
    mono_time sent_at;
    mono_time owed_since; /* when its oldest change began to wait for Redis */
    bool inspects;
    bool serves;
    bool carries_record;
    bool resigns;
    ticket through;
    struct version version;
    token last_token;
};

/* The head of the hash as last read, with the exact texts for use as guards. */
struct head {
    bool known;     /* read since the last doubt */
    bool intact;    /* its position and leader's record are there and readable */
    bool has_moved; /* the last read showed another position than the one before */
    struct buffer counter_text;
    struct buffer position_text;
    struct buffer roster_text;
    struct position position;
    struct leader_record record;
    struct roster roster;
    mono_time read_sent_at;
    mono_time unchanged_since; /* when a reply first showed this position */
};

struct survey {
    struct redis_facts facts;
    bool running;
    bool good; /* there has been a good one on this connection */
    mono_time asked_at;
    mono_time confirmed_at; /* when the last good one was asked for */
    mono_time answered_at;  /* and when it was answered */
    mono_time due_at;
};

/* The table in memory, once Redis has confirmed a commit of it. */
struct memory {
    bool valid;
    struct version version;
    struct roster roster; /* as of its last confirmed commit */
    mono_time served_at;  /* when that commit was sent */
    mono_time began_at;
};

/* What this daemon has written in its current epoch. */
struct lead {
    struct position position;
    struct buffer position_text;
    struct leader_record record;
    bool record_changed;
    const char *proof; /* why Redis was trusted at the claim, or NULL */
    mono_time claimed_at;
    mono_time inspected_at; /* when the last inspecting call was sent */
    mono_time verified_at;  /* the same, of the last that was answered */
    mono_time prove_after;
    mono_time prove_until;
    bool rewriting;
    bool rewrite_scanned;
    table_cursor rewrite_cursor;
    ticket rewrite_through;
    bool serves_anew; /* its first commit as a server has not been sent */
};

struct silence {
    daemon_id daemon;
    uint64_t beats;
    mono_time since;
};

struct problem {
    char text[PROBLEM_SIZE]; /* empty if there is none */
    mono_time log_at;
    bool logged;
    bool is_new; /* not yet logged in these words */
};

struct store {
    struct store_host host;
    struct store_events events;
    struct locks *locks;
    struct changes *changes;
    char address[ADDRESS_TEXT_MAX + 1];
    duration max_ttl;
    int replica_acks;
    bool private_redis;

    enum phase phase;
    bool linked;
    bool leading;
    bool failed;
    bool lacks_replicas;
    bool left; /* it is stopping, and has left the roster */
    bool data_damaged;
    bool in_grace; /* a grace period has been logged, and has not ended */
    mono_time poll_at;
    mono_time wanted_since; /* when it decided to claim, else FOREVER */
    mono_time owed_since;   /* how long replies may have been held back, else FOREVER */
    mono_time queued_since; /* the same, of changes that wait for a commit in flight */
    mono_time stop_by;      /* FOREVER until store_stop() */
    mono_time resume_until; /* RESUME applies to a claim made before this */
    bool resume_ends_grace; /* else it only drops absent Redis nodes */
    mono_time lacked_replicas_at;
    mono_time left_at; /* while stopping: when its row was first seen gone, else FOREVER */
    mono_time reported_at;
    duration clock_offset; /* the lease clock minus the monotonic clock */
    int64_t token_offset;  /* the most that a known token was ahead of the monotonic clock */
    token claimed_epoch;   /* the highest that it has tried */
    daemon_id followed;    /* the leader last named in the log */
    uint64_t beats;

    struct witness witness;
    struct witness saved;
    struct head head;
    struct survey survey;
    struct memory memory;
    struct lead lead;
    struct silence silences[ROSTER_MAX];
    struct problem problem;
    struct store_status counts;

    struct flight flights[FLIGHTS_MAX]; /* oldest first */
    size_t flight_count;

    struct buffer scratch;
    struct text writes[2 * (COMMIT_CHANGES + 2)];
    struct text deletes[COMMIT_CHANGES];
    char tokens[COMMIT_CHANGES][NUMBER_DIGITS_MAX];
    struct origin **origins; /* while loading, so that leases share them again */
};

/* store.c */

void store_say(struct store *store, enum log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void store_set_problem(struct store *store, mono_time now, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void store_clear_problem(struct store *store);
struct flight *store_take_off(struct store *store, enum flight_kind kind, mono_time now);
size_t store_count_flights(const struct store *store, enum flight_kind kind);

/* Stops serving and goes back to WATCHING. Replies that are held back may yet be confirmed. */
void store_doubt(struct store *store, mono_time now);

/* Gives up on those replies. */
void store_abandon(struct store *store, mono_time now);

/* The table in memory is of no more use; ticks empty it. */
void store_forget(struct store *store, mono_time now);

void store_halt(struct store *store, mono_time now);
void survey_again(struct store *store);
bool is_confirmed(const struct store *store, mono_time now);
duration grace_length(const struct store *store, duration max_ttl);

static inline bool is_stopping(const struct store *store)
{
    return store->stop_by != FOREVER;
}

/* Reads have shown no commit for a takeover time, or no other daemon can reach this Redis. */
static inline bool has_waited_for_others(const struct store *store)
{
    return store->private_redis ||
           store->head.read_sent_at - store->head.unchanged_since >= TAKEOVER_TIME;
}

static inline daemon_id own_id(const struct store *store)
{
    return store->witness.testimony.daemon;
}

/* knowledge.c */

void learn_token(struct store *store, token value, mono_time now);
void learn_version(struct store *store, struct version version, mono_time now);

/* Takes in the head of the hash. Returns false, having halted, if its format is too new. */
bool learn_head(struct store *store, const struct store_head *texts, mono_time now);

/* The largest max_ttl that this daemon or any on the roster knows to be in force. */
duration largest_max_ttl(const struct store *store);

/* Saves the witness if it has changed. Returns false if something that had to be synced was not. */
bool save_witness(struct store *store, mono_time now);

/* roster.c */

struct member own_row(struct store *store, token answers);

/* Reports to the roster if that is due; a serving leader also strikes off the silent. */
void tend_roster(struct store *store, mono_time now);
/* Returns false, and stays, while a loss of data is being sorted out. */
bool leave_roster(struct store *store, mono_time now);

/* watch.c */

mono_time watch_tick(struct store *store, mono_time now);
void watch_answered(struct store *store, const struct flight *flight,
                    const struct call_reply *reply, mono_time now);

/* claim.c */

/* Claims a new epoch from the head just read, unless something must be waited for. */
void try_to_claim(struct store *store, mono_time now);
void claim_answered(struct store *store, const struct call_reply *reply, mono_time now);

/* commit.c */

/* The number to ask of WAIT, and to demand of it. */
unsigned acks_needed(const struct store *store, const struct redis_facts *facts);
void report_missing_replicas(struct store *store, unsigned have, unsigned need, mono_time now);
bool has_enough_acks(struct store *store, const struct call_reply *reply, mono_time now);
mono_time commit_tick(struct store *store, mono_time now);
void commit_answered(struct store *store, const struct flight *flight,
                     const struct call_reply *reply, mono_time now);

/* lead.c */

void record_history(struct store *store, const struct redis_facts *facts);
void remember_roster(struct store *store);
void begin_grace(struct store *store, mono_time now);

/* Returns false, having gone back to WATCHING, if the witness cannot be saved. */
bool begin_serving(struct store *store, mono_time now);
void begin_new_table(struct store *store, mono_time now);

/* Acts on the roster and the clock in PROVING, GRACE and SERVING. Returns when it next must. */
mono_time lead_tick(struct store *store, mono_time now);
void lead_surveyed(struct store *store, mono_time now);

/* load.c */

void begin_loading(struct store *store, mono_time now);
void load_page(struct store *store, const struct scan_reply *page, mono_time now);
void end_loading(struct store *store);

#endif
