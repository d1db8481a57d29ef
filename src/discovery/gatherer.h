/*
 * Gathers the facts of a topology check: from the primary, then its settings if it might sync every
 * write, and last the ids of the replicas that it lists.
 */
#ifndef DISCOVERY_GATHERER_H
#define DISCOVERY_GATHERER_H

#include "discovery/peers.h"

#define ASK_FACTS (ASK_SERVER | ASK_REPLICATION | ASK_STATS | ASK_MEMORY | ASK_PERSISTENCE)

struct gatherer {
    const struct discovery_host *host;
    bool private_redis;
    struct peers replicas;
    size_t positions[REDIS_REPLICAS_MAX]; /* of each of those peers, among the facts' replicas */
    bool warned_of_addresses;

    /* These hold for one connection to the primary. */
    bool config_refused; /* so there is no point in asking again */
    bool log_complete;   /* the append-only file is past its first rewrite */
};

void gatherer_init(struct gatherer *gatherer, const struct discovery_host *host,
                   bool private_redis);
void gatherer_free(struct gatherer *gatherer);

/* Call it for each new connection to the primary. */
void gatherer_reset(struct gatherer *gatherer);

/*
 * Takes the primary's answer to ASK_FACTS, or to a further question of its own. Returns false if it
 * has asked such a question.
 */
bool gatherer_take(struct gatherer *gatherer, const struct answer *answer,
                   struct redis_facts *facts, mono_time now);

/* When the replicas have had their chance to answer. */
mono_time gatherer_ready_at(const struct gatherer *gatherer);

/* Adds what they said. */
void gatherer_finish(const struct gatherer *gatherer, struct redis_facts *facts);

#endif
