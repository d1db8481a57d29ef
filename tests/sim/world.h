/*
 * The simulator. A seed decides a topology, a workload and faults; the real service, store and lock
 * table run against models of everything else, and every reply is checked.
 */
#ifndef SIM_WORLD_H
#define SIM_WORLD_H

#include "drills.h"
#include "plots.h"

struct result {
    const char *broken_rule; /* NULL if the run passed */
    const char *failure;     /* valid until the next run */
    duration length;
    const struct drill *drill; /* NULL unless the run was one */
    duration recovery;         /* what the drill's limit applies to */
    uint64_t tallies[TALLY_COUNT];
};

/* The seed decides whether there is a plot, and which, unless one is given. */
struct result simulate(uint64_t seed, const struct plot *plot, enum trace_level level, FILE *trace);

#endif
