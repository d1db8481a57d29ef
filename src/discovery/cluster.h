/*
 * The strategy for a Redis Cluster. A primary that is cut off from the majority marks the cluster
 * as down before it can be replaced, so its own word confirms it. A failover that was forced does
 * not wait for that, so a few neighbours are asked too, and a later claim to the slot contradicts
 * it.
 */
#ifndef DISCOVERY_CLUSTER_H
#define DISCOVERY_CLUSTER_H

#include "discovery/search.h"
#include "discovery/strategy.h"

/* It tells `search`, which must outlive it, of other ways into the cluster. */
struct strategy *cluster_strategy(const struct discovery_host *host, struct search *search);

#endif
