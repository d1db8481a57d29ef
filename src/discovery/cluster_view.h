/* Reads CLUSTER NODES: what one node believes about one slot. */
#ifndef DISCOVERY_CLUSTER_VIEW_H
#define DISCOVERY_CLUSTER_VIEW_H

#include "discovery/endpoint.h"
#include "store/messages.h"

#define CLUSTER_NEIGHBOURS_MAX 8

struct slot_owner {
    char id[REDIS_ID_SIZE]; /* empty if the slot has none */
    uint64_t epoch;         /* of two claims, the cluster settles on the higher */
};

struct cluster_view {
    char own_id[REDIS_ID_SIZE];
    struct slot_owner owner;
    bool importing;    /* the node is taking the slot over from its owner */
    size_t shard_size; /* the node and its replicas, dead or alive */

    /* Others that could tell of a failover: the node's replicas first, then other primaries. */
    struct endpoint neighbours[CLUSTER_NEIGHBOURS_MAX];
    size_t neighbour_count;
};

void cluster_read(struct cluster_view *view, struct text nodes, unsigned slot);

bool cluster_owns(const struct cluster_view *view);

/* Whether `other`, which another node believes in, has replaced what `view` shows. */
bool cluster_is_outdated(const struct cluster_view *view, const struct slot_owner *other);

#endif
