/* Waiting, cancelling, deadlocks and watches. */
#include "cases.h"

START_TEST(a_wait_ends_in_busy_or_outlasts_the_ttl_and_the_timeout)
{
    struct scene s = scene_start();
    token held = acquire(s.wire, "a owner=rival");

    call(s.library, "ok", "open servers=%s timeout_ms=1500", proxy_address(s.proxy));
    begin(s.library, "long acquire a wait_ms=forever ttl_ms=1500");
    await_waiters(s.wire, "a", 1);

    mono_time start = fixture_now();

    call(s.library, "busy*owner=rival waiters=1", "acquire a wait_ms=1800");
    ck_assert_int_ge(fixture_now() - start, 1790 * MILLISECOND);
    expect(s.wire, "OK", "RELEASE a %" PRIu64, held);
    finish(s.library, "long", "ok");
    call(s.library, "ok", "held long");
}
END_TEST

START_TEST(a_cancelled_wait_leaves_the_queue)
{
    struct scene s = scene_start();
    token held = acquire(s.wire, "a");

    begin(s.library, "w acquire a wait_ms=forever");
    await_waiters(s.wire, "a", 1);
    call(s.library, "ok", "cancel w");
    finish(s.library, "w", "cancelled");
    await_waiters(s.wire, "a", 0);
    expect(s.wire, "OK", "RELEASE a %" PRIu64, held);
    acquire(s.wire, "a");
    ck_assert_uint_eq(proxy_accepted(s.proxy), 1);
}
END_TEST

/* The grant arrives after the cancellation, or never. */
START_TEST(a_grant_that_crosses_a_cancellation_is_released)
{
    struct scene s = scene_start();
    token held = acquire(s.wire, "a");

    begin(s.library, "w acquire a wait_ms=forever ttl_ms=60000");
    await_waiters(s.wire, "a", 1);
    proxy_black_hole(s.proxy, PROXY_REPLIES);
    expect(s.wire, "OK", "RELEASE a %" PRIu64, held);
    ck_assert_int_eq(holder_count(s.wire, "a"), 1);
    call(s.library, "ok", "cancel w");
    finish(s.library, "w", "cancelled");
    if (_i == 1)
        proxy_disconnect(s.proxy);
    proxy_heal(s.proxy);
    await_free(s.wire, "a");
}
END_TEST

START_TEST(undoing_a_request_that_never_arrived_blocks_no_lock)
{
    struct scene s = scene_start();

    proxy_black_hole(s.proxy, PROXY_REQUESTS);
    begin(s.library, "w acquire a wait_ms=forever min_hold_ms=600000");
    AWAIT(proxy_held(s.proxy, PROXY_REQUESTS) > 40);
    call(s.library, "ok", "cancel w");
    finish(s.library, "w", "cancelled");
    proxy_disconnect(s.proxy);
    proxy_heal(s.proxy);
    take(s.library, "b", "b");
    call(s.library, "ok", "release b");
    await_free(s.wire, "a");
}
END_TEST

START_TEST(a_deadlock_is_named_and_costs_one_request)
{
    struct scene s = scene_start();

    take(s.library, "a", "a");
    take(s.library, "c", "c inside=a");
    take(s.library, "b", "b");
    begin(s.library, "ab acquire b wait_ms=forever inside=c");
    await_waiters(s.wire, "b", 1);
    assert_contains(call(s.library, "deadlock", "acquire a wait_ms=forever inside=b"),
                    " cycle=a~->~b~->~a");
    call(s.library, "ok", "release b");
    finish(s.library, "ab", "ok");
}
END_TEST

/* A fixed lease ends by itself, and another caller's lock may be released at any time. */
START_TEST(only_the_callers_own_renewed_locks_count_as_held)
{
    struct scene s = scene_start();

    take(s.library, "fixed", "fixed watchdog=no");
    take(s.library, "b", "b");
    begin(s.library, "one acquire b wait_ms=2000 inside=fixed");
    begin(s.library, "two acquire fixed wait_ms=2000 inside=b");
    begin(s.library, "three acquire b wait_ms=2000");
    finish(s.library, "one", "busy");
    finish(s.library, "two", "busy");
    finish(s.library, "three", "busy");
}
END_TEST

START_TEST(a_watch_tells_each_change_through_an_outage)
{
    struct scene s = scene_start();

    begin(s.library, "w watch a");
    ck_assert_str_eq(finish(s.library, "w", "ok"), "ok owners=");

    token held = acquire(s.wire, "a owner=ann");

    finish(s.library, "w", "ok owners=ann");
    proxy_disconnect(s.proxy);
    AWAIT(proxy_accepted(s.proxy) > 1);
    expect(s.wire, "OK", "RENEW a %" PRIu64, held);
    expect(s.wire, "OK", "RENEW a %" PRIu64 " owner=bob", held);
    finish(s.library, "w", "ok owners=bob");
    proxy_cut(s.proxy);
    expect(s.wire, "OK", "RELEASE a %" PRIu64, held);
    proxy_heal(s.proxy);
    ck_assert_str_eq(finish(s.library, "w", "ok"), "ok owners=");
    call(s.library, "ok", "cancel w");
    finish(s.library, "w", "cancelled");
}
END_TEST

void add_wait_cases(Suite *suite)
{
    suite_add_loop(suite, a_wait_ends_in_busy_or_outlasts_the_ttl_and_the_timeout, 1);
    suite_add_loop(suite, a_cancelled_wait_leaves_the_queue, 1);
    suite_add_loop(suite, a_grant_that_crosses_a_cancellation_is_released, 2);
    suite_add_loop(suite, undoing_a_request_that_never_arrived_blocks_no_lock, 1);
    suite_add_loop(suite, a_deadlock_is_named_and_costs_one_request, 1);
    suite_add_loop(suite, only_the_callers_own_renewed_locks_count_as_held, 1);
    suite_add_loop(suite, a_watch_tells_each_change_through_an_outage, 1);
}
