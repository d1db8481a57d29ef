/* Secret files, directories, and the state directory that is built on them. */
#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "daemon/state_dir.h"
#include "os/files.h"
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

static struct event_base *base;
static bool saved;

static void on_saved(void *context, bool success)
{
    (void)context;
    saved = success;
    event_base_loopbreak(base);
}

static struct state_dir *open_state(const char *namespace)
{
    if (base == NULL) {
        base = event_base_new();
        fixture_defer((void (*)(void *))event_base_free, base);
    }
    return state_dir_open(base, scratch_path("state"), namespace, on_saved, NULL);
}

static struct text content_of(int number)
{
    return text_of(formatted("%0*d", STATE_FILE_SIZE, number));
}

static bool save(struct state_dir *state_dir, int number, bool durable)
{
    state_dir_save(state_dir, content_of(number), durable);
    event_base_dispatch(base);
    return saved;
}

static struct file_identity expect_content(const char *namespace, struct text expected)
{
    struct state_dir *state_dir = open_state(namespace);
    struct file_identity identity = state_dir_identity(state_dir);

    ck_assert(text_equal(state_dir_content(state_dir), expected));
    state_dir_close(state_dir);
    return identity;
}

START_TEST(each_namespace_keeps_its_last_state_and_its_identity)
{
    struct state_dir *state_dir = open_state("orders");
    struct file_identity first = state_dir_identity(state_dir);

    ck_assert_uint_eq(state_dir_content(state_dir).size, 0);
    ck_assert(save(state_dir, 1, true));
    ck_assert(save(state_dir, 2, false));
    state_dir_close(state_dir);

    struct file_identity later = expect_content("orders", content_of(2));

    ck_assert(later.inode == first.inode && later.birth == first.birth);
    ck_assert_uint_ne(expect_content("..", TEXT("")).inode, first.inode);
}
END_TEST

START_TEST(a_state_that_does_not_fit_is_reported_and_leaves_no_part)
{
    struct state_dir *state_dir = open_state("orders");
    struct rlimit usual;

    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)setrlimit(RLIMIT_FSIZE, &(struct rlimit){STATE_FILE_SIZE / 2, usual.rlim_max});
    save(state_dir, 1, true);
    (void)setrlimit(RLIMIT_FSIZE, &usual);
    ck_assert(!saved);
    state_dir_close(state_dir);
    expect_content("orders", TEXT(""));
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("files", a_secret_is_its_line_without_the_ending, what_is_no_secret_is_refused,
                    directories_are_made_for_their_owner_alone,
                    each_namespace_keeps_its_last_state_and_its_identity,
                    a_state_that_does_not_fit_is_reported_and_leaves_no_part);
}
