/* `picket run` when nothing goes wrong. */
#include "cli.h"

static const struct {
    const char *command;
    int status;
} endings[] = {
    {"picket run k -- true", 0},
    {"picket run -s -e --nonblocking k -c 'picket run k true'", 0},
    {"picket run --verbose k true 2>&1 | grep 'getting k took'", 0},
    {"picket run k sh -c 'exit 7'", 7},
    {"picket run k -c 'kill -TERM $$'", 143},
    {"picket run k -c 'kill -INT $$'", 130},
    {"picket run k -- no-such-program", 127},
    {"picket run k -- /dev/null", 126},
    {"picket run k -- true <&- >&- 2>&-", 0},
    {"trap '' CHLD; exec picket run k -c 'exit 7'", 7},
};

START_TEST(the_status_is_the_commands_and_the_lock_is_released)
{
    struct wire *wire = picketd_connect(serve(NULL));

    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        assert_outcome(RUN("bash", "-c", endings[i].command), endings[i].status, "");
        expect(wire, "OK", "RELEASE k %" PRIu64, acquire(wire, "k"));
    }
}
END_TEST

START_TEST(the_command_gets_its_input_its_arguments_and_the_grant)
{
    struct picketd *daemon = serve(NULL);
    const char *script = "read line; echo \"$line|$1|$PICKET_LOCK|${PICKET_SLOT-none}\";"
                         "picket check -q -- \"$PICKET_LOCK\" \"$PICKET_TOKEN\"";

    ck_assert_str_eq(child_must_run(&(struct child_options){
                         .argv = ARGS("picket", "--server", daemon->address, "run", "--",
                                      "-odd name", "--", "sh", "-c", script, "sh", "--json"),
                         .env = ARGS("PICKET_SERVER", "PICKET_SLOT=9"),
                         .input = "hello\n",
                     }),
                     "hello|--json|-odd name|none\n");
}
END_TEST

START_TEST(the_command_inherits_no_descriptor_and_no_blocked_signal)
{
    serve(NULL);
    ck_assert_str_eq(PICKET_OUTPUT("run", "k", "--", "ls", "/proc/self/fd"),
                     MUST_RUN("ls", "/proc/self/fd"));
    ck_assert_str_eq(PICKET_OUTPUT("run", "k", "--", "grep", "^Sig[BI]", "/proc/self/status"),
                     MUST_RUN("grep", "^Sig[BI]", "/proc/self/status"));
}
END_TEST

START_TEST(forty_runs_count_exactly)
{
    const char *file = scratch_file("count", "0\n");
    const char *increment = formatted("read n < %s; sleep 0.002; echo $((n + 1)) > %s", file, file);
    struct child *runs[40];

    serve(NULL);
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        runs[i] = PICKET_START("run", "counter", "-c", increment);
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        ck_assert_int_eq(child_wait(runs[i]), 0);
    ck_assert_str_eq(read_whole_file(file), "40\n");
}
END_TEST

START_TEST(a_busy_lock_gives_the_statuses_of_flock)
{
    acquire(picketd_connect(serve(NULL)), "k owner=ops");
    assert_outcome(PICKET("run", "-n", "k", "--", "true"), 1, "ops");
    assert_outcome(PICKET("run", "-w", ".05", "-E", "9", "k", "--", "true"), 9, "ops");
    struct outcome expected = PICKET("run", "-nE0", "k", "--", "echo", "ran");

    ck_assert_int_eq(expected.status, 0);
    ck_assert_str_eq(expected.output, "");
    ck_assert_str_eq(expected.errors, "");
}
END_TEST

START_TEST(readers_semaphores_and_several_names)
{
    struct wire *wire = picketd_connect(serve(NULL));

    acquire(wire, "book shared=yes");
    assert_outcome(PICKET("run", "-n", "-s", "book", "--", "true"), 0, "");
    assert_outcome(PICKET("run", "-n", "book", "--", "true"), 1, "");
    assert_outcome(PICKET("run", "-n", "pen", "--and", "book", "--", "true"), 1, "");

    acquire(wire, "pool limit=2");
    ck_assert_str_eq(PICKET_OUTPUT("run", "--limit", "2", "pool", "-c", "echo $PICKET_SLOT"),
                     "1\n");
    assert_outcome(PICKET("run", "--limit", "3", "pool", "--", "true"), 64, "limit");
}
END_TEST

START_TEST(a_nested_run_reenters)
{
    serve(NULL);
    const char *inner = "picket run -n b -- picket run -n a2 -c 'echo $PICKET_LOCK $PICKET_TOKEN'";
    struct child *run = PICKET_START(
        "run", "a", "--and", "a2", "-c",
        formatted("echo \"token=$PICKET_TOKEN \"; %s && picket check -q a $PICKET_TOKEN", inner));

    ck_assert_int_eq(child_wait(run), 0);
    assert_contains(child_output(run), formatted("a2 %" PRId64 "\n", reported(run, "token")));
    assert_outcome(PICKET("run", "--limit", "1", "p", "-c",
                          "picket run --limit 1 p -c 'exit $((PICKET_SLOT + 5))'"),
                   5, "");
}
END_TEST

START_TEST(a_nested_run_never_waits_for_its_own_parent)
{
    serve(NULL);
    assert_outcome(PICKET("run", "-s", "a", "-c", "picket run a true"), 64, "read lock");
    assert_outcome(PICKET("run", "a", "-c", "picket run b --and a true"), 64, "only some");
    assert_outcome(PICKET("run", "--limit", "2", "a", "-c", "picket run a true"), 64, "--limit");
    assert_outcome(PICKET("run", "a", "-c", "picket run -s a true"), 0, "");
}
END_TEST

START_TEST(an_environment_that_outlived_its_run_grants_nothing)
{
    struct wire *wire = picketd_connect(serve(NULL));

    setenv("PICKET_HELD", PICKET_OUTPUT("run", "k", "--", "printenv", "PICKET_HELD"), 1);
    acquire(wire, "k");
    assert_outcome(PICKET("run", "-n", "k", "--", "true"), 1, "");
}
END_TEST

static const char *const stragglers[] = {
    "sleep 600 & echo \"child=$! \"",
    "timeout 600 sleep 600 & echo \"child=$! \"", /* which makes a process group of its own */
};

START_TEST(the_lock_outlasts_a_straggler)
{
    struct wire *wire = picketd_connect(serve(NULL));
    struct child *run = PICKET_START("run", "k", "-c", formatted("%s; exit 3", stragglers[_i]));
    pid_t straggler = (pid_t)reported(run, "child");

    expect(wire, "BUSY", "ACQUIRE k wait=300ms");
    kill(straggler, SIGTERM);
    ck_assert_int_eq(child_wait(run), 3);
    acquire(wire, "k");
}
END_TEST

START_TEST(a_daemon_that_the_command_starts_is_left_alone)
{
    serve(NULL);
    struct child *run =
        PICKET_START("run", "k", "-c", "(sleep 0.05; exec setsid sleep 600) & echo \"child=$! \"");

    ck_assert_int_eq(child_wait(run), 0);
    ck_assert(pid_is_alive((pid_t)reported(run, "child")));
}
END_TEST

START_TEST(close_releases_when_the_command_itself_ends)
{
    struct wire *wire = picketd_connect(serve(NULL));
    struct child *run =
        PICKET_START("run", "-o", "k", "-c", "sleep 600 & echo \"child=$! \"; exit 3");

    ck_assert_int_eq(child_wait(run), 3);
    acquire(wire, "k");
    ck_assert(pid_is_alive((pid_t)reported(run, "child")));
}
END_TEST

static const struct {
    const char *command;
    int status;
} logins[] = {
    {"PICKET_SECRET=opensesame0123456 picket run a picket run b true", 0},
    {"PICKET_SECRET=wrong picket run a true", 77},
    {"PICKET_SECRET=wrong picket run --secret-file $0 a picket run b true", 0},
    {"PICKET_SECRET=wrong PICKET_SECRET_FILE=$0 picket run a true", 64},
    {"picket run --secret-file <(cat $0) a picket run b true", 0},
    {"cat $0 | PICKET_SECRET_FILE=/dev/stdin picket run a picket run b true", 0},
    {"picket run --secret-file /dev/fd/7 a -c 'picket run b true 7<&-' 7<$0", 0},
    {"cd ${0%/*}; picket run --secret-file shop.secret a env -C / picket run b true", 0},
    {"cd ${0%/*}; picket run --secret-file $0 --server unix:p.sock a env -C / picket run b true",
     0},
    {"picket run --secret-file $0 a printenv PICKET_SECRET", 1},
};

START_TEST(a_nested_run_signs_in_as_its_parent_did)
{
    const char *secret = scratch_file("shop.secret", "opensesame0123456\n");
    struct picketd *daemon = picketd_new(NULL, NULL);

    picketd_configure(
        daemon, formatted("users: [{name: shop, secret_file: %s}]\nlisten: [%s, \"unix:%s\"]\n",
                          secret, daemon->address, scratch_path("p.sock")));
    daemon->user = "shop";
    daemon->secret = "opensesame0123456";
    picketd_restart(daemon);
    use_server(daemon->address);
    setenv("PICKET_USER", "shop", 1);
    for (size_t i = 0; i < COUNT_OF(logins); i++)
        assert_outcome(RUN("bash", "-c", logins[i].command, secret), logins[i].status, "");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF(
        "run", the_status_is_the_commands_and_the_lock_is_released,
        the_command_gets_its_input_its_arguments_and_the_grant,
        the_command_inherits_no_descriptor_and_no_blocked_signal, forty_runs_count_exactly,
        a_busy_lock_gives_the_statuses_of_flock, readers_semaphores_and_several_names,
        close_releases_when_the_command_itself_ends, a_nested_run_signs_in_as_its_parent_did,
        a_nested_run_reenters, a_nested_run_never_waits_for_its_own_parent,
        an_environment_that_outlived_its_run_grants_nothing,
        a_daemon_that_the_command_starts_is_left_alone);

    suite_add_loop(suite, the_lock_outlasts_a_straggler, COUNT_OF(stragglers));
    return suite;
}
