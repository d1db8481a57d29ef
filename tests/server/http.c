#include <time.h>

#include "server/monitoring.h"

static bool probes_say(struct picketd *daemon, long ready, long leader)
{
    ck_assert_int_eq(http_code(http_get(daemon, "/healthz")), 200);
    return http_code(http_get(daemon, "/readyz")) == ready &&
           http_code(http_get(daemon, "/leader")) == leader;
}

START_TEST(probes_follow_the_role_and_redis)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = picketd_start(redis->url, WITH_HTTP);
    struct picketd *standby = picketd_new(redis->url, WITH_HTTP);

    picketd_launch(standby);
    AWAIT(probes_say(leader, 200, 200));
    AWAIT(probes_say(standby, 200, 503));
    assert_contains(http_get(standby, "/leader"), formatted("standby of %s", leader->address));

    picketd_stop(leader);
    AWAIT(probes_say(standby, 200, 200));

    test_redis_kill(redis);
    AWAIT(probes_say(standby, 503, 503));
    assert_contains(http_get(standby, "/readyz"), "waiting: ");
}
END_TEST

START_TEST(a_grace_period_is_ready_but_not_leading)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start(redis->url, WITH_HTTP);

    acquire(picketd_connect(daemon), "a");
    picketd_kill(daemon);
    test_redis_call(redis, "FLUSHALL");
    picketd_launch(daemon);
    picketd_await(daemon, "grace");
    AWAIT(probes_say(daemon, 200, 503));
    assert_contains(http_get(daemon, "/leader"), "grace period");
}
END_TEST

START_TEST(odd_requests_are_refused_and_the_rest_served)
{
    struct picketd *daemon = picketd_start(NULL, WITH_HTTP);
    const struct {
        const char *request;
        long code;
    } cases[] = {
        {"GET /healthz?probe=1 HTTP/1.0\r\n\r\n", 200},
        {"HEAD /metrics HTTP/1.1\r\n\r\n", 200},
        {"OPTIONS /leader HTTP/1.0\r\n\r\n", 200},
        {"GET / HTTP/1.1\r\n\r\n", 404},
        {"DELETE /leader HTTP/1.1\r\n\r\n", 501},
        {"ACQUIRE a ttl=1s\r\n", 400},
        {"GET /healthz HTTP/1.1\r\nContent-Length: 100000000\r\n\r\n", 413},
        {formatted("GET /healthz HTTP/1.1\r\nX: %s", repeated("x", 8200)), 400},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        long code = http_code(http_exchange(http_address(daemon), cases[i].request));

        ck_assert_msg(code == cases[i].code, "%ld for %.60s", code, cases[i].request);
    }
}
END_TEST

START_TEST(an_endless_chunk_is_neither_stored_nor_spun_on)
{
    struct picketd *daemon = picketd_start(NULL, WITH_HTTP);
    struct wire *client = picketd_connect(daemon);
    struct wire *endless = wire_connect(http_address(daemon));

    say(endless, "GET /healthz HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r");
    send_until_stalled(endless, "0", client);
    acquire(client, "a");

    /* A spin would have lasted the connection's five seconds. */
    clockid_t processor_time;
    struct timespec used;
    ck_assert_int_eq(clock_getcpuclockid(child_pid(daemon->child), &processor_time), 0);
    ck_assert_int_eq(clock_gettime(processor_time, &used), 0);
    ck_assert_int_eq(used.tv_sec, 0);
}
END_TEST

START_TEST(idle_connections_make_way_for_a_probe)
{
    struct picketd *daemon = picketd_start(NULL, WITH_HTTP);
    struct wire *oldest = wire_connect(http_address(daemon));

    for (int i = 0; i < 100; i++)
        wire_connect(http_address(daemon));
    ck_assert_int_eq(http_code(http_get(daemon, "/healthz")), 200);
    ck_assert(!wire_send(oldest, TEXT("GET /healthz HTTP/1.0\r\n\r\n")) ||
              wire_receive(oldest, FIXTURE_PATIENCE) == NULL);
}
END_TEST

START_TEST(http_and_lock_clients_can_reuse_each_others_descriptors)
{
    struct picketd *daemon = picketd_start(NULL, WITH_HTTP);

    for (int i = 0; i < 100; i++) {
        ck_assert_int_eq(http_code(http_get(daemon, "/healthz")), 200);

        struct wire *client = picketd_connect(daemon);
        expect(client, "PONG", "PING");
        wire_close(client);
    }
}
END_TEST

START_TEST(metrics_count_locks_and_name_none)
{
    struct picketd *daemon = picketd_start(NULL, WITH_HTTP);

    acquire(picketd_connect(daemon), "secret-name");
    ck_assert_int_eq(metric(daemon, "lock_acquire_total"), 1);

    const char *page = http_get(daemon, "/metrics");
    const char *longest = "\npicket_loop_longest_pass_seconds ";
    assert_contains(page, "Content-Type: text/plain; version=0.0.4");
    assert_contains(page, longest);
    ck_assert(strtod(strstr(page, longest) + strlen(longest), NULL) > 0);
    ck_assert_ptr_null(strstr(page, "secret-name"));
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF(
        "http", probes_follow_the_role_and_redis, a_grace_period_is_ready_but_not_leading,
        odd_requests_are_refused_and_the_rest_served,
        an_endless_chunk_is_neither_stored_nor_spun_on, idle_connections_make_way_for_a_probe,
        http_and_lock_clients_can_reuse_each_others_descriptors, metrics_count_locks_and_name_none);
}
