/*
 * Redis can lose writes that it acknowledged. These pure predicates show that it has not, from what
 * the leader's record and a topology check say of its processes. False means "unknown".
 */
#ifndef STORE_PROOFS_H
#define STORE_PROOFS_H

#include "store/records.h"

/* If Redis provably has every commit that was acknowledged under `record`, says why. Else NULL. */
const char *prove_nothing_lost(const struct leader_record *record, const struct redis_facts *facts);

/* Whether a later check might yet prove continuity: a recorded replica was just promoted. */
bool continuity_is_possible(const struct leader_record *record, const struct redis_facts *facts);

void redis_history_record(struct redis_history *history, const struct redis_facts *facts);
bool redis_history_matches(const struct redis_history *history, const struct redis_facts *facts);

/* Whether a restart of this Redis would keep every write, with no replica to take its place. */
bool is_synced_and_alone(const struct redis_facts *facts, const struct quorum *quorum);

#endif
