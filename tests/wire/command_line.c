/* What picketd does before it serves: --check, --help, --version and refusals to start. */
#include <unistd.h>

#include "support/support.h"

#define PICKETD(...) RUN(built_path("picketd"), __VA_ARGS__)

START_TEST(check_accepts_a_good_file_and_touches_nothing)
{
    const char *file = scratch_file("good.yaml", "state_dir: state\nlog: {audit_file: audit}\n");

    ck_assert_int_eq(PICKETD("-c", file, "--check").status, 0);
    ck_assert_int_ne(access(scratch_path("state"), F_OK), 0);
    ck_assert_int_ne(access(scratch_path("audit"), F_OK), 0);
}
END_TEST

START_TEST(check_works_beside_the_running_daemon)
{
    struct picketd *daemon = picketd_start(NULL, NULL);

    ck_assert_int_eq(PICKETD("--check", "-c", daemon->config_file).status, 0);
}
END_TEST

START_TEST(a_bad_file_fails_the_check_and_the_start_alike)
{
    const char *file = scratch_file("bad.yaml", "lease:\n  max_tll: 5s\n");
    struct outcome outcomes[] = {PICKETD("-c", file, "--check"), PICKETD("-c", file)};

    for (size_t i = 0; i < COUNT_OF(outcomes); i++) {
        ck_assert_int_ne(outcomes[i].status, 0);
        assert_contains(outcomes[i].errors, formatted("%s:2: ", file));
        assert_contains(outcomes[i].errors, "did you mean \"lease.max_ttl\"?");
    }
}
END_TEST

START_TEST(bad_arguments_are_named_without_their_passwords)
{
    const char *const cases[][2] = {
        {"--reddis=redis://:hunter2@localhost", "unknown option: --reddis"},
        {"redis://:hunter2@localhost", "unexpected argument"},
        {"picketd.yaml", "a file needs -c"},
        {"--redis=redis://:hunter2@localhost/x", "--redis: "},
        {"--listen", "needs a value: --listen"},
        {"--listen=0.0.0.0:0", "beyond loopback"},
        {"-cmissing.yaml", "missing.yaml: No such file"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome outcome = PICKETD("--check", cases[i][0]);

        ck_assert_int_ne(outcome.status, 0);
        assert_contains(outcome.errors, cases[i][1]);
        ck_assert_ptr_null(strstr(outcome.errors, "hunter2"));
    }
}
END_TEST

START_TEST(help_and_version_go_to_standard_output)
{
    assert_contains(MUST_RUN(built_path("picketd"), "--help"), "--state-dir DIR");
    ck_assert_str_eq(MUST_RUN(built_path("picketd"), "--version"), "picketd " PICKET_VERSION "\n");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF(
        "command_line", check_accepts_a_good_file_and_touches_nothing,
        check_works_beside_the_running_daemon, a_bad_file_fails_the_check_and_the_start_alike,
        bad_arguments_are_named_without_their_passwords, help_and_version_go_to_standard_output);
}
