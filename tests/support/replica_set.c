#include "support/replica_set.h"

#include "support/internal.h"

/* Each is told of all the others, which saves the seconds that discovery would take. */
static const char *sentinel_settings(const struct replica_set *set, size_t index)
{
    const char *settings =
        formatted("sentinel myid %040zu\n"
                  "sentinel monitor " REPLICA_SET_NAME " 127.0.0.1 %d %zu\n"
                  "sentinel down-after-milliseconds " REPLICA_SET_NAME " 1500\n"
                  "sentinel failover-timeout " REPLICA_SET_NAME " 3000\n"
                  "sentinel parallel-syncs " REPLICA_SET_NAME " %d\n",
                  index + 1, set->nodes[0]->port, set->sentinel_count / 2 + 1, REPLICA_SET_MAX);

    for (size_t i = 1; i < set->node_count; i++)
        settings = formatted("%ssentinel known-replica " REPLICA_SET_NAME " 127.0.0.1 %d\n",
                             settings, set->nodes[i]->port);
    for (size_t i = 0; i < set->sentinel_count; i++)
        if (i != index)
            settings =
                formatted("%ssentinel known-sentinel " REPLICA_SET_NAME " 127.0.0.1 %d %040zu\n",
                          settings, set->sentinels[i]->port, i + 1);
    return settings;
}

static void start_sentinels(struct replica_set *set)
{
    set->yaml = "redis:\n  primary_name: " REPLICA_SET_NAME "\n  sentinels:\n";
    for (size_t i = 0; i < set->sentinel_count; i++) {
        set->sentinels[i] = test_redis_new();
        set->sentinels[i]->sentinel = true;
        set->yaml = formatted("%s    - %s\n", set->yaml, set->sentinels[i]->address);
    }
    for (size_t i = 0; i < set->sentinel_count; i++) {
        test_redis_configure(set->sentinels[i], sentinel_settings(set, i));
        test_redis_launch(set->sentinels[i]);
    }
}

bool redis_has_replicas(struct test_redis *primary, size_t count)
{
    const char *info = test_redis_text(primary, "INFO replication");

    if (strstr(info, formatted("connected_slaves:%zu\r", count)) == NULL)
        return false;
    /* WAIT needs a write to wait for. This one leaves no key behind. */
    test_redis_call(primary, "SET in-step 1");
    test_redis_call(primary, "DEL in-step");
    return (size_t)test_redis_number(primary, "WAIT %d 100", (int)count) == count;
}

struct replica_set *replica_set_start(size_t replicas, size_t sentinels, const char *settings)
{
    struct replica_set *set = fixture_allocate(sizeof *set);

    if (replicas >= REPLICA_SET_MAX || sentinels > REPLICA_SET_MAX)
        fixture_fail("too large a replica set");
    set->node_count = 1 + replicas;
    set->sentinel_count = sentinels;
    set->nodes[0] = test_redis_start(settings);
    for (size_t i = 1; i < set->node_count; i++)
        set->nodes[i] = test_redis_start(formatted(
            "%s\nreplicaof 127.0.0.1 %d", settings != NULL ? settings : "", set->nodes[0]->port));
    AWAIT(redis_has_replicas(set->nodes[0], replicas));
    start_sentinels(set);
    return set;
}

const char *replica_set_yaml_for(const struct replica_set *set, size_t sentinel)
{
    return formatted("redis:\n  primary_name: " REPLICA_SET_NAME "\n  sentinels: [%s]\n",
                     set->sentinels[sentinel]->address);
}

static bool names(struct test_redis *sentinel, const struct test_redis *node)
{
    const redisReply *reply =
        test_redis_try(sentinel, "SENTINEL get-master-addr-by-name " REPLICA_SET_NAME);

    return reply != NULL && reply->elements == 2 &&
           strcmp(reply->element[1]->str, strchr(node->address, ':') + 1) == 0;
}

struct test_redis *replica_set_primary(struct replica_set *set)
{
    for (size_t node = 0; node < set->node_count; node++) {
        size_t votes = 0;

        for (size_t i = 0; i < set->sentinel_count; i++)
            votes += names(set->sentinels[i], set->nodes[node]);
        if (2 * votes > set->sentinel_count)
            return set->nodes[node];
    }
    return NULL;
}

struct test_redis *replica_set_await_new_primary(struct replica_set *set,
                                                 const struct test_redis *old)
{
    struct test_redis *primary = NULL;

    /* A split vote is repeated only after twice the failover timeout. */
    AWAIT_WITHIN(2 * FIXTURE_PATIENCE,
                 (primary = replica_set_primary(set)) != NULL && primary != old);
    return primary;
}

static bool starts_failover(struct test_redis *sentinel)
{
    const redisReply *reply = test_redis_try(sentinel, "SENTINEL FAILOVER " REPLICA_SET_NAME);

    return reply != NULL && reply->type != REDIS_REPLY_ERROR;
}

struct test_redis *replica_set_fail_over(struct replica_set *set)
{
    const struct test_redis *old = replica_set_await_new_primary(set, NULL);

    AWAIT(starts_failover(set->sentinels[0]));
    return replica_set_await_new_primary(set, old);
}

void await_nodes_on_record(struct test_redis *primary, struct test_redis *const *replicas,
                           size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *run_id = test_redis_info(replicas[i], "run_id");

        AWAIT(strstr(test_redis_text(primary, "HGET picket:{default}:state leader"), run_id));
    }
}

static bool refuses_for(struct wire *wire, const char *name, const char *cause)
{
    const char *reply = ask(wire, "ACQUIRE %s", name);

    if (reply_matches(reply, "OK"))
        fixture_fail("%s was granted: %s", name, reply);
    return strstr(reply, cause) != NULL;
}

void await_refusal(struct picketd *daemon, const char *name, const char *cause)
{
    struct wire *wire = picketd_connect(daemon);

    AWAIT(refuses_for(wire, name, cause));
    wire_close(wire);
}

const char *test_redis_acl(void)
{
    const char *line = strstr(read_whole_file("conf/redis.acl"), "\nuser ");

    if (line == NULL)
        fixture_fail("conf/redis.acl has no user");
    return formatted("%.*s >secret\n", (int)strcspn(line + 1, "\n"), line + 1);
}

const char *test_redis_acl_yaml(void)
{
    return formatted("  username: picket\n  password_file: %s\n",
                     scratch_file("redis.secret", "secret"));
}
