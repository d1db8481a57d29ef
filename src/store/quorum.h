/*
 * The Redis nodes on record, and how many of them must hold a commit.
 *
 * The set changes by one node at a time, and each change is confirmed before the next. So any
 * majority of one set overlaps any majority of the next, and a primary that is cut off with a
 * minority can neither commit nor vote the others out.
 */
#ifndef STORE_QUORUM_H
#define STORE_QUORUM_H

#include "store/messages.h"

#define VOTERS_MAX (REDIS_REPLICAS_MAX + 1)

/* With fewer, waiting for a majority would make every node a single point of failure. */
#define VOTERS_FOR_MAJORITY 3

/* How long a node may be absent before the others drop it, if fewer than that would remain. */
#define VOTER_ABSENCE (60 * SECOND)

struct voter {
    char address[ADDRESS_TEXT_MAX + 1];
    char run_id[REDIS_ID_SIZE]; /* empty if it could not be asked */
    uint64_t full_syncs;
    mono_time present_at; /* not stored */
};

struct quorum {
    struct voter voters[VOTERS_MAX];
    size_t count;
    bool enforced; /* commits wait for a majority */
};

/* Matches by process or by address. */
const struct voter *quorum_find(const struct quorum *quorum, const struct redis_node *node);

size_t quorum_majority(const struct quorum *quorum);

/* The replicas that make a majority with the primary, or zero if none is waited for. */
unsigned quorum_least_acks(const struct quorum *quorum);

/* What to ask of WAIT. It counts replicas blindly, so each unknown node raises the number by one.
 */
unsigned quorum_acks(const struct quorum *quorum, const struct redis_facts *facts);

unsigned online_replicas(const struct redis_facts *facts);

/* Starts a leader's view of the set. An unknown primary, or `afresh`, replaces the whole set. */
void quorum_adopt(struct quorum *quorum, const struct redis_facts *facts, bool afresh,
                  mono_time now);

/* Takes in a topology check, with at most one change of membership. Returns whether to store the
 * set. */
bool quorum_update(struct quorum *quorum, const struct redis_facts *facts, mono_time now);

#endif
