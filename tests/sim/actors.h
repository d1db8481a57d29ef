/* The clients: each takes locks of every kind, uses them well or badly, and finds the leader. */
#ifndef SIM_ACTORS_H
#define SIM_ACTORS_H

#include "daemons.h"

struct workload {
    unsigned actors;
    unsigned names;
    duration pace; /* the longest usual pause between an actor's steps */

    /* Everybody waits for ever, for overlapping names in any order, and releases. */
    bool opposite_orders;
    unsigned clinginess; /* how many leases in four are never released */
    unsigned diligence;  /* how many long leases in four are renewed for a good while */
    bool revocations;
    bool reserves;  /* with pins and minimum holds */
    bool job;       /* one more client holds a single lease throughout, as `picket run` does */
    unsigned hoard; /* one more client keeps this many leases, so that a rewrite takes many calls */
};

void actors_begin(const struct workload *workload);

/* From now on each actor waits for one last lock, releases it and leaves. */
void actors_wind_down(void);
bool actors_finished(void);

/* Whether the job still holds the lease that it first took, and has never missed a deadline. */
bool actors_job_survives(void);

/* So many requests for free locks reach the daemon at once. */
void actors_burst(struct daemon *daemon, unsigned requests, duration ttl);

#endif
