/* Servers that are not quite Redis, or that withhold a part of it. */
#include <regex.h>
#include <stdlib.h>

#include "support/disguise.h"
#include "support/ledger.h"
#include "support/replica_set.h"
#include "support/support.h"

#define EDITS(...) ((const struct edit[]){__VA_ARGS__, {NULL, NULL}})

struct unfit {
    const struct edit *edits; /* or NULL, for none */
    const char *settings;
    const char *cause;
    struct test_redis *redis;
    struct picketd *daemon;
};

static long long connections_to(struct test_redis *redis)
{
    return atoll(test_redis_info(redis, "total_connections_received"));
}

static void launch(struct unfit *unfit)
{
    struct test_redis *redis = unfit->redis = test_redis_start(unfit->settings);

    unfit->daemon = picketd_new(
        unfit->edits != NULL ? disguise_start(redis->port, unfit->edits) : redis->url, NULL);
    picketd_launch(unfit->daemon);
}

static void expect_named_once(const struct unfit *unfit)
{
    struct child *child = unfit->daemon->child;

    child_await(child, unfit->cause);
    AWAIT(strstr(ask_once(unfit->daemon, "STATS"), unfit->cause) != NULL);
    ck_assert_uint_eq(child_count(child, "cannot serve locks"), 1);
    ck_assert_uint_eq(child_count(child, "usable again"), 0);
    ck_assert_uint_le(child_count(child, "serving"), 1);
}

/* Side by side, since each takes some seconds. */
START_TEST(each_is_named_once_and_retried_ever_more_slowly)
{
    struct unfit all[] = {
        {EDITS({"run_id:", "run_id:0\r\nx:"}, {"master_replid:", "nothing"}),
         .cause = "has no real run_id or master_replid"},
        {EDITS({"master_replid:", "nothing"}), .cause = "has no real master_replid"},
        {EDITS({"run_id:", "dragonfly_version:df-v1\r\nx:"}),
         .cause = "(Dragonfly df-v1) has no real run_id"},
        {EDITS({"run_id:", "kvrocks_version:2.9\r\nx:"}),
         .cause = "(Kvrocks 2.9) has no real run_id"},
        {EDITS({"run_id:", "upstash_version:1.13\r\nx:"}),
         .cause = "(Upstash 1.13) has no real run_id"},
        {EDITS({"run_id:", "run_id:?"}), .cause = "a proxy spreads commands over several servers"},
        {.settings = "rename-command EVAL \"\"", .cause = "unknown command 'EVAL'"},
        {.settings = "rename-command UNLINK \"\"", .cause = "it lacks a command"},
        {.settings = "user default on nopass ~* &* +@all -hset", .cause = "its ACL forbids this"},
        {.settings = "requirepass hunter2", .cause = "it wants a password"},
    };
    mono_time start = fixture_now();

    for (size_t i = 0; i < COUNT_OF(all); i++)
        launch(&all[i]);
    fixture_sleep(4 * SECOND);
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        long long connections = connections_to(all[i].redis);

        /* Five quick attempts, and then one every two seconds. Some take two connections. */
        ck_assert_int_le(connections, 2 * (6 + (fixture_now() - start) / (2 * SECOND)) + 1);
        expect_named_once(&all[i]);
    }
}
END_TEST

START_TEST(a_replication_id_that_never_holds_is_named)
{
    struct unfit unfit = {EDITS({"master_replid:", "master_replid:?"}),
                          .cause = "its master_replid keeps changing"};

    launch(&unfit);
    expect_named_once(&unfit);
}
END_TEST

START_TEST(a_command_that_only_some_commits_need_is_named)
{
    struct unfit unfit = {.cause = "its ACL forbids this"};

    launch(&unfit);
    picketd_await(unfit.daemon, "serving");
    test_redis_call(unfit.redis, "ACL SETUSER default -hdel");

    /* A long log is compacted, which deletes entries. */
    struct wire *client = picketd_connect(unfit.daemon);
    for (int i = 0; child_count(unfit.daemon->child, unfit.cause) == 0; i++)
        (void)ask(client, "ACQUIRE %0500d ttl=1ms", i);
    test_redis_call(unfit.redis, "ACL SETUSER default +hdel");
    await_reply(unfit.daemon, "OK", "ACQUIRE stock");
    child_await(unfit.daemon->child, "usable again");
}
END_TEST

START_TEST(it_serves_without_evalsha)
{
    struct unfit ways[] = {
        {.settings = "rename-command EVALSHA \"\""},
        {.settings = "user default on nopass ~* &* +@all -evalsha"},
        {.edits = EDITS({"EVALSHA\r\n", "EVALSHA\r\n$40\r\n00000000"})}, /* it keeps no script */
    };
    struct unfit *way = &ways[_i];

    launch(way);
    picketd_await(way->daemon, "serving");
    ledger_verify(ledger_new(way->daemon, 100), way->daemon);
    AWAIT((acquire(picketd_connect(way->daemon), "more-%" PRId64, fixture_now()),
           child_count(way->daemon->child, "EVALSHA does not work") > 0));

    int64_t epoch = picketd_stat(way->daemon, "epoch");

    ledger_verify(ledger_new(way->daemon, 100), way->daemon);
    ck_assert_int_eq(picketd_stat(way->daemon, "epoch"), epoch);
    ck_assert_uint_eq(child_count(way->daemon->child, "EVALSHA does not work"), 1);
}
END_TEST

START_TEST(replicas_at_one_address_are_waited_for)
{
    struct replica_set *set =
        replica_set_start(2, 0, formatted("replica-announce-port %d", free_port()));
    struct picketd *daemon = picketd_start(set->nodes[0]->url, NULL);

    child_await(daemon->child, "replicas show one address");
    child_freeze(set->nodes[1]->child);
    acquire(picketd_connect(daemon), "with-one");
    child_freeze(set->nodes[2]->child);
    expect(picketd_connect(daemon), "ERR UNAVAILABLE", "ACQUIRE with-none");
    child_thaw(set->nodes[1]->child);
    child_thaw(set->nodes[2]->child);
    await_reply(daemon, "OK", "ACQUIRE with-both");
    ck_assert_uint_eq(child_count(daemon->child, "replicas show one address"), 1);
}
END_TEST

/* Tair's proxy reads each script, and refuses one whose commands or keys it cannot see. */
START_TEST(the_script_spells_out_every_command_and_key)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct child *monitor = CHILD_START("redis-cli", "-u", redis->url, "MONITOR");
    regex_t literal;
    size_t calls = 0;

    child_await(monitor, "OK");
    (void)picketd_start(redis->url, NULL);
    child_await(monitor, "\"EVAL\"");

    const char *output = strstr(child_output(monitor), "\"EVAL\"");
    const char *script = formatted("%.*s", (int)strcspn(output, "\n"), output);

    ck_assert_int_eq(
        regcomp(&literal, "^redis\\.p?call\\('[A-Z]+', KEYS\\[[12]\\][,)]", REG_EXTENDED), 0);
    for (const char *at = script; (at = strstr(at, "redis.")) != NULL; at++, calls++)
        ck_assert_msg(regexec(&literal, at, 0, NULL, 0) == 0, "not spelled out: %.60s", at);
    ck_assert_uint_gt(calls, 5);
    regfree(&literal);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF(
        "unfit Redis", each_is_named_once_and_retried_ever_more_slowly,
        a_replication_id_that_never_holds_is_named, a_command_that_only_some_commits_need_is_named,
        replicas_at_one_address_are_waited_for, the_script_spells_out_every_command_and_key);

    suite_add_loop(suite, it_serves_without_evalsha, 3);
    return suite;
}
