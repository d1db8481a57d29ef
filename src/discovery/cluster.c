#include "discovery/cluster.h"

#include <stdlib.h>

#include "base/memory.h"
#include "discovery/peers.h"

struct cluster {
    struct strategy strategy;
    struct search *search;
    bool is_up;
    struct cluster_view view; /* the connected node's */
    struct peers neighbours;
};

static struct cluster *cluster_of(struct strategy *strategy)
{
    return CONTAINER_OF(strategy, struct cluster, strategy);
}

static void primary_answered(struct strategy *strategy, const struct answer *answer, mono_time now)
{
    struct cluster *cluster = cluster_of(strategy);

    cluster->is_up = answer->cluster_is_up;
    cluster->view = answer->cluster;
    if (cluster->is_up)
        search_learn(cluster->search, &cluster->view);
    peers_ask(&cluster->neighbours, cluster->view.neighbours, cluster->view.neighbour_count, now);
}

/* An answer from an earlier round counts too, or a slow node could never object. */
static bool is_replaced(const struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->neighbours.count; i++) {
        const struct peer *peer = cluster->neighbours.items[i];

        if (peer->probe.state == PROBE_ANSWERING &&
            cluster_is_outdated(&cluster->view, &peer->owner))
            return true;
    }
    return false;
}

static enum check_result judge(struct strategy *strategy, struct check *check, mono_time now)
{
    const struct cluster *cluster = cluster_of(strategy);

    if (!cluster->is_up)
        return check_conclude(check, CHECK_CONTRADICTED, "the cluster is down: see CLUSTER NODES");
    if (!cluster_owns(&cluster->view) && !cluster->view.importing)
        return check_conclude(check, CHECK_CONTRADICTED, "the namespace's slot is on another node");
    check->judge_at = peers_round_ends(&cluster->neighbours);
    if (now < check->judge_at)
        return CHECK_PENDING;
    if (is_replaced(cluster))
        return check_conclude(check, CHECK_CONTRADICTED, "the rest of the cluster has replaced it");
    check->facts.named_nodes = cluster->view.shard_size;
    return CHECK_CONFIRMED;
}

static void free_cluster(struct strategy *strategy)
{
    peers_free(&cluster_of(strategy)->neighbours);
    free(cluster_of(strategy));
}

struct strategy *cluster_strategy(const struct discovery_host *host, struct search *search)
{
    struct cluster *cluster = must_allocate(sizeof *cluster);

    cluster->strategy = (struct strategy){.kind = REDIS_CLUSTER,
                                          .questions = ASK_CLUSTER_STATE | ASK_CLUSTER_NODES,
                                          .primary_answered = primary_answered,
                                          .judge = judge,
                                          .free = free_cluster};
    cluster->search = search;
    cluster->neighbours = (struct peers){.host = host, .questions = ASK_CLUSTER_NODES};
    return &cluster->strategy;
}
