/* Holders keep their locks when the site loses everything, but only within their deadlines. */
#include "cases.h"
#include "support/total_loss.h"

static void assert_remains(struct wire *wire, const char *name, const char *key)
{
    int64_t left = holder_number(wire, name, key);

    ck_assert_msg(left > 500000 && left < 599000, "%s of %s is %" PRId64, key, name, left);
}

START_TEST(every_kind_of_lock_survives_a_total_loss)
{
    static const char *const ids[] = {"plain", "r1",      "r2",      "pool",  "both",
                                      "kept",  "bounded", "lasting", "pinned"};
    const char *yaml = "redis: {switchover_time: 1s}";
    struct test_redis *redis = test_redis_start(NULL);
    struct scene s = scene_around(picketd_start_exposed(redis->url, yaml));
    token plain = take(s.library, "plain", "plain ttl_ms=50000");

    call(s.library, "ok", "renew plain owner=the~\"first\"");
    take(s.library, "r1", "read shared=yes");
    take(s.library, "r2", "read shared=yes");
    take(s.library, "spare", "pool limit=2");
    take(s.library, "pool", "pool limit=2");
    call(s.library, "ok", "release spare");
    take(s.library, "both", "left and=right~hand");
    take(s.library, "kept", "kept keep_ms=600000");
    take(s.library, "bounded", "bounded max_hold_ms=600000");
    take(s.library, "lasting", "lasting min_hold_ms=600000");
    take(s.library, "pinned", "pinned pin_ms=600000");
    fixture_sleep(SECOND);

    lose_everything(s.daemon, redis, yaml);
    s.wire = picketd_connect(s.daemon);
    begin(s.library, "waiter acquire plain wait_ms=forever");
    AWAIT(picketd_stat(s.daemon, "leases") == COUNT_OF(ids));
    ck_assert_int_eq(holder_number(s.wire, "plain", "token"), (int64_t)plain);
    expect(s.wire, "OK", "RESUME");

    ck_assert_str_eq(holder_text(s.wire, "plain", "owner"), "the \"first\"");
    ck_assert_int_gt(holder_number(s.wire, "plain", "ttl_ms"), 35000);
    ck_assert_int_eq(holder_count(s.wire, "read"), 2);
    ck_assert_int_eq(holder_number(s.wire, "pool", "slot"), 1);
    expect(s.wire, "BUSY", "ACQUIRE \"right hand\"");
    AWAIT(holder_number(s.wire, "kept", "keep_ms") > 500000);
    assert_remains(s.wire, "bounded", "max_hold_ms");
    assert_remains(s.wire, "lasting", "min_hold_ms");
    assert_remains(s.wire, "pinned", "pin_ms");
    await_waiters(s.wire, "plain", 1);
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        call(s.library, "ok", "release %s", ids[i]);
    finish(s.library, "waiter", "ok");
}
END_TEST

START_TEST(only_a_lease_within_its_deadline_is_reclaimed)
{
    struct scene s = scene_around(picketd_start_exposed(NULL, NULL));
    token fixed = take(s.library, "fixed", "fixed watchdog=no");

    take(s.library, "lapsed", "lapsed ttl_ms=1500");
    proxy_cut(s.proxy);
    lose_everything(s.daemon, NULL, NULL);
    s.wire = picketd_connect(s.daemon);
    call(s.library, "lost*reason=deadline", "await lapsed");
    proxy_heal(s.proxy);

    call(s.library, "ok", "renew fixed");
    ck_assert_int_eq(holder_number(s.wire, "fixed", "token"), (int64_t)fixed);
    ck_assert(!reply_matches(call(s.library, "*", "renew lapsed"), "ok"));

    call(s.library, "unavailable", "acquire new wait_ms=300");
    ck_assert_int_eq(holder_count(s.wire, "lapsed"), 0);
    call(s.library, "lost", "release lapsed");
    call(s.library, "ok", "release fixed");
}
END_TEST

/* The daemon puts off its answer for longer than the lease has left. */
START_TEST(a_reclaim_that_is_answered_after_the_deadline_does_not_count)
{
    const char *yaml = "redis: {switchover_time: 2500ms}";
    struct test_redis *redis = test_redis_start(NULL);
    struct scene s = scene_around(picketd_start_exposed(redis->url, yaml));

    take(s.library, "witness", "witness");
    take(s.library, "a", "a ttl_ms=2400");
    lose_everything(s.daemon, redis, yaml);
    s.wire = picketd_connect(s.daemon);
    AWAIT(holder_count(s.wire, "witness") == 1);
    call(s.library, "ok", "renew witness");
    call(s.library, "lost", "await a");
    ck_assert(!reply_matches(call(s.library, "*", "renew a"), "ok"));
    call(s.library, "lost", "held a");
    call(s.library, "lost", "release a");
    call(s.library, "ok", "release witness");
}
END_TEST

void add_reclaim_cases(Suite *suite)
{
    suite_add_loop(suite, every_kind_of_lock_survives_a_total_loss, 1);
    suite_add_loop(suite, only_a_lease_within_its_deadline_is_reclaimed, 1);
    suite_add_loop(suite, a_reclaim_that_is_answered_after_the_deadline_does_not_count, 1);
}
