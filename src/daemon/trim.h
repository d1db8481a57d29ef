/*
 * Gives memory back to the system after the lock table has shrunk, half a millisecond at a time.
 *
 * malloc_trim() cannot be interrupted, and takes tens of milliseconds once a million leases have
 * ended in no particular order. So a sweep borrows the heap's free space from malloc(), block by
 * block, has the kernel discard each block's pages, and then frees the blocks again.
 */
#ifndef DAEMON_TRIM_H
#define DAEMON_TRIM_H

#include "base/types.h"

struct trimmer {
    size_t peak;       /* of the population, since the last sweep began */
    mono_time work_at; /* FOREVER unless a sweep is planned or under way */
    size_t block_size; /* what the sweep asks for next */
    struct block *borrowed;
};

void trimmer_init(struct trimmer *trimmer);
void trimmer_free(struct trimmer *trimmer);

/* `population` counts what takes memory. Returns when it next has work. */
mono_time trimmer_tick(struct trimmer *trimmer, size_t population, mono_time now);

#endif
