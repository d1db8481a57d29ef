/* Finds and starts the private Redis's process. private_redis.c looks after it. */
#ifndef PRIVATE_REDIS_PROCESS_H
#define PRIVATE_REDIS_PROCESS_H

#include <limits.h>
#include <sys/types.h>

#include "base/types.h"

#define PRIVATE_REDIS_DIRECTORY "redis"
#define PRIVATE_REDIS_SOCKET "redis.sock"
#define PRIVATE_REDIS_RESERVE "reserve"
#define RESERVE_MIN (UINT64_C(1) << 20)

/* The exit status of a child that did not get as far as being Redis. */
#define STATUS_CANNOT_RUN 127

/* What to do to the log first; see aof.h. */
enum mending {
    MEND_AS_NEEDED,
    MEND_BY_SALVAGE,
    MEND_BY_STARTING_EMPTY,
};

struct redis_launch {
    char program[PATH_MAX];
    enum mending mending;
    bool disk_is_full; /* empty the reserve, and hold the store's writes by forbidding EVAL */
};

/* Finds the servers in PATH, in the order of preference. Returns false if `index` is past them. */
bool redis_process_find(size_t index, char program[PATH_MAX]);

/*
 * Runs the program in its directory inside the open `state_dir`, as the leader of a new process
 * group, with all its output going to `output`. Returns its pid, or -1 with errno set.
 */
pid_t redis_process_start(const struct redis_launch *launch, int state_dir, int output);

#endif
