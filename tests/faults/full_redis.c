/* Picket's own leases use up Redis's memory. */
#include "support/holder.h"
#include "support/ledger.h"
#include "support/support.h"

#define BATCH 100

/* Takes large leases that soon expire. Returns the first refusal, or NULL. */
static const char *take_batch(struct wire *wire)
{
    static int taken;
    const char *refusal = NULL;

    for (int i = 0; i < BATCH; i++)
        say(wire, "ACQUIRE %0500d ttl=6s owner=%0128d", taken++, 0);
    for (int i = 0; i < BATCH; i++) {
        const char *reply = hear(wire);

        if (refusal == NULL && !reply_matches(reply, "OK"))
            refusal = formatted("%s", reply);
    }
    return refusal;
}

static const char *flood_until_refused(struct wire *wire)
{
    mono_time end = fixture_now() + FIXTURE_PATIENCE;
    const char *refusal;

    while ((refusal = take_batch(wire)) == NULL)
        ck_assert_msg(fixture_now() < end, "no grant was ever refused");
    return refusal;
}

static void expect_recovery(struct picketd *daemon, struct holder *holder)
{
    AWAIT(picketd_is(daemon, "serving") && picketd_stat(daemon, "leases") == 1);
    await_reply(daemon, "OK", "ACQUIRE other");
    ck_assert_pstr_eq(take_batch(picketd_connect(daemon)), NULL);
    holder_renew(holder, daemon, "OK");
    ck_assert_int_eq(picketd_stat(daemon, "grace_periods"), 0);
}

START_TEST(grants_stop_before_redis_is_full_and_come_back_unaided)
{
    struct test_redis *redis = test_redis_start("maxmemory 8mb\nmaxmemory-policy noeviction");
    struct picketd *daemon = picketd_start(redis->url, NULL);
    struct holder holder = holder_take(daemon, "stock", "ttl=60s");
    struct holder leaver = holder_take(daemon, "report", "ttl=60s");
    struct wire *alice = picketd_connect(daemon);
    const char *refusal = flood_until_refused(alice);

    ck_assert_msg(reply_matches(refusal, "ERR LIMIT*memory"), "the refusal was: %s", refusal);
    holder_renew(&holder, daemon, "OK");
    expect(alice, "OK", "RELEASE report %" PRIu64, leaver.token);
    test_redis_call(redis, "SET neighbour fits");
    expect_recovery(daemon, &holder);
}
END_TEST

/* In the second round the daemon also restarts while Redis is full. */
START_TEST(a_redis_that_is_already_full_gets_rid_of_ended_leases)
{
    struct test_redis *redis = test_redis_start("maxmemory-policy noeviction");
    struct picketd *daemon = picketd_start(redis->url, NULL);
    struct holder holder = holder_take(daemon, "stock", "ttl=60s");
    struct wire *alice = picketd_connect(daemon);

    for (int i = 0; i < 80; i++)
        ck_assert_pstr_eq(take_batch(alice), NULL);
    test_redis_call(redis, "CONFIG SET maxmemory 5mb");
    assert_contains(test_redis_try(redis, "SET neighbour fits")->str, "OOM");
    assert_contains(flood_until_refused(alice), "memory");
    holder_renew(&holder, daemon, "OK");
    if (_i == 1)
        picketd_restart(daemon);
    expect_recovery(daemon, &holder);
    test_redis_call(redis, "SET neighbour fits");
}
END_TEST

START_TEST(a_daemon_that_starts_on_a_full_redis_says_so)
{
    struct test_redis *redis = test_redis_start("maxmemory 1");
    struct picketd *daemon = picketd_start(redis->url, NULL);

    child_await(daemon->child, "out of memory");
    expect(picketd_connect(daemon), "ERR UNAVAILABLE*out of memory", "ACQUIRE stock");
    test_redis_call(redis, "CONFIG SET maxmemory 0");
    await_reply(daemon, "OK", "ACQUIRE stock");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("full redis", a_daemon_that_starts_on_a_full_redis_says_so,
                            grants_stop_before_redis_is_full_and_come_back_unaided);

    suite_add_loop(suite, a_redis_that_is_already_full_gets_rid_of_ended_leases, 2);
    return suite;
}
