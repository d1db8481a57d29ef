/* Reads one file of the private Redis's log, in little memory, since that may be what is short. */
#ifndef PRIVATE_REDIS_AOF_FILE_H
#define PRIVATE_REDIS_AOF_FILE_H

#include <stdio.h>

#include "base/types.h"

enum aof_state {
    AOF_WHOLE,
    AOF_BINARY,     /* only a server can judge it */
    AOF_UNFINISHED, /* whole but for a last write that never reached the disk */
    AOF_DAMAGED,
};

/* Reads a file that was just opened. Its whole transactions take the first `sound` bytes. */
enum aof_state aof_file_measure(FILE *file, uint64_t *sound);

#endif
