/*
 * Redis can lose writes that it acknowledged. Before a daemon serves, one of these pure predicates
 * must show that its state has every acknowledged commit. False means "unknown", never "lost".
 */
#ifndef STORE_PROOFS_H
#define STORE_PROOFS_H

#include "store/records.h"

struct evidence {
    const struct position *position;
    const struct leader_record *record;
    const struct roster *roster;
    const struct witness *witness;
    const struct redis_facts *survey;
    bool waited; /* any other running daemon has had time to show itself */
};

/* If what Redis holds is provably the latest state, says why, for the log. Otherwise NULL. */
const char *prove_redis(const struct evidence *evidence);

/* Whether Redis is as this daemon's clean stop left it. That is a proof once it has `waited`. */
bool matches_clean_stop(const struct evidence *evidence);

/* Whether a later survey might yet prove continuity: a recorded replica was just promoted. */
bool continuity_is_possible(const struct evidence *evidence);

/*
 * Whether nobody else has served since `self` last did. `remembered` is the roster of that moment.
 * Everyone on it or on the present one must have answered `epoch`, and have led no epoch since.
 * A newcomer may have led any epoch before `harmless_before`.
 */
bool prove_memory(const struct roster *remembered, const struct roster *roster, daemon_id self,
                  token epoch, token harmless_before);

bool history_matches(const struct history *history, const struct redis_facts *facts);

/* Whether a restart of this Redis would keep every write, with no replica to take its place. */
bool is_synced_and_alone(const struct redis_facts *survey, const struct quorum *quorum);

#endif
