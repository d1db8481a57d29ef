/*
 * A survey does two things side by side. It asks whatever names the primary for a verdict. And it
 * gathers facts: first from the primary, on the link's own connection, then from the peers that
 * the primary told of. A peer that knows of another primary overrules the verdict.
 */
#include <stdio.h>

#include "os/clock.h"
#include "redis/info.h"
#include "redis/internal.h"

/* By now the store has stopped serving, and dropping the link is how it learns the cause. */
#define DOUBT_TIME (3 * SECOND)

static void decide(struct survey *survey, enum verdict verdict, const char *doubt)
{
    survey->verdict = verdict;
    (void)snprintf(survey->doubt, sizeof survey->doubt, "it cannot be confirmed as the primary: %s",
                   doubt);
}

static void finish_if_ready(struct redis_link *link)
{
    struct survey *survey = &link->survey;
    struct session *session = &link->session;
    bool confirmed = survey->verdict == VERDICT_YES;
    mono_time now = clock_now();

    if (!survey->running || !survey->gathered || survey->verdict == VERDICT_PENDING)
        return;
    survey->running = false;
    if (confirmed || session->doubted_since == 0)
        session->doubted_since = confirmed ? 0 : now;
    if (!confirmed && now - session->doubted_since >= DOUBT_TIME) {
        connection_fail(&link->primary, survey->doubt);
        return;
    }

    struct topology_report report = {confirmed ? PRIMARY_CONFIRMED : PRIMARY_UNCONFIRMED,
                                     confirmed ? &survey->facts : NULL, survey->doubt};

    store_topology_checked(link->store, &report, link_begin_report(link));
}

void survey_hear_sentinels(struct redis_link *link)
{
    struct survey *survey = &link->survey;

    if (!survey->running || survey->verdict != VERDICT_PENDING)
        return;
    survey->verdict = sentinels_confirm(link->sentinels, &link->search.target);
    if (survey->verdict == VERDICT_NO)
        decide(survey, VERDICT_NO, sentinels_problem(link->sentinels));
    finish_if_ready(link);
}

static void on_second_failed(struct connection *connection, const char *why, const char *error)
{
    struct redis_link *link = CONTAINER_OF(connection, struct redis_link, survey.second);

    (void)error;
    decide(&link->survey, VERDICT_NO, why);
    finish_if_ready(link);
}

static void on_second_server(struct connection *connection, const redisReply *reply)
{
    struct redis_link *link = CONTAINER_OF(connection, struct redis_link, survey.second);
    struct redis_node node;

    info_read_server(reply_text(reply), &node);
    connection_close(connection);
    if (strcmp(node.run_id, link->session.node.run_id) != 0) {
        connection_fail(&link->primary, "the address now leads to another Redis process");
        return;
    }
    link->survey.verdict = VERDICT_YES;
    finish_if_ready(link);
}

static void on_cluster_info(struct connection *connection, const redisReply *reply)
{
    if (!info_says(reply_text(reply), "cluster_state", "ok"))
        connection_fail(connection, "the cluster is down: see CLUSTER NODES");
}

static void on_slot(struct connection *connection, const redisReply *reply)
{
    link_of(connection)->session.slot = (unsigned)reply->integer;
}

static void on_cluster_nodes(struct connection *connection, const redisReply *reply)
{
    struct redis_link *link = link_of(connection);
    struct cluster_view *view = &link->survey.cluster;

    cluster_read(view, reply_text(reply), link->session.slot);
    if (cluster_owns(view)) {
        link->search.asking = false;
    } else if (!view->importing) {
        connection_fail(connection, "the namespace's slot is on another node");
        return;
    }
    link->survey.verdict = VERDICT_YES;
}

static void ask_for_verdict(struct redis_link *link)
{
    struct connection *primary = &link->primary;

    if (link->private_redis) {
        link->survey.verdict = VERDICT_YES;
    } else if (link->sentinels != NULL) {
        sentinels_ask(link->sentinels);
    } else if (link->session.clustered) {
        connection_ask(primary, REDIS_REPLY_STRING, on_cluster_info, "CLUSTER INFO");
        connection_ask(primary, REDIS_REPLY_INTEGER, on_slot, "CLUSTER KEYSLOT %s",
                       link->script.state_key);
        connection_ask(primary, REDIS_REPLY_STRING, on_cluster_nodes, "CLUSTER NODES");
    } else {
        connection_open(&link->survey.second, &link->search.target);
        connection_ask(&link->survey.second, REDIS_REPLY_STRING, on_second_server, "INFO server");
    }
}

/* How many of the endpoints might be a second primary: nothing arbitrates among plain URLs. */
static size_t rival_count(const struct redis_link *link)
{
    return link->sentinels == NULL && !link->session.clustered && link->endpoint_count > 1
               ? link->endpoint_count
               : 0;
}

static size_t neighbour_count(const struct redis_link *link)
{
    return link->session.clustered ? link->survey.cluster.neighbour_count : 0;
}

/* An answer from an earlier round counts too, or a slow node could never object. */
static const char *find_objection(struct redis_link *link)
{
    struct survey *survey = &link->survey;
    const struct peer_answer *answer;

    for (size_t i = 0; i < neighbour_count(link); i++) {
        answer = peers_answer(survey->peers, &survey->cluster.neighbours[i]);
        if (answer != NULL && cluster_is_outdated(&survey->cluster, &answer->owner))
            return "the rest of the cluster has replaced it";
    }
    for (size_t i = 0; i < rival_count(link); i++) {
        answer = peers_answer(survey->peers, &link->endpoints[i]);
        if (answer != NULL && answer->is_primary &&
            strcmp(answer->node.run_id, link->session.node.run_id) != 0)
            return "another node in redis.url is a primary too: make one a replica of the other";
    }
    return NULL;
}

static bool replica_address(const struct redis_node *replica, struct address *address)
{
    *address = (struct address){0};
    return node_address_parse(address, text_of(replica->address));
}

static void identify_replica(struct peers *peers, struct redis_node *replica)
{
    struct address address;
    const struct peer_answer *answer =
        replica_address(replica, &address) ? peers_answer(peers, &address) : NULL;

    /* Behind NAT, a replica's address can lead back to the primary, which must not count twice. */
    if (answer == NULL || !answer->fresh || answer->is_primary)
        return;

    struct redis_node identified = answer->node;
    memcpy(identified.address, replica->address, sizeof identified.address);
    identified.online = replica->online;
    *replica = identified;
}

static void on_peers_heard(void *context)
{
    struct redis_link *link = context;
    struct survey *survey = &link->survey;
    const char *objection = find_objection(link);

    if (objection != NULL) {
        connection_fail(&link->primary, objection);
        return;
    }
    for (size_t i = 0; i < survey->facts.replica_count; i++)
        identify_replica(survey->peers, &survey->facts.replicas[i]);
    survey->gathered = true;
    finish_if_ready(link);
}

static void ask_peers(struct redis_link *link)
{
    struct survey *survey = &link->survey;
    struct address address;

    for (size_t i = 0; i < survey->facts.replica_count; i++)
        if (replica_address(&survey->facts.replicas[i], &address))
            peers_include(survey->peers, &address, ASK_INFO);
    for (size_t i = 0; i < neighbour_count(link); i++)
        peers_include(survey->peers, &survey->cluster.neighbours[i], ASK_SLOT_OWNER);
    for (size_t i = 0; i < rival_count(link); i++)
        peers_include(survey->peers, &link->endpoints[i], ASK_INFO);
    peers_ask(survey->peers, link->session.slot);
}

static bool setting_is(struct redis_link *link, const redisReply *reply, struct text value)
{
    if (reply->type == REDIS_REPLY_ERROR)
        link->session.config_refused = true;
    return reply->elements == 2 && text_equal(reply_text(reply->element[1]), value);
}

static void on_sync_setting(struct connection *connection, const redisReply *reply)
{
    struct redis_link *link = link_of(connection);

    link->survey.facts.synced = setting_is(link, reply, TEXT("always"));
}

static void on_rewrite_setting(struct connection *connection, const redisReply *reply)
{
    struct redis_link *link = link_of(connection);

    if (!setting_is(link, reply, TEXT("no")))
        link->survey.facts.synced = false;
    ask_peers(link);
}

/*
 * When the append-only file is switched on, nothing is safe until its first rewrite ends. INFO does
 * not tell that rewrite from later ones, so it must have been seen with none under way.
 */
static bool log_is_complete(const struct redis_link *link, struct text info)
{
    return info_says(info, "aof_enabled", "1") && info_says(info, "aof_last_write_status", "ok") &&
           (link->private_redis || link->session.log_complete ||
            (info_says(info, "aof_rewrite_in_progress", "0") &&
             info_says(info, "aof_rewrite_scheduled", "0") &&
             info_says(info, "aof_last_bgrewrite_status", "ok")));
}

static void on_persistence(struct connection *connection, const redisReply *reply)
{
    struct redis_link *link = link_of(connection);

    link->session.log_complete = log_is_complete(link, reply_text(reply));
    if (!link->session.log_complete || link->session.config_refused) {
        ask_peers(link);
        return;
    }
    connection_ask(connection, REPLY_ANY, on_sync_setting, "CONFIG GET appendfsync");
    connection_ask(connection, REPLY_ANY, on_rewrite_setting,
                   "CONFIG GET no-appendfsync-on-rewrite");
    connection_flush(connection);
}

static void on_replication(struct connection *connection, const redisReply *reply)
{
    struct redis_link *link = link_of(connection);

    (void)link_read_replication(link, reply_text(reply), &link->survey.facts);
}

static void on_stats(struct connection *connection, const redisReply *reply)
{
    info_read_stats(reply_text(reply), &link_of(connection)->survey.facts.primary);
}

static void on_memory(struct connection *connection, const redisReply *reply)
{
    info_read_memory(reply_text(reply), &link_of(connection)->survey.facts);
}

void survey_start(void *context)
{
    struct redis_link *link = context;
    struct survey *survey = &link->survey;

    if (!link->session.up)
        return;
    survey->running = true;
    survey->gathered = false;
    survey->verdict = VERDICT_PENDING;
    survey->facts.synced = false;
    ask_for_verdict(link);
    connection_ask(&link->primary, REDIS_REPLY_STRING, on_replication, "INFO replication");
    connection_ask(&link->primary, REDIS_REPLY_STRING, on_stats, "INFO stats");
    connection_ask(&link->primary, REDIS_REPLY_STRING, on_memory, "INFO memory");
    connection_ask(&link->primary, REDIS_REPLY_STRING, on_persistence, "INFO persistence");
    connection_flush(&link->primary);
}

void survey_cancel(struct redis_link *link)
{
    link->survey.running = false;
    connection_close(&link->survey.second);
    peers_cancel(link->survey.peers);
}

void survey_init(struct redis_link *link)
{
    connection_init(&link->survey.second, &link->dialer, on_second_failed);
    link->survey.peers = peers_new(&link->dialer, on_peers_heard, link);
}

void survey_free(struct redis_link *link)
{
    connection_free(&link->survey.second);
    peers_free(link->survey.peers);
}
