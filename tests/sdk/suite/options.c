/* Every kind of lock, and every option. */
#include <limits.h>
#include <unistd.h>

#include "cases.h"

START_TEST(every_kind_of_lock_is_taken_and_released)
{
    struct scene s = scene_start();
    token plain = take(s.library, "plain", "plain ttl_ms=50000");

    ck_assert_uint_eq((token)holder_number(s.wire, "plain", "token"), plain);
    ck_assert_int_gt(holder_number(s.wire, "plain", "ttl_ms"), 35000);
    call(s.library, "busy", "acquire plain");
    call(s.library, "ok", "held plain");

    take(s.library, "r1", "read shared=yes");
    take(s.library, "r2", "read shared=yes");
    call(s.library, "busy", "acquire read");

    ck_assert_int_eq(reply_number(call(s.library, "ok", "acquire pool limit=2"), "slot"), 0);
    ck_assert_int_eq(reply_number(call(s.library, "ok", "acquire pool limit=2"), "slot"), 1);
    call(s.library, "busy", "acquire pool limit=2");
    call(s.library, "conflict", "acquire pool limit=3");

    take(s.library, "both", "left and=right~hand and=foot");
    expect(s.wire, "BUSY", "ACQUIRE \"right hand\"");
    expect(s.wire, "BUSY", "ACQUIRE foot");
    call(s.library, "ok", "release both");
    acquire(s.wire, "left and=\"right hand\" and=foot");

    call(s.library, "limit", "acquire long ttl_ms=36000000");
    call(s.library, "ok", "release plain");
    expect(s.wire, "LOST reason=released", "CHECK plain %" PRIu64, plain);
    ck_assert_uint_eq(proxy_accepted(s.proxy), 1);
}
END_TEST

START_TEST(names_and_labels_stay_text)
{
    struct scene s = scene_start();

    take(s.library, "a", "@a~\"b\"~\\c~ttl=1s~é🔒 owner=x~\"y\\\"~reason=cancelled");
    expect(s.wire, "BUSY", "ACQUIRE \"@a \\\"b\\\" \\\\c ttl=1s é🔒\"");
    assert_contains(call(s.library, "busy", "acquire @a~\"b\"~\\c~ttl=1s~é🔒"),
                    " owner=x~\"y\\\"~reason=cancelled ");

    call(s.library, "invalid", "acquire b^ACQUIRE~c^");
    call(s.library, "invalid", "acquire b and=b^ACQUIRE~c^");
    call(s.library, "invalid", "acquire b owner=x^ACQUIRE~c^");
    call(s.library, "invalid", "renew a owner=x^ACQUIRE~c^");
    call(s.library, "invalid", "watch b^ACQUIRE~c^");
    call(s.library, "invalid", "acquire b ttl_ms=-5");

    /* Sent, this would end the connection that every caller shares. */
    const char *answer = call(s.library, "*", "acquire %050000d", 0);

    ck_assert_msg(reply_matches(answer, "invalid") || reply_matches(answer, "limit"), "%.300s",
                  answer);
    ck_assert_int_eq(picketd_stat(s.daemon, "leases"), 1);
    ck_assert_uint_eq(proxy_accepted(s.proxy), 1);
}
END_TEST

START_TEST(the_owner_names_the_program_until_it_is_changed)
{
    struct scene s = scene_start();
    char host[HOST_NAME_MAX + 1];

    ck_assert_int_eq(gethostname(host, sizeof host), 0);
    take(s.library, "a", "a");
    ck_assert_ptr_nonnull(strcasestr(holder_text(s.wire, "a", "owner"), "adapter"));
    assert_contains(holder_text(s.wire, "a", "owner"),
                    formatted("@%s:%d", host, child_pid(adapter_child(s.library))));
    call(s.library, "ok", "renew a owner=10.0.0.7:80~(web)");
    ck_assert_str_eq(holder_text(s.wire, "a", "owner"), "10.0.0.7:80 (web)");
}
END_TEST

START_TEST(a_minimum_hold_outlasts_the_release)
{
    struct scene s = scene_start();

    take(s.library, "a", "a min_hold_ms=600000");
    call(s.library, "ok", "release a");
    expect(s.wire, "BUSY", "ACQUIRE a");
    ck_assert_int_gt(holder_number(s.wire, "a", "min_hold_ms"), 500000);
}
END_TEST

START_TEST(a_detached_lease_lasts_for_its_pin_or_its_ttl)
{
    struct scene s = scene_start();
    token pinned = take(s.library, "pinned", "pinned ttl_ms=2000 pin_ms=600000");

    call(s.library, "ok", "detach pinned");
    take(s.library, "plain", "plain ttl_ms=2000");
    call(s.library, "ok", "detach plain");
    acquire(s.wire, "plain wait=15s");
    assert_contains(ask(s.wire, "HISTORY plain"), "\"expired\"");

    take(s.library, "later", "later");
    call(s.library, "ok", "renew later pin_ms=600000");
    ck_assert_int_gt(holder_number(s.wire, "later", "pin_ms"), 500000);
    call(s.library, "ok", "renew later pin_ms=0");
    ck_assert_int_eq(holder_number(s.wire, "later", "pin_ms"), 0);

    call(s.library, "ok", "close");
    expect(s.wire, "OK", "CHECK pinned %" PRIu64, pinned);
    acquire(s.wire, "later");
}
END_TEST

START_TEST(keep_carries_a_lock_through_a_reconnection_and_a_pause)
{
    struct scene s = scene_start();
    token kept = take(s.library, "kept", "kept ttl_ms=3000 keep_ms=600000");

    take(s.library, "fixed", "fixed ttl_ms=20000 keep_ms=600000 watchdog=no");
    take(s.library, "plain", "plain ttl_ms=3000");
    ck_assert(is_kept(s.wire, "kept"));
    proxy_cut(s.proxy);
    AWAIT(!is_kept(s.wire, "fixed"));
    proxy_heal(s.proxy);
    AWAIT(is_kept(s.wire, "kept") && is_kept(s.wire, "fixed"));

    child_freeze(adapter_child(s.library));
    acquire(s.wire, "plain wait=15s");
    expect(s.wire, "OK", "CHECK kept %" PRIu64 " wait=600ms", kept);
    child_thaw(adapter_child(s.library));
    call(s.library, "lost", "held plain");
}
END_TEST

START_TEST(many_callers_share_one_connection)
{
    struct scene s = scene_start();
    token last = acquire(s.wire, "hot");
    const int callers = 40;

    for (int i = 0; i < callers; i++) {
        begin(s.library, "w%d acquire hot wait_ms=forever", i);
        await_waiters(s.wire, "hot", (size_t)i + 1);
    }
    take(s.library, "other", "other");
    expect(s.wire, "OK", "RELEASE hot %" PRIu64, last);
    for (int i = 0; i < callers; i++) {
        token next = (token)reply_number(finish(s.library, formatted("w%d", i), "ok"), "token");

        ck_assert_uint_gt(next, last);
        last = next;
        call(s.library, "ok", "release w%d", i);
    }
    ck_assert_uint_eq(proxy_accepted(s.proxy), 1);
}
END_TEST

void add_option_cases(Suite *suite)
{
    suite_add_loop(suite, every_kind_of_lock_is_taken_and_released, 1);
    suite_add_loop(suite, names_and_labels_stay_text, 1);
    suite_add_loop(suite, the_owner_names_the_program_until_it_is_changed, 1);
    suite_add_loop(suite, a_minimum_hold_outlasts_the_release, 1);
    suite_add_loop(suite, a_detached_lease_lasts_for_its_pin_or_its_ttl, 1);
    suite_add_loop(suite, keep_carries_a_lock_through_a_reconnection_and_a_pause, 1);
    suite_add_loop(suite, many_callers_share_one_connection, 1);
}
