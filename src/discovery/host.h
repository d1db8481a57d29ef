/* What discovery asks of the world, and what it hears back. */
#ifndef DISCOVERY_HOST_H
#define DISCOVERY_HOST_H

#include "discovery/cluster_view.h"
#include "discovery/info.h"
#include "discovery/sentinel_view.h"

/* A set of these travels together, and gets one answer. */
enum question {
    ASK_SERVER = 1 << 0,        /* INFO server: facts.primary.run_id and .address */
    ASK_CLUSTER_MODE = 1 << 1,  /* INFO cluster: facts.clustered */
    ASK_REPLICATION = 1 << 2,   /* INFO replication: is_primary, the replids and the replicas */
    ASK_STATS = 1 << 3,         /* INFO stats: facts.primary.full_syncs */
    ASK_MEMORY = 1 << 4,        /* INFO memory */
    ASK_PERSISTENCE = 1 << 5,   /* INFO persistence: append_log */
    ASK_SYNC_SETTINGS = 1 << 6, /* CONFIG GET: facts.synced and config_refused */
    ASK_CLUSTER_STATE = 1 << 7, /* CLUSTER INFO: cluster_is_up */
    ASK_CLUSTER_NODES = 1 << 8, /* CLUSTER NODES: cluster */
    ASK_VOTE = 1 << 9,          /* of a Sentinel, who the primary is: vote */
    ASK_GROUP = 1 << 10,        /* of a Sentinel: group */
    ASK_SALVAGE = 1 << 11,      /* of the private Redis: salvage */
};

/* Only what was asked for means anything. */
struct answer {
    unsigned questions;
    bool is_primary;
    struct redis_facts facts; /* `primary` is the node that answers, whatever its role */
    enum append_log append_log;
    bool config_refused;
    bool cluster_is_up;
    struct cluster_view cluster;
    struct endpoint vote;
    struct sentinel_view group;
    char salvage[REDIS_ID_SIZE]; /* names the last salvage of its log; empty if there was none */
};

/* The Redis that the store's calls go to. */
struct primary {
    struct redis_node node; /* its address and run_id */
    bool clustered;
    bool asking; /* the keys have gone ahead of their slot: send ASKING before each use */
    const char *if_replica; /* what to tell an operator if it turns out to be one */
};

struct probe;

/*
 * The first six never call back before they return. A connection has one set of questions
 * outstanding at a time, and it fails by itself if the server is slow to answer.
 */
struct discovery_host {
    void *context;

    /*
     * The connection that carries the store's calls. Connecting also reads one of the namespace's
     * keys, to draw any redirection.
     */
    void (*connect)(void *context, const struct endpoint *target, bool asking);
    void (*ask_primary)(void *context, unsigned questions);
    void (*disconnect)(void *context);

    /* The others. Each that was opened is closed, even after it has failed. */
    void *(*open)(void *context, struct probe *probe, const struct endpoint *target,
                  bool is_sentinel);
    void (*ask)(void *context, void *channel, unsigned questions);
    void (*close)(void *context, void *channel);

    /* Reports for the store, which may start a check. `primary` is kept up to date until `down`. */
    void (*up)(void *context, const struct primary *primary);
    void (*down)(void *context, const char *why);
    void (*checked)(void *context, const struct topology_report *report);

    void (*warn)(void *context, const char *message);
};

#endif
