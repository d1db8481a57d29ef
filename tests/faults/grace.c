/* A grace period on an external Redis: what answers during it, and what a successor makes of it. */
#include "support/holder.h"
#include "support/ledger.h"
#include "support/support.h"

static struct test_redis *redis;
static struct picketd *leader;
static struct holder holder;

static void start(const char *yaml)
{
    redis = test_redis_start(NULL);
    leader = picketd_start_exposed(redis->url, yaml);
    holder = holder_take(leader, "stock", "ttl=60s owner=checkout");
}

/* Redis comes back from its snapshot, or else empty. */
static void crash_both(void)
{
    picketd_kill(leader);
    test_redis_restart(redis);
    picketd_launch(leader);
    picketd_await(leader, "grace");
}

static bool is_unconfirmed(const json_t *lock)
{
    const json_t *lease = json_array_get(json_object_get(lock, "holders"), 0);

    ck_assert_ptr_nonnull(lease);
    return json_is_true(json_object_get(lease, "unconfirmed"));
}

START_TEST(an_early_reclaim_waits_until_no_old_leader_can_be_granting)
{
    start("redis: {switchover_time: 2s}");

    mono_time lost_at = fixture_now();
    crash_both();

    struct wire *alice = picketd_connect(leader);
    say(alice, "RECLAIM stock %" PRIu64 " ttl=60s", holder.token);
    expect(picketd_connect(leader), IN_GRACE, "ACQUIRE other");
    expect_reply(alice, "OK");

    /* An old leader may have had a second to notice its loss, and then the switchover time. */
    ck_assert_int_ge(fixture_now() - lost_at, 3 * SECOND);
}
END_TEST

START_TEST(reports_show_the_last_known_holders_as_unconfirmed)
{
    start(QUICK_SWITCHOVER);

    struct holder absent = holder_take(leader, "report", "ttl=60s");

    test_redis_save(redis);
    crash_both();

    struct wire *alice = picketd_connect(leader);
    ck_assert(is_unconfirmed(ask_json(alice, "STATUS stock")));
    ck_assert(is_unconfirmed(
        json_array_get(json_object_get(ask_json(alice, "LIST prefix=stock"), "locks"), 0)));
    expect(alice, "OK*checkout", "TOP");
    expect(alice, "OK*leases", "HISTORY stock");
    holder_renew(&holder, leader, IN_GRACE);
    holder_reclaim(&holder, leader, "OK");
    ck_assert(!is_unconfirmed(ask_json(alice, "STATUS stock")));
    ck_assert(is_unconfirmed(ask_json(alice, "STATUS report")));

    resume_service(leader);
    holder_renew(&absent, leader, "LOST");
    acquire(alice, "report");
    expect(alice, "BUSY", "ACQUIRE stock");
}
END_TEST

START_TEST(a_lease_from_a_snapshot_yields_to_a_later_holder)
{
    start(QUICK_SWITCHOVER);
    test_redis_save(redis);
    expect(picketd_connect(leader), "OK", "RELEASE stock %" PRIu64, holder.token);

    struct holder later = holder_take(leader, "stock", "ttl=60s");
    crash_both();
    holder_reclaim(&later, leader, "OK");
    holder_reclaim(&holder, leader, "LOST");
}
END_TEST

START_TEST(a_daemon_that_is_no_heir_grants_nothing_but_honours_plain_renewals)
{
    start(QUICK_SWITCHOVER);

    struct picketd *newcomer = picketd_new_exposed(redis->url, QUICK_SWITCHOVER);

    picketd_kill(leader);
    picketd_launch(newcomer);
    picketd_await(newcomer, "grace");
    holder_renew(&holder, newcomer, "OK");

    struct wire *alice = picketd_connect(newcomer);
    ck_assert(!is_unconfirmed(ask_json(alice, "STATUS stock")));
    expect(alice, IN_GRACE, "ACQUIRE other");
    expect(alice, "ERR CONFLICT", "INIT");
    resume_service(newcomer);
    expect(alice, "BUSY", "ACQUIRE stock");
}
END_TEST

START_TEST(a_standby_with_a_shorter_max_ttl_waits_for_the_longer_one)
{
    start(QUICK_SWITCHOVER);

    struct picketd *standby = standby_start(redis->url, QUICK_SWITCHOVER "lease: {max_ttl: 1s}");

    picketd_kill(leader);
    test_redis_restart(redis);
    holder_expect_alone(&holder, standby);
}
END_TEST

static const int departures[] = {SIGTERM, SIGKILL};

START_TEST(a_successor_inherits_the_reclaims_and_what_remains_of_the_wait)
{
    start(QUICK_SWITCHOVER);
    crash_both();

    struct picketd *heir = heir_start(redis->url, QUICK_SWITCHOVER);

    expect(picketd_connect(leader), "OK", "RECLAIM stock %" PRIu64 " ttl=60s", holder.token);

    int64_t remaining = picketd_stat(leader, "grace_ms");
    child_signal(leader->child, departures[_i]);
    picketd_wait(leader);
    picketd_await(heir, "grace");
    ck_assert_int_le(picketd_stat(heir, "grace_ms"), remaining + 500);
    holder_expect_alone(&holder, heir);
    resume_service(heir);
    expect(picketd_connect(heir), "BUSY", "ACQUIRE stock");
    holder_renew(&holder, heir, "OK");
}
END_TEST

START_TEST(a_second_loss_starts_the_wait_again)
{
    start(QUICK_SWITCHOVER);
    crash_both();
    AWAIT(picketd_stat(leader, "grace_ms") < 59000);
    holder_reclaim(&holder, leader, "OK");
    test_redis_call(redis, "FLUSHALL");
    holder_expect_alone(&holder, leader);
    holder_reclaim(&holder, leader, "OK");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("grace", an_early_reclaim_waits_until_no_old_leader_can_be_granting,
                            reports_show_the_last_known_holders_as_unconfirmed,
                            a_lease_from_a_snapshot_yields_to_a_later_holder,
                            a_daemon_that_is_no_heir_grants_nothing_but_honours_plain_renewals,
                            a_standby_with_a_shorter_max_ttl_waits_for_the_longer_one,
                            a_second_loss_starts_the_wait_again);

    suite_add_loop(suite, a_successor_inherits_the_reclaims_and_what_remains_of_the_wait,
                   COUNT_OF(departures));
    return suite;
}
