/*
 * What differs from one topology to the next: who names the primary, and how to ask. discovery.c
 * calls a strategy, which sends its own questions and keeps the answers until it is asked to judge.
 */
#ifndef DISCOVERY_STRATEGY_H
#define DISCOVERY_STRATEGY_H

#include "discovery/host.h"
#include "discovery/refusal.h"

enum check_result {
    CHECK_PENDING,
    CHECK_CONFIRMED,
    CHECK_UNCONTESTED,  /* the authority is silent, and its last word was for this primary */
    CHECK_UNCONFIRMED,  /* there is no telling */
    CHECK_CONTRADICTED, /* somebody knows of another primary, so the connection must end */
};

/* One topology check of the connected Redis. */
struct check {
    const struct endpoint *target;
    mono_time connected_at;
    mono_time began_at;
    struct redis_facts facts;

    /* For judge() to fill in. */
    mono_time judge_at;   /* if PENDING, and waiting for a time rather than only for answers */
    char why[REASON_MAX]; /* unless PENDING or CONFIRMED */
};

enum location {
    LOCATION_PENDING,
    LOCATION_FOUND,
    LOCATION_UNKNOWN,
};

/* The first member of each strategy's own struct. Only `judge` and `free` are required. */
struct strategy {
    enum redis_kind kind;
    unsigned questions; /* that a check adds to those for the primary */

    void (*begin)(struct strategy *strategy, const struct check *check);
    void (*primary_answered)(struct strategy *strategy, const struct answer *answer, mono_time now);

    /* Once the facts are in, after every event until it decides. */
    enum check_result (*judge)(struct strategy *strategy, struct check *check, mono_time now);

    /*
     * For an authority that is apart from Redis, and so can be asked at any time. poll() follows
     * every event and returns when it next has work. locate() says whom the latest answers name,
     * and explain() why that is UNKNOWN.
     */
    mono_time (*poll)(struct strategy *strategy, mono_time now);
    enum location (*locate)(struct strategy *strategy, const struct endpoint **primary);
    void (*explain)(struct strategy *strategy, char why[REASON_MAX]);

    void (*free)(struct strategy *strategy);
};

/* For judge(): writes the reason, and returns `result`. */
enum check_result check_conclude(struct check *check, enum check_result result, const char *format,
                                 ...) __attribute__((format(printf, 3, 4)));

#endif
