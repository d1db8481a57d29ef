/* Renewals and deadlines. A loss is never silent. */
#include "cases.h"

START_TEST(the_watchdog_renews_all_but_a_fixed_lease)
{
    struct scene s = scene_start();
    token renewed = take(s.library, "renewed", "renewed ttl_ms=2000");

    take(s.library, "bounded", "bounded ttl_ms=2000 max_hold_ms=2500");
    take(s.library, "extended", "extended ttl_ms=2000 watchdog=no");
    call(s.library, "ok", "renew extended ttl_ms=50000");
    take(s.library, "fixed", "fixed ttl_ms=2000 watchdog=no");

    call(s.library, "lost", "await fixed");
    acquire(s.wire, "fixed wait=15s");
    call(s.library, "lost", "release fixed");

    acquire(s.wire, "bounded wait=15s");
    assert_contains(ask(s.wire, "HISTORY bounded"), "\"max_hold\"");
    call(s.library, "lost", "await bounded");

    expect(s.wire, "OK", "CHECK renewed %" PRIu64, renewed);
    call(s.library, "ok", "release renewed");
    call(s.library, "ok", "release extended");
}
END_TEST

START_TEST(a_loss_shows_at_the_deadline_while_the_network_hangs)
{
    struct scene s = scene_start();

    take(s.library, "a", "a ttl_ms=1500");
    begin(s.library, "notice await a");
    proxy_black_hole(s.proxy, PROXY_BOTH);
    finish(s.library, "notice", "lost*reason=deadline");
    call(s.library, "lost*reason=deadline", "held a");
    acquire(s.wire, "a wait=15s");
    proxy_heal(s.proxy);
    call(s.library, "lost", "release a");
    ck_assert_int_eq(holder_count(s.wire, "a"), 1);
}
END_TEST

/* Counted from the reply's arrival, the lease would seem to hold for a while after it had ended. */
START_TEST(the_deadline_counts_from_the_sending)
{
    struct scene s = scene_start();

    if (_i == 1)
        take(s.library, "a", "a ttl_ms=2000 watchdog=no");
    proxy_delay(s.proxy, PROXY_REPLIES, 600 * MILLISECOND);
    if (_i == 1)
        call(s.library, "ok", "renew a");
    else
        take(s.library, "a", "a ttl_ms=2000 watchdog=no");
    acquire(s.wire, "a wait=15s");
    call(s.library, "lost", "held a");
}
END_TEST

START_TEST(a_grant_that_ran_out_on_its_way_is_not_passed_on)
{
    struct scene s = scene_start();

    proxy_black_hole(s.proxy, PROXY_REPLIES);
    begin(s.library, "a acquire a ttl_ms=500 watchdog=no");
    AWAIT(picketd_stat(s.daemon, "grants") == 2);
    acquire(s.wire, "a wait=15s");
    proxy_heal(s.proxy);
    finish(s.library, "a", "busy");
}
END_TEST

/* The first renewal is ten seconds away. */
START_TEST(a_revocation_is_heard_at_once_and_freed_only_by_the_release)
{
    struct scene s = scene_start();

    take(s.library, "a", "a ttl_ms=60000");
    expect(s.wire, "OK", "REVOKE a");

    mono_time start = fixture_now();

    call(s.library, "lost*reason=revoked", "await a");
    ck_assert_int_lt(fixture_now() - start, 7 * SECOND);
    call(s.library, "lost*reason=revoked", "renew a");
    expect(s.wire, "BUSY", "ACQUIRE a wait=200ms");
    call(s.library, "lost*reason=revoked", "release a");
    await_free(s.wire, "a");
}
END_TEST

START_TEST(the_release_reports_a_loss_that_nothing_else_had)
{
    struct scene s = scene_start();

    take(s.library, "a", "a ttl_ms=60000");
    proxy_black_hole(s.proxy, PROXY_REPLIES);
    expect(s.wire, "OK", "REVOKE a");
    begin(s.library, "r release a");
    await_free(s.wire, "a");
    if (_i == 1)
        proxy_disconnect(s.proxy);
    proxy_heal(s.proxy);
    finish(s.library, "r", "lost*reason=revoked");
}
END_TEST

void add_loss_cases(Suite *suite)
{
    suite_add_loop(suite, the_watchdog_renews_all_but_a_fixed_lease, 1);
    suite_add_loop(suite, a_loss_shows_at_the_deadline_while_the_network_hangs, 1);
    suite_add_loop(suite, the_deadline_counts_from_the_sending, 2);
    suite_add_loop(suite, a_grant_that_ran_out_on_its_way_is_not_passed_on, 1);
    suite_add_loop(suite, a_revocation_is_heard_at_once_and_freed_only_by_the_release, 1);
    suite_add_loop(suite, the_release_reports_a_loss_that_nothing_else_had, 2);
}
