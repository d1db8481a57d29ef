/*
 * The life of the connection to the primary:
 *
 *     DISCONNECTED -> GREETING -> CONNECTED -> GATHERING -> JUDGING -> CONNECTED ...
 *
 * Any failure or contradiction leads back to DISCONNECTED. A check that merely cannot confirm the
 * primary leaves the connection open: it may be the last that a full or unresolvable Redis grants.
 *
 * Every event records what it brings and then calls advance(), which acts on the state as it is.
 */
#include "discovery/discovery.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "discovery/cluster.h"
#include "discovery/gatherer.h"
#include "discovery/sentinels.h"
#include "discovery/single.h"
#include "discovery/url_list.h"

#define ASK_GREETING (ASK_SERVER | ASK_CLUSTER_MODE | ASK_REPLICATION)

enum driver_state {
    STATE_DISCONNECTED,
    STATE_GREETING,
    STATE_CONNECTED, /* from here on, the store has been told that Redis is up */
    STATE_GATHERING, /* a check waits for the primary */
    STATE_JUDGING,   /* a check waits for the replicas and the authority */
};

struct discovery {
    struct discovery_host host;
    struct endpoint endpoints[ENDPOINTS_MAX];
    bool private_redis;

    struct strategy *configured; /* for the topology that the configuration implies */
    struct strategy *cluster;    /* for URLs that turn out to lead into one; made when they do */
    struct strategy *strategy;   /* one of the two */

    enum driver_state state;
    struct search search;
    struct primary primary;
    struct gatherer gatherer;
    struct check check;
    mono_time retry_at; /* while DISCONNECTED */
    mono_time poll_at;
};

static bool has_outside_authority(const struct discovery *discovery)
{
    return discovery->configured->locate != NULL;
}

static void blame_primary(const struct discovery *discovery, char why[REPORT_MAX], const char *what,
                          const char *cause)
{
    char address[ADDRESS_TEXT_MAX];

    (void)snprintf(why, REPORT_MAX, "Redis at %s: %s%s",
                   endpoint_format(&discovery->search.target, address), what, cause);
}

static void disconnect(struct discovery *discovery, const char *cause, const char *error,
                       mono_time now)
{
    const struct discovery_host *host = &discovery->host;
    bool was_up = discovery->state >= STATE_CONNECTED;
    char why[REPORT_MAX];

    /* That is how its writes are held. */
    if (discovery->private_redis && strstr(error, "NOPERM") != NULL) {
        cause = "the state directory's disk is full; if this lasts, free some space there";
        error = "";
    }
    blame_primary(discovery, why, "", cause);

    struct retry retry = search_failed(&discovery->search, error, was_up, now);

    discovery->state = STATE_DISCONNECTED;
    discovery->retry_at = retry.at;
    host->disconnect(host->context);
    if (was_up || !retry.promising)
        host->down(host->context, why);
}

/* Returns whether there is a target. */
static bool ask_authority(struct discovery *discovery, mono_time now)
{
    struct strategy *authority = discovery->configured;
    const struct endpoint *named;
    enum location location = authority->locate(authority, &named);
    char why[REASON_MAX];

    if (location == LOCATION_FOUND) {
        discovery->search.target = *named;
        return true;
    }
    discovery->search.target = (struct endpoint){0};
    discovery->retry_at = now + RETRY_TIME;
    if (location == LOCATION_UNKNOWN) {
        authority->explain(authority, why);
        discovery->host.down(discovery->host.context, why);
    }
    return false;
}

static void try_to_connect(struct discovery *discovery, mono_time now)
{
    const struct discovery_host *host = &discovery->host;

    if (!has_outside_authority(discovery))
        search_choose(&discovery->search);
    else if (!ask_authority(discovery, now))
        return;
    discovery->state = STATE_GREETING;
    host->connect(host->context, &discovery->search.target, discovery->search.asking);
    host->ask_primary(host->context, ASK_GREETING | (discovery->private_redis ? ASK_SALVAGE : 0));
}

/* Goes to a newly named primary without waiting for a check, or for a pause to end. */
static void follow_authority(struct discovery *discovery, mono_time now)
{
    struct strategy *authority = discovery->configured;
    const struct endpoint *named;

    if (!has_outside_authority(discovery) ||
        authority->locate(authority, &named) != LOCATION_FOUND ||
        endpoint_equal(named, &discovery->search.target))
        return;
    if (discovery->state != STATE_DISCONNECTED)
        disconnect(discovery, "the Sentinels have named another primary", "", now);
    discovery->retry_at = now;
}

static const char *replica_cause(const struct discovery *discovery, bool clustered)
{
    return has_outside_authority(discovery) || clustered
               ? "it is a replica, as can be during a failover"
               : refusal_cure("READONLY", false);
}

/* Without these two ids, no restart or failover can be told from a server that lost nothing. */
static bool is_unfit(const struct redis_facts *facts, char cause[CAUSE_MAX])
{
    bool has_run_id = facts->primary.run_id[0] != '\0';
    bool has_replid = facts->primary.replid[0] != '\0';

    if (has_run_id && has_replid)
        return false;
    (void)snprintf(cause, CAUSE_MAX,
                   "it will not do: its INFO (%s) has no real %s, so a loss of leases would go "
                   "unseen; use a node of Redis or Valkey itself, as picket-redis(7) lists them",
                   facts->product[0] != '\0' ? facts->product : "of no known server",
                   has_run_id   ? "master_replid"
                   : has_replid ? "run_id"
                                : "run_id or master_replid");
    return true;
}

/* Returns NULL, or why this is not the primary. */
static const char *refuse_greeting(const struct discovery *discovery, const struct answer *answer)
{
    /* An address that a cluster told of may have passed to another server since. */
    if (!answer->facts.clustered && !has_outside_authority(discovery) &&
        !search_target_is_configured(&discovery->search))
        return "it is not part of the cluster that named it";
    return answer->is_primary ? NULL : replica_cause(discovery, answer->facts.clustered);
}

static struct strategy *choose_strategy(struct discovery *discovery, bool clustered)
{
    if (!clustered || has_outside_authority(discovery))
        return discovery->configured;
    if (discovery->cluster == NULL)
        discovery->cluster = cluster_strategy(&discovery->host, &discovery->search);
    return discovery->cluster;
}

/* A restarted Redis is trusted only at its recorded address, so a salvage gives it a new one. */
static void name_private_redis(struct redis_node *node, const char *salvage)
{
    node->salvaged = salvage[0] != '\0';
    (void)snprintf(node->address, sizeof node->address, "private%s%s", node->salvaged ? "-" : "",
                   salvage);
}

static void take_greeting(struct discovery *discovery, const struct answer *answer, mono_time now)
{
    const char *refusal = refuse_greeting(discovery, answer);
    bool clustered = answer->facts.clustered;
    struct primary *primary = &discovery->primary;
    char cause[CAUSE_MAX];

    if (is_unfit(&answer->facts, cause)) {
        disconnect(discovery, cause, ERROR_UNFIT, now);
        return;
    }
    if (refusal != NULL) {
        disconnect(discovery, refusal, "", now);
        return;
    }
    *primary = (struct primary){answer->facts.primary, clustered, discovery->search.asking,
                                replica_cause(discovery, clustered)};
    if (discovery->private_redis)
        name_private_redis(&primary->node, answer->salvage);
    discovery->strategy = choose_strategy(discovery, clustered);
    discovery->check.connected_at = now;
    gatherer_reset(&discovery->gatherer);
    search_succeeded(&discovery->search);
    discovery->state = STATE_CONNECTED;
    discovery->host.up(discovery->host.context, primary);
}

static void take_facts(struct discovery *discovery, const struct answer *answer, mono_time now)
{
    struct strategy *strategy = discovery->strategy;
    struct primary *primary = &discovery->primary;
    struct redis_facts *facts = &discovery->check.facts;

    if (answer->questions & ASK_REPLICATION) {
        if (!answer->is_primary) {
            disconnect(discovery, primary->if_replica, "", now);
            return;
        }
        if (strcmp(answer->facts.primary.run_id, primary->node.run_id) != 0) {
            disconnect(discovery, CHANGED_RUN_ID, ERROR_UNFIT, now);
            return;
        }
        if (strategy->primary_answered != NULL)
            strategy->primary_answered(strategy, answer, now);
        primary->asking = discovery->search.asking;
    }
    if (!gatherer_take(&discovery->gatherer, answer, facts, now))
        return;
    memcpy(facts->primary.address, primary->node.address, sizeof facts->primary.address);
    facts->clustered = primary->clustered;
    facts->kind = strategy->kind;
    discovery->state = STATE_JUDGING;
}

static void report(struct discovery *discovery, enum check_result result)
{
    struct check *check = &discovery->check;
    struct topology_report report = {PRIMARY_CONFIRMED, &check->facts, ""};
    char why[REPORT_MAX];

    gatherer_finish(&discovery->gatherer, &check->facts);
    if (result != CHECK_CONFIRMED) {
        blame_primary(discovery, why, "it cannot be confirmed as the primary: ", check->why);
        report = result == CHECK_UNCONTESTED
                     ? (struct topology_report){PRIMARY_UNCONTESTED, &check->facts, why}
                     : (struct topology_report){PRIMARY_UNCONFIRMED, NULL, why};
    }
    discovery->state = STATE_CONNECTED;
    discovery->host.checked(discovery->host.context, &report);
}

static void judge(struct discovery *discovery, mono_time now)
{
    struct check *check = &discovery->check;

    check->judge_at = gatherer_ready_at(&discovery->gatherer);
    if (now < check->judge_at)
        return;
    check->judge_at = FOREVER;

    enum check_result result = discovery->strategy->judge(discovery->strategy, check, now);

    if (result == CHECK_CONTRADICTED)
        disconnect(discovery, check->why, "", now);
    else if (result != CHECK_PENDING)
        report(discovery, result);
}

static void advance(struct discovery *discovery, mono_time now)
{
    if (discovery->configured->poll != NULL)
        discovery->poll_at = discovery->configured->poll(discovery->configured, now);
    if (discovery->state == STATE_JUDGING)
        judge(discovery, now);
    if (discovery->state == STATE_DISCONNECTED && now >= discovery->retry_at)
        try_to_connect(discovery, now);
}

mono_time discovery_due(const struct discovery *discovery)
{
    if (discovery->state == STATE_DISCONNECTED)
        return time_min(discovery->poll_at, discovery->retry_at);
    if (discovery->state == STATE_JUDGING)
        return time_min(discovery->poll_at, discovery->check.judge_at);
    return discovery->poll_at;
}

void discovery_tick(struct discovery *discovery, mono_time now)
{
    advance(discovery, now);
}

void discovery_check(struct discovery *discovery, mono_time now)
{
    struct strategy *strategy = discovery->strategy;

    if (discovery->state != STATE_CONNECTED)
        return;
    discovery->state = STATE_GATHERING;
    discovery->check.began_at = now;
    if (strategy->begin != NULL)
        strategy->begin(strategy, &discovery->check);
    discovery->host.ask_primary(discovery->host.context, ASK_FACTS | strategy->questions);
}

void discovery_primary_answered(struct discovery *discovery, const struct answer *answer,
                                mono_time now)
{
    assert(discovery->state == STATE_GREETING || discovery->state == STATE_GATHERING);
    if (discovery->state == STATE_GREETING)
        take_greeting(discovery, answer, now);
    else
        take_facts(discovery, answer, now);
    advance(discovery, now);
}

void discovery_primary_failed(struct discovery *discovery, const char *cause, const char *error,
                              mono_time now)
{
    /* Advice about addresses and TLS is no use for a Redis that the daemon starts itself. */
    if (discovery->private_redis && discovery->state < STATE_CONNECTED && error[0] == '\0')
        cause = "the private Redis is not up yet; if this lasts, the daemon's log says why";
    disconnect(discovery, cause, error, now);
    advance(discovery, now);
}

void discovery_answered(struct discovery *discovery, struct probe *probe,
                        const struct answer *answer, mono_time now)
{
    probe_answered(probe, answer, now);
    follow_authority(discovery, now);
    advance(discovery, now);
}

void discovery_failed(struct discovery *discovery, struct probe *probe, const char *cause,
                      mono_time now)
{
    probe_failed(probe, cause, now);
    advance(discovery, now);
}

static struct strategy *configure(struct discovery *discovery,
                                  const struct discovery_options *options)
{
    const struct discovery_host *host = &discovery->host;
    const struct endpoint *endpoints = discovery->endpoints;

    if (options->private_redis)
        return private_strategy();
    if (options->sentinels)
        return sentinel_strategy(host, endpoints, options->endpoint_count, options->default_ttl);
    if (options->endpoint_count == 1)
        return single_strategy(host, endpoints);
    return url_list_strategy(host, endpoints, options->endpoint_count);
}

struct discovery *discovery_new(const struct discovery_options *options,
                                const struct discovery_host *host)
{
    struct discovery *discovery = must_allocate(sizeof *discovery);
    size_t count = options->endpoint_count;

    assert(count > 0 && count <= ENDPOINTS_MAX);
    discovery->host = *host;
    memcpy(discovery->endpoints, options->endpoints, count * sizeof *options->endpoints);
    discovery->private_redis = options->private_redis;
    discovery->strategy = discovery->configured = configure(discovery, options);
    search_init(&discovery->search, discovery->endpoints, options->sentinels ? 0 : count);
    gatherer_init(&discovery->gatherer, &discovery->host, options->private_redis);
    discovery->check.target = &discovery->search.target;
    discovery->retry_at = -FOREVER;
    discovery->poll_at = FOREVER;
    return discovery;
}

void discovery_free(struct discovery *discovery)
{
    gatherer_free(&discovery->gatherer);
    if (discovery->cluster != NULL)
        discovery->cluster->free(discovery->cluster);
    discovery->configured->free(discovery->configured);
    free(discovery);
}
