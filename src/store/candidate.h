/*
 * A follower on its way to a claim. It gathers fresh evidence, asks trust.c for a plan, and has the
 * leader carry that out once Redis has the replicas for it and the disk can record it.
 */
#ifndef STORE_CANDIDATE_H
#define STORE_CANDIDATE_H

#include "store/leader.h"
#include "store/tokens.h"
#include "store/topology.h"

/* An operator's word, which counts only for a claim that is made at once. */
enum waiver {
    WAIVES_NOTHING,
    WAIVES_GRACE,
    WAIVES_FIRST_START,
    WAIVES_REPLICAS,
};

struct candidate {
    struct leader *leader;
    struct topology *topology;
    struct tokens *tokens;
    struct problem *problem;

    mono_time wished_since;   /* to lead; else FOREVER */
    mono_time shorthanded_at; /* when Redis last lacked replicas; -FOREVER once it has them */
    unsigned mismatches;      /* reads in a row whose replication id the check had not seen */
    enum waiver waiver;
    mono_time waived_at;
    const char *proof; /* why its last claim trusted Redis, or NULL */
};

enum candidacy {
    CANDIDACY_NONE, /* another daemon leads, or may yet show that it does */
    CANDIDACY_WAITING,
    CANDIDACY_NEEDS_A_READ,
    CANDIDACY_POINTLESS, /* it is stopping, and could only begin a grace period */
    CANDIDACY_CLAIMED,
};

void candidate_init(struct candidate *candidate, struct leader *leader, struct topology *topology,
                    struct tokens *tokens, struct problem *problem);

/* Takes what a read has shown. The evidence is complete but for what the candidate knows itself. */
enum candidacy candidate_consider(struct candidate *candidate, struct evidence evidence,
                                  const struct redis_facts *read, bool stopping, mono_time now);

static inline bool candidate_wishes_to_lead(const struct candidate *candidate)
{
    return candidate->wished_since != FOREVER;
}

/* What it has gathered no longer counts. */
void candidate_start_over(struct candidate *candidate);

/* A commit, its own or another leader's, has just succeeded. */
void candidate_note_commit(struct candidate *candidate);

/* Returns whether `have` replicas are enough. If not, that becomes the problem. */
bool candidate_count_replicas(struct candidate *candidate, unsigned have, unsigned need,
                              mono_time now);

/* Whether Redis lacks nodes that an operator could write off. */
bool candidate_is_shorthanded(const struct candidate *candidate);

void candidate_waive(struct candidate *candidate, enum waiver waiver, mono_time now);

#endif
