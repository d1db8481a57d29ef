/* The fixtures themselves: a proxy that forwards what it should hold would make other tests lie. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/support.h"

static struct wire *connect_through(const struct proxy *proxy)
{
    struct wire *wire = wire_use_resp(wire_connect(proxy_address(proxy)));

    expect(wire, "PONG", "PING");
    return wire;
}

START_TEST(patterns_match_whole_words)
{
    ck_assert(reply_matches("OK", "OK"));
    ck_assert(reply_matches("LOST reason=expired", "LOST"));
    ck_assert(reply_matches("ERR SYNTAX write ttl=10s instead", "ERR SYNTAX*ttl=10s"));
    ck_assert(!reply_matches("OK 123", "OK 12"));
    ck_assert(!reply_matches("@a OK", "OK"));
    ck_assert(!reply_matches("ERR b a", "ERR*a*b"));
}
END_TEST

START_TEST(a_command_gives_its_status_and_both_streams)
{
    struct outcome outcome = child_run(&(struct child_options){
        .argv = ARGS("sh", "-c", "cat; echo $WORD${HOME-} >&2; exit 7"),
        .env = ARGS("WORD=warning", "HOME"),
        .input = "typed",
    });

    ck_assert_int_eq(outcome.status, 7);
    ck_assert_str_eq(outcome.output, "typed");
    ck_assert_str_eq(outcome.errors, "warning\n");
}
END_TEST

START_TEST(a_child_dies_with_a_test_that_crashes)
{
    const char *pid_file = scratch_path("pid");
    pid_t test = fork();

    if (test == 0) {
        child_await(CHILD_START("sh", "-c", "echo $$ >$0; echo up; exec sleep 600", pid_file),
                    "up");
        raise(SIGKILL);
    }
    waitpid(test, NULL, 0);

    pid_t orphan = (pid_t)strtol(read_whole_file(pid_file), NULL, 10);
    ck_assert_int_gt(orphan, 0);
    AWAIT(!pid_is_alive(orphan));
}
END_TEST

START_TEST(redis_keeps_its_port_and_files_across_a_kill)
{
    struct test_redis *redis = test_redis_start(TEST_REDIS_DURABLE "requirepass secret\n");
    const char *run_id = test_redis_info(redis, "run_id");

    test_redis_call(redis, "SET %s 41", "two words");
    test_redis_restart(redis);
    ck_assert_int_eq(test_redis_number(redis, "INCR %s", "two words"), 42);
    ck_assert_str_ne(test_redis_info(redis, "run_id"), run_id);
}
END_TEST

START_TEST(a_black_hole_holds_one_direction_until_it_heals)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct proxy *proxy = proxy_start(redis->port);
    struct wire *wire = connect_through(proxy);

    proxy_black_hole(proxy, PROXY_REPLIES);
    say(wire, "RPUSH list a \"b c\"");
    AWAIT(proxy_held(proxy, PROXY_REPLIES) > 0);
    ck_assert_str_eq(test_redis_text(redis, "LRANGE list 0 -1"), "a\nb c");
    expect_silence(wire, 50 * MILLISECOND);
    proxy_heal(proxy);
    expect_reply(wire, "2");
    expect(wire, "a b c", "LRANGE list 0 -1");
    ck_assert_int_eq(wire_resp_type(wire), '*');
}
END_TEST

START_TEST(the_proxy_delays_and_cuts)
{
    struct proxy *proxy = proxy_start(test_redis_start(NULL)->port);
    struct wire *wire = connect_through(proxy);
    mono_time start = fixture_now();

    proxy_delay(proxy, PROXY_BOTH, 50 * MILLISECOND);
    expect(wire, "PONG", "PING");
    ck_assert_int_ge(fixture_now() - start, 100 * MILLISECOND);
    proxy_cut(proxy);
    expect_closed(wire);
    expect_closed(wire_connect(proxy_address(proxy)));
    proxy_heal(proxy);
    connect_through(proxy);
}
END_TEST

static bool tls_accepts(const char *ca_file, struct identity server)
{
    int port = free_port();

    test_redis_start(formatted("tls-port %d\ntls-cert-file %s\ntls-key-file %s\n"
                               "tls-auth-clients no\n",
                               port, server.cert_file, server.key_file));

    struct wire *wire =
        wire_try_connect(formatted("127.0.0.1:%d", port), &(struct wire_tls){.ca_file = ca_file});
    if (wire != NULL)
        expect(wire_use_resp(wire), "PONG", "PING");
    return wire != NULL;
}

START_TEST(only_the_right_certificates_verify)
{
    const struct certificates *set = certificates_make();

    ck_assert(tls_accepts(set->ca_file, set->server));
    ck_assert(tls_accepts(set->wrong_ca_file, set->stranger));
    ck_assert(!tls_accepts(set->ca_file, set->stranger));
    ck_assert(!tls_accepts(set->ca_file, set->wrong_name));
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF(
        "fixtures", patterns_match_whole_words, a_command_gives_its_status_and_both_streams,
        a_child_dies_with_a_test_that_crashes, redis_keeps_its_port_and_files_across_a_kill,
        a_black_hole_holds_one_direction_until_it_heals, the_proxy_delays_and_cuts,
        only_the_right_certificates_verify);
}
