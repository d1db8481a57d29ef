/*
 * A model of Redis processes: asynchronous replication, the ids that INFO shows, what survives a
 * restart, and promotions. authority.h has how daemons learn of those.
 */
#ifndef SIM_NODES_H
#define SIM_NODES_H

#include "dataset.h"
#include "network.h"

enum persistence {
    PERSIST_NOTHING,
    PERSIST_SNAPSHOTS,
    PERSIST_EVERY_SECOND,
    PERSIST_EVERY_WRITE,
};

enum replica_state {
    REPLICA_DETACHED,
    REPLICA_SYNCING,
    REPLICA_ONLINE,
};

/* A process or a replication history. Zero means none. */
typedef unsigned redis_id;

struct node {
    unsigned index;
    bool up;
    bool frozen;
    bool refusing;        /* read-only, or unable to save: every write is an error */
    unsigned connections; /* changes whenever it drops its clients */

    uint64_t max_memory;   /* zero for no limit */
    uint64_t other_memory; /* what it uses besides the namespace's keys */

    redis_id run_id;
    redis_id replid;
    redis_id previous_replid;
    uint64_t previous_offset; /* how far the previous history is this one */
    uint64_t full_syncs;
    bool has_backlog;

    const struct dataset *data;
    const struct dataset *disk;
    redis_id disk_replid;

    struct node *primary; /* NULL if it believes that it is one */
    enum replica_state state;
    const struct dataset *arriving; /* on its way from the primary */
    duration lag;
    bool replaced; /* it was the primary, and has not synchronised since */
    struct timer replicate;
    struct timer follow_authority;
};

struct redis_setup {
    unsigned node_count;
    enum persistence persistence;
    bool shows_config;
    duration reconfiguration; /* how long a node may take to hear of a new primary */

    /* Called when a node may have become able, or unable, to answer something. */
    void (*changed)(void);
};

void nodes_begin(const struct redis_setup *setup);
unsigned node_count(void);
struct node *node_at(unsigned index);
const struct redis_setup *nodes_setup(void);

/* The node that was promoted last, whoever has heard of that. */
struct node *named_primary(void);
unsigned promotion_count(void);
true_time last_promotion(void);

static inline host node_host(const struct node *node)
{
    return HOST_FIRST_NODE + node->index;
}

/* Whether the node is running and packets flow between it and `peer`. */
bool node_answers(const struct node *node, host peer);

void node_write(struct node *node, const struct dataset *data);

/* Whether it is over its memory limit. */
bool node_is_full(const struct node *node);

/* What WAIT counts. */
unsigned node_acks(const struct node *node, uint64_t offset);

/* Both last as long as the run. The details are what only a topology check asks for. */
const struct redis_facts *node_info(const struct node *node);
const struct redis_facts *node_details(const struct node *node);

/* Call it after changing the network, or a node's `frozen` or memory. */
void nodes_changed(void);

/* A clean stop saves everything, unless nothing is ever saved. */
void node_stop(struct node *node, bool cleanly);
void node_start(struct node *node);
void node_snapshot(struct node *node);
void node_drop_clients(struct node *node);
void node_drop_replicas(struct node *node, bool backlog_expires);

bool node_can_be_promoted(const struct node *node);

/* The others, the old primary among them, carry on until the authority reaches them. */
void node_promote(struct node *node);

#endif
