/* The private Redis's log, torn, damaged or written by another server. */
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/ledger.h"
#include "support/support.h"

#define BLOCK 4096

static const char *find_file(const struct picketd *daemon, const char *pattern)
{
    glob_t found;

    if (glob(formatted("%s/redis/%s", daemon->state_dir, pattern), 0, NULL, &found) != 0)
        return NULL;

    const char *path = formatted("%s", found.gl_pathv[found.gl_pathc - 1]);

    globfree(&found);
    return path;
}

static const char *log_file(const struct picketd *daemon, const char *suffix)
{
    const char *path = find_file(daemon, formatted("appendonlydir/*%s", suffix));

    ck_assert_ptr_nonnull(path);
    return path;
}

static off_t size_of(const char *path)
{
    struct stat status;

    ck_assert_int_eq(stat(path, &status), 0);
    return status.st_size;
}

static void overwrite(const char *path, off_t offset, struct text bytes)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);

    ck_assert_int_eq(pwrite(file, bytes.data, bytes.size, offset), (ssize_t)bytes.size);
    (void)close(file);
}

static void append_zeros(const char *path)
{
    ck_assert_int_eq(truncate(path, size_of(path) + BLOCK), 0);
}

/* What a kill leaves of a write of several blocks. */
static void append_half_a_transaction(const char *path)
{
    off_t size = size_of(path);
    const char *start = formatted("*1\r\n$5\r\nMULTI\r\n*2\r\n$3\r\nDEL\r\n$9000\r\n%09000d", 0);

    overwrite(path, size, text_of(start));
    ck_assert_int_eq(truncate(path, (size / BLOCK + 2) * BLOCK), 0);
}

START_TEST(an_unfinished_write_costs_nothing)
{
    struct picketd *daemon = picketd_start_exposed(NULL, NULL);
    struct ledger *ledger = ledger_new(daemon, 200);

    picketd_kill_with_redis(daemon);
    (_i == 0 ? append_zeros : append_half_a_transaction)(log_file(daemon, ".incr.aof"));
    picketd_restart(daemon);
    ledger_verify(ledger, daemon);
    child_await(daemon->child, "an unfinished write");
    ck_assert_int_eq(picketd_stat(daemon, "grace_periods"), 0);
    ck_assert_ptr_null(find_file(daemon, "unreadable-*"));
}
END_TEST

/* Each of these destroys the grant of "late", and what follows it. */

static off_t place_of_late_grant(const char *path)
{
    const char *log = read_whole_file(path);
    const char *name = strstr(log, "\tlate\t");

    ck_assert_ptr_nonnull(name);
    return name - log;
}

static void zero_the_end(const struct picketd *daemon)
{
    const char *path = log_file(daemon, ".incr.aof");
    off_t size = size_of(path);

    ck_assert_int_eq(truncate(path, place_of_late_grant(path)), 0);
    ck_assert_int_eq(truncate(path, size), 0);
}

static void cut_the_end(const struct picketd *daemon)
{
    const char *path = log_file(daemon, ".incr.aof");

    ck_assert_int_eq(truncate(path, place_of_late_grant(path) | 1), 0);
}

static off_t place_of_late_length(const char *path)
{
    const char *log = read_whole_file(path);
    off_t place = place_of_late_grant(path);

    while (strncmp(log + place, "\r\n$", 3) != 0)
        place--;
    return place;
}

/* Redis itself would take this for the end of the file, and so would a look at the size alone. */
static void stretch_a_length(const struct picketd *daemon)
{
    const char *path = log_file(daemon, ".incr.aof");
    off_t place = place_of_late_length(path);
    off_t size = size_of(path);

    overwrite(path, size, text_of(formatted("%0*d", (int)(BLOCK - size % BLOCK), 0)));
    overwrite(path, place, TEXT("\r\n$9999999\r\n"));
}

/* Redis would run out of memory, as if the host were at fault. */
static void inflate_a_length(const struct picketd *daemon)
{
    const char *path = log_file(daemon, ".incr.aof");

    overwrite(path, place_of_late_length(path), TEXT("\r\n$999999999999999\r\n"));
}

static void garble_the_base(const struct picketd *daemon)
{
    write_whole_file(log_file(daemon, ".base.aof"), "REDIS0099 from a server yet to come");
}

static void lose_a_file(const struct picketd *daemon)
{
    ck_assert_int_eq(unlink(log_file(daemon, ".base.aof")), 0);
}

static void garble_the_manifest(const struct picketd *daemon)
{
    write_whole_file(log_file(daemon, ".manifest"), "garbled\n");
}

static void empty_the_manifest(const struct picketd *daemon)
{
    write_whole_file(log_file(daemon, ".manifest"), "");
}

/* Redis itself would start from the base alone. */
static void cut_the_manifest(const struct picketd *daemon)
{
    const char *path = log_file(daemon, ".manifest");

    ck_assert_int_eq(truncate(path, (off_t)strcspn(read_whole_file(path), "\n") + 1), 0);
}

/* Redis itself would delete the file, for the sake of one bit. */
static void call_the_last_file_replaced(const struct picketd *daemon)
{
    const char *path = log_file(daemon, ".manifest");
    const char *manifest = read_whole_file(path);

    overwrite(path, strstr(manifest, "type i") - manifest, TEXT("type h"));
}

static void lose_the_manifest(const struct picketd *daemon)
{
    ck_assert_int_eq(unlink(log_file(daemon, ".manifest")), 0);
}

static void add_an_unknown_command(const struct picketd *daemon)
{
    write_whole_file(log_file(daemon, ".base.aof"), "*1\r\n$6\r\nNOSUCH\r\n");
}

static const struct {
    void (*strike)(const struct picketd *daemon);
    bool spares_the_start;
} damages[] = {
    {zero_the_end, true},       {cut_the_end, true},
    {stretch_a_length, true},   {garble_the_base, false},
    {lose_a_file, false},       {garble_the_manifest, false},
    {inflate_a_length, true},   {empty_the_manifest, false},
    {cut_the_manifest, false},  {call_the_last_file_replaced, false},
    {lose_the_manifest, false}, {add_an_unknown_command, false},
};

static const char *state_file(const struct picketd *daemon)
{
    return formatted("%s/default.witness", daemon->state_dir);
}

static void expect_grace(struct picketd *daemon)
{
    picketd_await(daemon, "leader");
    expect(picketd_connect(daemon), "ERR UNAVAILABLE*reason=grace", "ACQUIRE late");
}

/* After a power cut the state file can be as old as the term, so it must not be what tells. */
START_TEST(damage_is_set_aside_and_costs_a_grace_period)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    const char *old_state = read_whole_file(state_file(daemon));
    struct wire *alice = picketd_connect(daemon);
    token early = acquire(alice, "early");
    token late = acquire(alice, "late");

    picketd_kill_with_redis(daemon);
    overwrite(state_file(daemon), 0, text_of(old_state));
    damages[_i].strike(daemon);

    const char *before =
        MUST_RUN("sh", "-c", "cd $0/redis; cksum appendonlydir/*", daemon->state_dir);

    picketd_launch(daemon);
    expect_grace(daemon);
    child_await(daemon->child, "it is set aside in unreadable-");
    if (damages[_i].strike != add_an_unknown_command)
        ck_assert_str_eq(
            MUST_RUN("sh", "-c", "cd $0; cksum appendonlydir/*", find_file(daemon, "unreadable-*")),
            before);
    alice = picketd_connect(daemon);
    if (damages[_i].spares_the_start)
        assert_contains(ask(alice, "STATUS early"), formatted("%" PRIu64, early));
    expect(alice, "OK", "RECLAIM late %" PRIu64, late);
    expect(alice, "OK", "RESUME");
    expect(alice, "BUSY", "ACQUIRE late");

    /* It is paid for once. */
    picketd_restart(daemon);
    expect(picketd_connect(daemon), "OK", "CHECK late %" PRIu64, late);
    ck_assert_int_eq(picketd_stat(daemon, "grace_periods"), 0);
}
END_TEST

START_TEST(a_second_salvage_costs_another_grace_period)
{
    struct picketd *daemon = picketd_start(NULL, NULL);

    picketd_kill_with_redis(daemon);
    garble_the_base(daemon);
    picketd_launch(daemon);
    await_reply(daemon, "OK", "RESUME");
    picketd_await(daemon, "serving");

    const char *old_state = read_whole_file(state_file(daemon));

    acquire(picketd_connect(daemon), "late");
    picketd_kill_with_redis(daemon);
    overwrite(state_file(daemon), 0, text_of(old_state));
    zero_the_end(daemon);
    picketd_launch(daemon);
    expect_grace(daemon);
}
END_TEST

/* What a kill leaves at each step from a salvage to Redis's conversion of its result. */
static const char *const interruptions[] = {
    "cp -r unreadable-*/appendonlydir .",
    "true",
    "mkdir appendonlydir",
    "mkdir appendonlydir; echo file appendonly.aof seq 1 type b "
    ">appendonlydir/appendonly.aof.manifest",
};

START_TEST(a_kill_during_a_salvage_loses_no_more)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    const char *old_state = read_whole_file(state_file(daemon));
    token early = acquire(picketd_connect(daemon), "early");

    acquire(picketd_connect(daemon), "late");
    picketd_kill_with_redis(daemon);
    zero_the_end(daemon);
    picketd_launch(daemon);
    picketd_await(daemon, "grace");
    picketd_kill_with_redis(daemon);
    (void)MUST_RUN(
        "sh", "-ec",
        formatted("cd $0/redis; mv appendonlydir/appendonly.aof .; rm -r appendonlydir; %s",
                  interruptions[_i]),
        daemon->state_dir);
    overwrite(state_file(daemon), 0, text_of(old_state));
    picketd_launch(daemon);
    expect_grace(daemon);
    assert_contains(ask(picketd_connect(daemon), "STATUS early"), formatted("%" PRIu64, early));
}
END_TEST

START_TEST(a_salvage_is_no_first_start_even_without_a_state_file)
{
    struct picketd *daemon = picketd_start(NULL, NULL);

    acquire(picketd_connect(daemon), "late");
    picketd_kill_with_redis(daemon);
    garble_the_base(daemon);
    ck_assert_int_eq(unlink(state_file(daemon)), 0);
    picketd_launch(daemon);
    expect_grace(daemon);
    expect(picketd_connect(daemon), "ERR CONFLICT", "INIT");
}
END_TEST

START_TEST(a_running_daemon_makes_up_for_damage_from_its_memory)
{
    struct picketd *daemon = picketd_start_exposed(NULL, NULL);
    struct ledger *ledger = ledger_new(daemon, 200);
    int64_t grace_periods = picketd_stat(daemon, "grace_periods");

    overwrite(log_file(daemon, ".incr.aof"), 0, TEXT("garbled"));
    ck_assert_int_eq(kill(picketd_redis_pid(daemon), SIGKILL), 0);
    child_await(daemon->child, "it is set aside");
    ledger_verify(ledger, daemon);
    ck_assert_int_eq(picketd_stat(daemon, "repairs"), 1);
    ck_assert_int_eq(picketd_stat(daemon, "grace_periods"), grace_periods);
}
END_TEST

/* It stands for a server that knows the commands of the other, but not its binary format. */
static const char *install_another_server(void)
{
    const char *directory = scratch_directory("bin");
    const char *program = formatted("%s/redis-server", directory);

    write_whole_file(program, formatted("#!/bin/bash\n"
                                        "if compgen -G 'appendonlydir/*.rdb'; then\n"
                                        "    echo \"Can't handle RDB format version 10\"; exit 1\n"
                                        "fi\n"
                                        "exec -a redis-server %s \"$@\"\n",
                                        test_redis_program()));
    ck_assert_int_eq(chmod(program, S_IRWXU), 0);
    return directory;
}

START_TEST(a_binary_log_is_converted_by_the_server_that_can_read_it)
{
    struct picketd *daemon = picketd_start_exposed(NULL, NULL);
    struct ledger *ledger = ledger_new(daemon, 200);
    const char *socket = find_file(daemon, "redis.sock");
    const char *directory = install_another_server();

    child_freeze(daemon->child);
    (void)MUST_RUN("redis-cli", "-s", socket, "CONFIG", "SET", "aof-use-rdb-preamble", "yes");
    (void)MUST_RUN("redis-cli", "-s", socket, "BGREWRITEAOF");
    AWAIT(find_file(daemon, "appendonlydir/*.1.incr.aof") == NULL);
    picketd_kill_with_redis(daemon);
    daemon->process.env = ARGS(formatted("PATH=%s:%s", directory, getenv("PATH")));
    picketd_restart(daemon);
    ledger_verify(ledger, daemon);
    child_await(daemon->child, "handle RDB format");
    AWAIT(find_file(daemon, "appendonlydir/*.rdb") == NULL);

    picketd_restart(daemon);
    ledger_verify(ledger, daemon);
    ck_assert_uint_eq(child_count(daemon->child, "started the private Redis"), 1);
    assert_contains(child_errors(daemon->child), directory);
    ck_assert_ptr_null(find_file(daemon, "unreadable-*"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("private log", a_second_salvage_costs_another_grace_period,
                            a_salvage_is_no_first_start_even_without_a_state_file,
                            a_running_daemon_makes_up_for_damage_from_its_memory,
                            a_binary_log_is_converted_by_the_server_that_can_read_it);

    suite_add_loop(suite, an_unfinished_write_costs_nothing, 2);
    suite_add_loop(suite, damage_is_set_aside_and_costs_a_grace_period, COUNT_OF(damages));
    suite_add_loop(suite, a_kill_during_a_salvage_loses_no_more, COUNT_OF(interruptions));
    return suite;
}
