#include <sys/stat.h>
#include <unistd.h>

#include "server/monitoring.h"

static const char *listen_also(struct picketd *daemon, const char *address)
{
    return formatted("listen: [%s, \"%s\"]\n", daemon->address, address);
}

static struct picketd *new_daemon_also_on(const char *address)
{
    struct picketd *daemon = picketd_new(NULL, NULL);

    picketd_configure(daemon, listen_also(daemon, address));
    return daemon;
}

static void expect_failed_start(struct picketd *daemon, const char *message)
{
    picketd_spawn(daemon);
    ck_assert_int_eq(picketd_wait(daemon), 1);
    assert_contains(child_errors(daemon->child), message);
}

START_TEST(port_zero_is_logged_and_advertised_as_the_real_port)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = picketd_new(redis->url, "listen: localhost:0\n");

    picketd_spawn(leader);

    const char *port = logged_address(leader, "listening on 127.0.0.1:");
    struct wire *client = wire_connect(formatted("127.0.0.1:%s", port));
    AWAIT(reply_matches(ask(client, "ACQUIRE a"), "OK"));

    struct picketd *standby = picketd_new(redis->url, NULL);
    picketd_launch(standby);
    picketd_await(standby, "standby");
    expect(picketd_connect(standby), "BUSY", "ACQUIRE a");
    assert_contains(ask(client, "MEMBERS"), formatted("\"localhost:%s\"", port));
}
END_TEST

static bool host_has_ipv6(void)
{
    return strstr(read_whole_file("/proc/net/if_inet6"), "00000000000000000000000000000001") !=
           NULL;
}

START_TEST(ipv6_is_served_or_its_absence_explained)
{
    struct picketd *daemon = new_daemon_also_on("[::1]:0");

    if (!host_has_ipv6()) {
        expect_failed_start(daemon, "cannot listen on [::1]:0");
        return;
    }
    picketd_restart(daemon);

    const char *port = logged_address(daemon, "listening on [::1]:");
    struct wire *client = wire_connect(formatted("[::1]:%s", port));
    acquire(client, "a");
    assert_contains(ask(client, "STATUS a"), "\"[::1]:");
}
END_TEST

START_TEST(a_unix_socket_names_its_peers_and_is_cleaned_up)
{
    const char *path = scratch_path("picket.sock");
    const char *address = formatted("unix:%s", path);
    struct picketd *daemon = new_daemon_also_on(address);
    struct stat file;

    picketd_restart(daemon);
    picketd_restart(daemon); /* over the socket file that the kill left */

    struct wire *client = wire_connect(address);
    acquire(client, "a");
    assert_contains(ask(client, "STATUS a"), formatted("unix:pid=%d,uid=%u", getpid(), getuid()));
    ck_assert_int_eq(stat(path, &file), 0);
    ck_assert_uint_eq(file.st_mode & 0777, 0660);
    picketd_stop(daemon);
    ck_assert_int_ne(stat(path, &file), 0);
}
END_TEST

START_TEST(an_address_in_use_is_left_to_its_owner)
{
    const char *address = formatted("unix:%s", scratch_path("picket.sock"));
    const char *file = scratch_file("notes", "precious");
    struct picketd *owner = new_daemon_also_on(address);

    picketd_restart(owner);
    expect_failed_start(new_daemon_also_on(address), "Address already in use");
    expect_failed_start(new_daemon_also_on(owner->address),
                        formatted("cannot listen on %s", owner->address));
    expect_failed_start(new_daemon_also_on(formatted("unix:%s", file)), "Address already in use");
    expect(wire_connect(address), "PONG", "PING");
    ck_assert_str_eq(read_whole_file(file), "precious");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("listeners", port_zero_is_logged_and_advertised_as_the_real_port,
                    ipv6_is_served_or_its_absence_explained,
                    a_unix_socket_names_its_peers_and_is_cleaned_up,
                    an_address_in_use_is_left_to_its_owner);
}
