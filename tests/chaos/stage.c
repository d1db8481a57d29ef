#include "stage.h"

#include <stdlib.h>

#include "support/stored.h"
#include "worker.h"

#define REPLICA_COUNT 2
#define COMPACTION_ENTRY_SIZE 64000

/*
 * Daemons find Redis's real addresses, so no proxy can stand between them. Instead each has a user
 * of its own, as do the replicas, and a link is cut by turning that user off.
 */
static const char *node_settings(void)
{
    const char *settings = "user replica on >secret +@all\nmasteruser replica\nmasterauth secret\n";

    for (int i = 0; i < DAEMON_COUNT; i++)
        settings = formatted("%suser daemon-%d on >secret ~* +@all\n", settings, i);
    return settings;
}

static struct member *add_member(struct stage *stage, enum role role, size_t number)
{
    static const char *const names[] = {"daemon", "node", "sentinel", "client"};
    struct member *member = &stage->members[stage->member_count++];

    *member = (struct member){.stage = stage,
                              .role = role,
                              .number = (int)number,
                              .name = formatted("%s-%zu", names[role], number)};
    return member;
}

static void start_redis(struct stage *stage, bool on_cluster)
{
    if (on_cluster) {
        stage->cluster = test_cluster_start(REPLICA_COUNT, node_settings());
        for (size_t i = 0; i < stage->cluster->node_count; i++)
            add_member(stage, ROLE_NODE, i)->redis = stage->cluster->nodes[i];
        return;
    }
    stage->replica_set = replica_set_start(REPLICA_COUNT, SENTINEL_COUNT, node_settings());
    for (size_t i = 0; i < stage->replica_set->node_count; i++)
        add_member(stage, ROLE_NODE, i)->redis = stage->replica_set->nodes[i];
    for (size_t i = 0; i < SENTINEL_COUNT; i++)
        add_member(stage, ROLE_SENTINEL, i)->redis = stage->replica_set->sentinels[i];
}

static const char *redis_section(struct member *member)
{
    const char *yaml = "redis:\n  primary_name: " REPLICA_SET_NAME "\n  sentinels:\n";

    if (member->stage->cluster != NULL)
        return member->stage->cluster->yaml;
    for (size_t i = 0; i < SENTINEL_COUNT; i++) {
        member->to_sentinels[i] = proxy_start(member->stage->replica_set->sentinels[i]->port);
        yaml = formatted("%s    - %s\n", yaml, proxy_address(member->to_sentinels[i]));
    }
    return yaml;
}

static void start_daemon(struct member *member)
{
    struct stage *stage = member->stage;
    const char *address;

    member->daemon = picketd_new_exposed(NULL, NULL);
    member->front = proxy_start(member->daemon->port);
    member->links = proxy_start(member->daemon->port);
    address = proxy_address(member->front);
    stage->servers = stage->servers != NULL ? formatted("%s,%s", stage->servers, address) : address;
    picketd_configure(member->daemon,
                      formatted("%s  username: %s\n  password_file: %s\n  switchover_time: 1s\n"
                                "advertise: %s\n"
                                "lease: {default_ttl: 1s, max_ttl: %dms}\n",
                                redis_section(member), member->name,
                                scratch_file(member->name, "secret"), proxy_address(member->links),
                                MAX_TTL_MS));
    member_launch(member);
}

void stage_start(struct stage *stage, bool on_cluster)
{
    start_redis(stage, on_cluster);
    for (size_t i = 0; i < DAEMON_COUNT; i++)
        start_daemon(add_member(stage, ROLE_DAEMON, i));

    struct member *leader = NULL;

    AWAIT((leader = stage_leader(stage)) != NULL);
    picketd_init(leader->daemon);
    for (size_t i = 0; i < CLIENT_COUNT; i++)
        member_launch(add_member(stage, ROLE_CLIENT, i));
}

struct member *stage_leader(struct stage *stage)
{
    for (struct member *member = stage->members; member < stage->members + stage->member_count;
         member++)
        if (member->role == ROLE_DAEMON && !member->unresponsive &&
            picketd_is(member->daemon, "leader"))
            return member;
    return NULL;
}

/* The fixtures are shown only the processes that will answer them. */
static const struct test_redis *find_primary(struct stage *stage)
{
    struct replica_set set = {0};
    struct test_cluster cluster = {0};

    for (size_t i = 0; i < stage->member_count; i++) {
        const struct member *member = &stage->members[i];

        if (member->role == ROLE_SENTINEL && !member->unresponsive)
            set.sentinels[set.sentinel_count++] = member->redis;
        if (member->role == ROLE_NODE && !member->unresponsive)
            set.nodes[set.node_count++] = cluster.nodes[cluster.node_count++] = member->redis;
    }
    return stage->cluster != NULL ? test_cluster_owner(&cluster, "default")
                                  : replica_set_primary(&set);
}

struct member *stage_primary(struct stage *stage)
{
    const struct test_redis *primary = find_primary(stage);

    for (size_t i = 0; primary != NULL && i < stage->member_count; i++)
        if (stage->members[i].redis == primary)
            return &stage->members[i];
    return NULL;
}

/* Only a compaction writes an entry this large: the ballast's batches are half of it. */
bool stage_is_compacting(struct member *primary)
{
    const redisReply *reply = test_redis_try(primary->redis, "HGET " STATE_KEY " position");
    const char *next = reply != NULL && reply->str != NULL ? strstr(reply->str, "\tnext=") : NULL;

    if (next == NULL)
        return false;
    reply = test_redis_try(primary->redis, "HSTRLEN " STATE_KEY " log:%lld",
                           strtoll(next + strlen("\tnext="), NULL, 10) - 1);
    return reply != NULL && reply->integer >= COMPACTION_ENTRY_SIZE;
}

static void set_access(struct test_redis *node, const char *user, bool shut_out)
{
    (void)test_redis_try(node, "ACL SETUSER %s %s", user, shut_out ? "off" : "on");
    if (shut_out)
        (void)test_redis_try(node, "CLIENT KILL USER %s", user);
}

void stage_sync_access(struct stage *stage)
{
    const struct member *end = stage->members + stage->member_count;

    for (const struct member *node = stage->members; node < end; node++) {
        if (node->role != ROLE_NODE || node->unresponsive)
            continue;
        set_access(node->redis, "replica", node->shut_out);
        for (const struct member *daemon = stage->members; daemon < end; daemon++)
            if (daemon->role == ROLE_DAEMON)
                set_access(node->redis, daemon->name, daemon->shut_out);
    }
}

struct child *member_child(const struct member *member)
{
    if (member->role == ROLE_DAEMON)
        return member->daemon->child;
    return member->role == ROLE_CLIENT ? member->client : member->redis->child;
}

void member_show_log(struct member *member)
{
    if (member->redis == NULL && member_child(member) != NULL)
        for (struct text rest = text_of(child_errors(member_child(member))); rest.size > 0;) {
            struct text line = text_cut(&rest, '\n');

            (void)fprintf(stderr, "%s| %.*s\n", member->name, TEXT_ARGS(line));
        }
}

/* Each client begins at a daemon of its own, so most of them go through a standby. */
static const char *servers_for(const struct member *client)
{
    const char *servers = NULL;

    for (int step = 0; step < DAEMON_COUNT; step++) {
        const struct member *daemon = client->stage->members;

        while (daemon->role != ROLE_DAEMON ||
               daemon->number != (client->number + step) % DAEMON_COUNT)
            daemon++;

        const char *address = proxy_address(daemon->front);

        servers = servers != NULL ? formatted("%s,%s", servers, address) : address;
    }
    return servers;
}

void member_launch(struct member *member)
{
    struct stage *stage = member->stage;

    member_show_log(member);
    if (member->role == ROLE_DAEMON)
        picketd_launch(member->daemon);
    else if (member->role != ROLE_CLIENT)
        test_redis_launch(member->redis);
    else
        member->client = CHILD_START(built_path("tests/chaos/chaos"), "client", stage->history_path,
                                     servers_for(member), formatted("%d", member->number),
                                     formatted("%ld", nrand48(stage->dice)));
}
