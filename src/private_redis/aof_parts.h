/* Finds the files of the private Redis's log, from inside its directory. */
#ifndef PRIVATE_REDIS_AOF_PARTS_H
#define PRIVATE_REDIS_AOF_PARTS_H

#include <limits.h>

#include "base/buffer.h"

/* Redis 7 has a directory of files. It converts the one file of Redis 6 if it finds only that. */
#define LOG_DIRECTORY "appendonlydir"
#define SINGLE_FILE "appendonly.aof"

struct aof_parts {
    struct buffer manifest;
    struct text rest;
    bool is_single;

    /* The manifest leaves out data. Redis would start without it, and then overwrite it. */
    bool is_incomplete;
};

/* Whether `error` comes from the host's state, and so says nothing about a file's content. */
bool aof_is_obstacle(int error);

/* Returns false, with errno set to an obstacle. Either way the caller frees `parts`. */
bool aof_parts_list(struct aof_parts *parts);
void aof_parts_free(struct aof_parts *parts);

/* Oldest first. */
bool aof_parts_next(struct aof_parts *parts, char path[PATH_MAX]);

#endif
