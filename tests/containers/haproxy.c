/* conf/haproxy.cfg as it is shipped, but for its addresses. */
#include <unistd.h>

#include "server/monitoring.h"

#define DAEMONS 3

struct site {
    struct test_redis *redis;
    struct picketd *daemons[DAEMONS];
    struct child *haproxy;
    const char *locks;
    const char *web;
};

static const char *replaced(const char *text, const char *old, const char *new)
{
    const char *at = strstr(text, old);

    ck_assert_msg(at != NULL, "the sample has no \"%s\"", old);
    return formatted("%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
}

/* Puts a daemon in the place of one of the sample's servers. */
static const char *add_daemon(struct site *site, int index, const char *sample)
{
    const char *host = formatted("10.0.1.%d", index + 1);
    int http = free_port();
    int web = free_port();
    struct picketd *daemon = site->daemons[index] = picketd_new(
        site->redis->url,
        formatted("http: 127.0.0.1:%d\nweb: 127.0.0.1:%d\ntrusted_proxies: 127.0.0.9", http, web));

    picketd_launch(daemon);
    if (index == 0)
        picketd_init(daemon);
    else
        AWAIT(picketd_flag(daemon, "linked"));
    sample = replaced(sample, formatted("%s:7440 port 7441", host),
                      formatted("%s port %d", daemon->address, http));
    sample = replaced(sample, formatted("%s:7440", host), daemon->address);
    return replaced(sample, formatted("%s:7442 port 7441", host),
                    formatted("127.0.0.1:%d port %d", web, http));
}

static struct site start_site(void)
{
    struct site site = {.redis = test_redis_start(NULL),
                        .locks = formatted("127.0.0.1:%d", free_port()),
                        .web = formatted("127.0.0.1:%d", free_port())};
    const char *sample = read_whole_file("conf/haproxy.cfg");

    for (int i = 0; i < DAEMONS; i++)
        sample = add_daemon(&site, i, sample);
    sample = replaced(sample, "bind :7440", formatted("bind %s", site.locks));
    sample = replaced(sample, "bind :7442", formatted("bind %s", site.web));
    sample = replaced(sample, "defaults\n", "defaults\n    source 127.0.0.9\n");

    site.haproxy =
        CHILD_START(access("/usr/sbin/haproxy", X_OK) == 0 ? "/usr/sbin/haproxy" : "haproxy", "-db",
                    "-f", scratch_file("haproxy.cfg", sample));
    AWAIT(wire_try_connect(site.web, NULL) != NULL);
    ck_assert_uint_eq(child_count(site.haproxy, "config :"), 0);
    return site;
}

START_TEST(every_connection_is_served_and_shows_the_clients_address)
{
    struct site site = start_site();

    for (int i = 0; i < 2 * DAEMONS; i++) {
        struct wire *client = wire_connect(site.locks);

        acquire(client, "lock:%d", i);
        say(client, "STATUS lock:%d", i);
        assert_contains(expect_reply(client, "OK"), "127.0.0.1:");
        assert_contains(
            http_exchange(site.web, formatted("GET /v1/status?name=lock:%d HTTP/1.1\r\nHost: "
                                              "localhost\r\nConnection: close\r\n\r\n",
                                              i)),
            "127.0.0.1:");
    }
}
END_TEST

START_TEST(a_dead_daemon_is_passed_over_at_once)
{
    struct site site = start_site();

    picketd_kill(site.daemons[1]);
    for (int i = 0; i < 2 * DAEMONS; i++)
        acquire(wire_connect(site.locks), "lock:%d", i);
}
END_TEST

START_TEST(in_an_outage_connections_stay_and_new_clients_hear_why)
{
    struct site site = start_site();
    struct wire *early = wire_connect(site.locks);

    expect(early, "PONG", "PING");
    test_redis_kill(site.redis);
    child_await(site.haproxy, "'ready' has no server available");
    expect(early, "PONG", "PING");
    expect(wire_connect(site.locks), "ERR UNAVAILABLE*Redis", "ACQUIRE a");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("haproxy", every_connection_is_served_and_shows_the_clients_address,
                    a_dead_daemon_is_passed_over_at_once,
                    in_an_outage_connections_stay_and_new_clients_hear_why);
}
