/*
 * A real Redis Cluster that fails over within a few seconds. The first of its three primaries has
 * the replicas and nearly every slot, so a namespace starts there.
 */
#ifndef SUPPORT_TEST_CLUSTER_H
#define SUPPORT_TEST_CLUSTER_H

#include "support/test_redis.h"

#define TEST_CLUSTER_PRIMARIES 3
#define TEST_CLUSTER_MAX 6

struct test_cluster {
    struct test_redis *nodes[TEST_CLUSTER_MAX]; /* the primaries, then the replicas */
    size_t node_count;

    /* picketd's redis section, naming every node. More of it may follow, indented by two. */
    const char *yaml;
};

/* `settings` go to every node, or NULL. Returns once it serves and the replicas are in step. */
struct test_cluster *test_cluster_start(size_t replicas, const char *settings);

/* The first running node that takes commands for the namespace, or NULL. */
struct test_redis *test_cluster_owner(struct test_cluster *cluster, const char *namespace);

/* Moves a namespace's slot between two primaries, in the steps that redis-cli would take. */
struct slot_move {
    const char *namespace;
    struct test_redis *from;
    struct test_redis *to;
};

void slot_move_begin(const struct slot_move *move);
void slot_move_key(const struct slot_move *move, const char *suffix); /* "token" or "state" */
void slot_move_keys(const struct slot_move *move);                    /* both at once */
void slot_move_finish(const struct slot_move *move);

/* All of it. */
void slot_move(const struct slot_move *move);

#endif
