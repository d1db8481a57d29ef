/* One daemon: what is left after it, its Redis or both die, and when a grace period is due. */
#include "support/holder.h"
#include "support/ledger.h"
#include "support/support.h"

#define SHORT_LEASES "lease: {default_ttl: 2s, max_ttl: 2s}"

START_TEST(redis_has_the_lease_before_the_client_hears)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct proxy *proxy = proxy_start(redis->port);
    struct picketd *daemon = picketd_start(formatted("redis://%s", proxy_address(proxy)), NULL);
    struct wire *alice = picketd_connect(daemon);

    proxy_black_hole(proxy, PROXY_REQUESTS);
    say(alice, "ACQUIRE stock:88231");
    expect_silence(alice, 100 * MILLISECOND);
    ck_assert_ptr_null(strstr(test_redis_text(redis, "HVALS picket:{default}:state"), "stock:"));
    proxy_heal(proxy);

    token granted = reply_token(expect_reply(alice, "OK"));
    assert_contains(test_redis_text(redis, "HVALS picket:{default}:state"),
                    formatted("\n+%" PRIu64 "\tstock:88231\t", granted));
    ck_assert_int_ge(test_redis_number(redis, "GET picket:{default}:token"), (int64_t)granted);
}
END_TEST

START_TEST(the_daemon_and_an_external_redis_die_in_turn)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start(redis->url, NULL);
    struct ledger *ledger = ledger_new(daemon, 5000);

    ledger_start_load(ledger, daemon, NULL);
    picketd_restart(daemon);
    ledger_await_progress(ledger);
    test_redis_restart(redis);
    ledger_finish_load(ledger, daemon);
    ck_assert_int_eq(picketd_stat(daemon, "repairs"), 1);

    /* What was repaired is complete: it can be loaded. */
    picketd_restart(daemon);
    ledger_verify(ledger, daemon);
}
END_TEST

START_TEST(the_daemon_and_its_private_redis_die_alone_and_together)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct ledger *ledger = ledger_new(daemon, 100);

    ledger_start_load(ledger, daemon, NULL);
    ck_assert_int_eq(kill(picketd_redis_pid(daemon), SIGKILL), 0);
    ledger_await_progress(ledger);
    picketd_restart(daemon);
    ledger_await_progress(ledger);
    picketd_kill_with_redis(daemon);
    picketd_restart(daemon);
    ledger_finish_load(ledger, daemon);
}
END_TEST

static const struct {
    const char *settings;
    bool trusted;
} disks[] = {
    {TEST_REDIS_DURABLE, true},
    {TEST_REDIS_DURABLE "no-appendfsync-on-rewrite yes", false},
    {TEST_REDIS_DURABLE "rename-command CONFIG \"\"", false},
    {"appendonly yes\nappendfsync everysec", false},
};

START_TEST(only_a_disk_known_to_be_synced_is_trusted_after_both_die)
{
    struct test_redis *redis = test_redis_start(disks[_i].settings);
    struct picketd *daemon = picketd_start(redis->url, NULL);
    struct ledger *ledger = ledger_new(daemon, 10);

    picketd_kill(daemon);
    test_redis_restart(redis);
    picketd_launch(daemon);
    if (disks[_i].trusted)
        ledger_verify(ledger, daemon);
    else
        await_reply(daemon, IN_GRACE, "CHECK stock 1");
}
END_TEST

static const char *const losses[] = {
    "FLUSHALL",
    "DEL picket:{default}:token",
    "DEL picket:{default}:state",
    "SET picket:{default}:token 7",
    "SCRIPT FLUSH",
    "CLIENT KILL TYPE normal",
};

START_TEST(a_live_daemon_mends_whatever_redis_loses)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start(redis->url, NULL);
    struct ledger *ledger = ledger_new(daemon, 2000);

    ledger_start_load(ledger, daemon, NULL);
    for (size_t i = 0; i < COUNT_OF(losses); i++) {
        test_redis_call(redis, losses[i]);
        ledger_await_progress(ledger);
    }
    ledger_finish_load(ledger, daemon);
    ck_assert_int_eq(picketd_stat(daemon, "grace_periods"), 0);
    picketd_restart(daemon);
    ledger_verify(ledger, daemon);
}
END_TEST

START_TEST(a_flush_while_the_daemon_is_dead_costs_a_grace_period)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start(redis->url, SHORT_LEASES);
    mono_time safe_until = fixture_now() + 2 * SECOND;
    token before = acquire(picketd_connect(daemon), "stock");

    picketd_kill(daemon);
    test_redis_call(redis, "FLUSHALL");
    picketd_launch(daemon);
    await_reply(daemon, IN_GRACE, "CHECK stock 1");
    ck_assert_uint_gt(reply_token(await_reply(daemon, "OK", "ACQUIRE stock")), before);
    ck_assert_int_ge(fixture_now(), safe_until);
    ck_assert_uint_eq(child_count(daemon->child, "grace period:"), 1);
}
END_TEST

START_TEST(grace_outlasts_restarts_and_a_lower_max_ttl_until_resume)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start(redis->url, "lease: {max_ttl: 1h}");
    token before = acquire(picketd_connect(daemon), "stock ttl=1h");

    picketd_kill(daemon);
    test_redis_call(redis, "FLUSHALL");
    picketd_configure(daemon, SHORT_LEASES);
    for (int start = 0; start < 2; start++) {
        picketd_launch(daemon);
        ck_assert_int_gt(reply_number(await_reply(daemon, IN_GRACE, "ACQUIRE stock"), "retry_ms"),
                         50 * MINUTE / MILLISECOND);
        picketd_kill(daemon);
    }
    picketd_launch(daemon);
    picketd_await(daemon, "grace");
    expect(picketd_connect(daemon), "OK", "RESUME");
    ck_assert_uint_gt(reply_token(await_reply(daemon, "OK", "ACQUIRE stock")), before);
}
END_TEST

START_TEST(an_old_snapshot_under_a_live_daemon_loses_nothing)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start(redis->url, NULL);
    struct ledger *ledger = ledger_new(daemon, 100);

    ledger_start_load(ledger, daemon, NULL);
    test_redis_save(redis);
    ledger_await_progress(ledger);
    test_redis_restart(redis);
    ledger_finish_load(ledger, daemon);
}
END_TEST

START_TEST(tokens_rise_after_an_old_snapshot_even_on_a_new_host)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start(redis->url, NULL);

    test_redis_save(redis);

    token before = acquire(picketd_connect(daemon), "stock");
    picketd_kill(daemon);
    test_redis_restart(redis);
    daemon = picketd_new(redis->url, NULL);
    picketd_launch(daemon);
    await_reply(daemon, IN_GRACE, "ACQUIRE stock");
    expect(picketd_connect(daemon), "OK", "RESUME");
    ck_assert_uint_gt(reply_token(await_reply(daemon, "OK", "ACQUIRE stock")), before);
}
END_TEST

START_TEST(a_newer_stored_format_is_refused_and_left_alone)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_new(redis->url, NULL);

    test_redis_call(redis, "HSET picket:{default}:state format 999");
    picketd_spawn(daemon);
    ck_assert_int_ne(picketd_wait(daemon), 0);
    assert_contains(child_errors(daemon->child), "newer format");
    ck_assert_str_eq(test_redis_text(redis, "HGETALL picket:{default}:state"), "format\n999");
    ck_assert_int_eq(test_redis_number(redis, "DBSIZE"), 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("crashes", redis_has_the_lease_before_the_client_hears,
                            the_daemon_and_an_external_redis_die_in_turn,
                            the_daemon_and_its_private_redis_die_alone_and_together,
                            a_live_daemon_mends_whatever_redis_loses,
                            a_flush_while_the_daemon_is_dead_costs_a_grace_period,
                            grace_outlasts_restarts_and_a_lower_max_ttl_until_resume,
                            an_old_snapshot_under_a_live_daemon_loses_nothing,
                            tokens_rise_after_an_old_snapshot_even_on_a_new_host,
                            a_newer_stored_format_is_refused_and_left_alone);

    suite_add_loop(suite, only_a_disk_known_to_be_synced_is_trusted_after_both_die,
                   COUNT_OF(disks));
    return suite;
}
