/*
 * Tokens are microseconds: each is the wall clock, or one more than the last if that is higher.
 * So they rise even after everything is lost, or a snapshot of the whole machine is reverted.
 *
 * A wall clock can be behind. A new epoch therefore also starts above every known token plus the
 * time since it was learned, and no leader commits more than one token for each microsecond. It
 * may run a millisecond ahead, which is far less than any successor without the counter waits.
 */
#ifndef STORE_TOKENS_H
#define STORE_TOKENS_H

#include "base/types.h"

struct tokens {
    token last;            /* the highest that this daemon has used */
    token newest;          /* the highest that it knows of */
    int64_t lead;          /* the most that a known token was ahead of the monotonic clock */
    token anchor;          /* the last one that came from a clock */
    mono_time anchored_at; /* and when */
};

void tokens_init(struct tokens *tokens);
void tokens_learn(struct tokens *tokens, token known, mono_time now);

/* If it is news, it was issued just now. So a clock that was once ahead is forgotten again. */
void tokens_learn_fresh(struct tokens *tokens, token known, mono_time now);

/* No token that is known, or can have been granted since by a clock like this one, is higher. */
token tokens_floor(const struct tokens *tokens, wall_time wall, mono_time now);

/* Above the floor and `counter`. Zero if too few tokens would be left below 2^53. */
token tokens_begin_epoch(struct tokens *tokens, token counter, wall_time wall, mono_time now);

token tokens_next(struct tokens *tokens, wall_time wall, mono_time now);

/* Takes a token from before a loss. Returns false if it is above the floor. */
bool tokens_accept(struct tokens *tokens, token claimed, wall_time wall, mono_time now);

/* No commit may leave before this. */
mono_time tokens_paced_until(const struct tokens *tokens);

#endif
