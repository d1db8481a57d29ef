/*
 * A model of whatever names the primary, and of the answers that discovery's questions get. A seed
 * picks one of these:
 *
 * - An address, for a single node.
 * - A host name. Its name server is at HOST_AUTHORITY, and each daemon has a cache.
 * - A list of URLs. The operator who promotes a node and redirects the others is at HOST_AUTHORITY.
 * - Sentinels. The one at HOST_AUTHORITY runs each failover. The others share the hosts of daemons
 *   and nodes, and hear of it late, or not at all behind a cut. A daemon may list only some.
 * - A cluster, whose other primaries are at HOST_AUTHORITY. A node that is cut off from them
 * reports the cluster as down.
 */
#ifndef SIM_AUTHORITY_H
#define SIM_AUTHORITY_H

#include "discovery/discovery.h"
#include "nodes.h"

struct authority_setup {
    bool private_redis;
    bool prompt;         /* news travels fast, and no daemon depends on one particular node */
    duration cache_time; /* how long a name may be cached */
};

/* Call it after nodes_begin(). */
void authority_begin(const struct authority_setup *setup);

/* How this daemon is configured. It lasts until the next call. */
const struct discovery_options *authority_options(host daemon);

enum server_kind {
    SERVER_NONE, /* the name cannot be resolved */
    SERVER_NODE,
    SERVER_SENTINEL,
    SERVER_OTHER_SHARD,
};

struct server {
    enum server_kind kind;
    unsigned index;
};

struct server authority_resolve(const struct endpoint *endpoint, host asker);

/* What a server would say at one moment, in a form that is cheap to keep. */
struct statement {
    struct server server;
    const char *error; /* instead of an answer */
    const struct redis_facts *facts;
    bool is_primary;
    bool cluster_is_up;
    unsigned named; /* the node that a Sentinel or a cluster takes for the primary */
    unsigned epoch;
};

/* Returns false if no reply would come now. `for_keys`: it is asked for the namespace's keys. */
bool authority_ask(struct server server, host asker, bool for_keys, struct statement *statement);

/* The result lasts until the next call. */
const struct answer *authority_spell_out(const struct statement *statement, unsigned questions);

#endif
