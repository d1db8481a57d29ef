#include "discovery/gatherer.h"

void gatherer_init(struct gatherer *gatherer, const struct discovery_host *host, bool private_redis)
{
    *gatherer = (struct gatherer){
        .host = host,
        .private_redis = private_redis,
        .replicas = {.host = host, .questions = ASK_SERVER | ASK_REPLICATION | ASK_STATS},
    };
}

void gatherer_free(struct gatherer *gatherer)
{
    peers_free(&gatherer->replicas);
}

void gatherer_reset(struct gatherer *gatherer)
{
    gatherer->config_refused = false;
    gatherer->log_complete = false;
}

static void ask_replicas(struct gatherer *gatherer, const struct redis_facts *facts, mono_time now)
{
    struct endpoint endpoints[REDIS_REPLICAS_MAX];
    size_t count = 0;

    for (size_t i = 0; i < facts->replica_count; i++) {
        endpoints[count].port = 0;
        if (endpoint_parse(&endpoints[count], text_of(facts->replicas[i].address)))
            gatherer->positions[count++] = i;
    }
    peers_ask(&gatherer->replicas, endpoints, count, now);
}

/*
 * When the append-only file is switched on, nothing is safe until its first rewrite ends. INFO does
 * not tell that rewrite from later ones, so it must have been seen with none under way.
 */
static bool log_is_complete(const struct gatherer *gatherer, enum append_log log)
{
    return log == APPEND_LOG_SETTLED ||
           (log == APPEND_LOG_REWRITING && (gatherer->private_redis || gatherer->log_complete));
}

bool gatherer_take(struct gatherer *gatherer, const struct answer *answer,
                   struct redis_facts *facts, mono_time now)
{
    if (answer->questions == ASK_SYNC_SETTINGS) {
        gatherer->config_refused = answer->config_refused;
        facts->synced = answer->facts.synced;
    } else {
        *facts = answer->facts;
        facts->synced = false;
        gatherer->log_complete = log_is_complete(gatherer, answer->append_log);
        if (gatherer->log_complete && !gatherer->config_refused) {
            gatherer->host->ask_primary(gatherer->host->context, ASK_SYNC_SETTINGS);
            return false;
        }
    }
    if (facts->replicas_share_address && !gatherer->warned_of_addresses) {
        gatherer->warned_of_addresses = true;
        gatherer->host->warn(gatherer->host->context,
                             "several of Redis's replicas show one address, as behind NAT. Commits "
                             "wait for them, but a failover together with the leader's death will "
                             "cost a grace period; give each its own replica-announce-ip");
    }
    ask_replicas(gatherer, facts, now);
    return true;
}

mono_time gatherer_ready_at(const struct gatherer *gatherer)
{
    return peers_round_ends(&gatherer->replicas);
}

static bool is_listed(const struct redis_facts *facts, const char *run_id)
{
    for (size_t i = 0; i < facts->replica_count; i++)
        if (strcmp(facts->replicas[i].run_id, run_id) == 0)
            return true;
    return false;
}

void gatherer_finish(const struct gatherer *gatherer, struct redis_facts *facts)
{
    for (size_t i = 0; i < gatherer->replicas.count; i++) {
        const struct peer *peer = gatherer->replicas.items[i];
        struct redis_node *replica = &facts->replicas[gatherer->positions[i]];

        /* Behind NAT, an address can lead to the primary or another replica. Each counts once. */
        if (peer->probe.state != PROBE_ANSWERING || !peer->probe.fresh || peer->is_primary ||
            is_listed(facts, peer->node.run_id))
            continue;
        memcpy(replica->run_id, peer->node.run_id, REDIS_ID_SIZE);
        memcpy(replica->replid, peer->node.replid, REDIS_ID_SIZE);
        memcpy(replica->previous_replid, peer->node.previous_replid, REDIS_ID_SIZE);
        replica->full_syncs = peer->node.full_syncs;
    }
}
