/* Pins and minimum holds. */
#include <sys/socket.h>

#include "support/status.h"
#include "wire/talk.h"

/* Any lease with a shorter TTL that was granted before this has had its time run out. */
static void outlast_a_ttl(struct wire *wire)
{
    acquire(wire, "timer ttl=100ms");
    expect(wire, "OK", "RELEASE timer " TOKEN, acquire(wire, "timer wait=20s"));
}

START_TEST(a_pin_needs_no_renewal_and_no_connection)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *first = picketd_connect(daemon), *later = picketd_connect(daemon);
    const char *reply =
        expect(first, "OK*ttl_ms=50*pin_ms=14400000", "ACQUIRE deploy ttl=50ms pin=4h");
    token held = reply_token(reply);

    wire_close(first);
    outlast_a_ttl(later);
    ck_assert_int_gt(reply_number(expect(later, "BUSY", "ACQUIRE deploy"), "ttl_ms"), 14000000);
    reply = expect(later, "OK", "CHECK deploy " TOKEN, held);
    ck_assert_int_eq(reply_number(reply, "ttl_ms"), 50);
    ck_assert_int_gt(reply_number(reply, "pin_ms"), 14000000);
    expect(later, "OK*pin_ms", "RENEW deploy " TOKEN, held);
    expect(later, "OK*pin_ms=172800000", "RENEW deploy " TOKEN " pin=2d", held);
    expect(later, "OK", "RELEASE deploy " TOKEN, held);
    acquire(later, "deploy");
}
END_TEST

START_TEST(a_pin_ends_by_time_by_max_hold_and_when_it_is_lifted)
{
    struct wire *wire = connect_to_new_daemon();
    token brief = acquire(wire, "brief ttl=10ms pin=200ms");
    token capped = acquire(wire, "capped ttl=10ms pin=1h max_hold=200ms");
    token lifted = acquire(wire, "lifted ttl=50ms pin=1h");
    token revoked = acquire(wire, "revoked ttl=50ms pin=1h");

    expect(wire, "LOST reason=expired", "CHECK brief " TOKEN " wait=20s", brief);
    ck_assert_int_ge(number_at(item_at(ask_json(wire, "HISTORY brief"), "leases", 0), "held_ms"),
                     200);
    expect(wire, "LOST reason=max_hold", "CHECK capped " TOKEN " wait=20s", capped);
    ck_assert_ptr_null(
        strstr(expect(wire, "OK", "RENEW lifted " TOKEN " pin=0", lifted), "pin_ms"));
    acquire(wire, "lifted wait=20s");

    /* Its holder may have been told a whole TTL just before. */
    expect(wire, "OK free_in_ms=50", "REVOKE revoked");
    expect(wire, "LOST reason=revoked", "CHECK revoked " TOKEN, revoked);
    acquire(wire, "revoked wait=20s");
}
END_TEST

START_TEST(limits_name_their_settings_and_suggest_a_pin)
{
    struct wire *wire = picketd_connect(picketd_start(NULL, "lease: {max_pin: 2d}"));

    expect(wire, "ERR LIMIT*lease.max_ttl*pin=4h", "ACQUIRE a ttl=4h");
    expect(wire, "ERR LIMIT pin=3d is above lease.max_pin, which is 2d", "ACQUIRE a pin=3d");
    expect(wire, "ERR LIMIT min_hold=3d*lease.max_pin", "ACQUIRE a min_hold=3d");
    expect(wire, "ERR LIMIT*lease.max_pin", "RENEW a " TOKEN " pin=49h", acquire(wire, "a pin=2d"));
}
END_TEST

static const char *const kinds[] = {"", "limit=1", "and=other", "keep=1m", "pin=1h", SOME_ID};

START_TEST(a_minimum_hold_outlasts_the_release)
{
    struct wire *wire = connect_to_new_daemon();
    token held = acquire(wire, "nightly min_hold=1h owner=cron %s", kinds[_i]);

    expect(wire, "OK", "RELEASE nightly " TOKEN, held);
    expect(wire, "LOST reason=released", "RELEASE nightly " TOKEN, held);
    expect(wire, "LOST reason=released", "RENEW nightly " TOKEN, held);
    expect(wire, "LOST reason=released", "RECLAIM nightly " TOKEN, held);

    const char *reply = expect(wire, "BUSY*owner=cron", "ACQUIRE nightly %s", kinds[_i]);

    ck_assert_int_gt(reply_number(reply, "ttl_ms"), 3500000);
    ck_assert(json_is_true(json_object_get(status_entry(wire, "nightly", "holders", 0), "ended")));
    ck_assert_uint_eq(count_at(ask_json(wire, "HISTORY nightly"), "leases"), 1);
    expect(wire, "OK free_in_ms=0", "REVOKE nightly");
    acquire(wire, "nightly %s", kinds[_i]);
    ck_assert_uint_eq(count_at(ask_json(wire, "HISTORY nightly"), "leases"), 1);
}
END_TEST

START_TEST(a_minimum_hold_outlasts_its_holder_and_then_ends)
{
    struct wire *wire = connect_to_new_daemon();
    mono_time before = fixture_now();
    token held = acquire(wire, "nightly ttl=20ms min_hold=600ms");

    expect(wire, "LOST reason=expired", "CHECK nightly " TOKEN " wait=20s", held);
    held = acquire(wire, "nightly wait=20s min_hold=1ms");
    ck_assert_int_ge(fixture_now() - before, 600 * MILLISECOND);
    outlast_a_ttl(wire);
    expect(wire, "OK", "RELEASE nightly " TOKEN, held);
    acquire(wire, "nightly");
}
END_TEST

START_TEST(a_reset_takes_back_the_grants_whose_replies_were_held_up)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);

    acquire(wire, "gate pin=1h");

    struct wire *doomed = start_waiting(daemon, "gate");

    say(doomed, "ACQUIRE retried pin=1h " SOME_ID);
    say(doomed, "ACQUIRE pinned and=other pin=1h");
    say(doomed, "ACQUIRE nightly min_hold=1h");
    say(doomed, "ACQUIRE expired ttl=1ms min_hold=1h");
    expect(doomed, "@granted OK", "@granted STATUS expired");
    outlast_a_ttl(wire);
    ck_assert_int_eq(setsockopt(wire_socket(doomed), SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                                sizeof(struct linger)),
                     0);
    wire_close(doomed);
    acquire(wire, "pinned and=nightly and=expired wait=10s");
    expect(wire, "BUSY", "ACQUIRE retried");
}
END_TEST

START_TEST(both_work_in_resp)
{
    struct wire *wire = wire_use_resp(connect_to_new_daemon());

    expect(wire, "OK*slot=0 pin_ms=60000", "ACQUIRE pool limit=2 pin=1m min_hold=1m");
    expect(wire, "PONG", "PING");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("long holds", a_pin_needs_no_renewal_and_no_connection,
                 a_pin_ends_by_time_by_max_hold_and_when_it_is_lifted,
                 limits_name_their_settings_and_suggest_a_pin,
                 a_minimum_hold_outlasts_its_holder_and_then_ends,
                 a_reset_takes_back_the_grants_whose_replies_were_held_up, both_work_in_resp);

    suite_add_loop(suite, a_minimum_hold_outlasts_the_release, COUNT_OF(kinds));
    return suite;
}
