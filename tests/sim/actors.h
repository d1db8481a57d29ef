/* The clients: each takes locks of every kind, uses them well or badly, and finds the leader. */
#ifndef SIM_ACTORS_H
#define SIM_ACTORS_H

#include "run.h"

struct workload {
    unsigned actors;
    unsigned names;
    duration pace; /* the longest usual pause between an actor's steps */

    /* Everybody waits for ever, for overlapping names in any order, and releases. */
    bool opposite_orders;
    unsigned clinginess; /* how many leases in four are never released */
    bool revocations;
    unsigned hoard; /* one more client keeps this many leases, so that a rewrite takes many calls */
};

void actors_begin(const struct workload *workload);

/* From now on each actor waits for one last lock, releases it and leaves. */
void actors_wind_down(void);
bool actors_finished(void);

/* An operator sends RESUME to some daemon. */
void operator_resume(void);

#endif
