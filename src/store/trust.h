/*
 * The decision to trust: pure functions from evidence to a plan.
 *
 * A daemon grants nothing until every earlier lease must have ended, unless it can prove that it
 * knows them all. There are two proofs.
 *
 * The Redis proof has two halves. Redis has every acknowledged commit; and the leader's record is
 * resigned, names this daemon, or lists it as an heir. The second half exists for the other proof.
 *
 * The memory proof is the last leader's. Whoever else could have served since is either an heir,
 * which it asks, or had to sit out a grace period, which takes longer than the proof lasts.
 */
#ifndef STORE_TRUST_H
#define STORE_TRUST_H

#include "store/node.h"

/* A leader that has shown no commit for this long may be replaced. */
#define TAKEOVER_TIME SECOND

enum table_state {
    TABLE_LOADING,
    TABLE_WHOLE, /* it has every lease of the log in Redis, and that log lacks none */
    TABLE_STALE, /* it has the last known holders at best */
};

struct evidence {
    const struct store_options *options;
    const struct head *head;
    const struct node *node;
    const struct redis_facts *facts; /* from a check that began after the wish to lead */
    enum table_state table;
    lease_time clock;

    bool has_memory; /* its table is the last that was served, as far as it can tell, and recent */
    bool leading;    /* nobody is known to have taken over from it */
    bool saw_a_leader;        /* it has seen another process commit */
    bool leader_is_gone;      /* its link closed, and nothing listens at its address */
    bool waived;              /* an operator has just ended its grace period */
    bool commit_is_recent;    /* it has seen one within max_ttl */
    duration wished;          /* for how long it has wished to lead */
    duration shorthanded_ago; /* since Redis last lacked the replicas for a commit */
};

enum plan {
    PLAN_WAIT,

    /* These go on with the log in Redis. */
    PLAN_SERVE,
    PLAN_END_GRACE,
    PLAN_INHERIT_GRACE,
    PLAN_GRACE_WITH_TABLE, /* the leases stay confirmed */

    /* These start a new one. */
    PLAN_FIRST_START,
    PLAN_PROVE_MEMORY, /* a grace period, until the heirs have answered */
    PLAN_GRACE,
};

static inline bool plan_keeps_log(enum plan plan)
{
    return plan < PLAN_FIRST_START;
}

static inline bool plan_begins_grace(enum plan plan)
{
    return plan == PLAN_GRACE_WITH_TABLE || plan == PLAN_PROVE_MEMORY || plan == PLAN_GRACE;
}

/* Needs no `facts`. */
bool trust_wishes_to_lead(const struct evidence *evidence);

enum plan trust_plan(const struct evidence *evidence);

/* The first half of the Redis proof: if it holds, says why. Otherwise NULL. */
const char *trust_redis(const struct evidence *evidence);

/* The last clause of the memory proof: every heir says, in `epoch`, that `term` is the latest. */
bool trust_heirs(const struct heir_list *remembered, const struct roster *roster, token epoch,
                 token term);

/* The epoch in which, or after which, a grace period must begin. Zero if nobody owes one; see
 * node.h. */
token trust_debt(const struct node *node, const struct roster *roster);

#endif
