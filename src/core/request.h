/* A request and its result as typed values: all that the core sees of any client protocol. */
#ifndef CORE_REQUEST_H
#define CORE_REQUEST_H

#include "base/buffer.h"
#include "locks/lease.h"
#include "protocol/errors.h"

enum verb {
    VERB_ACQUIRE,
    VERB_RELEASE,
    VERB_RENEW,
    VERB_CHECK,
    VERB_RECLAIM,
    VERB_REVOKE,
    VERB_STATUS,
    VERB_WATCH,
    VERB_LIST,
    VERB_TOP,
    VERB_HISTORY,
    VERB_MEMBERS,
    VERB_RESUME,
    VERB_INIT,
};

#define VERB_COUNT (VERB_INIT + 1)

/* How a wait is ended early. A request that has yet to run is then run without its wait. */
enum cancellation {
    CANCEL_NONE = 0,
    CANCEL_ANSWER = 1,     /* it gets its usual result */
    CANCEL_DROP = 2,       /* RESULT_DROPPED at once, unless it has been granted */
    CANCEL_SAVE_PLACE = 4, /* with either: a resend of its id takes up its place and deadline */
};

#define CANCEL_ALL_FLAGS (CANCEL_ANSWER | CANCEL_DROP | CANCEL_SAVE_PLACE)

#define NAME_SEPARATOR '\n'

/* What a core notes in a request that joins a queue, for the next core that it may be sent to. */
struct queue_mark {
    uint64_t era; /* tells whose lease clock `place` is on; zero if it was never queued */
    lease_time place;
    duration seniority; /* how much older than the request itself that place is */
};

/* An option that was not given is zero. */
struct request {
    enum verb verb;
    struct text names; /* distinct, with NAME_SEPARATOR between them */
    token token;
    duration ttl;
    duration wait;
    duration keep;
    duration max_hold;
    duration min_hold;
    duration pin;
    struct text holding; /* tokens, as tokens_parse() reads them */
    uint64_t version;
    struct text owner;
    struct text id;
    struct text prefix;
    struct text contains; /* no longer than a name */
    unsigned limit;
    unsigned slot;
    uint32_t cursor;
    uint64_t count;
    bool has_token;
    bool has_keep;
    bool has_pin;
    bool has_owner; /* of its own, not the connection's default */
    bool has_version;
    bool shared;
    bool at_once; /* in a RELEASE: nobody heard of the grant, so its minimum hold goes too */

    /* The rest comes from the front. */
    unsigned stamp;
    unsigned cancellation;
    duration age;    /* since the front read it, if it was first sent to another core */
    bool maybe_done; /* that core may have carried it out */
    bool backlogged; /* it has been waiting, unread, behind others */
    bool urgent;     /* it goes before those that its session has queued */
    struct queue_mark mark;
};

enum result_kind {
    RESULT_DONE, /* of a request that is not about a lease */
    RESULT_RELEASED,
    RESULT_GRANT,   /* token, ttl, pin, waited; and `slot` if `has_slot` */
    RESULT_LEASE,   /* token, ttl, pin */
    RESULT_REVOKED, /* ttl: until the lock is free */
    RESULT_REPORT,  /* text: one JSON object */
    RESULT_BUSY,    /* ttl, waiters, cancelled, deadlocked; text: see result_busy_parts() */
    RESULT_LOST,    /* `reason` if `has_reason` */
    RESULT_ERROR,   /* code; text: the message */
    RESULT_DROPPED,
};

struct result {
    enum result_kind kind;
    token token;
    duration ttl;
    duration pin; /* zero if it has none */
    duration waited;
    uint64_t waiters;
    unsigned slot;
    enum lease_end reason;
    enum error_code code;
    bool has_slot;
    bool has_reason;
    bool cancelled;
    bool deadlocked;
    struct buffer text; /* printable; it keeps its memory from one result to the next */
};

/* The text of a BUSY has these, with BUSY_SEPARATOR between them. Any may be empty. */
struct busy_parts {
    struct text owner; /* of the holder */
    struct text cycle; /* of a deadlock: its locks, and their holders' owners */
    struct text owners;
};

#define BUSY_SEPARATOR '\t'

struct busy_parts result_busy_parts(const struct result *result);

/* Zeroes all but the memory of its text. */
void result_reset(struct result *result, enum result_kind kind);

/* The message may hold any bytes from the request. Always returns false. */
bool result_error(struct result *result, enum error_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The arguments of a "%.*s" that quotes no more than the start of a client's text. */
#define EXCERPT(text) (int)((text).size < 80 ? (text).size : 80), (text).data

/* Copies the request's texts into `store`, and points it at them. */
void request_keep_texts(struct request *request, struct buffer *store);

/* Stores up to LEASE_NAMES_MAX, and returns how many. */
size_t request_names(const struct request *request, struct text *names);

static inline uint64_t whole_milliseconds(duration time)
{
    return (uint64_t)time_max(time, 0) / MILLISECOND;
}

#endif
