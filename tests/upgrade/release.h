/* The programs of release 0.1.0, which build.mk makes from the history. */
#ifndef TESTS_UPGRADE_RELEASE_H
#define TESTS_UPGRADE_RELEASE_H

#include <unistd.h>

#include "support/holder.h"
#include "support/lease_kinds.h"
#include "support/ledger.h"
#include "support/stored.h"
#include "support/support.h"

static inline const char *released_path(const char *name)
{
    const char *path = formatted("%s/%s", RELEASE_DIRECTORY, name);

    ck_assert_msg(access(path, F_OK) == 0,
                  "there is no %s: it is built from the git history, so use a full clone", path);
    return path;
}

/* It listens beyond loopback, so that its successor gets no benefit of the doubt. */
static inline struct picketd *released_new(const char *redis_url, const char *yaml)
{
    struct picketd *daemon = picketd_new_exposed(redis_url, yaml);

    daemon->program = released_path("build/picketd");
    return daemon;
}

static inline struct picketd *released_start(const char *redis_url, const char *yaml)
{
    struct picketd *daemon = released_new(redis_url, yaml);

    picketd_restart(daemon);
    return daemon;
}

/* Starts this build in the place of a daemon that has ended: same port, file and directory. */
static inline void launch_upgraded(struct picketd *daemon)
{
    daemon->program = NULL;
    daemon->process.env = NULL;
    picketd_launch(daemon);
}

/* The release kept each lease in a field that is named by its token. */
static inline int64_t old_lease_fields(struct test_redis *redis)
{
    return test_redis_number(redis, "EVAL %s 1 " STATE_KEY,
                             "local count = 0\n"
                             "for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do\n"
                             "  if field:find('^%d+$') then count = count + 1 end\n"
                             "end\n"
                             "return count");
}

static inline void await_conversion(struct test_redis *redis)
{
    AWAIT(strcmp(stored_field(redis, "format"), "2") == 0 && old_lease_fields(redis) == 0);
}

#endif
