/* The daemon as a container runs it: with no file, and as the process that adopts orphans. */
#include <errno.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "support/support.h"

static const char *speaking_tls(const struct certificates *all, int port)
{
    return formatted("tls-port %d\ntls-cert-file %s\ntls-key-file %s\ntls-ca-cert-file %s\n"
                     "tls-replication yes\ntls-auth-clients no\n",
                     port, all->server.cert_file, all->server.key_file, all->ca_file);
}

/* Returns the TLS port of a Sentinel that watches `primary_port`. */
static int start_sentinel(const struct certificates *all, int primary_port)
{
    struct test_redis *sentinel = test_redis_new();
    int port = free_port();

    sentinel->sentinel = true;
    test_redis_configure(sentinel, formatted("%srequirepass of-sentinel\n"
                                             "sentinel monitor locks 127.0.0.1 %d 1\n"
                                             "sentinel auth-pass locks of/redis=\n",
                                             speaking_tls(all, port), primary_port));
    test_redis_launch(sentinel);
    return port;
}

START_TEST(variables_alone_set_up_tls_sentinel_and_passwords)
{
    const struct certificates *all = certificates_make();
    int redis_port = free_port();
    struct test_redis *redis =
        test_redis_start(formatted("%srequirepass of/redis=\n", speaking_tls(all, redis_port)));
    struct picketd *daemon = picketd_new(NULL, NULL);

    daemon->tls.ca_file = all->ca_file;
    daemon->user = "checkout";
    daemon->secret = "of-checkout";
    daemon->child = child_start(&(struct child_options){
        .argv = ARGS(built_path("picketd")),
        .env = ARGS(
            formatted("PICKETD_LISTEN=%s", daemon->address),
            formatted("PICKETD_STATE_DIR=%s", daemon->state_dir),
            formatted("PICKETD_TLS_CERT_FILE=%s", all->server.cert_file),
            formatted("PICKETD_TLS_KEY_FILE=%s", all->server.key_file),
            formatted("PICKETD_REDIS_SENTINELS=localhost:%d", start_sentinel(all, redis_port)),
            formatted("PICKETD_REDIS_CA_FILE=%s", all->ca_file), "PICKETD_REDIS_PRIMARY_NAME=locks",
            "PICKETD_REDIS_PASSWORD=of/redis=", "PICKETD_REDIS_SENTINEL_PASSWORD=of-sentinel",
            "PICKETD_USERS=checkout", "PICKETD_USERS_CHECKOUT_SECRET=of-checkout",
            "PICKETD_USERS_CHECKOUT_PREFIXES=stock:,order:", "PICKETD_LOG_LEVEL=debug")});
    picketd_await(daemon, "serving");

    struct wire *client = picketd_connect(daemon);
    token held = acquire(client, "order:1");
    expect(client, "ERR", "ACQUIRE other");
    expect(wire_try_connect(daemon->address, &daemon->tls), "ERR AUTH", "ACQUIRE order:2");
    ck_assert_int_gt(test_redis_number(redis, "DBSIZE"), 0);

    child_signal(daemon->child, SIGHUP);
    child_await(daemon->child, "reloaded the configuration");
    expect(client, "OK", "RENEW order:1 %" PRIu64, held);
    ck_assert_uint_eq(child_count(daemon->child, "of/redis") + child_count(daemon->child, "of-"),
                      0);
    picketd_stop(daemon);
}
END_TEST

/* Redis overwrites its own environment in /proc, so a stand-in in PATH takes a copy first. */
START_TEST(the_private_redis_sees_no_variable_of_the_daemons)
{
    const char *directory = scratch_directory("bin");
    const char *program = formatted("%s/redis-server", directory);
    const char *copy = scratch_path("environment");
    struct picketd *daemon = picketd_new(NULL, NULL);

    write_whole_file(program, formatted("#!/bin/sh\n/usr/bin/env >>%s\n", copy));
    MUST_RUN("chmod", "+x", program);
    daemon->process.env =
        ARGS(formatted("PATH=%s", directory), "PICKETD_USERS=a", "PICKETD_USERS_A_SECRET=hunter2");
    picketd_spawn(daemon);
    AWAIT(strstr(read_whole_file(copy), "PATH=") != NULL);
    ck_assert_ptr_null(strstr(read_whole_file(copy), "PICKETD_"));
    child_kill_tree(daemon->child);
    picketd_wait(daemon);
}
END_TEST

/* Like a health check, a process below the daemon leaves an orphan when it is told to. */
static void adopt_orphans(void *fifo)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (fifo != NULL && fork() == 0) {
        execlp("sh", "sh", "-c", "read -r line <$0; sleep 1000 & echo $$ $! >$0.pids", fifo, NULL);
        _exit(1);
    }
}

/* A zombie still does. */
static bool exists(pid_t pid)
{
    return kill(pid, 0) == 0 || errno != ESRCH;
}

static pid_t only_child(pid_t parent)
{
    pid_t children[2];

    AWAIT(pid_children(parent, children, COUNT_OF(children)) == 1);
    return children[0];
}

START_TEST(orphans_are_reaped_and_the_private_redis_is_still_watched)
{
    struct picketd *daemon = picketd_new(NULL, NULL);
    char *fifo = formatted("%s", scratch_path("fifo"));
    pid_t check, orphan;

    MUST_RUN("mkfifo", fifo);
    daemon->process = (struct child_options){.prepare = adopt_orphans, .context = fifo};
    picketd_restart(daemon);
    MUST_RUN("sh", "-c", "echo >$0", fifo);
    AWAIT(sscanf(read_whole_file(formatted("%s.pids", fifo)), "%d %d", &check, &orphan) == 2);
    AWAIT(!exists(check));
    kill(orphan, SIGKILL);
    AWAIT(!exists(orphan));

    token held = acquire(picketd_connect(daemon), "a ttl=60s");
    kill(only_child(only_child(child_pid(daemon->child))), SIGKILL);
    child_await(daemon->child, "the private Redis was ended by signal 9");
    AWAIT(child_count(daemon->child, "started the private Redis") == 2);
    picketd_await(daemon, "serving");
    expect(picketd_connect(daemon), "OK", "CHECK a %" PRIu64, held);
}
END_TEST

START_TEST(signals_sockets_and_the_exit_status_pass_through_the_reaper)
{
    struct picketd *daemon = picketd_new_exposed(NULL, NULL);

    daemon->process.prepare = adopt_orphans;
    picketd_launch(daemon);
    child_await(daemon->child, "(passed by systemd)");
    child_signal(daemon->child, SIGHUP);
    child_await(daemon->child, "reloaded the configuration");
    picketd_stop(daemon);

    picketd_launch(daemon);
    kill(only_child(child_pid(daemon->child)), SIGKILL);
    ck_assert_int_eq(picketd_wait(daemon), 128 + SIGKILL);

    picketd_configure(daemon, "nonsense: 1");
    picketd_spawn(daemon);
    ck_assert_int_eq(picketd_wait(daemon), 78);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("container", variables_alone_set_up_tls_sentinel_and_passwords,
                    the_private_redis_sees_no_variable_of_the_daemons,
                    orphans_are_reaped_and_the_private_redis_is_still_watched,
                    signals_sockets_and_the_exit_status_pass_through_the_reaper);
}
