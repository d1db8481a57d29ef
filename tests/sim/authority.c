#include "authority.h"

#define SENTINELS_MAX 5

enum kind {
    KIND_ADDRESS,
    KIND_HOST_NAME,
    KIND_URL_LIST,
    KIND_SENTINELS,
    KIND_CLUSTER,
};

/* A failover as somebody knows it. */
struct view {
    unsigned epoch;
    unsigned named;
};

struct sentinel {
    host place;
    struct view view;
    duration lag; /* from a failover until it can have heard of it */
};

struct cached_name {
    unsigned node;
    true_time expires;
};

static const struct endpoint node_endpoints[NODES_MAX] = {
    {6379, "redis0"}, {6379, "redis1"}, {6379, "redis2"}, {6379, "redis3"}, {6379, "redis4"}};
static const char *const redirections[NODES_MAX] = {"MOVED 7 redis0:6379", "MOVED 7 redis1:6379",
                                                    "MOVED 7 redis2:6379", "MOVED 7 redis3:6379",
                                                    "MOVED 7 redis4:6379"};
static const struct endpoint host_name = {6379, "primary.test"};
static const struct endpoint other_shard = {6379, "other-shard"};

/* As they know each other, and as daemons list them. */
static const struct other_sentinel sentinel_ids[SENTINELS_MAX] = {{"a", {26379, "sentinel0"}},
                                                                  {"b", {26379, "sentinel1"}},
                                                                  {"c", {26379, "sentinel2"}},
                                                                  {"d", {26379, "sentinel3"}},
                                                                  {"e", {26379, "sentinel4"}}};
static const struct endpoint sentinel_names[SENTINELS_MAX] = {{26379, "sentinel0.test"},
                                                              {26379, "sentinel1.test"},
                                                              {26379, "sentinel2.test"},
                                                              {26379, "sentinel3.test"},
                                                              {26379, "sentinel4.test"}};

static struct {
    struct authority_setup setup;
    enum kind kind;
    unsigned listed[DAEMONS_MAX]; /* one bit for each Sentinel or node in the configuration */
    struct cached_name caches[DAEMONS_MAX];
    struct sentinel sentinels[SENTINELS_MAX];
    unsigned sentinel_count;
    bool withholds_group; /* the Sentinels' ACL allows only the question of who the primary is */
} authority;

/* Setting up */

static enum kind choose_kind(void)
{
    static const enum kind kinds[] = {KIND_HOST_NAME, KIND_URL_LIST, KIND_SENTINELS, KIND_SENTINELS,
                                      KIND_CLUSTER};

    if (node_count() == 1)
        return KIND_ADDRESS;
    for (;;) {
        enum kind kind = kinds[random_below(COUNT_OF(kinds))];

        /* Two URLs stop service when either node does. */
        if (kind != KIND_URL_LIST || node_count() > 2 || !authority.setup.prompt)
            return kind;
    }
}

static void place_sentinels(void)
{
    host_set taken = 1U << HOST_AUTHORITY;

    authority.sentinel_count = one_in(4) ? 1 : one_in(8) ? 5 : 3;
    authority.withholds_group = one_in(8);
    authority.sentinels[0].place = HOST_AUTHORITY;
    for (unsigned i = 1; i < authority.sentinel_count; i++) {
        struct sentinel *sentinel = &authority.sentinels[i];

        do
            sentinel->place = random_below(HOST_FIRST_NODE + node_count());
        while (taken >> sentinel->place & 1);
        taken |= 1U << sentinel->place;
        sentinel->lag =
            random_scale(MILLISECOND, authority.setup.prompt ? 50 * MILLISECOND : 2 * SECOND);
    }
}

static unsigned all_of(unsigned total)
{
    return (1U << total) - 1;
}

static unsigned some_of(unsigned total)
{
    return one_in(3) ? all_of(total) : 1U << random_below(total);
}

static unsigned choose_listed(host daemon)
{
    if (authority.kind == KIND_CLUSTER && !authority.setup.prompt)
        return some_of(node_count());
    if (authority.kind != KIND_SENTINELS)
        return all_of(node_count());
    if (authority.withholds_group)
        return all_of(authority.sentinel_count);
    for (unsigned i = 0; i < authority.sentinel_count; i++)
        if (authority.sentinels[i].place == daemon && !one_in(4))
            return 1U << i;
    return some_of(authority.sentinel_count);
}

void authority_begin(const struct authority_setup *setup)
{
    static const char *const names[] = {"an address", "a host name", "a list of URLs", "Sentinels",
                                        "a cluster"};

    memset(&authority, 0, sizeof authority);
    authority.setup = *setup;
    authority.kind = choose_kind();
    TRACE("the primary is found through %s", names[authority.kind]);
    if (authority.kind == KIND_SENTINELS)
        place_sentinels();
    for (unsigned i = 0; i < authority.sentinel_count; i++)
        TRACE("sentinel%u is on host %#x", i, 1U << authority.sentinels[i].place);
    for (host daemon = 0; daemon < DAEMONS_MAX; daemon++)
        authority.listed[daemon] = choose_listed(daemon);
}

const struct discovery_options *authority_options(host daemon)
{
    static struct endpoint endpoints[ENDPOINTS_MAX];
    static struct discovery_options options;

    options = (struct discovery_options){.endpoints = endpoints,
                                         .sentinels = authority.kind == KIND_SENTINELS,
                                         .private_redis = authority.setup.private_redis};
    if (authority.kind == KIND_HOST_NAME) {
        endpoints[options.endpoint_count++] = host_name;
        return &options;
    }
    for (unsigned i = 0; authority.listed[daemon] >> i != 0; i++)
        if (authority.listed[daemon] >> i & 1)
            endpoints[options.endpoint_count++] =
                options.sentinels ? sentinel_names[i] : node_endpoints[i];
    return &options;
}

/* Answering */

static struct server look_up(host asker)
{
    struct cached_name *cache = &authority.caches[asker];

    if (run.now >= cache->expires) {
        if (!network_joins(asker, HOST_AUTHORITY))
            return (struct server){SERVER_NONE, 0};
        *cache = (struct cached_name){named_primary()->index, run.now + authority.setup.cache_time};
    }
    return (struct server){SERVER_NODE, cache->node};
}

struct server authority_resolve(const struct endpoint *endpoint, host asker)
{
    struct text name = text_of(endpoint->host);

    if (text_starts_with(name, TEXT("redis")))
        return (struct server){SERVER_NODE, (unsigned)(name.data[strlen("redis")] - '0')};
    if (text_starts_with(name, TEXT("sentinel")))
        return (struct server){SERVER_SENTINEL, (unsigned)(name.data[strlen("sentinel")] - '0')};
    return endpoint_equal(endpoint, &other_shard) ? (struct server){SERVER_OTHER_SHARD, 0}
                                                  : look_up(asker);
}

static struct view true_view(void)
{
    return (struct view){promotion_count(), named_primary()->index};
}

/* Gossip is worked out only when somebody asks, which is as late as it could matter. */
static struct view sentinel_view(struct sentinel *sentinel)
{
    authority.sentinels[0].view = true_view();
    if (sentinel->view.epoch == promotion_count() || run.now < last_promotion() + sentinel->lag)
        return sentinel->view;
    for (unsigned i = 0; i < authority.sentinel_count; i++) {
        const struct sentinel *other = &authority.sentinels[i];

        if (other->view.epoch > sentinel->view.epoch &&
            network_joins(other->place, sentinel->place))
            sentinel->view = other->view;
    }
    return sentinel->view;
}

static bool ask_node(const struct node *node, host asker, struct statement *statement)
{
    if (!node->up && network_joins(asker, node_host(node))) {
        statement->error = "the connection was refused";
        return true;
    }
    statement->facts = node_details(node);
    statement->is_primary = node->primary == NULL;
    statement->cluster_is_up = network_joins(node_host(node), HOST_AUTHORITY);
    if (!statement->cluster_is_up) {
        statement->named = (node->primary != NULL ? node->primary : node)->index;
        statement->epoch = 0;
    }
    return node_answers(node, asker);
}

bool authority_ask(struct server server, host asker, bool for_keys, struct statement *statement)
{
    struct view view = server.kind == SERVER_SENTINEL
                           ? sentinel_view(&authority.sentinels[server.index])
                           : true_view();

    *statement = (struct statement){
        .server = server, .cluster_is_up = true, .named = view.named, .epoch = view.epoch};
    if (server.kind == SERVER_SENTINEL)
        return network_joins(asker, authority.sentinels[server.index].place);
    if (server.kind == SERVER_NODE
            ? !ask_node(node_at(server.index), asker, statement)
            : server.kind == SERVER_NONE || !network_joins(asker, HOST_AUTHORITY))
        return false;
    if (statement->error != NULL || authority.kind != KIND_CLUSTER || !for_keys)
        return true;
    if (!statement->cluster_is_up)
        statement->error = "CLUSTERDOWN The cluster is down";
    else if (server.kind != SERVER_NODE || server.index != statement->named)
        statement->error = redirections[statement->named];
    return true;
}

static void describe_group(struct sentinel_view *group, unsigned own)
{
    group->refused = authority.withholds_group;
    memcpy(group->own_id, sentinel_ids[own].id, sizeof group->own_id);
    group->nodes = node_count();
    group->down_after = SECOND;
    group->other_count = 0;
    for (unsigned i = 0; i < authority.sentinel_count; i++)
        if (i != own)
            group->others[group->other_count++] = sentinel_ids[i];
}

static void describe_cluster(struct cluster_view *cluster, const struct statement *statement)
{
    bool is_node = statement->server.kind == SERVER_NODE;

    strcpy(cluster->own_id, (is_node ? node_endpoints[statement->server.index] : other_shard).host);
    strcpy(cluster->owner.id, node_endpoints[statement->named].host);
    cluster->owner.epoch = statement->epoch;
    cluster->shard_size = node_count();
    cluster->neighbour_count = 0;
    for (unsigned i = 0; is_node && i < node_count(); i++)
        if (i != statement->server.index)
            cluster->neighbours[cluster->neighbour_count++] = node_endpoints[i];
    cluster->neighbours[cluster->neighbour_count++] = other_shard;
}

static void describe_node(struct answer *answer, const struct statement *statement)
{
    const struct redis_facts *facts = statement->facts;

    /* Only the primary is asked for more than its own ids, and copying the rest takes time. */
    if (answer->questions & ASK_MEMORY)
        answer->facts = *facts;
    else
        answer->facts.primary = facts->primary;
    answer->is_primary = statement->is_primary;
    answer->facts.clustered = authority.kind == KIND_CLUSTER;
    answer->facts.synced = facts->synced;
    answer->config_refused = !nodes_setup()->shows_config;
    answer->append_log =
        nodes_setup()->persistence >= PERSIST_EVERY_SECOND ? APPEND_LOG_SETTLED : APPEND_LOG_NONE;
}

const struct answer *authority_spell_out(const struct statement *statement, unsigned questions)
{
    static struct answer answer;

    answer.questions = questions;
    answer.cluster_is_up = statement->cluster_is_up;
    if (statement->facts != NULL)
        describe_node(&answer, statement);
    if (questions & ASK_CLUSTER_NODES)
        describe_cluster(&answer.cluster, statement);
    if (questions & ASK_VOTE)
        answer.vote = node_endpoints[statement->named];
    if (questions & ASK_GROUP)
        describe_group(&answer.group, statement->server.index);
    return &answer;
}
