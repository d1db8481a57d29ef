/*
 * Gets each call answered by some daemon: it connects, authenticates, matches replies to calls by
 * tag, probes a quiet server, and sends a call again wherever it failed to get through. Sending
 * twice is harmless, because ACQUIRE carries an id.
 *
 * Early in a grace period, a daemon puts off its answers about leases for some seconds, and with
 * them the requests that follow on their connection. So from the first sign of grace until one
 * such answer has come, those calls go aside, on a second connection. The main one stays free for
 * other calls, and for the probes that tell a daemon that waits from one that is dead.
 *
 * It never blocks and has no thread. Its user polls, and keeps other threads out.
 */
#ifndef CLIENT_EXCHANGE_H
#define CLIENT_EXCHANGE_H

#include <sys/queue.h>

#include "client/store_check.h"

#define TAG_BUCKETS 256

/* The main connection, the one aside, and the store check's. */
#define EXCHANGE_POLLED_MAX (2 + SERVERS_MAX)

enum call_state {
    CALL_IDLE,
    CALL_QUEUED, /* for a connection, or for the end of a pause */
    CALL_SENT,
};

/* What a call does when it is refused because of a grace period. */
enum in_grace {
    GRACE_RETRY,          /* but no longer than its wait, if it has one */
    GRACE_RETRY_IF_SHORT, /* fails if the grace period outlasts the deadline */
    GRACE_FAIL,
};

struct call {
    struct text request;  /* borrowed; without tag, `wait=` and newline */
    mono_time wait_until; /* zero unless the server should wait */
    mono_time deadline;   /* only a hint here: the caller withdraws a call that is late */
    mono_time send_by;    /* unless zero: from then on it is dropped, not sent, and not told */
    enum in_grace in_grace;
    bool may_be_put_off; /* RENEW, RECLAIM or CHECK */
    bool for_own_lease;  /* goes to the store that granted it, even if the addresses conflict */
    bool once;           /* fails rather than be sent again in doubt */

    /* The call is idle again by then. It may be submitted again, or freed. */
    void (*done)(struct call *call, const struct answer *answer, mono_time now);

    enum call_state state;
    uint64_t tag;
    mono_time sent_at;
    bool aside;    /* how it was last sent */
    bool in_doubt; /* a copy that was not answered may have taken effect */
    TAILQ_ENTRY(call) in_order;
    LIST_ENTRY(call) in_bucket;
};

TAILQ_HEAD(call_queue, call);

/* Whether this connection's daemon puts off answers about leases. */
enum delay {
    DELAY_UNKNOWN,
    DELAY_LIKELY,
    DELAY_OVER,
};

struct exchange {
    struct route route;
    SSL_CTX *tls;
    struct buffer login; /* the AUTH request, or nothing */

    struct channel channel;
    uint64_t connection; /* counts those that have ended */
    bool ready;          /* open, authenticated and greeted */
    bool heard;          /* this connection has brought a reply */
    uint64_t login_tag;
    uint64_t stats_tag;
    size_t scanned; /* input known to hold no newline */

    enum delay delay;
    struct side side;
    mono_time side_ends_at;
    struct store_check stores;

    struct call_queue queued;
    struct call_queue sent;
    LIST_HEAD(, call) buckets[TAG_BUCKETS];
    size_t prompt_count; /* sent calls that do not wait */
    uint64_t last_tag;

    mono_time heard_at;
    mono_time retry_at;
    mono_time probe_at;
    mono_time give_up_at;
    struct answer trouble;  /* the latest reason why calls are not being served */
    mono_time explained_at; /* when a daemon last gave one */
};

/* For a zeroed exchange whose route, TLS context and login are set. False without memory. */
bool exchange_init(struct exchange *exchange);

/* Frees those three as well. For an exchange that is reset, or was never used. */
void exchange_free(struct exchange *exchange);

/* Closes the connection without a word. Every call is idle afterwards, and none is told. */
void exchange_reset(struct exchange *exchange);

/* These only add to the channel's output. Withdrawing a call also ends its wait on the server. */
void exchange_submit(struct exchange *exchange, struct call *call, mono_time now);
void exchange_withdraw(struct exchange *exchange, struct call *call);
void exchange_forget(struct exchange *exchange, struct call *call);

/* Ends `call`'s wait, and lets `successor` take its answer, or else be sent in its place. */
void exchange_transfer(struct exchange *exchange, struct call *call, struct call *successor,
                       mono_time now);

/* Has the calls go on over a new connection. */
void exchange_reconnect(struct exchange *exchange);

static inline bool exchange_is_idle(const struct exchange *exchange)
{
    return TAILQ_EMPTY(&exchange->queued) && TAILQ_EMPTY(&exchange->sent);
}

/* Before polling: connects, resends and probes, as is due. It finishes no call. */
void exchange_prepare(struct exchange *exchange, mono_time now);

/* What to poll for, the main connection first. Returns how many. */
size_t exchange_interests(const struct exchange *exchange,
                          struct pollfd polled[EXCHANGE_POLLED_MAX]);

/* When polling must end at the latest. */
mono_time exchange_next_time(const struct exchange *exchange);

/* After polling, with events or none. Only this closes or finishes anything. */
void exchange_react(struct exchange *exchange, const struct pollfd *polled, size_t count,
                    mono_time now);

/* Makes the answer for a call that ran out of time. */
void exchange_explain(struct exchange *exchange, struct answer *answer);

#endif
