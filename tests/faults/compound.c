/* Faults that do harm only when one comes on top of another, or at just the wrong step. */
#include <unistd.h>

#include "os/clock.h"
#include "support/holder.h"
#include "support/ledger.h"
#include "support/stored.h"
#include "support/support.h"
#include "support/total_loss.h"

static void launch_on_slow_disk(struct picketd *daemon)
{
    daemon->process.env = ARGS(formatted("LD_PRELOAD=%s", built_path("tests/faults/slow_disk.so")),
                               formatted("SLOW_DISK_WRITES=%s", scratch_path("hung-writes")),
                               "ASAN_OPTIONS=verify_asan_link_order=0");
    picketd_launch(daemon);
    daemon->process.env = NULL;
}

static void hang_the_disk(void)
{
    scratch_file("hung-writes", "");
}

static void free_the_disk(void)
{
    ck_assert_int_eq(unlink(scratch_path("hung-writes")), 0);
}

static struct picketd *start_in_grace(const struct test_redis *redis, const char *yaml)
{
    struct picketd *daemon = picketd_new_exposed(redis->url, yaml);

    picketd_launch(daemon);
    picketd_await(daemon, "grace");
    return daemon;
}

static bool is_on_record(struct test_redis *redis, const struct picketd *daemon)
{
    return strstr(stored_field(redis, "leader"), daemon->address) != NULL;
}

/* Returns once the leader has claimed a new epoch. */
static void drop_connections(struct test_redis *redis)
{
    int64_t epoch = stored_position(redis, "epoch");

    test_redis_call(redis, "CLIENT KILL TYPE normal");
    AWAIT(stored_position(redis, "epoch") > epoch);
}

/* Else that heir could serve, and after a crash the successor would deny that anybody had. */
START_TEST(a_successor_lists_no_heir_until_its_disk_knows_that_it_leads)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = picketd_start_exposed(redis->url, QUICK_SWITCHOVER);
    struct picketd *successor = picketd_new_exposed(redis->url, QUICK_SWITCHOVER);
    struct picketd *newcomer = picketd_new_exposed(redis->url, QUICK_SWITCHOVER);

    launch_on_slow_disk(successor);
    await_heir(successor);
    hang_the_disk();
    picketd_kill(leader);
    AWAIT(is_on_record(redis, successor));
    picketd_launch(newcomer);
    await_standby(newcomer);
    ck_assert(picketd_is(successor, "waiting"));
    ck_assert_uint_eq(stored_heirs(redis), 0);

    free_the_disk();
    await_heir(newcomer);
}
END_TEST

static void lead_to(struct proxy *name, const struct test_redis *redis)
{
    proxy_retarget(name, redis->port);
    proxy_disconnect(name);
}

/* Within the switchover time, a host name can lead to either primary, and back again. */
START_TEST(an_heir_that_has_answered_does_not_trust_a_later_claim_on_the_old_primary)
{
    const char *yaml = "redis: {switchover_time: 20s}";
    struct test_redis *old = test_redis_start(NULL);
    struct test_redis *fresh = test_redis_start(NULL);
    struct proxy *leaders_name = proxy_start(old->port);
    struct proxy *heirs_name = proxy_start(old->port);
    struct picketd *leader =
        picketd_start_exposed(formatted("redis://%s", proxy_address(leaders_name)), yaml);
    struct picketd *heir =
        picketd_new_exposed(formatted("redis://%s", proxy_address(heirs_name)), yaml);

    launch_on_slow_disk(heir);
    await_heir(heir);
    hang_the_disk();
    lead_to(leaders_name, fresh);
    AWAIT(is_on_record(old, heir));
    picketd_kill(heir);
    free_the_disk();

    /* It knows nothing of its claim, and has not served. */
    lead_to(heirs_name, fresh);
    picketd_launch(heir);

    struct holder holder = holder_take(leader, "stock", "ttl=60s");
    picketd_kill(heir);
    lead_to(heirs_name, old);
    picketd_launch(heir);
    holder_expect_alone(&holder, heir);
}
END_TEST

/* The disk keeps it from reporting its debt, while it watches a leader with a short max_ttl. */
START_TEST(a_daemon_that_moves_remembers_how_long_its_leases_were)
{
    const char *brief = QUICK_SWITCHOVER "lease: {max_ttl: 2s}";
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *mover = picketd_start_exposed(NULL, NULL);
    struct holder holder = holder_take(mover, "stock", "ttl=60s");
    struct picketd *leader = picketd_start_exposed(redis->url, brief);

    picketd_stop(mover);
    mover->redis_url = redis->url;
    picketd_configure(mover, brief);
    hang_the_disk();
    launch_on_slow_disk(mover);
    await_standby(mover);
    ck_assert(picketd_is(leader, "serving"));

    free_the_disk();
    picketd_await(leader, "grace");
    holder_expect_alone(&holder, leader);
}
END_TEST

START_TEST(a_daemon_that_only_honoured_reclaims_owes_a_wait_when_it_moves)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *mover = picketd_start_exposed(NULL, NULL);
    struct holder holder = holder_take(mover, "stock", "ttl=60s");
    struct picketd *leader = picketd_start_exposed(redis->url, QUICK_SWITCHOVER);

    lose_everything(mover, NULL, NULL);
    holder_reclaim(&holder, mover, "OK");
    picketd_stop(mover);
    mover->redis_url = redis->url;
    picketd_configure(mover, QUICK_SWITCHOVER);
    picketd_launch(mover);
    await_heir(mover);
    holder_expect_alone(&holder, leader);
}
END_TEST

START_TEST(a_reclaim_with_a_longer_default_ttl_is_safe_from_the_returning_leader)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader =
        picketd_start_exposed(redis->url, _i == 0 ? QUICK_SWITCHOVER "lease: {default_ttl: 3s}"
                                                  : QUICK_SWITCHOVER "lease: {max_ttl: 3s}");
    struct holder holder = holder_take(leader, "stock", "");

    child_freeze(leader->child);
    test_redis_call(redis, "FLUSHALL");
    holder_reclaim(&holder, start_in_grace(redis, QUICK_SWITCHOVER), "OK");
    ck_assert_int_gt(holder.safe_until - fixture_now(), 30 * SECOND);
    child_thaw(leader->child);
    AWAIT(picketd_stat(leader, "repairs") == 1);

    /* Longer than the switchover time and the leader's own default. */
    expect(picketd_connect(leader), "BUSY", "ACQUIRE stock wait=4500ms");
}
END_TEST

START_TEST(a_damaged_record_is_repaired_before_an_heir_needs_it)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = picketd_start_exposed(redis->url, QUICK_SWITCHOVER);
    struct picketd *heir = heir_start(redis->url, QUICK_SWITCHOVER);
    struct ledger *ledger = ledger_new(leader, 10);

    test_redis_call(redis, "HSET " STATE_KEY " leader junk");
    AWAIT(is_on_record(redis, leader));
    ledger_verify(ledger, leader);
    await_heir(heir);
    picketd_kill(leader);
    ledger_verify(ledger, heir);
    ck_assert_int_eq(picketd_stat(heir, "grace_periods"), 0);
}
END_TEST

/* After a total loss, a token that is ahead of the clock could not be reclaimed. */
START_TEST(tokens_that_once_ran_ahead_of_the_clock_do_not_again)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start_exposed(redis->url, QUICK_SWITCHOVER);
    wall_time ahead = clock_wall() + 2 * SECOND;

    test_redis_call(redis, "SET " COUNTER_KEY " %s", formatted("%" PRId64, ahead));
    AWAIT(picketd_stat(daemon, "last_token") > ahead);
    AWAIT(clock_wall() > picketd_stat(daemon, "last_token"));
    holder_take(daemon, "before", "");
    drop_connections(redis);

    token later = holder_take(daemon, "after", "").token;
    ck_assert_int_le((wall_time)later, clock_wall());
}
END_TEST

static void release_unknown_leases(struct wire *wire, token below, token count)
{
    for (token i = 1; i <= count; i++)
        say(wire, "RELEASE %0200d %" PRIu64, 0, below - i);
    for (token i = 1; i <= count; i++)
        expect_reply(wire, "OK");
}

START_TEST(a_revocation_in_grace_outlasts_a_compaction_and_a_restart)
{
    struct picketd *daemon = picketd_start_exposed(NULL, NULL);
    struct holder holder = holder_take(daemon, "stock", "ttl=60s");

    lose_everything(daemon, NULL, NULL);

    struct wire *admin = picketd_connect(daemon);
    expect(admin, "OK", "REVOKE stock token=%" PRIu64, holder.token);

    int64_t compactions = picketd_stat(daemon, "compactions");
    for (token below = holder.token; picketd_stat(daemon, "compactions") == compactions;
         below -= 100)
        release_unknown_leases(admin, below, 100);
    picketd_stop(daemon);
    picketd_launch(daemon);
    picketd_await(daemon, "grace");
    holder_reclaim(&holder, daemon, "LOST reason=revoked");
}
END_TEST

static void expect_first_wait(struct picketd *daemon)
{
    AWAIT(picketd_is(daemon, "grace") || picketd_is(daemon, "serving"));
    expect(picketd_connect(daemon), IN_GRACE, "ACQUIRE stock");
}

/* The daemon that began the wait may have had clients on other hosts. */
START_TEST(a_daemon_on_loopback_sits_out_a_first_start_that_it_inherits)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *exposed = start_in_grace(redis, QUICK_SWITCHOVER);
    struct picketd *local = standby_start(redis->url, QUICK_SWITCHOVER);

    picketd_stop(exposed);
    expect_first_wait(local);
    drop_connections(redis);
    expect_first_wait(local);

    picketd_stop(local);
    test_redis_call(redis, "FLUSHALL");
    picketd_launch(local);
    expect_first_wait(local);
    expect(picketd_connect(local), "OK", "INIT");
    acquire(picketd_connect(local), "stock");
}
END_TEST

START_TEST(a_lease_that_was_once_reclaimed_takes_plain_renewals_in_a_later_grace_period)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start_exposed(redis->url, QUICK_SWITCHOVER);
    struct holder holder = holder_take(daemon, "stock", "ttl=60s");

    lose_everything(daemon, redis, QUICK_SWITCHOVER);
    holder_reclaim(&holder, daemon, "OK");
    resume_service(daemon);
    holder_renew(&holder, daemon, "OK");
    picketd_kill(daemon);
    holder_renew(&holder, start_in_grace(redis, QUICK_SWITCHOVER), "OK");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("compound faults", a_successor_lists_no_heir_until_its_disk_knows_that_it_leads,
                 an_heir_that_has_answered_does_not_trust_a_later_claim_on_the_old_primary,
                 a_daemon_that_moves_remembers_how_long_its_leases_were,
                 a_daemon_that_only_honoured_reclaims_owes_a_wait_when_it_moves,
                 a_damaged_record_is_repaired_before_an_heir_needs_it,
                 tokens_that_once_ran_ahead_of_the_clock_do_not_again,
                 a_revocation_in_grace_outlasts_a_compaction_and_a_restart,
                 a_daemon_on_loopback_sits_out_a_first_start_that_it_inherits,
                 a_lease_that_was_once_reclaimed_takes_plain_renewals_in_a_later_grace_period);

    suite_add_loop(suite, a_reclaim_with_a_longer_default_ttl_is_safe_from_the_returning_leader, 2);
    return suite;
}
