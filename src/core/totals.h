/* Running totals since the daemon started. The metrics and STATS show them. */
#ifndef CORE_TOTALS_H
#define CORE_TOTALS_H

#include "locks/lease.h"

#define HISTOGRAM_BOUNDS 18

extern const duration histogram_bounds[HISTOGRAM_BOUNDS];

struct histogram {
    uint64_t counts[HISTOGRAM_BOUNDS + 1]; /* each apart; the last is for all that is longer */
    double sum;                            /* in microseconds; an integer could overflow */
};

/* The totals that people want as rates, as they were at one time. */
struct totals_sample {
    mono_time at;
    uint64_t grants;
    uint64_t releases;
    uint64_t renewals;
    uint64_t failures;
    uint64_t timeouts;
    uint64_t lost;
};

struct totals {
    uint64_t acquires;  /* ACQUIRE requests that reached the lock table */
    uint64_t failures;  /* those that ended without a lease */
    uint64_t timeouts;  /* those that waited in vain */
    uint64_t deadlocks; /* those that were refused to break one */
    uint64_t queued;    /* requests that had to wait, whatever came of it */
    uint64_t grants;
    uint64_t renewals;
    uint64_t reclaims; /* of leases that were unconfirmed */
    uint64_t endings[LEASE_WITHDRAWN + 1];
    struct histogram waits;
    struct histogram holds;
    struct histogram commits;
    struct totals_sample earlier; /* a second or two ago, so that one request gives rates */
    struct totals_sample latest;
};

void histogram_add(struct histogram *histogram, duration time);
uint64_t histogram_count(const struct histogram *histogram);

/* Leases that ended without their holder's consent. */
uint64_t totals_lost(const struct totals *totals);

/* Call it a few times a second. */
void totals_tick(struct totals *totals, mono_time now);

#endif
