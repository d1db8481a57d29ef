/* The private Redis on a small disk: a tmpfs in a mount namespace of the test's own. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

#include "support/ledger.h"
#include "support/support.h"

#define DISK_SIZE (8 << 20)
#define BATCH 100

static bool write_to(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");

    return file != NULL && fputs(text, file) >= 0 && fclose(file) == 0;
}

static bool enter_own_namespace(void)
{
    const char *user = formatted("0 %u 1", getuid());
    const char *group = formatted("0 %u 1", getgid());

    /* Root needs no user namespace, and in a chroot there is none to be had. */
    if (unshare(CLONE_NEWNS) == 0)
        return mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && write_to("/proc/self/setgroups", "deny") &&
           write_to("/proc/self/uid_map", user) && write_to("/proc/self/gid_map", group);
}

/* Returns NULL on a host that allows no such namespace. */
static struct picketd *start_on_small_disk(const char **disk)
{
    *disk = scratch_directory("disk");
    if (!enter_own_namespace() ||
        mount("none", *disk, "tmpfs", 0, formatted("size=%d", DISK_SIZE)) != 0) {
        printf("skipped: cannot mount a small disk: %s\n", strerror(errno));
        return NULL;
    }
    return picketd_start(NULL, formatted("state_dir: %s/state\n", *disk));
}

/* Returns how many were granted. Each takes over 500 bytes of the log. */
static size_t take_batch(struct wire *client, const char *ttl, const char **refusal)
{
    static unsigned serial;
    size_t granted = 0;

    for (size_t i = 0; i < BATCH; i++)
        say(client, "ACQUIRE %0500u ttl=%s", serial++, ttl);
    for (size_t i = 0; i < BATCH; i++) {
        const char *reply = hear(client);

        /* A lease of a millisecond can be over before its reply. */
        if (reply_matches(reply, "OK") || reply_matches(reply, "LOST"))
            granted++;
        else
            *refusal = formatted("%s", reply);
    }
    return granted;
}

static void write_three_disks_full(struct picketd *daemon)
{
    struct wire *client = picketd_connect(daemon);
    const char *refusal;
    size_t granted = 0;

    for (mono_time end = fixture_now() + FIXTURE_PATIENCE; granted < 3 * DISK_SIZE / 1000;) {
        ck_assert_int_lt(fixture_now(), end);
        granted += take_batch(client, "1ms", &refusal);
    }
}

static void fill(const char *path)
{
    static const char block[4096];
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

    while (write(file, block, sizeof block) > 0)
        continue;
    ck_assert_int_eq(errno, ENOSPC);
    (void)close(file);
}

START_TEST(its_log_does_not_fill_the_disk_for_good)
{
    const char *disk;
    struct picketd *daemon = start_on_small_disk(&disk);

    if (daemon == NULL)
        return;

    struct ledger *ledger = ledger_new(daemon, 50);

    write_three_disks_full(daemon);
    ledger_verify(ledger, daemon);
    picketd_restart(daemon);
    ledger_verify(ledger, daemon);
}
END_TEST

START_TEST(new_leases_stop_before_they_fill_the_disk)
{
    const char *disk;
    struct picketd *daemon = start_on_small_disk(&disk);
    const char *refusal = "";

    if (daemon == NULL)
        return;

    struct wire *client = picketd_connect(daemon);
    token lease = acquire(client, "stock");

    AWAIT(take_batch(client, "60s", &refusal) == 0 && reply_matches(refusal, "ERR LIMIT"));
    picketd_restart(daemon);
    await_reply(daemon, "OK", formatted("RENEW stock %" PRIu64, lease));
}
END_TEST

START_TEST(a_disk_that_others_filled_is_named_and_costs_no_lease)
{
    const char *disk;
    struct picketd *daemon = start_on_small_disk(&disk);

    if (daemon == NULL)
        return;

    struct ledger *ledger = ledger_new(daemon, 50);
    const char *filler = formatted("%s/filler", disk);

    /* The first time, it has its reserve to go on with. */
    fill(filler);
    child_await(daemon->child, "the private Redis exited");
    ledger_verify(ledger, daemon);

    AWAIT((fill(filler), strstr(ask_once(daemon, "STATS"), "disk is full") != NULL &&
                             reply_matches(ask_once(daemon, "ACQUIRE free"), "ERR UNAVAILABLE")));
    picketd_kill_with_redis(daemon);
    fill(filler);
    picketd_launch(daemon);
    child_await(daemon->child, "the state directory's disk is full");
    ck_assert_int_eq(unlink(filler), 0);
    ledger_verify(ledger, daemon);
    ck_assert_int_eq(picketd_stat(daemon, "grace_periods"), 0);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("private disk", its_log_does_not_fill_the_disk_for_good,
                    new_leases_stop_before_they_fill_the_disk,
                    a_disk_that_others_filled_is_named_and_costs_no_lease);
}
