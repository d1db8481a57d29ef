#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/support.h"

static const char *redis_file(const struct picketd *daemon, const char *name)
{
    return formatted("%s/redis/%s", daemon->state_dir, name);
}

static const char *redis_setting(const struct picketd *daemon, const char *name)
{
    const char *socket = redis_file(daemon, "redis.sock");

    return strchr(MUST_RUN("redis-cli", "-s", socket, "CONFIG", "GET", name), '\n') + 1;
}

/* Asks until the daemon has Redis back. */
static void expect_lease(struct picketd *daemon, token lease)
{
    struct wire *client = picketd_connect(daemon);

    AWAIT(!reply_matches(ask(client, "CHECK stock %" PRIu64, lease), "ERR UNAVAILABLE"));
    expect(client, "OK", "CHECK stock %" PRIu64, lease);
    ck_assert_uint_gt(acquire(client, "after-%" PRId64, fixture_now()), lease);
}

static token hold_stock(struct picketd *daemon)
{
    return acquire(picketd_connect(daemon), "stock ttl=60s");
}

START_TEST(it_syncs_every_write_and_is_closed_to_others)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct stat status;

    ck_assert_str_eq(redis_setting(daemon, "port"), "0\n");
    ck_assert_str_eq(redis_setting(daemon, "appendonly"), "yes\n");
    ck_assert_str_eq(redis_setting(daemon, "appendfsync"), "always\n");
    ck_assert_str_eq(redis_setting(daemon, "no-appendfsync-on-rewrite"), "no\n");
    ck_assert_str_eq(redis_setting(daemon, "maxmemory-policy"), "noeviction\n");
    ck_assert_str_eq(redis_setting(daemon, "auto-aof-rewrite-min-size"), "33554432\n");
    ck_assert_int_eq(stat(redis_file(daemon, "."), &status), 0);
    ck_assert_int_eq(status.st_mode & 0777, 0700);
}
END_TEST

START_TEST(it_comes_back_with_the_leases)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    token lease = hold_stock(daemon);
    const int signals[] = {SIGKILL, SIGTERM};

    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        ck_assert_int_eq(kill(picketd_redis_pid(daemon), signals[i]), 0);
        AWAIT(child_count(daemon->child, "started the private Redis") == i + 2);
        expect_lease(daemon, lease);
    }
    assert_contains(child_errors(daemon->child), "the private Redis was ended by signal 9");
}
END_TEST

START_TEST(deleted_data_is_rewritten_from_memory)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    token lease = hold_stock(daemon);

    (void)MUST_RUN("rm", "-r", redis_file(daemon, ""));
    ck_assert_int_eq(kill(picketd_redis_pid(daemon), SIGKILL), 0);
    AWAIT(picketd_stat(daemon, "repairs") > 0);
    expect_lease(daemon, lease);
}
END_TEST

START_TEST(it_dies_with_the_daemon_even_when_frozen)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    token lease = hold_stock(daemon);
    pid_t redis = picketd_redis_pid(daemon);

    ck_assert_int_eq(kill(redis, SIGSTOP), 0);
    picketd_kill(daemon);
    AWAIT(!pid_is_alive(redis));
    write_whole_file(redis_file(daemon, "temp-rewriteaof-1.aof"), "");
    picketd_restart(daemon);
    expect_lease(daemon, lease);
    ck_assert_int_ne(access(redis_file(daemon, "temp-rewriteaof-1.aof"), F_OK), 0);
}
END_TEST

START_TEST(ctrl_c_reaches_only_the_daemon_which_then_stops_it)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    pid_t redis = picketd_redis_pid(daemon);
    pid_t group = getpgid(child_pid(daemon->child));

    ck_assert_int_eq(group, child_pid(daemon->child));
    ck_assert_int_eq(getsid(redis), redis);
    ck_assert_int_eq(kill(-group, SIGINT), 0);
    ck_assert_int_eq(picketd_wait(daemon), 0);
    ck_assert(!pid_is_alive(redis));
    ck_assert_uint_eq(child_count(daemon->child, "error: "), 0);
}
END_TEST

START_TEST(a_second_daemon_is_kept_out_of_the_directory)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    token lease = hold_stock(daemon);
    struct outcome second =
        RUN(built_path("picketd"), "--listen", "127.0.0.1:0", "--state-dir", daemon->state_dir);

    ck_assert_int_ne(second.status, 0);
    assert_contains(second.errors, "another picketd is using it");
    assert_contains(second.errors, "--state-dir");
    ck_assert_int_eq(access(redis_file(daemon, "redis.sock"), F_OK), 0);
    expect_lease(daemon, lease);
}
END_TEST

START_TEST(it_waits_for_a_predecessor_that_is_still_dying)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    token lease = hold_stock(daemon);
    int lock = open(redis_file(daemon, "lock"), O_RDWR | O_CLOEXEC);
    struct flock whole = {.l_type = F_WRLCK};

    ck_assert_int_ne(fcntl(lock, F_SETLK, &whole), 0);
    picketd_stop(daemon);
    ck_assert_int_eq(fcntl(lock, F_SETLK, &whole), 0);
    picketd_spawn(daemon);
    child_await(daemon->child, "started the private Redis");
    fixture_sleep(300 * MILLISECOND);
    ck_assert_int_ne(access(redis_file(daemon, "redis.sock"), F_OK), 0);
    (void)close(lock);
    picketd_await(daemon, "serving");
    expect_lease(daemon, lease);
}
END_TEST

START_TEST(the_directory_may_be_too_deep_for_a_socket)
{
    const char *deep = scratch_path(formatted("%0100d/with \"quotes\" and blanks", 0));
    struct picketd *daemon = picketd_new(NULL, formatted("state_dir: '%s'\n", deep));
    token lease;

    picketd_restart(daemon);
    lease = hold_stock(daemon);
    picketd_restart(daemon);
    expect_lease(daemon, lease);
}
END_TEST

/* A daemon in whose PATH redis-server is this shell script. */
static struct picketd *daemon_with_script(const char *script)
{
    static const char *env[3];
    struct picketd *daemon = picketd_new(NULL, NULL);
    const char *program = scratch_file("redis-server", formatted("#!/bin/sh\n%s\n", script));

    ck_assert_int_eq(chmod(program, S_IRWXU), 0);
    env[0] = formatted("PATH=%s:%s", scratch_path("."), getenv("PATH"));
    env[1] = formatted("NOTIFY_SOCKET=%s", scratch_path("notify.sock"));
    daemon->process.env = env;
    return daemon;
}

static void leak_a_socket(void *context)
{
    (void)dup(wire_socket(context));
}

START_TEST(it_inherits_no_socket_and_nothing_of_systemd)
{
    struct picketd *daemon = daemon_with_script("env >inherited; ls -l /proc/$$/fd >>inherited");
    const char *inherited;

    daemon->process.prepare = leak_a_socket;
    daemon->process.context = wire_connect(test_redis_start(NULL)->address);
    picketd_spawn(daemon);
    (void)picketd_wait(daemon);
    inherited = read_whole_file(redis_file(daemon, "inherited"));
    assert_contains(inherited, "/dev/null");
    ck_assert_ptr_null(strstr(inherited, "NOTIFY_SOCKET"));
    ck_assert_ptr_null(strstr(inherited, "socket:"));
    ck_assert_ptr_null(strstr(inherited, ".witness"));
}
END_TEST

static void expect_no_start(struct picketd *daemon, const char *message)
{
    picketd_spawn(daemon);
    ck_assert_int_ne(picketd_wait(daemon), 0);
    assert_contains(child_errors(daemon->child), message);
}

START_TEST(a_failure_to_start_is_explained)
{
    struct picketd *without = picketd_new(NULL, NULL);

    expect_no_start(daemon_with_script("echo 'out of order' >&2; exit 3"), "said: out of order");
    without->process.env = ARGS(formatted("PATH=%s", scratch_directory("empty")));
    expect_no_start(without, "no redis-server or valkey-server in PATH");
}
END_TEST

START_TEST(a_failure_that_lasts_is_logged_once)
{
    const char *broken = scratch_path("broken");
    const char *attempts = scratch_path("attempts");
    struct picketd *daemon = daemon_with_script(
        formatted("if [ -e %s ]; then echo >>%s; echo 'out of order'; exit 3; fi\n"
                  "exec bash -c 'exec -a redis-server \"$0\" \"$@\"' %s \"$@\"",
                  broken, attempts, test_redis_program()));

    picketd_restart(daemon);

    token lease = hold_stock(daemon);

    write_whole_file(broken, "");
    ck_assert_int_eq(kill(picketd_redis_pid(daemon), SIGKILL), 0);
    AWAIT(strlen(read_whole_file(attempts)) >= 5);
    ck_assert_int_eq(unlink(broken), 0);
    expect_lease(daemon, lease);
    ck_assert_uint_eq(child_count(daemon->child, "out of order"), 1);
    ck_assert_uint_eq(child_count(daemon->child, "exited with status 3"), 1);
}
END_TEST

START_TEST(a_hung_one_is_replaced)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    token lease = hold_stock(daemon);
    pid_t redis = picketd_redis_pid(daemon);

    /* Until the daemon has heard from it, it counts as loading, and gets longer. */
    AWAIT(strcmp(redis_setting(daemon, "maxmemory"), "0\n") != 0);
    ck_assert_int_eq(kill(redis, SIGSTOP), 0);
    child_await(daemon->child, "has not answered for 5 s; killing it");
    expect_lease(daemon, lease);
    ck_assert(!pid_is_alive(redis));
    ck_assert_int_eq(picketd_stat(daemon, "grace_periods"), 0);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("private_redis", it_syncs_every_write_and_is_closed_to_others,
                    it_comes_back_with_the_leases, deleted_data_is_rewritten_from_memory,
                    it_dies_with_the_daemon_even_when_frozen,
                    ctrl_c_reaches_only_the_daemon_which_then_stops_it,
                    a_second_daemon_is_kept_out_of_the_directory,
                    it_waits_for_a_predecessor_that_is_still_dying,
                    the_directory_may_be_too_deep_for_a_socket,
                    it_inherits_no_socket_and_nothing_of_systemd, a_failure_to_start_is_explained,
                    a_failure_that_lasts_is_logged_once, a_hung_one_is_replaced);
}
