#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "server/monitoring.h"

static const char *audit_to(const char *path)
{
    return formatted(WITH_HTTP "log: {audit_file: %s}\n", path);
}

static size_t count_lines(const char *text)
{
    size_t count = 0;

    for (; *text != '\0'; text++)
        count += *text == '\n';
    return count;
}

static void take_and_release(struct wire *client, const char *name)
{
    expect(client, "OK", "RELEASE %s %" PRIu64, name, acquire(client, "%s", name));
}

/* Waits for exactly `count` records, all whole, and returns them. */
static const char *await_records(const char *path, size_t count)
{
    AWAIT(count_lines(read_whole_file(path)) >= count);

    const char *content = read_whole_file(path);
    json_t *records = json_lines(content);
    ck_assert_uint_eq(json_array_size(records), count);
    json_decref(records);
    return content;
}

START_TEST(records_are_appended_across_restarts)
{
    const char *path = scratch_path("audit.jsonl");
    struct picketd *daemon = picketd_start(NULL, audit_to(path));

    take_and_release(picketd_connect(daemon), "first");
    picketd_stop(daemon);
    picketd_restart(daemon);

    token held = acquire(picketd_connect(daemon), "second");
    picketd_stop(daemon);

    const char *records = await_records(path, 3);
    assert_contains(records, "\"first\"");
    assert_contains(records, formatted("%" PRIu64, held));
}
END_TEST

START_TEST(a_reload_starts_rotates_and_ends_the_file)
{
    const char *path = scratch_path("audit.jsonl");
    const char *rotated = scratch_path("audit.jsonl.1");
    struct picketd *daemon = picketd_start(NULL, WITH_HTTP);
    struct wire *client = picketd_connect(daemon);

    take_and_release(client, "before");
    reload_with(daemon, audit_to(path));
    take_and_release(client, "old");
    await_records(path, 2);

    ck_assert_int_eq(rename(path, rotated), 0);
    picketd_configure(daemon, "not: valid\n");
    reload_until(daemon, "reload failed");
    take_and_release(client, "new");
    await_records(path, 2);
    reload_with(daemon, WITH_HTTP);
    take_and_release(client, "after");
    picketd_stop(daemon);

    assert_contains(await_records(rotated, 2), "\"old\"");
    assert_contains(await_records(path, 2), "\"new\"");
}
END_TEST

START_TEST(a_path_that_cannot_be_opened_is_reported_and_loses_nothing)
{
    const char *good = scratch_path("audit.jsonl");
    const char *bad = scratch_path("missing/audit.jsonl");
    struct picketd *daemon = picketd_new(NULL, audit_to(bad));

    picketd_spawn(daemon);
    ck_assert_int_eq(picketd_wait(daemon), 1);
    assert_contains(child_errors(daemon->child), formatted("cannot open the audit file %s", bad));

    picketd_configure(daemon, audit_to(good));
    picketd_restart(daemon);
    reload_with(daemon, audit_to(bad));
    child_await(daemon->child, "cannot open the audit file");
    take_and_release(picketd_connect(daemon), "a");
    await_records(good, 2);

    ck_assert_int_eq(mkdir(scratch_path("missing"), 0700), 0);
    child_await(daemon->child, "the audit file works again");
    take_and_release(picketd_connect(daemon), "b");
    await_records(bad, 2);
}
END_TEST

START_TEST(a_full_disk_delays_records_and_tears_none)
{
    size_t earlier = 20000;
    const char *path = scratch_file("audit.jsonl", repeated("{}\n", earlier));
    struct picketd *daemon = picketd_start(NULL, audit_to(path));
    pid_t pid = child_pid(daemon->child);
    struct rlimit usual;

    /* Room for part of one record. */
    ck_assert_int_eq(prlimit(pid, RLIMIT_FSIZE, NULL, &usual), 0);
    ck_assert_int_eq(
        prlimit(pid, RLIMIT_FSIZE, &(struct rlimit){3 * earlier + 20, usual.rlim_max}, NULL), 0);
    take_and_release(picketd_connect(daemon), "a");
    child_await(daemon->child, "cannot write the audit file");
    take_and_release(picketd_connect(daemon), "b");
    ck_assert_int_eq(metric(daemon, "audit_failing"), 1);

    ck_assert_int_eq(prlimit(pid, RLIMIT_FSIZE, &usual, NULL), 0);
    await_records(path, earlier + 4);
    AWAIT(metric(daemon, "audit_failing") == 0);
    ck_assert_int_eq(metric(daemon, "audit_dropped_total"), 0);
}
END_TEST

/* A pipe that is open but unread stands for a disk that hangs. */
static int open_stalled_pipe(const char *path)
{
    ck_assert_int_eq(mkfifo(path, 0600), 0);

    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ck_assert_int_ge(fd, 0);
    return fd;
}

#define BATCH 100

/* Makes BATCH grants, each with a record of several kilobytes. */
static void grant_batch(struct wire *client, int64_t first)
{
    const char *padding = repeated("n", 480);

    for (int64_t i = first; i < first + BATCH; i++)
        say(client, "ACQUIRE %s%" PRId64 " shared=yes ttl=60s and=a%s and=b%s and=c%s and=d%s",
            padding, i, padding, padding, padding, padding);
    for (int i = 0; i < BATCH; i++)
        expect_reply(client, "OK");
}

static bool read_up_to_gap(int fd, struct buffer *content)
{
    size_t room = 1 << 16;
    ssize_t size;

    while ((size = read(fd, buffer_reserve(content, room), room)) > 0)
        content->end += (size_t)size;
    return content->end > 64 && content->data[content->end - 1] == '\n' &&
           memmem(content->data + content->end - 64, 64, "\"gap\"", 5) != NULL;
}

START_TEST(a_hung_disk_stalls_no_grant_and_the_gap_is_counted_exactly)
{
    const char *path = scratch_path("audit.pipe");
    int pipe_end = open_stalled_pipe(path);
    struct picketd *daemon = picketd_start(NULL, audit_to(path));
    struct wire *client = picketd_connect(daemon);
    struct buffer content = {0};
    int64_t granted = 0;

    for (; metric(daemon, "audit_dropped_total") == 0; granted += BATCH)
        grant_batch(client, granted);
    child_await(daemon->child, "the audit file has fallen behind");

    (void)fcntl(pipe_end, F_SETPIPE_SZ, 1 << 20);
    AWAIT(read_up_to_gap(pipe_end, &content));
    content.data[content.end] = '\0';

    int64_t written = (int64_t)count_lines(content.data) - 1;
    ck_assert_int_eq(written + metric(daemon, "audit_dropped_total"), granted);
    assert_contains(content.data + content.end - 64,
                    formatted("\"dropped\":%" PRId64 "}", granted - written));
    buffer_free(&content);
}
END_TEST

START_TEST(a_hung_disk_does_not_prevent_a_stop)
{
    const char *path = scratch_path("audit.pipe");

    open_stalled_pipe(path);

    struct picketd *daemon = picketd_start(NULL, audit_to(path));
    grant_batch(picketd_connect(daemon), 0);
    picketd_stop(daemon);
    assert_contains(child_errors(daemon->child), "records were not written to the audit file");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("audit", records_are_appended_across_restarts,
                    a_reload_starts_rotates_and_ends_the_file,
                    a_path_that_cannot_be_opened_is_reported_and_loses_nothing,
                    a_full_disk_delays_records_and_tears_none,
                    a_hung_disk_stalls_no_grant_and_the_gap_is_counted_exactly,
                    a_hung_disk_does_not_prevent_a_stop);
}
