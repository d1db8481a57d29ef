/* A private Redis with a sound log, which its host keeps from starting. */
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/ledger.h"
#include "support/support.h"

#define LAST_PART "appendonlydir/appendonly.aof.1.incr.aof"

/* More than it takes to go through every step of mending. */
#define ATTEMPTS 7

static const char *redis_file(const struct picketd *daemon, const char *name)
{
    return formatted("%s/redis/%s", daemon->state_dir, name);
}

static struct picketd *killed_daemon(struct ledger **ledger)
{
    struct picketd *daemon = picketd_start(NULL, "log: {level: debug}");

    *ledger = ledger_new(daemon, 50);
    picketd_kill_with_redis(daemon);
    return daemon;
}

static void expect_cure_once(struct picketd *daemon, const char *cure)
{
    picketd_launch(daemon);
    AWAIT(child_count(daemon->child, "started the private Redis") > ATTEMPTS);
    assert_contains(child_errors(daemon->child), cure);
    ck_assert_uint_eq(child_count(daemon->child, "error: the private Redis in"), 1);
    AWAIT(strstr(ask_once(daemon, "STATS"), "the daemon's log says why") != NULL);
}

static void expect_no_loss(struct picketd *daemon, struct ledger *ledger)
{
    ledger_verify(ledger, daemon);
    ck_assert_int_eq(picketd_stat(daemon, "grace_periods"), 0);
    ck_assert_ptr_null(strstr(MUST_RUN("ls", redis_file(daemon, "")), "unreadable"));
}

/* Others than root have none of these to drop. */
static void obey_permissions(void *context)
{
    (void)context;
    (void)prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
    (void)prctl(PR_CAPBSET_DROP, CAP_DAC_READ_SEARCH);
}

static const struct {
    const char *name;
    mode_t mode;
} closed_files[] = {
    {".", 0},
    {"lock", 0},
    {"appendonlydir", 0},
    {"appendonlydir/appendonly.aof.manifest", 0},
    {LAST_PART, 0},
    {LAST_PART, S_IRUSR},
};

START_TEST(files_that_it_may_not_use_are_left_alone)
{
    struct ledger *ledger;
    struct picketd *daemon = killed_daemon(&ledger);
    int file = open(redis_file(daemon, closed_files[_i].name), O_RDONLY | O_CLOEXEC);

    ck_assert_int_eq(fchmod(file, closed_files[_i].mode), 0);
    daemon->process.prepare = obey_permissions;
    expect_cure_once(daemon, "chown -R");
    ck_assert_int_eq(fchmod(file, S_IRWXU), 0);
    (void)close(file);
    expect_no_loss(daemon, ledger);
}
END_TEST

START_TEST(a_state_file_that_it_may_not_use_is_named_with_the_cure)
{
    struct ledger *ledger;
    struct picketd *daemon = killed_daemon(&ledger);

    ck_assert_int_eq(
        chmod(formatted("%s/%s", daemon->state_dir, _i == 0 ? "lock" : "default.witness"), 0), 0);
    daemon->process.prepare = obey_permissions;
    picketd_spawn(daemon);
    ck_assert_int_eq(picketd_wait(daemon), 1);
    assert_contains(child_errors(daemon->child), "chown -R");
}
END_TEST

/* Loading this takes 500 MB of addresses for a moment. */
static void make_the_log_demanding(const struct picketd *daemon)
{
    FILE *log = fopen(redis_file(daemon, LAST_PART), "ae");

    ck_assert_ptr_nonnull(log);
    (void)fputs("*4\r\n$8\r\nSETRANGE\r\n$3\r\nbig\r\n$9\r\n500000000\r\n$1\r\nx\r\n"
                "*2\r\n$3\r\nDEL\r\n$3\r\nbig\r\n",
                log);
    ck_assert_int_eq(fclose(log), 0);
}

static const struct {
    const char *command;
    const char *cure;
} limits[] = {
    {"ulimit -c 0 -d 400000", "short of memory"},
    {"kill -9 $$", "short of memory"}, /* as the kernel does at a cgroup's limit */
    {"ulimit -n 16", "raise ulimit -n"},
};

START_TEST(a_limit_is_named_and_waited_out)
{
    struct ledger *ledger;
    struct picketd *daemon = killed_daemon(&ledger);
    const char *limit = scratch_file("limit", limits[_i].command);
    const char *program = scratch_file(
        "redis-server", formatted("#!/bin/bash\n. %s\nexec -a redis-server %s \"$@\"\n", limit,
                                  test_redis_program()));

    ck_assert_int_eq(chmod(program, S_IRWXU), 0);
    make_the_log_demanding(daemon);
    daemon->process.env = ARGS(formatted("PATH=%s:%s", scratch_path("."), getenv("PATH")));
    expect_cure_once(daemon, limits[_i].cure);
    write_whole_file(limit, "");
    expect_no_loss(daemon, ledger);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("private obstacles");

    suite_add_loop(suite, files_that_it_may_not_use_are_left_alone, COUNT_OF(closed_files));
    suite_add_loop(suite, a_state_file_that_it_may_not_use_is_named_with_the_cure, 2);
    suite_add_loop(suite, a_limit_is_named_and_waited_out, COUNT_OF(limits));
    return suite;
}
