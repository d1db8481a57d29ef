/*
 * A daemon with an epoch: what it writes in its record, what it remembers of its service, and what
 * each of these means for the lock table. phases.h says when; this is what happens then.
 *
 * Three times carry the safety of the whole. With B for the switchover time:
 *
 * - A grace period lasts max_ttl + 2B, and tells no holder a deadline in its first B. By then a
 *   leader on a replaced primary has stopped, and by its end, that leader's memory proof has too.
 * - No other daemon can extend a lease within a second of this one's last confirmed commit. So only
 *   a lease that ends within that second may expire before the next commit is confirmed.
 * - After a longer gap, another daemon may have honoured reclaims, and may go on for B on a
 * replaced primary. None reaches further than the lease's own TTL, so the names stay blocked that
 * long.
 */
#ifndef STORE_LEADER_H
#define STORE_LEADER_H

#include "store/heirs.h"
#include "store/pipeline.h"
#include "store/trust.h"

/* Of the table in memory, for as long as no later service is known. */
struct memory {
    bool valid;
    mono_time served_at;        /* when its last confirmed commit outside grace was sent */
    char run_id[REDIS_ID_SIZE]; /* and to which Redis */
    lease_time blocked_from;
    token grace_epoch;
};

struct leader {
    const struct store_options *options;
    struct node *node;
    struct locks *locks;
    struct pipeline pipeline;
    struct heirs heirs;
    struct memory memory;

    struct quorum quorum; /* for the next claim */
    enum plan plan;       /* of the last */
    token term;
    size_t expected_fronts; /* the other daemons that may have requests for it, as of its claim */
    token log_id; /* of the log that the table is the source of; zero while the table is a copy */
    mono_time serving_since; /* with no other daemon extending leases */
    bool repair_unstored;    /* no commit that marks the log as incomplete has been confirmed */

    bool sweeping; /* for the leases that nobody reclaimed */
    lease_cursor sweep;
};

void leader_init(struct leader *leader, struct node *node, struct pending *pending,
                 struct locks *locks, const struct token_list *old_fields);
void leader_free(struct leader *leader);

static inline const struct leader_record *leader_record(const struct leader *leader)
{
    return &leader->pipeline.record;
}

/* Ends the memory proof if the head, or anybody on its roster, shows a reason to. */
void leader_observe(struct leader *leader, const struct head *head);

/* The first clause of the memory proof. */
bool leader_has_memory(const struct leader *leader, mono_time now);

/* Whether the log in Redis is the one that this process writes from its table. */
bool leader_owns_log(const struct leader *leader, const struct head *head);

/* The table is to become a copy again. */
void leader_give_up_table(struct leader *leader);

/* Settles the set of Redis nodes for a claim, and returns how many replicas it must reach. */
unsigned leader_choose_quorum(struct leader *leader, const struct head *head,
                              const struct redis_facts *facts, bool afresh, mono_time now);

/* The number to ask of WAIT, and to demand of it. */
unsigned leader_acks_needed(const struct leader *leader, const struct redis_facts *facts);

/* Whether no other primary can have the majority that its commits reach. */
bool leader_has_majority(const struct leader *leader, const struct redis_facts *facts);

/* Records what a topology check found. Returns whether another soon might find more to do. */
bool leader_follow_topology(struct leader *leader, const struct redis_facts *facts, mono_time now);

/* Whether the plan continues its term. Any other that serves starts one, which its disk must know.
 */
bool leader_goes_on_from_memory(const struct leader *leader, enum plan plan);

void leader_claim(struct leader *leader, enum plan plan, const struct evidence *evidence,
                  token counter, token epoch, mono_time now);

/* The claim has landed. `confirmed_for`: how long this Redis has been known as the primary. */
void leader_begin_epoch(struct leader *leader, duration confirmed_for, lease_time clock,
                        mono_time now);

/* Does a share of what a new term needs. Returns whether it is ready, or else if work remains. */
enum readiness {
    READY,
    READY_SOON,
    READY_AFTER_SAVING
};
enum readiness leader_prepare(struct leader *leader, lease_time clock);

/* Whether its grace period may yet be ended by its memory. */
bool leader_is_proving(const struct leader *leader, mono_time now);

/* If the memory proof is complete, ends the grace period, starts the repair and returns true. */
bool leader_prove_memory(struct leader *leader, const struct roster *roster, lease_time clock,
                         mono_time now);

void leader_begin_grace(struct leader *leader);
void leader_begin_serving(struct leader *leader, duration clock_offset, mono_time now);

/* A commit outside grace is confirmed. */
void leader_served(struct leader *leader, mono_time sent_at, duration clock_offset);

/* Whether the head that a commit read back shows that this epoch cannot go on. */
bool leader_is_outdated(const struct leader *leader, const struct head *head,
                        struct version version);

/* Acts on that head: heirs, limits and damage. */
void leader_tend(struct leader *leader, const struct head *head, mono_time now);

void leader_resign(struct leader *leader, const struct roster *roster);

#endif
