/* Gives memory back to the system as the lock table shrinks, a few megabytes at a time. */
#ifndef DAEMON_TRIM_H
#define DAEMON_TRIM_H

#include "base/types.h"

struct trimmer {
    size_t peak;         /* of the population, since the last trim */
    mono_time settle_at; /* when to trim what a shrinking left over, or FOREVER */
};

void trimmer_init(struct trimmer *trimmer);

/* `population` counts what takes memory. Returns when it next has work. */
mono_time trimmer_tick(struct trimmer *trimmer, size_t population, mono_time now);

#endif
