/* The life of a plain lease, including the faults that users of other lock services have met. */
#include "wire/talk.h"

START_TEST(a_lease_is_acquired_renewed_and_released)
{
    struct wire *wire = connect_to_new_daemon();
    token held = reply_token(expect(wire, "OK*ttl_ms=30000 waited_ms=0", "ACQUIRE a"));

    expect(wire, formatted("OK " TOKEN " ttl_ms=30000", held), "RENEW a " TOKEN, held);
    expect(wire, "OK*ttl_ms=60000", "RENEW a " TOKEN " ttl=1m", held);
    ck_assert_int_gt(reply_number(ask(wire, "RENEW a " TOKEN " ttl=1ms", held), "ttl_ms"), 30000);
    ck_assert_str_eq(ask(wire, "RELEASE a " TOKEN, held + 1), "LOST");
    ck_assert_str_eq(ask(wire, "RELEASE a 0"), "LOST");
    ck_assert_str_eq(ask(wire, "RELEASE a " TOKEN, held), "OK");
    expect(wire, "LOST reason=released", "RELEASE a " TOKEN, held);
    ck_assert_str_eq(ask(wire, "CHECK b " TOKEN, held), "LOST");
    ck_assert_uint_gt(acquire(wire, "a"), held);
}
END_TEST

START_TEST(waiters_are_served_in_order)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *holder = picketd_connect(daemon);
    token held = acquire(holder, "a");
    struct wire *waiters[8];

    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        waiters[i] = start_waiting(daemon, "a");
    expect(holder, "BUSY*waiters=8", "ACQUIRE a wait=10ms");
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        expect(holder, "OK", "RELEASE a " TOKEN, held);

        token next = reply_token(hear(waiters[i]));

        ck_assert_uint_gt(next, held);
        held = next;
    }
}
END_TEST

START_TEST(a_lease_starts_at_its_grant_and_the_reply_never_overstates_it)
{
    struct wire *wire = connect_to_new_daemon();
    mono_time start = fixture_now();

    acquire(wire, "a ttl=300ms");

    mono_time sent = fixture_now();
    const char *reply = expect(wire, "OK*ttl_ms=100 ", "ACQUIRE a ttl=100ms wait=forever");
    mono_time safe_until = sent + (reply_number(reply, "waited_ms") + 100) * MILLISECOND;

    ck_assert_int_le(safe_until - 100 * MILLISECOND, fixture_now());
    acquire(wire, "a wait=forever");
    ck_assert_int_ge(fixture_now(), safe_until);
    ck_assert_int_ge(fixture_now() - start, 400 * MILLISECOND);
}
END_TEST

START_TEST(a_late_holder_is_told_and_leaves_its_successor_alone)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);
    token late = acquire(wire, "a ttl=20ms owner=slow-job");

    expect(wire, "LOST reason=expired", "CHECK a " TOKEN " wait=forever", late);
    expect(wire, "LOST reason=expired", "RENEW a " TOKEN, late);
    expect(wire, "LOST reason=expired", "RELEASE a " TOKEN, late);

    token successor = acquire(wire, "a");

    expect(wire, "LOST reason=expired", "RENEW a " TOKEN, late);
    expect(wire, "LOST reason=expired", "RELEASE a " TOKEN, late);
    expect(wire, "OK", "CHECK a " TOKEN " wait=10ms", successor);
    child_await(daemon->child, "slow-job");
}
END_TEST

START_TEST(a_retry_with_the_same_id_gets_the_same_token)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *first = picketd_connect(daemon);
    struct wire *second = picketd_connect(daemon);
    token held = acquire(first, "a " SOME_ID);

    wire_close(first);
    ck_assert_uint_eq(acquire(second, "a wait=forever " SOME_ID), held);
    expect(second, "ERR CONFLICT", "ACQUIRE b " SOME_ID);
    expect(second, "ERR CONFLICT", "ACQUIRE a shared=yes " SOME_ID);
    ck_assert_ptr_null(strstr(ask(second, "STATUS a"), "0123456789abcdef"));
    expect(second, "OK", "RELEASE a " TOKEN, held);
    ck_assert_uint_gt(acquire(second, "a " SOME_ID), held);
}
END_TEST

START_TEST(a_retry_takes_over_its_place_in_the_queue)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *holder = picketd_connect(daemon);
    token held = acquire(holder, "a");
    struct wire *first = start_waiting(daemon, "a " SOME_ID);

    start_waiting(daemon, "a");

    struct wire *retry = start_waiting(daemon, "a " SOME_ID);

    expect_reply(first, "BUSY*reason=cancelled");
    expect(holder, "OK", "RELEASE a " TOKEN, held);
    expect_reply(retry, "OK");
}
END_TEST

START_TEST(dead_waiters_delay_nobody)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *holder = picketd_connect(daemon);
    token held = acquire(holder, "a");
    struct wire *dead[50];

    for (size_t i = 0; i < COUNT_OF(dead); i++)
        dead[i] = start_waiting(daemon, "a");

    struct wire *live = start_waiting(daemon, "a");

    for (size_t i = 0; i < COUNT_OF(dead); i++)
        wire_close(dead[i]);
    await_waiters(holder, "a", 1);
    expect(holder, "OK", "RELEASE a " TOKEN, held);
    expect_reply(live, "OK");
    ck_assert_int_eq(picketd_stat(daemon, "grants"), 2);
}
END_TEST

static bool is_kept(struct wire *wire, const char *name)
{
    json_t *holder = item_at(ask_json(wire, "STATUS %s", name), "holders", 0);

    ck_assert_ptr_nonnull(holder);
    return json_object_get(holder, "keep_ms") != NULL;
}

START_TEST(a_kept_lease_lasts_as_long_as_its_connection)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *holder = picketd_connect(daemon);
    struct wire *other = picketd_connect(daemon);
    token held = acquire(holder, "a ttl=50ms keep=1h");

    expect(other, "OK*ttl_ms=50", "CHECK a " TOKEN " wait=200ms", held);
    wire_close(holder);
    expect(other, "LOST reason=expired", "CHECK a " TOKEN " wait=forever", held);

    held = acquire(other, "b");
    ck_assert(!is_kept(other, "b"));
    expect(other, "OK", "RENEW b " TOKEN " keep=1h", held);
    expect(other, "OK", "RENEW b " TOKEN, held);
    ck_assert(is_kept(other, "b"));
    expect(other, "OK", "RENEW b " TOKEN " keep=0", held);
    ck_assert(!is_kept(other, "b"));
}
END_TEST

START_TEST(restarts_do_not_prolong_an_abandoned_lease)
{
    struct picketd *daemon = picketd_start(test_redis_start(NULL)->url, NULL);
    mono_time start = fixture_now();
    int restarts = 0;

    acquire(picketd_connect(daemon), "a ttl=1500ms");
    do {
        ck_assert_int_le(++restarts, 6);
        fixture_sleep(500 * MILLISECOND);
        picketd_restart(daemon);
    } while (reply_matches(ask(picketd_connect(daemon), "ACQUIRE a"), "BUSY"));
    ck_assert_int_ge(fixture_now() - start, 1500 * MILLISECOND);
    ck_assert_int_eq(picketd_stat(daemon, "grants"), 1);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("leases", a_lease_is_acquired_renewed_and_released, waiters_are_served_in_order,
                    a_lease_starts_at_its_grant_and_the_reply_never_overstates_it,
                    a_late_holder_is_told_and_leaves_its_successor_alone,
                    a_retry_with_the_same_id_gets_the_same_token,
                    a_retry_takes_over_its_place_in_the_queue, dead_waiters_delay_nobody,
                    a_kept_lease_lasts_as_long_as_its_connection,
                    restarts_do_not_prolong_an_abandoned_lease);
}
