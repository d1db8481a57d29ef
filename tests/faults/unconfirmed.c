/* The daemon's own connection to Redis works, but no new one can be made to confirm the primary. */
#include "support/ledger.h"
#include "support/support.h"

#define OUTAGE (30 * SECOND)

struct job {
    struct picketd *daemon;
    struct child *child;
    const char *done_file;
};

static struct job start_job(struct picketd *daemon)
{
    struct job job = {daemon, NULL, formatted("%s/done", scratch_directory("job"))};

    job.child = child_start(&(struct child_options){
        .argv = ARGS(built_path("picket"), "run", "stock", "--", "sh", "-c",
                     "echo started; until [ -e \"$0\" ]; do sleep 0.2; done", job.done_file),
        .env = ARGS(formatted("PICKET_SERVER=%s", daemon->address)),
    });
    child_await(job.child, "started");
    return job;
}

static void expect_survival(const struct job *job)
{
    await_reply(job->daemon, "BUSY", "ACQUIRE stock");
    ck_assert(child_running(job->child));
    write_whole_file(job->done_file, "");
    ck_assert_int_eq(child_wait(job->child), 0);
}

static void expect_first_refusal(struct picketd *daemon, const char *cause)
{
    assert_contains(await_reply(daemon, "ERR UNAVAILABLE", "CHECK probe 1"), cause);
    child_await(daemon->child, cause);
}

/* With this hosts file and a name server that is not there. */
static struct picketd *start_with_hosts(const char *url, const char *hosts)
{
    struct picketd *daemon = picketd_new(url, NULL);
    const char *resolv_conf =
        scratch_file("resolv.conf", formatted("nameserver 127.0.0.1:%d\n", free_port()));

    daemon->process.env =
        ARGS(formatted("LD_PRELOAD=%s", built_path("tests/faults/name_files.so")),
             formatted("HOSTS_FILE=%s", hosts), formatted("RESOLV_CONF_FILE=%s", resolv_conf),
             "ASAN_OPTIONS=verify_asan_link_order=0");
    picketd_launch(daemon);
    daemon->process.env = NULL;
    picketd_init(daemon);
    return daemon;
}

/* Both at once, since each takes half a minute. */
START_TEST(a_default_job_outlasts_a_full_redis_or_a_failing_dns_and_the_cause_is_named)
{
    const char *entry = "127.0.0.1 redis.test\n";
    const char *hosts = scratch_file("hosts", entry);
    struct test_redis *full = test_redis_start(NULL), *named = test_redis_start(NULL);
    struct job on_full = start_job(picketd_start(full->url, NULL));
    struct job on_named =
        start_job(start_with_hosts(formatted("redis://redis.test:%d", named->port), hosts));
    mono_time began = fixture_now();

    test_redis_call(full, "CONFIG SET maxclients 1");
    write_whole_file(hosts, "");
    expect_first_refusal(on_full.daemon, "raise its maxclients");
    expect_first_refusal(on_named.daemon, "cannot resolve the name");

    fixture_sleep(began + OUTAGE - fixture_now());
    test_redis_call(full, "CONFIG SET maxclients 100");
    write_whole_file(hosts, entry);
    expect_survival(&on_full);
    expect_survival(&on_named);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("unconfirmed",
                    a_default_job_outlasts_a_full_redis_or_a_failing_dns_and_the_cause_is_named);
}
