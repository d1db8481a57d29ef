/* No reply about a lock leaves before Redis has confirmed it. */
#include "wire/talk.h"

START_TEST(redis_has_the_lease_before_the_client_does_even_without_its_script)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct wire *wire = picketd_connect(picketd_start(redis->url, NULL));

    for (int round = 0; round < 3; round++) {
        test_redis_call(redis, "SCRIPT FLUSH");

        token held = acquire(wire, "stock");

        assert_contains(test_redis_text(redis, "HVALS picket:{default}:state"),
                        formatted("\n+" TOKEN "\tstock\t", held));
        ck_assert_int_ge(test_redis_number(redis, "GET picket:{default}:token"), (int64_t)held);
        test_redis_call(redis, "SCRIPT FLUSH");
        expect(wire, "OK", "RENEW stock " TOKEN, held);
        test_redis_call(redis, "SCRIPT FLUSH");
        expect(wire, "OK", "RELEASE stock " TOKEN, held);
        assert_contains(test_redis_text(redis, "HVALS picket:{default}:state"),
                        formatted("\n-" TOKEN "\tstock\treason=released", held));
    }
}
END_TEST

START_TEST(without_redis_nothing_about_a_lock_is_answered)
{
    static const char *const requests[] = {"ACQUIRE b",   "ACQUIRE a", "ACQUIRE a limit=2",
                                           "RELEASE a 1", "STATUS a",  "LIST",
                                           "HISTORY a",   "TOP",       "REVOKE c"};
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start(redis->url, NULL);
    struct wire *wire = picketd_connect(daemon);
    token held = acquire(wire, "a ttl=1m");
    token handed_on = acquire(wire, "d ttl=1m");
    struct wire *waiter = start_waiting(daemon, "a");
    struct wire *successor = start_waiting(daemon, "d");
    struct wire *resp = wire_use_resp(picketd_connect(daemon));

    child_freeze(redis->child);
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        say(wire, "%s", requests[i]);
    say(wire, "RELEASE d " TOKEN "\nPING", handed_on);
    say(resp, "CHECK a " TOKEN, held);
    expect_replies(wire, COUNT_OF(requests) + 1, "ERR UNAVAILABLE*Redis");
    expect_reply(wire, "PONG");
    expect_reply(resp, "ERR UNAVAILABLE");
    expect_reply(waiter, "ERR UNAVAILABLE");
    expect_reply(successor, "ERR UNAVAILABLE");

    child_thaw(redis->child);
    picketd_await(daemon, "serving");
    expect(wire, "OK", "CHECK a " TOKEN, held);
    acquire(wire, "b");
    ck_assert_uint_eq(count_at(ask_json(wire, "HISTORY b"), "leases"), 0);
}
END_TEST

/* A daemon whose Redis has yet to start. */
static struct picketd *launch_before(struct test_redis *redis)
{
    struct picketd *daemon = picketd_new(redis->url, NULL);

    test_redis_configure(redis, NULL);
    picketd_launch(daemon);
    return daemon;
}

START_TEST(a_batch_waits_for_redis_together)
{
    struct picketd *daemon = launch_before(test_redis_new());
    struct wire *wire = picketd_connect(daemon);
    mono_time start = fixture_now();

    expect(wire, "PONG", "PING");
    expect(wire, "ERR SYNTAX", "ACQUIRE a 10s");
    ck_assert_str_eq(string_at(ask_json(wire, "STATS"), "state"), "waiting");
    say_numbered(wire, "ACQUIRE k:", 0, 1000, formatted("%100s", ""));
    expect_replies(wire, 1000, "ERR UNAVAILABLE*Redis");
    ck_assert_int_ge(fixture_now() - start, 1900 * MILLISECOND);
}
END_TEST

START_TEST(a_request_waits_out_a_short_outage)
{
    struct test_redis *redis = test_redis_new();
    struct wire *wire = picketd_connect(launch_before(redis));
    const char *reply;

    test_redis_launch(redis);
    do {
        mono_time sent = fixture_now();

        reply = ask(wire, "ACQUIRE a");
        ck_assert_int_ge(fixture_now() - sent,
                         (reply_matches(reply, "OK") ? reply_number(reply, "waited_ms") : 1900) *
                             MILLISECOND);
    } while (reply_matches(reply, "ERR UNAVAILABLE"));
    ck_assert(reply_matches(reply, "OK*ttl_ms=60000"));
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("commits", redis_has_the_lease_before_the_client_does_even_without_its_script,
                    without_redis_nothing_about_a_lock_is_answered,
                    a_batch_waits_for_redis_together, a_request_waits_out_a_short_outage);
}
