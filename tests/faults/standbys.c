/* Several daemons on one Redis: one leads, and another carries on where it stopped. */
#include "support/lease_kinds.h"
#include "support/ledger.h"
#include "support/support.h"

static struct test_redis *redis;
static struct picketd *leader;
static struct picketd *standby;

static void start_pair(void)
{
    redis = test_redis_start(NULL);
    leader = picketd_start(redis->url, NULL);
    standby = standby_start(redis->url, NULL);
}

static void swap_roles(void)
{
    struct picketd *former = leader;

    leader = standby;
    standby = former;
}

START_TEST(a_standby_leaves_every_grant_to_the_leader)
{
    start_pair();

    token held = acquire(picketd_connect(leader), "stock");
    struct wire *bob = picketd_connect(standby);

    expect(bob, "BUSY", "ACQUIRE stock");
    expect(picketd_connect(leader), "OK", "CHECK other %" PRIu64, acquire(bob, "other"));
    ck_assert_int_eq(picketd_stat(standby, "grants"), 0);
    ck_assert_str_eq(json_string_value(json_object_get(standby->stats, "leader")), leader->address);
    expect(picketd_connect(leader), "OK", "CHECK stock %" PRIu64, held);
}
END_TEST

START_TEST(rolling_restarts_under_load_lose_no_lease)
{
    start_pair();

    struct ledger *ledger = ledger_new(leader, 1000);

    ledger_start_load(ledger, leader, standby);
    for (int round = 0; round < 4; round++) {
        picketd_stop(leader);
        swap_roles();
        ledger_await_progress(ledger);
        ck_assert_uint_eq(child_count(leader->child, "resigned"), 1);
        picketd_launch(standby);
        await_standby(standby);
    }
    ledger_finish_load(ledger, leader);
}
END_TEST

START_TEST(a_killed_leader_is_replaced_under_load)
{
    start_pair();

    struct ledger *ledger = ledger_new(leader, 1000);

    ledger_start_load(ledger, leader, standby);
    picketd_kill(leader);
    ledger_finish_load(ledger, standby);
    ck_assert_uint_eq(child_count(standby->child, "took over"), 1);
}
END_TEST

START_TEST(a_frozen_leader_grants_nothing_when_it_wakes)
{
    start_pair();

    struct ledger *ledger = ledger_new(leader, 100);
    struct wire *alice = picketd_connect(leader);

    expect(alice, "PONG", "PING");
    child_freeze(leader->child);
    say(alice, "ACQUIRE stock");

    token held = reply_token(await_reply(standby, "OK", "ACQUIRE stock"));
    child_thaw(leader->child);
    expect_reply(alice, "BUSY");
    await_standby(leader);
    ledger_verify(ledger, standby);
    expect(picketd_connect(standby), "OK", "CHECK stock %" PRIu64, held);
}
END_TEST

START_TEST(a_commit_of_a_leader_that_was_cut_off_cannot_land_late)
{
    redis = test_redis_start(NULL);

    struct proxy *proxy = proxy_start(redis->port);
    leader = picketd_start(formatted("redis://%s", proxy_address(proxy)), NULL);
    standby = standby_start(redis->url, NULL);

    struct ledger *ledger = ledger_new(leader, 100);
    struct wire *alice = picketd_connect(leader);
    token held = acquire(alice, "stock");

    proxy_black_hole(proxy, PROXY_BOTH);
    expect(alice, "ERR UNAVAILABLE", "RELEASE stock %" PRIu64, held);
    ledger_verify(ledger, standby);
    proxy_heal(proxy);
    await_standby(leader);
    picketd_stop(standby);
    ledger_verify(ledger, leader);
    expect(picketd_connect(leader), "OK", "CHECK stock %" PRIu64, held);
}
END_TEST

START_TEST(a_flush_is_mended_once_the_standby_has_reported)
{
    start_pair();

    struct ledger *ledger = ledger_new(leader, 1000);

    ledger_start_load(ledger, leader, NULL);
    test_redis_call(redis, "FLUSHALL");
    ledger_await_progress(ledger);
    test_redis_restart(redis);
    ledger_finish_load(ledger, leader);
    await_standby(standby);
    picketd_stop(leader);
    ledger_verify(ledger, standby);
}
END_TEST

START_TEST(a_frozen_leader_cannot_trust_its_memory_after_a_flush)
{
    start_pair();

    /* A few heartbeats, in which the leader reads that it has a standby. */
    int64_t commits = picketd_stat(leader, "commits");
    AWAIT(picketd_stat(leader, "commits") >= commits + 3);
    child_freeze(leader->child);
    await_reply(standby, "OK", "ACQUIRE stock ttl=60s");
    picketd_kill(standby);
    test_redis_call(redis, "FLUSHALL");
    child_thaw(leader->child);
    picketd_await(leader, "grace");
    expect(picketd_connect(leader), "ERR UNAVAILABLE*reason=grace", "ACQUIRE stock");
}
END_TEST

START_TEST(every_kind_of_lock_survives_a_restart_a_repair_and_a_takeover)
{
    redis = test_redis_start(NULL);
    leader = picketd_start(redis->url, NULL);

    struct lease_kinds *leases = lease_kinds_take(leader);

    picketd_restart(leader);
    lease_kinds_verify(leases, leader);
    test_redis_call(redis, "FLUSHALL");
    lease_kinds_verify(leases, leader);
    standby = standby_start(redis->url, NULL);
    picketd_kill(leader);
    lease_kinds_verify(leases, standby);
}
END_TEST

START_TEST(namespaces_on_one_redis_are_independent)
{
    redis = test_redis_start(NULL);

    struct picketd *orders = picketd_start(redis->url, "redis: {namespace: orders}");
    struct picketd *stock = picketd_start(redis->url, "redis: {namespace: stock}");
    struct ledger *ledger = ledger_new(stock, 100);

    acquire(picketd_connect(orders), "same");
    acquire(picketd_connect(stock), "same");
    ck_assert_int_eq(test_redis_number(redis, "DBSIZE"), 4);

    picketd_kill(orders);
    test_redis_call(redis, "DEL picket:{orders}:token picket:{orders}:state");
    picketd_launch(orders);
    picketd_await(orders, "grace");
    ledger_verify(ledger, stock);
    ck_assert_int_eq(picketd_stat(stock, "repairs"), 0);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("standbys", a_standby_leaves_every_grant_to_the_leader,
                    rolling_restarts_under_load_lose_no_lease,
                    a_killed_leader_is_replaced_under_load,
                    a_frozen_leader_grants_nothing_when_it_wakes,
                    a_commit_of_a_leader_that_was_cut_off_cannot_land_late,
                    a_flush_is_mended_once_the_standby_has_reported,
                    a_frozen_leader_cannot_trust_its_memory_after_a_flush,
                    every_kind_of_lock_survives_a_restart_a_repair_and_a_takeover,
                    namespaces_on_one_redis_are_independent);
}
