/*
 * A call is one request, from when it is read until its reply joins the client's output:
 *
 *     OPEN -> [WAITING for a lock] -> READY
 *
 * A tagged reply leaves once it is ready, an untagged one after the untagged ones before it. Its
 * result is spelled only as it leaves.
 */
#ifndef FRONT_REPLIES_H
#define FRONT_REPLIES_H

#include "front/relay.h"
#include "protocol/frame.h"

/* Why the front itself ends a wait. */
enum interruption {
    INTERRUPTION_NONE,
    INTERRUPTION_SIGNED_OUT,
    INTERRUPTION_DENIED,
    INTERRUPTION_STOPPING,
};

struct call {
    struct relayed_job relayed;
    struct replies *replies;    /* NULL once its client is gone */
    TAILQ_ENTRY(call) in_order; /* among its client's tagged or untagged calls, or the spares */
    TAILQ_ENTRY(call) in_waits; /* if `may_wait` */
    enum {
        CALL_OPEN,
        CALL_WAITING,
        CALL_READY
    } state;
    enum framing framing;
    enum interruption interruption;
    bool may_wait;
    bool is_spelled; /* the result's text is the reply itself */
    size_t size;     /* what it counts for in its client's `busy_size` */
    mono_time ready_at;

    /* While its lease is being checked again, what it will say if that is still held. */
    bool is_rechecked;
    struct result first_result;
    mono_time promised_until; /* by that result */

    size_t tag_size; /* with its `@`; zero if there is none */
    char tag[TAG_MAX + 1];
};

TAILQ_HEAD(call_list, call);

/* Spare calls keep their small buffers, so that a busy daemon allocates nothing for a request. */
struct call_pool {
    struct call_list spares;
    size_t count;
};

/* One client's. */
struct replies {
    struct call_pool *pool;
    struct call_list untagged;
    struct call_list tagged;
    struct call_list waits; /* those that may wait, until they have a result */
    size_t count;
    size_t busy_count; /* of the calls that are not WAITING */
    size_t busy_size;
    struct buffer output;
};

void call_pool_init(struct call_pool *pool);
void call_pool_free(struct call_pool *pool);

/* For a call that is no client's. */
void call_pool_return(struct call_pool *pool, struct call *call);

void replies_init(struct replies *replies, struct call_pool *pool);

/* Its request and result are empty. */
struct call *replies_open(struct replies *replies, enum framing framing, struct text tag);

/* The call has its request, and is about to be submitted. */
void replies_note_request(struct call *call);
void replies_note_waiting(struct call *call);

/* The call has its result. Returns whether an OK that was held up is next, and needs a check. */
bool replies_finish(struct call *call, mono_time now);

/*
 * The next such OK, up to the first call that waits, made open again; or NULL. The search begins
 * after `previous`, unless that is NULL.
 */
struct call *replies_reopen_stale(struct replies *replies, struct call *previous, mono_time now);

/* Takes a call off its client, and returns it to the pool if it is ready. */
void replies_forget(struct call *call);

/* Any of its calls, or NULL. */
struct call *replies_any(const struct replies *replies);

/* Whether replies pile up in a way that only the client, or a wait's end, can relieve. */
bool replies_are_stuck(const struct replies *replies, size_t size_max);

#endif
