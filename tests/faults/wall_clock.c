/* Steps of the wall clock, made with libfaketime. */
#include <stdio.h>

#include "os/clock.h"
#include "support/faketime.h"
#include "support/ledger.h"
#include "support/support.h"

#define TTL_MS 60000

static const char *const steps[] = {"+1h", "-1h"};

static void set_clock(const char *file, const char *offset)
{
    ck_assert_int_eq(rename(scratch_file("next-clock", offset), file), 0);
}

static struct picketd *launch(const struct test_redis *redis, const char *clock_file)
{
    static const char *env[] = {NULL, "FAKETIME_NO_CACHE=1", FAKETIME_VARIABLES, NULL};
    struct picketd *daemon = picketd_new(redis->url, NULL);

    env[0] = formatted("FAKETIME_TIMESTAMP_FILE=%s", clock_file);
    daemon->process.env = env;
    picketd_launch(daemon);
    return daemon;
}

static void expect_unchanged(struct picketd *daemon, token held, mono_time asked_at)
{
    const char *reply = await_reply(daemon, "OK", formatted("CHECK stock %" PRIu64, held));
    int64_t left = reply_number(reply, "ttl_ms");

    ck_assert_int_le(left, TTL_MS);
    ck_assert_int_ge(left + 1, TTL_MS - (fixture_now() - asked_at) / MILLISECOND);
}

START_TEST(no_lease_changes_length_and_tokens_still_rise)
{
    const char *leader_clock = scratch_file("leader-clock", "+0");
    const char *standby_clock = scratch_file("standby-clock", "+0");
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = launch(redis, leader_clock);
    struct ledger *ledger = ledger_new(leader, 10);
    struct picketd *standby = launch(redis, standby_clock);
    struct wire *alice = picketd_connect(leader);

    await_standby(standby);

    mono_time asked_at = fixture_now();
    token held = acquire(alice, "stock ttl=%dms", TTL_MS);

    acquire(alice, "brief ttl=300ms");
    set_clock(leader_clock, steps[_i]);
    set_clock(standby_clock, steps[1 - _i]);
    acquire(alice, "brief wait=20s");
    ck_assert_int_ge(fixture_now() - asked_at, 300 * MILLISECOND);
    expect_unchanged(leader, held, asked_at);

    /* The repair takes a new epoch by the one clock, and the takeover by the other. */
    test_redis_call(redis, "FLUSHALL");
    ledger_verify(ledger, leader);
    picketd_kill(leader);
    ledger_verify(ledger, standby);
    expect_unchanged(standby, held, asked_at);

    /* The counter's floor shows that the steps were real. */
    ck_assert_int_gt(picketd_stat(standby, "last_token"), clock_wall() + 50 * MINUTE);
}
END_TEST

/* libfaketime cannot run inside Debian's Redis, whose allocator reads the clock as it starts. */
START_TEST(nothing_depends_on_the_clock_of_redis)
{
    struct test_redis *redis = test_redis_start("rename-command TIME \"\"");
    struct picketd *daemon = picketd_start(redis->url, NULL);

    ledger_verify(ledger_new(daemon, 10), daemon);
    assert_contains(test_redis_info(redis, "db0"), "keys=2,expires=0,");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("wall_clock", nothing_depends_on_the_clock_of_redis);

    suite_add_loop(suite, no_lease_changes_length_and_tokens_still_rise, COUNT_OF(steps));
    return suite;
}
