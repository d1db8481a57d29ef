/* Reads what one Sentinel knows of its group. Each function takes a reply's names and values. */
#ifndef DISCOVERY_SENTINEL_VIEW_H
#define DISCOVERY_SENTINEL_VIEW_H

#include "discovery/endpoint.h"
#include "store/messages.h"

#define OTHER_SENTINELS_MAX 31

struct other_sentinel {
    char id[REDIS_ID_SIZE];
    struct endpoint endpoint;
};

struct sentinel_view {
    bool refused; /* its ACL withholds some of this, so none of it counts */
    char own_id[REDIS_ID_SIZE];
    size_t nodes;        /* the primary and its replicas, dead or alive */
    duration down_after; /* how long the primary must be silent before a failover starts */
    size_t other_count;
    struct other_sentinel others[OTHER_SENTINELS_MAX];
};

/* These return NULL, or what is wrong with the reply. */

/* SENTINEL myid */
const char *sentinel_read_id(struct sentinel_view *view, struct text id);

/* SENTINEL master */
const char *sentinel_read_primary(struct sentinel_view *view, const struct text *fields,
                                  size_t count);

/* One element of SENTINEL sentinels */
const char *sentinel_read_other(struct sentinel_view *view, const struct text *fields,
                                size_t count);

#endif
