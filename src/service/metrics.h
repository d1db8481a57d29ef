/* Running totals since the daemon started. service_metrics() and STATS show them. */
#ifndef SERVICE_METRICS_H
#define SERVICE_METRICS_H

#include "locks/lease.h"
#include "protocol/errors.h"

#define HISTOGRAM_BOUNDS 18

struct histogram {
    uint64_t counts[HISTOGRAM_BOUNDS + 1]; /* each apart; the last is for all that is longer */
    double sum;                            /* in microseconds; an integer could overflow */
};

struct metrics {
    uint64_t acquires; /* ACQUIRE requests that reached the lock table */
    uint64_t failures; /* those that ended without a lease */
    uint64_t timeouts; /* those that waited in vain */
    uint64_t grants;
    uint64_t renewals;
    uint64_t reclaims; /* of leases that were unconfirmed */
    uint64_t endings[LEASE_WITHDRAWN + 1];
    uint64_t errors[ERROR_CODE_COUNT];
    uint64_t auth_failures;
    struct histogram waits;
    struct histogram holds;
    struct histogram commits;
};

void histogram_add(struct histogram *histogram, duration time);

/* Leases that ended without their holder's consent. */
uint64_t metrics_lost(const struct metrics *metrics);

#endif
