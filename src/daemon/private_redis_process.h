/* Finds and starts the private Redis's process. private_redis.c looks after it. */
#ifndef DAEMON_PRIVATE_REDIS_PROCESS_H
#define DAEMON_PRIVATE_REDIS_PROCESS_H

#include <limits.h>
#include <sys/types.h>

#include "base/types.h"

#define PRIVATE_REDIS_DIRECTORY "redis"
#define PRIVATE_REDIS_SOCKET "redis.sock"

/* Looks in PATH. */
bool redis_process_find(char program[PATH_MAX]);

/*
 * Runs `program` in its directory inside the open `state_dir`, as the leader of a new process
 * group, with all its output going to `output`. Returns its pid, or -1 with errno set.
 */
pid_t redis_process_start(const char *program, int state_dir, int output);

#endif
