/* What the default namespace keeps in Redis, read as an operator would with redis-cli. */
#ifndef SUPPORT_STORED_H
#define SUPPORT_STORED_H

#include "support/test_redis.h"

#define COUNTER_KEY "picket:{default}:token"
#define STATE_KEY "picket:{default}:state"

/* A field of the state, or "" if there is none. */
const char *stored_field(struct test_redis *redis, const char *field);

/* A number in the position, such as "first" or "next" for the log's bounds. Zero if it has none. */
int64_t stored_position(struct test_redis *redis, const char *key);

/* How many heirs the leader's record lists. */
size_t stored_heirs(struct test_redis *redis);

#endif
