/*
 * The daemon's own Redis: a child on a unix socket that syncs every write. It is restarted if it
 * dies or hangs, and its log is mended if it does not load.
 *
 * The kernel kills it when the thread that started it ends, however that happens. It has a session
 * of its own, so a terminal's signals reach only the daemon. It holds a lock on its directory, and
 * a successor waits for that lock, so two never share the files.
 */
#ifndef PRIVATE_REDIS_PRIVATE_REDIS_H
#define PRIVATE_REDIS_PRIVATE_REDIS_H

#include "redis/driver.h"

struct private_redis;

/*
 * Starts it inside `state_dir`, which the caller has locked, and waits a moment for it to listen.
 * It takes SIGCHLD on `base`. Returns NULL, having logged why.
 */
struct private_redis *private_redis_start(struct event_base *base, const char *state_dir);

/* The one endpoint for redis_options. */
const struct redis_endpoint *private_redis_endpoint(const struct private_redis *redis);

/* Ends the child and waits for it. Call it after the last commit, before the base is freed. Accepts
 * NULL. */
void private_redis_stop(struct private_redis *redis);

#endif
