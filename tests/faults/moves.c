/* A daemon that is moved to another Redis leaves holders behind, and owes them a grace period. */
#include "support/holder.h"
#include "support/ledger.h"
#include "support/support.h"

/* With no URL, to its private Redis. */
static void launch_on(struct picketd *daemon, const char *redis_url)
{
    daemon->redis_url = redis_url;
    picketd_configure(daemon, redis_url != NULL ? QUICK_SWITCHOVER : NULL);
    picketd_launch(daemon);
}

static void move(struct picketd *daemon, const char *redis_url)
{
    picketd_stop(daemon);
    launch_on(daemon, redis_url);
}

START_TEST(a_return_to_the_private_redis_keeps_rivals_out)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start_exposed(NULL, NULL);

    move(daemon, redis->url);
    AWAIT(reply_matches(ask_once(daemon, "RESUME"), "OK"));

    struct holder holder = holder_take(daemon, "stock", "ttl=60s");
    move(daemon, NULL);
    holder_expect_alone(&holder, daemon);
    holder_reclaim(&holder, daemon, "OK");
}
END_TEST

START_TEST(a_serving_leader_waits_for_the_holders_of_a_daemon_that_joins)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *mover = picketd_start_exposed(NULL, NULL);
    struct holder holder = holder_take(mover, "stock", "ttl=60s");
    struct picketd *leader = picketd_start_exposed(redis->url, QUICK_SWITCHOVER);
    struct holder resident = holder_take(leader, "report", "ttl=60s");

    move(mover, redis->url);
    picketd_await(leader, "grace");
    holder_expect_alone(&holder, leader);
    holder_reclaim(&holder, leader, "OK");
    holder_reclaim(&resident, leader, "OK");

    /* The debt is paid once. */
    resume_service(leader);
    await_heir(mover);
    picketd_stop(leader);
    await_reply(mover, "BUSY", "ACQUIRE stock");
    await_reply(mover, "BUSY", "ACQUIRE report");
}
END_TEST

/* The first to move is still in its own grace period, or in the second round past it. */
START_TEST(the_last_daemon_to_move_starts_the_wait_again)
{
    struct test_redis *old = test_redis_start(NULL);
    struct test_redis *fresh = test_redis_start(NULL);
    struct picketd *last = picketd_start_exposed(old->url, QUICK_SWITCHOVER);
    struct picketd *first = heir_start(old->url, QUICK_SWITCHOVER);

    move(first, fresh->url);
    picketd_await(first, "grace");
    AWAIT(picketd_stat(first, "grace_ms") < 59000);
    if (_i == 1)
        resume_service(first);

    struct holder holder = holder_take(last, "stock", "ttl=60s");
    move(last, fresh->url);
    picketd_await(first, "grace");
    holder_expect_alone(&holder, first);
    holder_reclaim(&holder, first, "OK");
}
END_TEST

START_TEST(another_database_is_another_redis)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start_exposed(redis->url, QUICK_SWITCHOVER);
    struct holder holder = holder_take(daemon, "stock", "ttl=60s");

    move(daemon, formatted("%s/1", redis->url));
    holder_expect_alone(&holder, daemon);
    expect(picketd_connect(daemon), "ERR CONFLICT", "INIT");
}
END_TEST

START_TEST(a_new_spelling_of_the_same_redis_costs_nothing)
{
    const char *socket = scratch_path("redis.sock");
    struct test_redis *redis = test_redis_start(formatted("unixsocket %s", socket));
    struct picketd *first = picketd_start_exposed(redis->url, QUICK_SWITCHOVER);
    struct picketd *second = heir_start(redis->url, QUICK_SWITCHOVER);
    struct ledger *ledger = ledger_new(first, 100);
    int64_t grace_periods = picketd_stat(first, "grace_periods");

    move(second, formatted("redis://localhost:%d", redis->port));
    await_heir(second);
    ledger_verify(ledger, first);
    ck_assert_int_eq(picketd_stat(first, "grace_periods"), grace_periods);

    picketd_stop(first);
    picketd_await(second, "serving");
    launch_on(first, formatted("unix://%s", socket));
    await_heir(first);
    ledger_verify(ledger, second);
    ck_assert_int_eq(picketd_stat(second, "grace_periods"), 0);

    picketd_stop(first);
    move(second, redis->url);
    ledger_verify(ledger, second);
    ck_assert_int_eq(picketd_stat(second, "grace_periods"), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("moves", a_return_to_the_private_redis_keeps_rivals_out,
                 a_serving_leader_waits_for_the_holders_of_a_daemon_that_joins,
                 another_database_is_another_redis, a_new_spelling_of_the_same_redis_costs_nothing);

    suite_add_loop(suite, the_last_daemon_to_move_starts_the_wait_again, 2);
    return suite;
}
