#include "support/test_cluster.h"

#include "support/internal.h"
#include "support/replica_set.h"

#define NODE_ID "%040zu"

/* Written out rather than negotiated, which would take seconds. */
static void write_node_table(const struct test_cluster *cluster, size_t self)
{
    static const char *const slots[TEST_CLUSTER_PRIMARIES] = {" 2-16383", " 0", " 1"};
    const char *table = "";

    for (size_t i = 0; i < cluster->node_count; i++) {
        bool is_primary = i < TEST_CLUSTER_PRIMARIES;
        const struct test_redis *node = cluster->nodes[i];

        table = formatted("%s" NODE_ID " %s@%d %s%s 0 0 %zu connected%s\n", table, i + 1,
                          node->address, node->port + 10000, i == self ? "myself," : "",
                          is_primary ? "master -" : formatted("slave " NODE_ID, (size_t)1),
                          is_primary ? i + 1 : 1, is_primary ? slots[i] : "");
    }
    write_whole_file(
        formatted("%s/nodes.conf", cluster->nodes[self]->directory),
        formatted("%svars currentEpoch %d lastVoteEpoch 0\n", table, TEST_CLUSTER_PRIMARIES));
}

struct test_cluster *test_cluster_start(size_t replicas, const char *settings)
{
    struct test_cluster *cluster = fixture_allocate(sizeof *cluster);

    cluster->node_count = TEST_CLUSTER_PRIMARIES + replicas;
    if (cluster->node_count > TEST_CLUSTER_MAX)
        fixture_fail("too large a cluster");
    cluster->yaml = "redis:\n  url:\n";
    for (size_t i = 0; i < cluster->node_count; i++) {
        cluster->nodes[i] = test_redis_new();
        cluster->yaml = formatted("%s    - %s\n", cluster->yaml, cluster->nodes[i]->url);
    }
    for (size_t i = 0; i < cluster->node_count; i++) {
        test_redis_configure(cluster->nodes[i],
                             formatted("cluster-enabled yes\ncluster-node-timeout 1500\n"
                                       "cluster-replica-validity-factor 0\n"
                                       "cluster-allow-replica-migration no\n%s",
                                       settings != NULL ? settings : ""));
        write_node_table(cluster, i);
        test_redis_launch(cluster->nodes[i]);
    }
    for (size_t i = 0; i < cluster->node_count; i++)
        AWAIT(strstr(test_redis_text(cluster->nodes[i], "CLUSTER INFO"), "cluster_state:ok"));
    AWAIT(redis_has_replicas(cluster->nodes[0], replicas));
    return cluster;
}

struct test_redis *test_cluster_owner(struct test_cluster *cluster, const char *namespace)
{
    for (size_t i = 0; i < cluster->node_count; i++) {
        const redisReply *reply =
            test_redis_try(cluster->nodes[i], "EXISTS picket:{%s}:token", namespace);

        if (reply != NULL && reply->type != REDIS_REPLY_ERROR)
            return cluster->nodes[i];
    }
    return NULL;
}

static void set_slot(const struct slot_move *move, struct test_redis *node, const char *state,
                     struct test_redis *other)
{
    const char *id = test_redis_text(other, "CLUSTER MYID");
    const char *slot = test_redis_text(node, "CLUSTER KEYSLOT {%s}", move->namespace);

    test_redis_call(node, "CLUSTER SETSLOT %s %s %s", slot, state, id);
}

void slot_move_begin(const struct slot_move *move)
{
    set_slot(move, move->to, "IMPORTING", move->from);
    set_slot(move, move->from, "MIGRATING", move->to);
}

void slot_move_key(const struct slot_move *move, const char *suffix)
{
    test_redis_call(move->from, "MIGRATE 127.0.0.1 %d picket:{%s}:%s 0 30000", move->to->port,
                    move->namespace, suffix);
}

void slot_move_keys(const struct slot_move *move)
{
    test_redis_call(move->from,
                    "MIGRATE 127.0.0.1 %d %s 0 30000 KEYS picket:{%s}:token picket:{%s}:state",
                    move->to->port, "", move->namespace, move->namespace);
}

void slot_move_finish(const struct slot_move *move)
{
    set_slot(move, move->to, "NODE", move->to);
    set_slot(move, move->from, "NODE", move->to);
}

void slot_move(const struct slot_move *move)
{
    slot_move_begin(move);
    slot_move_keys(move);
    slot_move_finish(move);
}
