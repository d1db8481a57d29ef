/* A Redis that is away, or refuses: clear errors meanwhile, and service again without help. */
#include "support/ledger.h"
#include "support/support.h"

static void await_refusal(struct picketd *daemon, const char *cause)
{
    await_reply(daemon, formatted("ERR UNAVAILABLE*%s", cause), "CHECK probe 1");
}

START_TEST(it_starts_without_redis)
{
    struct test_redis *redis = test_redis_new();
    struct picketd *daemon = picketd_new(redis->url, NULL);

    picketd_launch(daemon);
    expect(picketd_connect(daemon), "PONG", "PING");
    await_refusal(daemon, formatted("%s*Connection refused", redis->address));
    ck_assert_uint_eq(child_count(daemon->child, "Connection refused"), 1);
    test_redis_launch(redis);
    await_reply(daemon, "OK", "ACQUIRE stock");
}
END_TEST

START_TEST(a_password_and_a_database_number_are_used)
{
    struct test_redis *redis = test_redis_start("requirepass p@ss/word");
    struct picketd *daemon =
        picketd_start(formatted("redis://:p%%40ss%%2Fword@%s/3", redis->address), NULL);
    token granted = acquire(picketd_connect(daemon), "stock");

    ck_assert_int_eq(test_redis_number(redis, "DBSIZE"), 0);
    test_redis_call(redis, "SELECT 3");
    ck_assert_int_eq(test_redis_number(redis, "GET picket:{default}:token"), (int64_t)granted);
}
END_TEST

START_TEST(a_unix_socket_serves_too)
{
    const char *path = scratch_path("redis.sock");

    test_redis_start(formatted("unixsocket %s", path));

    struct picketd *daemon = picketd_start(formatted("unix://%s", path), NULL);
    struct ledger *ledger = ledger_new(daemon, 10);

    picketd_restart(daemon);
    ledger_verify(ledger, daemon);
}
END_TEST

static const struct {
    const char *settings;
    const char *login;
    const char *database;
    const char *advice;
} mistakes[] = {
    {"requirepass right", ":hunter2@", "0", "wrong user name or password"},
    {"requirepass right", "", "0", "wants a password"},
    {"", ":hunter2@", "0", "has no password"},
    {"rename-command AUTH \"\"", ":hunter2@", "0", "lacks a command"},
    {"user picket on >hunter2 ~other:* +@all", "picket:hunter2@", "0", "redis.acl"},
    {"user picket on >hunter2 ~* +@all -incrby", "picket:hunter2@", "0", "redis.acl"},
    {"databases 2", "", "5", "no such database"},
    {"cluster-enabled yes", "", "0", "cluster is down"},
    {"min-replicas-to-write 1", "", "0", "min-replicas-to-write"},
};

START_TEST(a_mistake_is_explained_without_the_secret)
{
    struct test_redis *redis = test_redis_start(mistakes[_i].settings);
    struct picketd *daemon = picketd_new(
        formatted("redis://%s%s/%s", mistakes[_i].login, redis->address, mistakes[_i].database),
        NULL);

    picketd_launch(daemon);
    child_await(daemon->child, mistakes[_i].advice);
    ck_assert_uint_eq(child_count(daemon->child, "hunter2"), 0);
    ck_assert(!picketd_is(daemon, "serving"));
}
END_TEST

START_TEST(a_reload_brings_a_new_password)
{
    struct test_redis *redis = test_redis_start("requirepass old");
    const char *file = scratch_file("redis.secret", "old\n");
    struct picketd *daemon =
        picketd_start(redis->url, formatted("redis: {password_file: %s}", file));
    struct ledger *ledger = ledger_new(daemon, 10);

    test_redis_call(redis, "CONFIG SET requirepass new");
    await_refusal(daemon, "wrong user name or password");
    write_whole_file(file, "new\n");
    child_signal(daemon->child, SIGHUP);
    ledger_verify(ledger, daemon);
}
END_TEST

static const struct {
    const char *trouble;
    const char *cause;
    const char *relief;
} troubles[] = {
    {"CONFIG SET maxmemory 1", "out of memory", "CONFIG SET maxmemory 0"},
    {"REPLICAOF 127.0.0.1 %d", "replica", "REPLICAOF NO ONE"},
    {"CLIENT PAUSE 60000 WRITE", "does not answer", "CLIENT UNPAUSE"},
};

START_TEST(a_refused_grant_is_unavailable_and_leaves_nothing_behind)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start(redis->url, NULL);
    struct ledger *ledger = ledger_new(daemon, 100);

    test_redis_call(redis, troubles[_i].trouble, free_port());
    expect(picketd_connect(daemon), "ERR UNAVAILABLE", "ACQUIRE stock ttl=60s");
    child_await(daemon->child, troubles[_i].cause);
    test_redis_call(redis, troubles[_i].relief);
    ledger_verify(ledger, daemon);
    acquire(picketd_connect(daemon), "stock");
}
END_TEST

START_TEST(a_loading_redis_is_waited_for)
{
    struct test_redis *redis =
        test_redis_start("key-load-delay 10000\nloading-process-events-interval-bytes 1024");
    struct picketd *daemon = picketd_start(redis->url, NULL);
    struct ledger *ledger = ledger_new(daemon, 100);

    test_redis_call(redis, "EVAL %s 0",
                    "for i = 1, 200 do redis.call('SET', i, redis.sha1hex(i)"
                    " .. redis.sha1hex(-i) .. redis.sha1hex(i / 7)) end");
    test_redis_save(redis);
    test_redis_restart(redis);
    ledger_verify(ledger, daemon);
    ck_assert_str_ne(test_redis_info(redis, "errorstat_LOADING"), "");
}
END_TEST

START_TEST(an_evicting_redis_never_makes_two_holders)
{
    struct test_redis *redis = test_redis_start("maxmemory-policy allkeys-random");
    struct picketd *daemon = picketd_start(redis->url, NULL);
    struct ledger *ledger = ledger_new(daemon, 1000);

    ledger_start_load(ledger, daemon, NULL);
    test_redis_call(redis, "CONFIG SET maxmemory 1");
    AWAIT(strtol(test_redis_info(redis, "evicted_keys"), NULL, 10) >= 2);
    AWAIT(strstr(child_errors(daemon->child), "lost the keys twice in a row") != NULL);
    test_redis_call(redis, "CONFIG SET maxmemory 0");
    ledger_finish_load(ledger, daemon);
}
END_TEST

START_TEST(a_grant_whose_reply_is_lost_is_withdrawn)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct proxy *proxy = proxy_start(redis->port);
    struct picketd *daemon = picketd_start(formatted("redis://%s", proxy_address(proxy)), NULL);
    struct ledger *ledger = ledger_new(daemon, 100);

    proxy_black_hole(proxy, _i == 0 ? PROXY_REPLIES : PROXY_REQUESTS);
    expect(picketd_connect(daemon), "ERR UNAVAILABLE", "ACQUIRE stock ttl=60s");
    proxy_heal(proxy);
    ledger_verify(ledger, daemon);
    picketd_restart(daemon);
    acquire(picketd_connect(daemon), "stock");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("outages", it_starts_without_redis, a_password_and_a_database_number_are_used,
                 a_unix_socket_serves_too, a_reload_brings_a_new_password,
                 a_loading_redis_is_waited_for, an_evicting_redis_never_makes_two_holders);

    suite_add_loop(suite, a_mistake_is_explained_without_the_secret, COUNT_OF(mistakes));
    suite_add_loop(suite, a_refused_grant_is_unavailable_and_leaves_nothing_behind,
                   COUNT_OF(troubles));
    suite_add_loop(suite, a_grant_whose_reply_is_lost_is_withdrawn, 2);
    return suite;
}
