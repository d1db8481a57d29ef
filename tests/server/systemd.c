/* The units under systemd's own checkers, and the daemon against a stand-in for its manager. */
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "os/address.h"
#include "server/monitoring.h"

#define FIRST_PASSED_FD 3

START_TEST(the_units_verify_and_are_locked_down)
{
    const char *service =
        scratch_file("picketd.service",
                     MUST_RUN("sed", formatted("s|/usr/bin/picketd|%s|", built_path("picketd")),
                              "systemd/picketd.service"));
    const char *socket = scratch_file("picketd.socket", read_whole_file("systemd/picketd.socket"));
    struct outcome verdict = RUN("systemd-analyze", "verify", "--man=no", service, socket);

    ck_assert_str_eq(verdict.errors, "");
    ck_assert_int_eq(verdict.status, 0);

    /* The threshold is in tenths. */
    verdict = RUN("systemd-analyze", "security", "--offline=true", "--threshold=15", service);
    assert_contains(verdict.output, "Overall exposure level");
    ck_assert_msg(verdict.status == 0, "%s", strstr(verdict.output, "Overall exposure level"));
}
END_TEST

static int bound_socket(const char *text, int type)
{
    struct address address;
    struct sockaddr_storage name;

    ck_assert_ptr_null(address_parse(&address, text_of(text), PORT_REQUIRED));

    socklen_t size = address_to_socket(&address, &name);
    int fd = socket(name.ss_family, type | SOCK_CLOEXEC, 0);

    /* Even the wildcard address stays out of the network's reach. */
    ck_assert(address.is_unix || setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", 3) == 0);
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&name, size), 0);
    ck_assert(type != SOCK_STREAM || listen(fd, 16) == 0);
    return fd;
}

/* Launches the daemon, and returns the socket on which its notifications arrive. */
static int launch_notifying(struct picketd *daemon, const char *watchdog)
{
    const char *path = formatted("%s/notify", scratch_directory("manager"));
    int manager = bound_socket(formatted("unix:%s", path), SOCK_DGRAM);

    daemon->process.env = ARGS(formatted("NOTIFY_SOCKET=%s", path), watchdog);
    picketd_spawn(daemon);
    daemon->process.env = NULL;
    return manager;
}

/* Returns the next notification that holds `part`. */
static const char *await_notice(int manager, const char *part)
{
    mono_time limit = fixture_now() + FIXTURE_PATIENCE;
    char message[1024] = "";

    while (strstr(message, part) == NULL) {
        ck_assert_msg(fixture_now() < limit, "systemd never heard %s", part);
        if (poll(&(struct pollfd){.fd = manager, .events = POLLIN}, 1, 1000) != 1)
            continue;

        ssize_t size = recv(manager, message, sizeof message - 1, 0);
        ck_assert_int_ge(size, 0);
        message[size] = '\0';
    }
    return formatted("%s", message);
}

START_TEST(the_manager_hears_of_start_watchdog_reload_and_stop)
{
    struct picketd *daemon = picketd_new(NULL, NULL);
    int manager = launch_notifying(daemon, "WATCHDOG_USEC=150000");

    await_notice(manager, "READY=1");
    await_notice(manager, "STATUS=leader");
    acquire(picketd_connect(daemon), "a");
    for (int i = 0; i < 3; i++)
        await_notice(manager, "WATCHDOG=1");

    child_signal(daemon->child, SIGHUP);
    await_notice(manager, "RELOADING=1");
    await_notice(manager, "READY=1");

    child_signal(daemon->child, SIGTERM);
    await_notice(manager, "STOPPING=1");
    ck_assert_int_eq(picketd_wait(daemon), 0);
}
END_TEST

START_TEST(a_standby_and_a_daemon_without_redis_count_as_started)
{
    struct picketd *stranded = picketd_new(formatted("redis://127.0.0.1:%d", free_port()), NULL);
    int stranded_manager = launch_notifying(stranded, NULL);
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = picketd_start(redis->url, NULL);
    int manager = launch_notifying(picketd_new(redis->url, NULL), NULL);

    await_notice(manager, "READY=1");
    await_notice(manager, formatted("STATUS=standby of %s\n", leader->address));
    close(manager);
    assert_contains(await_notice(stranded_manager, "READY=1"), "STATUS=waiting: ");
    close(stranded_manager);
}
END_TEST

struct passed_sockets {
    int fds[2];
    const char *names;
};

static void pass_sockets(void *context)
{
    const struct passed_sockets *passed = context;
    int aside[] = {fcntl(passed->fds[0], F_DUPFD_CLOEXEC, 100),
                   fcntl(passed->fds[1], F_DUPFD_CLOEXEC, 100)};

    dup2(aside[0], FIRST_PASSED_FD);
    dup2(aside[1], FIRST_PASSED_FD + 1);
    setenv("LISTEN_FDS", "2", true);
    setenv("LISTEN_FDNAMES", passed->names, true);
    setenv("LISTEN_PID", formatted("%d", getpid()), true);
}

static void spawn_with(struct picketd *daemon, struct passed_sockets *passed)
{
    daemon->process.prepare = pass_sockets;
    daemon->process.context = passed;
    picketd_spawn(daemon);
}

START_TEST(passed_sockets_queue_connections_through_a_restart)
{
    struct picketd *daemon = picketd_new(NULL, NULL);
    const char *address = _i == 0 ? daemon->address : formatted("unix:%s", scratch_path("socket"));
    struct passed_sockets passed = {
        {bound_socket(address, SOCK_STREAM), bound_socket("127.0.0.1:0", SOCK_STREAM)},
        "picketd.socket:http"};
    struct wire *first = wire_connect(address);

    spawn_with(daemon, &passed);
    AWAIT(http_code(http_get(daemon, "/leader")) == 200);

    token held = acquire(first, "a ttl=60s");
    child_signal(daemon->child, SIGTERM);
    expect_closed(first);

    struct wire *meanwhile = wire_connect(address);
    say(meanwhile, "PING");
    ck_assert_int_eq(picketd_wait(daemon), 0);
    spawn_with(daemon, &passed);
    expect_reply(meanwhile, "PONG");
    AWAIT(reply_matches(ask(meanwhile, "CHECK a %" PRIu64, held), "OK"));
}
END_TEST

START_TEST(unsafe_and_unusable_passed_sockets_are_refused)
{
    struct picketd *daemon = picketd_new(NULL, NULL);
    int good = bound_socket(daemon->address, SOCK_STREAM);

    spawn_with(daemon,
               &(struct passed_sockets){{good, bound_socket("0.0.0.0:0", SOCK_STREAM)}, "a:b"});
    ck_assert_int_eq(picketd_wait(daemon), 1);
    assert_contains(child_errors(daemon->child), "allow_anonymous");

    spawn_with(daemon,
               &(struct passed_sockets){{good, bound_socket("127.0.0.1:0", SOCK_DGRAM)}, "a:b"});
    ck_assert_int_eq(picketd_wait(daemon), 1);
    assert_contains(child_errors(daemon->child), "ListenStream=");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("systemd", the_units_verify_and_are_locked_down,
                            the_manager_hears_of_start_watchdog_reload_and_stop,
                            a_standby_and_a_daemon_without_redis_count_as_started,
                            unsafe_and_unusable_passed_sockets_are_refused);

    suite_add_loop(suite, passed_sockets_queue_connections_through_a_restart, 2);
    return suite;
}
