/*
 * The strategy for Sentinel. Only a majority of the whole group can name a primary or confirm one.
 * Without a majority, a single vote for another primary contradicts the connected one; mere silence
 * leaves it uncontested, and the store decides whether its replicas make up for that.
 */
#ifndef DISCOVERY_SENTINELS_H
#define DISCOVERY_SENTINELS_H

#include "discovery/strategy.h"

struct strategy *sentinel_strategy(const struct discovery_host *host, const struct endpoint *listed,
                                   size_t count, duration default_ttl);

#endif
