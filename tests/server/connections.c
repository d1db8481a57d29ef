#include <sys/resource.h>
#include <sys/socket.h>

#include "server/monitoring.h"

/* A loop that spins makes thousands of passes in this time; an idle one, a few dozen a second. */
static void expect_idle_loop(struct picketd *daemon, int64_t passes_before, mono_time since)
{
    int64_t passes = metric(daemon, "loop_passes_total") - passes_before;

    ck_assert_int_lt(passes, 100 + 200 * (fixture_now() - since) / SECOND);
}

START_TEST(a_connection_over_the_limit_is_told_why)
{
    struct picketd *daemon = picketd_start(NULL, WITH_HTTP "limits: {connections: 2}\n");

    AWAIT(metric(daemon, "connections") == 0);

    struct wire *first = picketd_connect(daemon);
    struct wire *second = picketd_connect(daemon);
    expect(second, "PONG", "PING");

    /* More than the daemon will hold open while it tells them. */
    for (int i = 0; i < 50; i++) {
        struct wire *extra = picketd_connect(daemon);

        /* One that says nothing is told too, a moment later. */
        if (i > 0)
            say(extra, "PING");
        expect_reply(extra, "ERR LIMIT*2 connections*limits.connections");
        expect_closed(extra);
    }
    ck_assert_int_ge(metric(daemon, "connections_refused_total"), 50);
    ck_assert_uint_le(child_count(daemon->child, "connections are in use"), 5);

    wire_close(first);
    AWAIT(metric(daemon, "connections") == 1);
    acquire(picketd_connect(daemon), "a");
}
END_TEST

static void limit_descriptors(void *limit)
{
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, limit), 0);
}

static struct picketd *new_limited_daemon(struct rlimit *limit)
{
    struct picketd *daemon = picketd_new(NULL, WITH_HTTP);

    daemon->process.prepare = limit_descriptors;
    daemon->process.context = limit;
    return daemon;
}

START_TEST(clients_cannot_take_the_descriptors_that_redis_needs)
{
    struct picketd *daemon = new_limited_daemon(&(struct rlimit){64, 232});

    picketd_restart(daemon);
    child_await(daemon->child, "only 40 connections fit in the limit of 232 open files");

    struct wire *client = picketd_connect(daemon);
    token held = acquire(client, "a");
    for (int i = 0; i < 250; i++)
        picketd_connect(daemon);
    AWAIT(metric(daemon, "connections_refused_total") > 200);

    ck_assert_int_eq(kill(picketd_redis_pid(daemon), SIGKILL), 0);
    AWAIT(reply_matches(ask(client, "RENEW a %" PRIu64, held), "OK"));
}
END_TEST

START_TEST(too_few_descriptors_stop_the_start)
{
    struct picketd *daemon = new_limited_daemon(&(struct rlimit){64, 64});

    picketd_spawn(daemon);
    ck_assert_int_eq(picketd_wait(daemon), 1);
    assert_contains(child_errors(daemon->child), "ulimit -n");
}
END_TEST

START_TEST(out_of_descriptors_it_waits_and_then_accepts)
{
    struct picketd *daemon = picketd_start(NULL, WITH_HTTP);
    struct wire *early = picketd_connect(daemon);
    pid_t pid = child_pid(daemon->child);
    mono_time start = fixture_now();
    int64_t passes = metric(daemon, "loop_passes_total");
    struct rlimit usual;

    expect(early, "PONG", "PING");
    ck_assert_int_eq(prlimit(pid, RLIMIT_NOFILE, NULL, &usual), 0);
    ck_assert_int_eq(prlimit(pid, RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}, NULL), 0);

    struct wire *late = picketd_connect(daemon);
    struct wire *probe = wire_connect(http_address(daemon));
    say(probe, "GET /healthz HTTP/1.0\r\n");
    say(late, "PING");
    child_await(daemon->child, "cannot accept connections for now");
    expect_silence(late, 300 * MILLISECOND);
    expect(early, "PONG", "PING");

    ck_assert_int_eq(prlimit(pid, RLIMIT_NOFILE, &usual, NULL), 0);
    expect_reply(late, "PONG");
    expect_reply(probe, "HTTP/1.0 200");
    expect_idle_loop(daemon, passes, start);
}
END_TEST

START_TEST(input_after_quit_does_not_cost_the_last_replies)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *client = picketd_connect(daemon);
    struct wire *observer = picketd_connect(daemon);
    size_t count = 600; /* more replies than the client's kernel takes unread */

    acquire(observer, "a owner=%s", repeated("o", 128));
    wire_send(client, text_of(formatted("%sACQUIRE last\nQUIT\n%s", repeated("STATUS a\n", count),
                                        repeated("PING\n", 8000))));
    AWAIT(strstr(ask(observer, "STATUS last"), "token") != NULL);
    acquire(observer, "later");

    for (size_t i = 0; i < count; i++)
        expect_reply(client, "OK*holders");
    expect_reply(client, "OK*ttl_ms");
    expect_reply(client, "OK");
    expect_closed(client);
}
END_TEST

enum departure {
    BY_CLOSING,
    BY_RESET,
    DEPARTURES
};

START_TEST(a_waiter_that_leaves_while_it_is_not_read_leaves_the_queue)
{
    struct picketd *daemon = picketd_new(NULL, NULL);
    const char *local = formatted("unix:%s", scratch_path("picket.sock"));

    picketd_configure(daemon, formatted(WITH_HTTP "listen: [%s, %s]\n", daemon->address, local));
    picketd_restart(daemon);

    /* Over TCP, a plain close would wait behind the unsent requests. */
    struct wire *waiter = wire_connect(_i == BY_CLOSING ? local : daemon->address);
    struct wire *holder = picketd_connect(daemon);
    acquire(holder, "a ttl=60s");
    say(waiter, "ACQUIRE a wait=forever");
    await_waiters(holder, "a", 1);
    send_until_stalled(waiter, "PING\n", holder);

    mono_time start = fixture_now();
    int64_t passes = metric(daemon, "loop_passes_total");
    fixture_sleep(200 * MILLISECOND);
    expect_idle_loop(daemon, passes, start);

    if (_i == BY_CLOSING) {
        wire_end_input(waiter);
    } else {
        struct linger at_once = {.l_onoff = 1};

        setsockopt(wire_socket(waiter), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
        wire_close(waiter);
    }
    await_waiters(holder, "a", 0);
}
END_TEST

START_TEST(no_connection_outstays_its_time)
{
    const struct certificates *certificates = certificates_make();
    struct picketd *daemon =
        picketd_new(NULL, formatted(WITH_HTTP "tls: {cert_file: %s, key_file: %s}\n",
                                    certificates->server.cert_file, certificates->server.key_file));

    daemon->tls.ca_file = certificates->ca_file;
    picketd_restart(daemon);

    struct wire *no_handshake = wire_connect(daemon->address);
    struct wire *never_closes = picketd_connect(daemon);
    struct wire *endless_request = wire_connect(http_address(daemon));
    say(never_closes, "QUIT");
    say(endless_request, "GET /healthz HTTP/1.1\r");
    AWAIT(!wire_send(endless_request, TEXT("x")));

    expect_closed(no_handshake);
    child_await(daemon->child, "it took too long");
    AWAIT(metric(daemon, "connections") == 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("connections", a_connection_over_the_limit_is_told_why,
                 clients_cannot_take_the_descriptors_that_redis_needs,
                 too_few_descriptors_stop_the_start, out_of_descriptors_it_waits_and_then_accepts,
                 input_after_quit_does_not_cost_the_last_replies, no_connection_outstays_its_time);

    suite_add_loop(suite, a_waiter_that_leaves_while_it_is_not_read_leaves_the_queue, DEPARTURES);
    return suite;
}
