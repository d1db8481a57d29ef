/* What the released daemon left in Redis and in its state directory opens whole. */
#include "os/clock.h"
#include "upgrade/release.h"

/* With this the counter is an hour ahead, so the wall clock cannot make up for losing it. */
static const char *const fast_clock[] = {"LD_PRELOAD=/usr/$LIB/faketime/libfaketimeMT.so.1",
                                         "FAKETIME=+1h", "FAKETIME_DONT_FAKE_MONOTONIC=1", NULL};

static const struct {
    bool private_redis;
    void (*end)(struct picketd *daemon);
} endings[] = {
    {true, picketd_stop},
    {true, picketd_kill_with_redis},
    {false, picketd_stop},
    {false, picketd_kill},
};

START_TEST(an_upgrade_in_place_keeps_every_lease_id_and_the_counter)
{
    struct test_redis *redis = endings[_i].private_redis ? NULL : test_redis_start(NULL);
    struct picketd *daemon = released_new(redis != NULL ? redis->url : NULL, NULL);

    daemon->process.env = fast_clock;
    picketd_restart(daemon);

    struct lease_kinds *kinds = lease_kinds_take(daemon);
    struct ledger *ledger = ledger_new(daemon, 3000);

    ledger_start_load(ledger, daemon, NULL);
    ledger_finish_load(ledger, daemon);
    ck_assert_int_gt(picketd_stat(daemon, "last_token"), clock_wall() + 50 * MINUTE);
    endings[_i].end(daemon);
    launch_upgraded(daemon);
    lease_kinds_verify(kinds, daemon);
    ledger_verify(ledger, daemon);
    ck_assert_int_eq(picketd_stat(daemon, "grace_periods"), 0);

    if (redis != NULL)
        await_conversion(redis);
    picketd_restart(daemon);
    lease_kinds_verify(kinds, daemon);
    ledger_verify(ledger, daemon);
}
END_TEST

START_TEST(a_new_host_follows_a_released_leader_that_resigned)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *old = released_start(redis->url, NULL);
    struct lease_kinds *kinds = lease_kinds_take(old);

    picketd_stop(old);
    lease_kinds_verify(kinds, picketd_start(redis->url, NULL));
}
END_TEST

/* The released leader may only be frozen, and knows nothing of heirs. */
START_TEST(a_released_leader_that_crashed_costs_a_grace_period_but_no_lease)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *old = released_start(redis->url, NULL);
    struct holder holder = holder_take(old, "stock", "ttl=60s");
    struct picketd *standby = standby_start(redis->url, QUICK_SWITCHOVER);

    picketd_kill(old);
    holder_expect_alone(&holder, standby);
    holder_renew(&holder, standby, "OK");
    resume_service(standby);
    expect(picketd_connect(standby), "BUSY", "ACQUIRE stock");
}
END_TEST

/* In the second round the released daemon has begun its own grace period. */
START_TEST(the_released_state_file_still_shows_a_loss)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = released_start(redis->url, "lease: {max_ttl: 1h}");
    struct holder holder = holder_take(daemon, "stock", "ttl=1h");

    picketd_kill(daemon);
    test_redis_call(redis, "FLUSHALL");
    if (_i == 1) {
        picketd_launch(daemon);
        picketd_await(daemon, "grace");
        picketd_stop(daemon);
    }
    picketd_configure(daemon, NULL);
    launch_upgraded(daemon);
    holder_expect_alone(&holder, daemon);
    expect(picketd_connect(daemon), "ERR CONFLICT", "INIT");
}
END_TEST

START_TEST(the_released_daemon_refuses_converted_data_and_leaves_it_alone)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = released_start(redis->url, NULL);
    struct ledger *ledger = ledger_new(daemon, 100);
    struct picketd *straggler = released_new(redis->url, NULL);

    picketd_stop(daemon);
    launch_upgraded(daemon);
    await_conversion(redis);
    picketd_stop(daemon);
    picketd_spawn(straggler);
    ck_assert_int_eq(picketd_wait(straggler), 1);
    assert_contains(child_errors(straggler->child), "newer format");
    picketd_launch(daemon);
    ledger_verify(ledger, daemon);
}
END_TEST

#define MANY_LEASES 12000

static bool has_claimed(struct test_redis *redis)
{
    return strcmp(stored_field(redis, "format"), "2") == 0;
}

static bool has_rewritten_some(struct test_redis *redis)
{
    return stored_position(redis, "next") > 3;
}

static bool has_deleted_some(struct test_redis *redis)
{
    return test_redis_number(redis, "HLEN " STATE_KEY) < MANY_LEASES;
}

static bool (*const stages[])(struct test_redis *) = {has_claimed, has_rewritten_some,
                                                      has_deleted_some};

START_TEST(a_kill_in_the_middle_of_converting_loses_nothing)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct proxy *proxy = proxy_start(redis->port);
    struct picketd *daemon = released_start(formatted("redis://%s", proxy_address(proxy)), NULL);
    struct ledger *ledger = ledger_new(daemon, MANY_LEASES);

    picketd_stop(daemon);
    proxy_delay(proxy, PROXY_REQUESTS, 50 * MILLISECOND);
    launch_upgraded(daemon);
    AWAIT(stages[_i](redis));
    picketd_kill(daemon);
    proxy_disconnect(proxy);
    proxy_heal(proxy);
    ck_assert_msg(old_lease_fields(redis) > 0, "the conversion was over before the kill");

    picketd_launch(daemon);
    ledger_verify(ledger, daemon);
    await_conversion(redis);
    picketd_restart(daemon);
    ledger_verify(ledger, daemon);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("stored data", a_new_host_follows_a_released_leader_that_resigned,
                            a_released_leader_that_crashed_costs_a_grace_period_but_no_lease,
                            the_released_daemon_refuses_converted_data_and_leaves_it_alone);

    suite_add_loop(suite, an_upgrade_in_place_keeps_every_lease_id_and_the_counter,
                   COUNT_OF(endings));
    suite_add_loop(suite, the_released_state_file_still_shows_a_loss, 2);
    suite_add_loop(suite, a_kill_in_the_middle_of_converting_loses_nothing, COUNT_OF(stages));
    return suite;
}
