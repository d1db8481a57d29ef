/* A first start looks like a total loss, so it waits, says how to end that, and obeys INIT. */
#include <sys/un.h>
#include <unistd.h>

#include "server/monitoring.h"
#include "support/holder.h"
#include "support/ledger.h"

#define CURE "picket init"

static struct picketd *start_waiting(const char *redis_url, const char *yaml)
{
    struct picketd *daemon = picketd_new_exposed(redis_url, yaml);

    picketd_launch(daemon);
    picketd_await(daemon, "grace");
    return daemon;
}

static bool is_first_start(struct picketd *daemon)
{
    return picketd_flag(daemon, "first_start");
}

static void expect_not_new(struct picketd *daemon)
{
    struct wire *alice = picketd_connect(daemon);

    expect(alice, "ERR CONFLICT", "INIT");
    ck_assert_ptr_null(strstr(expect(alice, IN_GRACE, "ACQUIRE other"), CURE));
    ck_assert(!is_first_start(daemon));
}

/* Stands in for systemd. */
static int notification_socket(const char *path)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    text_copy(name.sun_path, sizeof name.sun_path, text_of(path));
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&name, sizeof name), 0);
    return fd;
}

static bool next_notice_matches(int manager, const char *pattern)
{
    char message[1024] = "";

    return recv(manager, message, sizeof message - 1, 0) > 0 && reply_matches(message, pattern);
}

START_TEST(a_first_start_names_the_cure_wherever_an_operator_looks)
{
    struct picketd *daemon = picketd_new_exposed(NULL, WITH_HTTP);
    int manager = notification_socket(scratch_path("notify"));

    daemon->process.env = ARGS(formatted("NOTIFY_SOCKET=%s", scratch_path("notify")));
    picketd_launch(daemon);
    AWAIT(next_notice_matches(manager, "*STATUS=*" CURE));
    close(manager);
    child_await(daemon->child, CURE);
    assert_contains(http_get(daemon, "/readyz"), CURE);
    ck_assert_int_eq(http_code(http_get(daemon, "/leader")), 503);
    ck_assert(is_first_start(daemon));

    struct wire *alice = picketd_connect(daemon);
    expect(alice, IN_GRACE "*" CURE, "ACQUIRE stock");
    expect(alice, "OK", "STATUS stock");
    expect(alice, "OK", "INIT");
    acquire(alice, "stock");
    ck_assert(!is_first_start(daemon));
    ck_assert_ptr_null(strstr(http_get(daemon, "/readyz"), CURE));

    /* An install hook may run twice. */
    expect(alice, "OK", "INIT");
    expect(alice, "BUSY", "ACQUIRE stock");
}
END_TEST

START_TEST(a_first_start_also_ends_by_itself)
{
    mono_time started_at = fixture_now();

    holder_take(start_waiting(NULL, "lease: {max_ttl: 2s}"), "stock", "");
    ck_assert_int_ge(fixture_now() - started_at, 2 * SECOND);
}
END_TEST

START_TEST(a_daemon_on_loopback_alone_serves_at_once)
{
    struct picketd *daemon = picketd_start(_i == 0 ? NULL : test_redis_start(NULL)->url, NULL);

    acquire(picketd_connect(daemon), "stock");
    ck_assert_int_eq(picketd_stat(daemon, "grace_periods"), 0);
    ck_assert_uint_eq(child_count(daemon->child, CURE), 0);
}
END_TEST

START_TEST(a_first_start_stays_one_through_a_restart_and_a_takeover)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *first = start_waiting(redis->url, QUICK_SWITCHOVER);

    picketd_kill(first);
    picketd_launch(first);
    picketd_await(first, "grace");

    struct picketd *second = heir_start(redis->url, QUICK_SWITCHOVER);
    ck_assert(is_first_start(second));
    expect(picketd_connect(second), "ERR UNAVAILABLE reason=grace*picket init", "ACQUIRE stock");
    picketd_stop(first);
    picketd_await(second, "grace");
    expect(picketd_connect(second), "OK", "INIT");
    acquire(picketd_connect(second), "stock");
}
END_TEST

static const char *const verbs_with_a_token[] = {"RECLAIM", "RENEW", "CHECK", "RELEASE"};

START_TEST(a_request_with_a_token_shows_that_the_namespace_is_not_new)
{
    struct picketd *old = picketd_start_exposed(NULL, NULL);
    token held = acquire(picketd_connect(old), "stock");

    picketd_stop(old);

    struct picketd *daemon = start_waiting(NULL, NULL);
    ck_assert(is_first_start(daemon));
    ask(picketd_connect(daemon), "%s stock %" PRIu64, verbs_with_a_token[_i], held);
    expect_not_new(daemon);

    picketd_stop(daemon);
    picketd_launch(daemon);
    picketd_await(daemon, "grace");
    expect_not_new(daemon);
}
END_TEST

static const char *const partial_losses[] = {"FLUSHALL", "DEL picket:{default}:state",
                                             "DEL picket:{default}:token"};

/* After a flush the state file is the trace. Otherwise that is lost too, and a key is the trace. */
START_TEST(any_trace_shows_that_the_namespace_is_not_new)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start_exposed(redis->url, QUICK_SWITCHOVER);

    acquire(picketd_connect(daemon), "stock");
    picketd_kill(daemon);
    test_redis_call(redis, partial_losses[_i]);
    if (_i > 0)
        daemon = picketd_new_exposed(redis->url, QUICK_SWITCHOVER);
    picketd_launch(daemon);
    picketd_await(daemon, "grace");
    expect_not_new(daemon);
}
END_TEST

START_TEST(only_an_admin_may_init)
{
    const char *secret = scratch_file("secret", "correct horse battery");
    struct picketd *daemon =
        start_waiting(NULL, formatted("users: [{name: shop, secret_file: %s},"
                                      " {name: ops, secret_file: %s, admin: true}]",
                                      secret, secret));
    struct wire *alice = picketd_connect(daemon);

    expect(alice, "ERR DENIED", "INIT");
    expect(alice, "OK", "AUTH shop \"correct horse battery\"");
    expect(alice, "ERR DENIED", "INIT");
    expect(alice, IN_GRACE, "ACQUIRE stock");
    expect(alice, "OK", "AUTH ops \"correct horse battery\"");
    expect(alice, "OK", "INIT");
    acquire(alice, "stock");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("first start", a_first_start_names_the_cure_wherever_an_operator_looks,
                 a_first_start_also_ends_by_itself,
                 a_first_start_stays_one_through_a_restart_and_a_takeover, only_an_admin_may_init);

    suite_add_loop(suite, a_daemon_on_loopback_alone_serves_at_once, 2);
    suite_add_loop(suite, a_request_with_a_token_shows_that_the_namespace_is_not_new,
                   COUNT_OF(verbs_with_a_token));
    suite_add_loop(suite, any_trace_shows_that_the_namespace_is_not_new, COUNT_OF(partial_losses));
    return suite;
}
