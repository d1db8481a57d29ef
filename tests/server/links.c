/* How links between daemons get in and out. What they carry is tested elsewhere. */
#include "link/greeting.h"
#include "server/monitoring.h"
#include "support/stored.h"

struct pair {
    struct picketd *leader;
    struct picketd *standby; /* not launched */
};

static struct pair new_pair(const char *leader_yaml, struct wire_tls leader_tls)
{
    const char *url = test_redis_start(NULL)->url;
    struct pair pair = {picketd_new(url, leader_yaml), picketd_new(url, WITH_HTTP)};

    pair.leader->tls = leader_tls;
    picketd_restart(pair.leader);
    return pair;
}

static struct pair new_plain_pair(const char *leader_yaml)
{
    return new_pair(leader_yaml, (struct wire_tls){0});
}

/* Returns a client of the standby, which has been granted "a" by the leader. */
static struct wire *link_and_acquire(struct picketd *standby)
{
    picketd_launch(standby);
    AWAIT(picketd_flag(standby, "linked"));

    struct wire *client = picketd_connect(standby);
    acquire(client, "a ttl=60s");
    return client;
}

static struct wire *greet(struct picketd *daemon)
{
    struct wire *wire = wire_connect(daemon->address);

    wire_send(wire, TEXT(LINK_GREETING));
    return wire;
}

START_TEST(a_link_passes_a_listener_that_requires_client_certificates)
{
    const struct certificates *all = certificates_make();
    struct pair pair =
        new_pair(formatted(WITH_HTTP "tls: {cert_file: %s, key_file: %s, client_ca_file: %s}\n",
                           all->server.cert_file, all->server.key_file, all->ca_file),
                 (struct wire_tls){all->ca_file, all->client.cert_file, all->client.key_file});

    link_and_acquire(pair.standby);
    expect(picketd_connect(pair.leader), "BUSY", "ACQUIRE a");
    ck_assert_int_eq(metric(pair.leader, "tls_handshake_failures_total"), 0);
}
END_TEST

START_TEST(a_link_from_a_trusted_proxys_address_needs_no_header)
{
    struct pair pair = new_plain_pair(NULL);

    reload_with(pair.leader, "trusted_proxies: 127.0.0.1\n");
    link_and_acquire(pair.standby);
    ck_assert_uint_eq(child_count(pair.leader->child, "PROXY"), 0);
}
END_TEST

START_TEST(a_link_gets_in_at_the_connection_limit_and_is_no_client)
{
    struct pair pair = new_plain_pair(WITH_HTTP "limits: {connections: 1}\n");

    AWAIT(metric(pair.leader, "connections") == 0);

    struct wire *only = picketd_connect(pair.leader);
    expect(only, "PONG", "PING");

    /* These take all the room that there is for telling of the limit. */
    int64_t refused = metric(pair.leader, "connections_refused_total");
    for (int i = 0; i < 40; i++)
        expect(picketd_connect(pair.leader), "ERR LIMIT", "PING");

    link_and_acquire(pair.standby);
    expect(only, "BUSY", "ACQUIRE a");
    ck_assert_int_eq(json_integer_value(json_object_get(ask_json(only, "STATS"), "clients")), 1);
    ck_assert_int_eq(metric(pair.leader, "connections"), 1);
    ck_assert_int_eq(metric(pair.leader, "link_connections"), 1);
    ck_assert_int_eq(metric(pair.leader, "connections_refused_total"), refused + 40);
}
END_TEST

START_TEST(bytes_that_only_look_like_a_link_get_nothing)
{
    struct pair pair = new_plain_pair(WITH_HTTP);
    struct wire *client = picketd_connect(pair.leader);
    struct wire *silent = greet(pair.leader);
    struct wire *talker = greet(pair.leader);

    acquire(client, "secret-name");
    wire_send(talker, text_of(repeated("ACQUIRE a\nLIST\n", 100)));
    for (const char *line; (line = wire_receive(talker, FIXTURE_PATIENCE)) != NULL;)
        ck_assert(strstr(line, "secret-name") == NULL && !reply_matches(line, "OK"));
    wire_receive_all(silent);
    wire_close(silent);
    wire_close(talker);
    AWAIT(metric(pair.leader, "link_connections") == 0);
    ck_assert_int_eq(picketd_stat(pair.leader, "acquires"), 1);
}
END_TEST

START_TEST(false_greetings_are_bounded_and_keep_no_standby_out)
{
    struct pair pair = new_plain_pair(WITH_HTTP);

    for (int i = 0; i < 40; i++)
        greet(pair.leader);

    struct wire *client = link_and_acquire(pair.standby);
    int64_t accepted = metric(pair.leader, "connections_accepted_total");
    for (int i = 0; i < 100; i++)
        greet(pair.leader);
    AWAIT(metric(pair.leader, "connections_accepted_total") >= accepted + 100 &&
          metric(pair.leader, "connections") == 0);
    ck_assert_int_le(metric(pair.leader, "link_connections"), 32);

    /* The standby has not had to dial again. */
    acquire(client, "b");
    ck_assert_int_eq(metric(pair.leader, "connections_accepted_total"), accepted + 100);
}
END_TEST

START_TEST(a_leader_is_dialed_by_name_or_on_a_unix_socket)
{
    const char *url = test_redis_start(NULL)->url;
    struct picketd *leader = picketd_new(url, NULL);
    const char *local = formatted("unix:%s", scratch_path("leader.sock"));

    picketd_configure(leader, formatted("listen: [%s, %s]\nadvertise: %s\n", leader->address, local,
                                        _i == 0 ? formatted("localhost:%d", leader->port) : local));
    picketd_restart(leader);
    link_and_acquire(picketd_new(url, NULL));
}
END_TEST

START_TEST(a_standby_without_a_link_says_so_and_redirects)
{
    const char *nowhere = formatted("127.0.0.1:%d", free_port());
    struct pair pair = new_plain_pair(formatted("advertise: %s\n", nowhere));

    picketd_launch(pair.standby);
    AWAIT(strstr(http_get(pair.standby, "/readyz"), formatted("standby of %s; no link", nowhere)) !=
          NULL);
    AWAIT(reply_matches(ask(picketd_connect(pair.standby), "ACQUIRE a"),
                        formatted("ERR NOTLEADER %s", nowhere)));
    ck_assert_int_eq(http_code(http_get(pair.standby, "/readyz")), 200);
}
END_TEST

START_TEST(a_stopping_leader_dials_its_successor_before_it_lets_its_clients_go)
{
    struct pair pair = new_plain_pair(NULL);
    struct wire *holder = link_and_acquire(pair.standby);
    struct wire *first = picketd_connect(pair.leader);
    struct wire *second = picketd_connect(pair.standby);
    struct wire *silent = picketd_connect(pair.leader);
    const char *request = "ACQUIRE b wait=60s id=0123456789abcdef";
    token held = acquire(holder, "b ttl=60s");

    AWAIT(picketd_flag(pair.standby, "heir"));
    say(first, "%s", request);
    await_waiters(holder, "b", 1);

    /* A wait's age crosses a link, so it is only as exact as the link is quick. */
    fixture_sleep(100 * MILLISECOND);
    say(second, "ACQUIRE b wait=60s");
    await_waiters(holder, "b", 2);
    picketd_stop(pair.leader);
    expect_reply(first, "ERR UNAVAILABLE");
    expect_closed(silent);

    /* Only a wait that the old leader handed over is still ahead of the second. */
    first = picketd_connect(pair.standby);
    say(first, "@wait %s\n@ping PING", request);
    expect_reply(first, "@ping PONG");
    expect(holder, "OK", "RELEASE b %" PRIu64, held);
    expect_reply(first, "@wait OK");
}
END_TEST

START_TEST(a_wildcard_listener_that_is_not_advertised_has_a_spare_address)
{
    struct test_redis *redis = test_redis_start(NULL);
    bool advertised = _i == 1;
    struct picketd *daemon =
        picketd_start_exposed(redis->url, advertised ? NULL : "advertise: null\n");
    const char *record = formatted("%s", stored_field(redis, "leader"));
    size_t expected = 0;
    size_t found = 0;

    for (struct text rest = text_of(MUST_RUN("hostname", "-I")); rest.size > 0;) {
        const char *ip = formatted("%.*s", (int)strcspn(rest.data, " \n"), rest.data);

        text_cut(&rest, ' ');
        if (strchr(ip, '.') != NULL) {
            expected = !advertised;
            found += strstr(record, formatted("%s:%d", ip, daemon->port)) != NULL;
        }
    }
    ck_assert_msg(found == expected, "%s", record);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("links", a_link_passes_a_listener_that_requires_client_certificates,
                            a_link_from_a_trusted_proxys_address_needs_no_header,
                            a_link_gets_in_at_the_connection_limit_and_is_no_client,
                            bytes_that_only_look_like_a_link_get_nothing,
                            false_greetings_are_bounded_and_keep_no_standby_out,
                            a_standby_without_a_link_says_so_and_redirects,
                            a_stopping_leader_dials_its_successor_before_it_lets_its_clients_go);

    suite_add_loop(suite, a_leader_is_dialed_by_name_or_on_a_unix_socket, 2);
    suite_add_loop(suite, a_wildcard_listener_that_is_not_advertised_has_a_spare_address, 2);
    return suite;
}
