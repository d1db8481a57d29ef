/*
 * A daemon dies or is stopped around a failover of a primary and one replica behind a name. A
 * grace period would last a minute, which is longer than any wait here.
 */
#include "support/holder.h"
#include "support/ledger.h"
#include "support/replica_set.h"
#include "support/stored.h"
#include "support/support.h"

static struct test_redis *primary;
static struct test_redis *replica;
static struct proxy *name;
static struct picketd *daemons[2]; /* the leader, then its heir */
static struct ledger *ledger;

static void start_all(void)
{
    struct replica_set *set = replica_set_start(1, 0, NULL);

    primary = set->nodes[0];
    replica = set->nodes[1];
    name = proxy_start(primary->port);

    const char *url = formatted("redis://localhost:%d", proxy_port(name));
    daemons[0] = picketd_start_exposed(url, QUICK_SWITCHOVER);
    daemons[1] = heir_start(url, QUICK_SWITCHOVER);
    ledger = ledger_new(daemons[0], 100);
}

/* The replica misses the last grants. */
static void lose_primary(struct picketd *leader)
{
    test_redis_call(replica, "REPLICAOF NO ONE");
    ledger_verify(ledger, leader);
    test_redis_kill(primary);
    await_reply(leader, "ERR UNAVAILABLE", "CHECK probe 1");
}

static void tell_to_stop(struct picketd *daemon)
{
    child_signal(daemon->child, SIGTERM);
    child_await(daemon->child, "stopping");
}

START_TEST(a_failover_soon_after_a_daemon_died_needs_no_grace_period)
{
    start_all();

    struct picketd *survivor = daemons[1 - _i];

    picketd_kill(daemons[_i]);
    AWAIT(stored_heirs(primary) == 0);
    lose_primary(survivor);
    proxy_retarget(name, replica->port);
    ledger_verify(ledger, survivor);
}
END_TEST

START_TEST(stopping_a_daemon_during_a_failover_needs_no_grace_period)
{
    start_all();
    lose_primary(daemons[0]);
    tell_to_stop(daemons[_i]);

    /* Longer than any request to Redis may take. */
    fixture_sleep(3 * SECOND);
    ck_assert(child_running(daemons[_i]->child));
    proxy_retarget(name, replica->port);
    ck_assert_int_eq(picketd_wait(daemons[_i]), 0);
    ledger_verify(ledger, daemons[1 - _i]);
}
END_TEST

START_TEST(a_second_signal_ends_the_attempt_and_risks_no_lock)
{
    start_all();

    struct holder holder = holder_take(daemons[0], "stock", "ttl=60s");

    lose_primary(daemons[0]);
    tell_to_stop(daemons[0]);
    child_signal(daemons[0]->child, SIGTERM);
    AWAIT_WITHIN(15 * SECOND, !child_running(daemons[0]->child));
    ck_assert_int_eq(picketd_wait(daemons[0]), 0);

    proxy_retarget(name, replica->port);
    holder_expect_alone(&holder, daemons[1]);
    holder_reclaim(&holder, daemons[1], "OK");
}
END_TEST

START_TEST(a_stop_gives_up_on_redis_after_25_seconds)
{
    start_all();
    lose_primary(daemons[0]);

    mono_time told_at = fixture_now();

    tell_to_stop(daemons[0]);
    tell_to_stop(daemons[1]);
    AWAIT_WITHIN(2 * FIXTURE_PATIENCE,
                 !child_running(daemons[0]->child) || !child_running(daemons[1]->child));
    ck_assert_int_ge(fixture_now() - told_at, 24 * SECOND);
    ck_assert_int_eq(picketd_wait(daemons[0]), 0);
    ck_assert_int_eq(picketd_wait(daemons[1]), 0);
}
END_TEST

START_TEST(a_daemon_on_which_nobody_depends_does_not_wait_for_redis)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start(redis->url, NULL);

    test_redis_kill(redis);
    tell_to_stop(daemon);
    AWAIT_WITHIN(15 * SECOND, !child_running(daemon->child));
    ck_assert_int_eq(picketd_wait(daemon), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("departures", a_second_signal_ends_the_attempt_and_risks_no_lock,
                            a_stop_gives_up_on_redis_after_25_seconds,
                            a_daemon_on_which_nobody_depends_does_not_wait_for_redis);

    suite_add_loop(suite, a_failover_soon_after_a_daemon_died_needs_no_grace_period,
                   COUNT_OF(daemons));
    suite_add_loop(suite, stopping_a_daemon_during_a_failover_needs_no_grace_period,
                   COUNT_OF(daemons));
    return suite;
}
