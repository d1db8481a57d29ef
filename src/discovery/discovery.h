/*
 * Finds the Redis primary, and checks on request that it still is the primary. It does no I/O and
 * reads no clock: answers, failures and the time go in, and the actions of host.h come out.
 *
 * It guarantees that a check is CONFIRMED only by answers to questions that were sent after the
 * check began, and that two primaries cannot both be confirmed by one authority at one moment. What
 * the authority is depends on the topology, and each has a strategy:
 *
 *     single.c     the private Redis, or whatever a new connection to the one URL reaches
 *     url_list.c   a majority of the URLs
 *     sentinels.c  a majority of all the Sentinels that exist
 *     cluster.c    the node's own view of the cluster, unless a neighbour knows better
 */
#ifndef DISCOVERY_DISCOVERY_H
#define DISCOVERY_DISCOVERY_H

#include "discovery/host.h"

struct discovery_options {
    const struct endpoint *endpoints; /* from one to ENDPOINTS_MAX */
    size_t endpoint_count;
    bool sentinels;     /* the endpoints are Sentinels */
    bool private_redis; /* nothing can replace it */
    duration
        default_ttl; /* to warn of failovers that holders cannot outlast; zero for no warning */
};

struct discovery;

/* Copies both. Nothing happens until the first tick. */
struct discovery *discovery_new(const struct discovery_options *options,
                                const struct discovery_host *host);

/* Closes the channels that are open, and reports nothing. */
void discovery_free(struct discovery *discovery);

/* When discovery_tick() next has work. Any other call may change that. */
mono_time discovery_due(const struct discovery *discovery);
void discovery_tick(struct discovery *discovery, mono_time now);

/* As store_driver.check_topology. It reports nothing before it returns. */
void discovery_check(struct discovery *discovery, mono_time now);

/* From the primary's connection. `error` is the error reply that ended it, or empty. */
void discovery_primary_answered(struct discovery *discovery, const struct answer *answer,
                                mono_time now);
void discovery_primary_failed(struct discovery *discovery, const char *cause, const char *error,
                              mono_time now);

/* From the channel that was opened for `probe`. */
void discovery_answered(struct discovery *discovery, struct probe *probe,
                        const struct answer *answer, mono_time now);
void discovery_failed(struct discovery *discovery, struct probe *probe, const char *cause,
                      mono_time now);

#endif
