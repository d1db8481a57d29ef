/* The worst that can happen to a site: a daemon, its state directory and Redis's data all go. */
#ifndef SUPPORT_TOTAL_LOSS_H
#define SUPPORT_TOTAL_LOSS_H

#include "support/picketd.h"
#include "support/test_redis.h"

/*
 * For an exposed daemon. `redis` saves nothing, and is NULL for the private one. Returns once a new
 * daemon with the configuration `yaml` is in grace at the same address.
 */
static inline void lose_everything(struct picketd *daemon, struct test_redis *redis,
                                   const char *yaml)
{
    picketd_kill_with_redis(daemon);
    if (redis != NULL)
        test_redis_restart(redis);
    daemon->state_dir = scratch_directory("fresh-state");
    picketd_configure(daemon, yaml);
    picketd_launch(daemon);
    picketd_await(daemon, "grace");
}

#endif
