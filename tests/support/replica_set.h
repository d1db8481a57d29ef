/* A real Redis primary with replicas, and Sentinels that fail it over within a few seconds. */
#ifndef SUPPORT_REPLICA_SET_H
#define SUPPORT_REPLICA_SET_H

#include "support/picketd.h"
#include "support/test_redis.h"

#define REPLICA_SET_MAX 5
#define REPLICA_SET_NAME "locks"

struct replica_set {
    struct test_redis *nodes[REPLICA_SET_MAX]; /* the first starts as the primary */
    size_t node_count;
    struct test_redis *sentinels[REPLICA_SET_MAX];
    size_t sentinel_count;

    /* picketd's redis section for these Sentinels. More of it may follow, indented by two. */
    const char *yaml;
};

/* `settings` go to every node, or NULL. Returns once the replicas are in step. */
struct replica_set *replica_set_start(size_t replicas, size_t sentinels, const char *settings);

/* A redis section like `yaml` that lists only one of the Sentinels. */
const char *replica_set_yaml_for(const struct replica_set *set, size_t sentinel);

/* The node that a majority of the Sentinels name, or NULL. It waits for a frozen Sentinel. */
struct test_redis *replica_set_primary(struct replica_set *set);

/* Waits until they name a node other than `old`, and returns it. */
struct test_redis *replica_set_await_new_primary(struct replica_set *set,
                                                 const struct test_redis *old);

/* SENTINEL FAILOVER. Returns the new primary; the old one stays writable for some seconds. */
struct test_redis *replica_set_fail_over(struct replica_set *set);

/* Whether `primary` has exactly this many replicas, all of which confirm a write. */
bool redis_has_replicas(struct test_redis *primary, size_t count);

/* Waits until the default namespace's leader has recorded which processes these replicas are. */
void await_nodes_on_record(struct test_redis *primary, struct test_redis *const *replicas,
                           size_t count);

/*
 * Asks for the lock until the refusal contains `cause`, and fails if it is granted meanwhile. A
 * daemon that still has the lock on its books may answer BUSY.
 */
void await_refusal(struct picketd *daemon, const char *name, const char *cause);

/* Settings that add the user of conf/redis.acl, and the lines of picketd's redis section for it. */
const char *test_redis_acl(void);
const char *test_redis_acl_yaml(void);

#endif
