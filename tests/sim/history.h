/* What clients have asked and been told. */
#ifndef SIM_HISTORY_H
#define SIM_HISTORY_H

#include <sys/queue.h>

#include "locks/lease.h"
#include "run.h"
#include "store/store.h"

#define ATTEMPT_NAMES_MAX 3
#define REQUEST_LINE_MAX 320
#define CYCLE_MAX 8

/* How long a new leader may wait for the other daemons' waiters and keepers. */
#define REPLAY_TIME (250 * MILLISECOND)

struct connection;
struct daemon;

/* Time during which the namespace had a leader: see truth_led_time(). */
typedef int64_t led_time;

/* One client's wish for one lock, over all its retries. Its number is its `owner` label. */
struct attempt {
    unsigned number;
    unsigned names[ATTEMPT_NAMES_MAX];
    unsigned name_count; /* zero for a name of its own, which nobody contends for */
    unsigned name_set;   /* one bit for each */
    enum lock_kind kind;
    unsigned limit;
    duration ttl; /* or if it leaves that to the daemon, the most that it can be */
    bool has_default_ttl;
    duration max_hold;
    duration min_hold;
    duration pin;
    bool has_id;
    bool nests; /* its names are taken by clients that hold others meanwhile */

    unsigned labels; /* how often it has changed its label, which then ends in that number */
    unsigned acquires;
    true_time first_arrival;
    true_time first_deadline;             /* of its waits: a retry with an id may inherit it */
    struct grant *grant;                  /* the latest */
    const struct request *last_binding;   /* the latest with `keep`, unless it raced another */
    const struct request *last_pinning;   /* the same with `pin` */
    const struct request *last_labelling; /* and with `owner` */

    /* The latest that any lease of this attempt may end, whether or not its client knows of it. */
    unsigned extensions_pending;
    duration longest_ttl; /* that it has asked for */
    duration longest_pin;
    led_time latest_end;
    led_time latest_pin_end;
    led_time latest_min_hold_end; /* its lock may stay taken until then */
    led_time latest_kept_end;
    const struct connection *keeper; /* NULL unless exactly one connection can be keeping it */
    led_time released;               /* FOREVER until it is known to be */
    true_time released_at;
    true_time shortened_at; /* when a pin or minimum hold was last known to be */

    struct attempt *previous; /* of those with contended names */
};

/* Something that a daemon's process did in a grace period. */
struct in_grace {
    unsigned process;
    true_time at;
};

/* Which daemon a reply comes from, and how that stood when it left. A link may deliver it later. */
struct postmark {
    const struct daemon *daemon;
    unsigned process;
    true_time at;
    enum store_state state;
    duration max_ttl;
    true_time grace_began;
    true_time grace_seen;
    enum tally excuse; /* for whatever it says */
};

/* A pin or a minimum hold that a client may count on, unless Redis loses it. */
struct reservation {
    true_time until;
    true_time asked_at;
    true_time heard_at;
};

/* A lease that its client knows of. */
struct grant {
    struct attempt *attempt;
    token token;
    unsigned slot;
    true_time earliest; /* it was granted no sooner */
    true_time seen;
    led_time hold_ends; /* the latest that its max_hold allows */

    true_time safe_until;
    true_time let_go;     /* when a RELEASE, or a REVOKE now=yes, arrived; else FOREVER */
    true_time known_gone; /* when a reply said so; else FOREVER */
    bool revoked;
    unsigned reclaims; /* sent, though they may not have arrived */

    struct reservation pin;
    struct reservation min_hold;
    true_time returned_at; /* when its pin may last have brought it back; else zero */

    /* The oldest label that it may still have. */
    struct {
        unsigned number;
        true_time asked_at;
        true_time heard_at;
    } label;

    struct in_grace ended;   /* it was released or revoked */
    struct in_grace revived; /* a RECLAIM was taken after its deadline */

    /* The promise that set `safe_until`, and the daemon that made it. */
    struct {
        true_time at;
        unsigned process;
        duration max_ttl;
    } longest;

    /* These five belong to excuses.c. */
    enum tally excuse;
    true_time at_risk_since;
    true_time told_at;
    true_time promised_at;
    unsigned promised_by;

    const struct connection *kept_on;
    true_time kept_since;
    true_time kept_until;

    struct grant *sibling;  /* an earlier one of the same attempt */
    struct grant *previous; /* of those with contended names */
    struct grant *older;    /* of all */
};

enum verb {
    VERB_ACQUIRE,
    VERB_RENEW,
    VERB_RECLAIM,
    VERB_RELEASE,
    VERB_CHECK,
    VERB_CANCEL,
    VERB_REVOKE,
    VERB_RESUME,
    VERB_INIT,
    VERB_WATCH,
};

struct request {
    enum verb verb;
    struct attempt *attempt;
    struct grant *grant;
    duration ttl; /* zero for the default */
    duration wait;
    duration keep;
    duration max_hold; /* RECLAIM: what remains of it */
    duration min_hold; /* the same */
    bool has_pin;      /* RENEW and RECLAIM */
    duration pin;
    unsigned label; /* the same; zero leaves it, in a RENEW */
    const struct grant *holding;
    unsigned name; /* WATCH */
    struct text version;
    bool at_once;        /* REVOKE now=yes */
    unsigned cancel_tag; /* CANCEL */

    TAILQ_ENTRY(request) link;
    unsigned tag;
    struct connection *connection;
    true_time arrived;
    true_time left; /* when it was answered or its client was known to be gone; else FOREVER */
    true_time gone; /* when every daemon must have been done with it; else FOREVER */
    led_time gone_led;
    struct postmark answerer;
    bool first_in_line;     /* no earlier request of its connection could hold it up */
    bool is_alone;          /* no other request to extend its lease was open when it arrived */
    unsigned may_end_grace; /* one bit for each daemon */
    bool took_effect;       /* at once, since the daemon was serving, or linked to one that was */
    bool cancelled;
    bool answered;
    token granted;
    token overtaken_by; /* the grant of a later request for one of its names */
    true_time overtaken_at;

    struct request *previous; /* of the ACQUIREs of contended names, by arrival */
};

enum reply_kind {
    REPLY_OK,
    REPLY_BUSY,
    REPLY_LOST,
    REPLY_UNAVAILABLE,
    REPLY_NOT_LEADER,
    REPLY_REFUSED, /* CONFLICT or LIMIT */
};

struct reply {
    enum reply_kind kind;
    unsigned tag;
    token token;
    duration ttl;
    duration waited;
    duration pin;
    unsigned slot;
    unsigned waiters;
    unsigned owner;  /* an attempt's number, or zero */
    unsigned leader; /* a daemon's index */
    bool cancelled;
    bool in_grace; /* the reason for UNAVAILABLE */
    bool no_memory;
    bool over_quota;
    bool deadlocked;
    unsigned cycle[CYCLE_MAX]; /* the attempts that hold its locks */
    unsigned cycle_length;
    struct text report;
};

struct text request_spell(const struct request *request, char space[REQUEST_LINE_MAX]);
bool reply_parse(struct text line, struct reply *reply);

/* Returns the attempt's number, or zero. */
unsigned owner_parse(struct text owner, unsigned *label);

void history_begin(void);

/* Copies and numbers it. */
struct attempt *history_add_attempt(const struct attempt *wish);
struct grant *history_add_grant(const struct request *request, const struct reply *reply);

/* Each is the head of a list, newest first. */
const struct attempt *history_attempts(void);
struct grant *history_grants(void);
struct grant *history_all_grants(void);
struct request *history_acquires(void);

void history_arrived(struct request *request);

/* By a reply, or by the end of its connection. */
void history_answered(struct request *request);
void history_hung_up(const struct connection *connection);

/* No daemon will do any more for it. `reply` is NULL unless one has settled its outcome. */
void history_settled(struct request *request, const struct reply *reply);

/* No daemon has kept a lease for this closed connection since then. */
void history_unbound(const struct connection *connection, led_time since);

#endif
