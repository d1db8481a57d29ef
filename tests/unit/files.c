/* Secret files, directories, and the state directory that is built on them. */
#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "daemon/state_dir.h"
#include "os/files.h"
#include "store/store.h"
#include "support/suite.h"

START_TEST(a_secret_is_its_line_without_the_ending)
{
    const char *const forms[] = {" a b ", " a b \n", " a b \r\n", " a b \n\n", "\xef\xbb\xbf a b "};

    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const char *error;
        char *secret = secret_read(scratch_file("secret", forms[i]), &error);

        ck_assert_pstr_eq(secret, " a b ");
        secret_free(secret);
    }
}
END_TEST

START_TEST(what_is_no_secret_is_refused)
{
    const char *const cases[][2] = {
        {scratch_file("empty", "\n"), "empty"},
        {scratch_file("lines", "a\nb\n"), "single line"},
        {scratch_file("long", formatted("%04097d", 0)), "4096 bytes"},
        {scratch_path("missing"), "No such file"},
        {scratch_directory("directory"), "Is a directory"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *error;

        ck_assert_ptr_null(secret_read(cases[i][0], &error));
        assert_contains(error, cases[i][1]);
    }
}
END_TEST

START_TEST(directories_are_made_for_their_owner_alone)
{
    struct stat status;

    ck_assert(directory_make(scratch_path("a//b/c/")));
    ck_assert(directory_make(scratch_path("a/b/c")));
    ck_assert_int_eq(stat(scratch_path("a/b/c"), &status), 0);
    ck_assert_int_eq(status.st_mode & 0777, 0700);
    ck_assert(!directory_make(scratch_file("file", "")));
    ck_assert_int_eq(errno, ENOTDIR);
}
END_TEST

static struct text witness_of(int number)
{
    return text_of(formatted("%0*d", WITNESS_SIZE, number));
}

static void expect_witness(const char *namespace, struct text expected)
{
    struct state_dir *state_dir = state_dir_open(scratch_path("state"), namespace);

    ck_assert(text_equal(state_dir_witness(state_dir), expected));
    state_dir_close(state_dir);
}

START_TEST(each_namespace_keeps_its_last_witness)
{
    struct state_dir *state_dir = state_dir_open(scratch_path("state"), "orders");

    ck_assert_uint_eq(state_dir_witness(state_dir).size, 0);
    ck_assert(state_dir_save(state_dir, witness_of(1), true));
    ck_assert(state_dir_save(state_dir, witness_of(2), false));
    state_dir_close(state_dir);
    expect_witness("orders", witness_of(2));
    expect_witness("..", TEXT(""));
}
END_TEST

START_TEST(a_witness_that_does_not_fit_is_reported_and_leaves_no_part)
{
    struct state_dir *state_dir = state_dir_open(scratch_path("state"), "orders");
    struct rlimit usual;
    bool saved;

    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)setrlimit(RLIMIT_FSIZE, &(struct rlimit){WITNESS_SIZE / 2, usual.rlim_max});
    saved = state_dir_save(state_dir, witness_of(1), true);
    (void)setrlimit(RLIMIT_FSIZE, &usual);
    ck_assert(!saved);
    state_dir_close(state_dir);
    expect_witness("orders", TEXT(""));
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("files", a_secret_is_its_line_without_the_ending, what_is_no_secret_is_refused,
                    directories_are_made_for_their_owner_alone,
                    each_namespace_keeps_its_last_witness,
                    a_witness_that_does_not_fit_is_reported_and_leaves_no_part);
}
