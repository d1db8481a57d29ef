#include "server/monitoring.h"

static const int stop_signals[] = {SIGTERM, SIGINT};

START_TEST(a_signal_answers_waiters_keeps_leases_and_ends_redis)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *holder = picketd_connect(daemon);
    struct wire *waiter = picketd_connect(daemon);
    pid_t redis = picketd_redis_pid(daemon);
    token held = acquire(holder, "a ttl=60s");

    say(waiter, "ACQUIRE a wait=forever");
    await_waiters(holder, "a", 1);
    child_signal(daemon->child, stop_signals[_i]);
    child_signal(daemon->child, SIGHUP);
    child_signal(daemon->child, stop_signals[_i]);
    ck_assert_int_eq(picketd_wait(daemon), 0);
    ck_assert(!pid_is_alive(redis));
    expect_reply(waiter, "ERR UNAVAILABLE");
    expect_closed(waiter);
    expect_closed(holder);

    picketd_restart(daemon);
    expect(picketd_connect(daemon), "OK", "CHECK a %" PRIu64, held);
}
END_TEST

START_TEST(a_grant_on_its_way_to_redis_is_answered)
{
    struct proxy *proxy = proxy_start(test_redis_start(NULL)->port);
    struct picketd *daemon = picketd_start(formatted("redis://%s", proxy_address(proxy)), NULL);
    struct wire *client = picketd_connect(daemon);

    proxy_black_hole(proxy, PROXY_REPLIES);
    say(client, "@grant ACQUIRE a ttl=60s\n@ping PING");
    expect_reply(client, "@ping PONG");
    child_signal(daemon->child, SIGTERM);
    AWAIT(wire_try_connect(daemon->address, NULL) == NULL);
    proxy_heal(proxy);

    token granted = reply_token(expect_reply(client, "@grant OK"));
    ck_assert_int_eq(picketd_wait(daemon), 0);
    picketd_restart(daemon);
    expect(picketd_connect(daemon), "OK", "CHECK a %" PRIu64, granted);
}
END_TEST

START_TEST(it_stops_although_redis_hangs_and_a_client_never_reads)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start(redis->url, NULL);
    struct wire *deaf = picketd_connect(daemon);
    struct wire *client = picketd_connect(daemon);

    say(deaf, "%s", repeated("HELP\n", 10000));
    child_freeze(redis->child);
    say(client, "@grant ACQUIRE a\n@ping PING");
    expect_reply(client, "@ping PONG");
    picketd_stop(daemon);
    expect_reply(client, "@grant ERR UNAVAILABLE");
}
END_TEST

START_TEST(data_from_a_newer_release_ends_the_daemon_with_the_reason)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_new(redis->url, NULL);

    test_redis_call(redis, "HSET picket:{default}:state format 999");
    picketd_spawn(daemon);
    ck_assert_int_eq(picketd_wait(daemon), 1);
    assert_contains(child_errors(daemon->child), "cannot go on");
    assert_contains(child_errors(daemon->child), "format");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("stopping", a_grant_on_its_way_to_redis_is_answered,
                            it_stops_although_redis_hangs_and_a_client_never_reads,
                            data_from_a_newer_release_ends_the_daemon_with_the_reason);

    suite_add_loop(suite, a_signal_answers_waiters_keeps_leases_and_ends_redis,
                   COUNT_OF(stop_signals));
    return suite;
}
