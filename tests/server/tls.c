#include "server/monitoring.h"

static const char *tls_settings(struct identity server, const char *more)
{
    return formatted("tls: {cert_file: %s, key_file: %s%s}\n", server.cert_file, server.key_file,
                     more);
}

static struct picketd *start_with(const char *yaml, struct wire_tls client)
{
    struct picketd *daemon = picketd_new(NULL, yaml);

    daemon->tls = client;
    picketd_restart(daemon);
    return daemon;
}

static struct picketd *start_with_tls(const struct certificates *certificates, const char *yaml)
{
    return start_with(formatted("%s%s", tls_settings(certificates->server, ""), yaml),
                      (struct wire_tls){.ca_file = certificates->ca_file});
}

/* In TLS 1.3, a client learns that its certificate was refused only when it reads. */
static bool gets_in(struct picketd *daemon, struct wire_tls tls)
{
    struct wire *client = wire_try_connect(daemon->address, &tls);

    return client != NULL && wire_send(client, TEXT("PING\n")) &&
           wire_receive(client, FIXTURE_PATIENCE) != NULL;
}

START_TEST(pipelines_larger_than_a_record_pass_in_both_directions)
{
    struct wire *client = picketd_connect(start_with_tls(certificates_make(), ""));
    size_t count = 6000;

    /* Many small records arrive in one read of the socket. */
    for (int i = 0; i < 200; i++)
        say(client, "ACQUIRE lock:%d", i);
    for (int i = 0; i < 200; i++)
        expect_reply(client, "OK");
    say(client, "%sQUIT", repeated("HELP\n", count));
    for (size_t i = 0; i <= count; i++)
        expect_reply(client, "OK");
    expect_closed(client);
}
END_TEST

START_TEST(plain_tcp_is_told_off_and_unix_sockets_stay_plain)
{
    const struct certificates *certificates = certificates_make();
    const char *local = formatted("unix:%s", scratch_path("picket.sock"));
    struct picketd *daemon = picketd_new(NULL, NULL);

    picketd_configure(daemon, formatted("listen: [%s, %s]\n%s", daemon->address, local,
                                        tls_settings(certificates->server, "")));
    daemon->tls.ca_file = certificates->ca_file;
    picketd_restart(daemon);

    struct wire *plain = wire_connect(daemon->address);
    expect(plain, "ERR AUTH*TLS", "ACQUIRE a");
    expect_closed(plain);
    acquire(wire_connect(local), "a");
}
END_TEST

START_TEST(a_client_that_trusts_another_authority_disturbs_nobody)
{
    const struct certificates *certificates = certificates_make();
    struct picketd *daemon = start_with_tls(certificates, WITH_HTTP);
    struct wire *client = picketd_connect(daemon);

    ck_assert(!gets_in(daemon, (struct wire_tls){.ca_file = certificates->wrong_ca_file}));
    child_await(daemon->child, "unknown ca");
    ck_assert_int_eq(metric(daemon, "tls_handshake_failures_total"), 1);
    acquire(client, "a");
}
END_TEST

START_TEST(only_certificates_from_the_client_authority_get_in)
{
    const struct certificates *all = certificates_make();
    const char *ca = all->ca_file;
    struct wire_tls good = {ca, all->client.cert_file, all->client.key_file};
    struct picketd *daemon =
        start_with(tls_settings(all->server, formatted(", client_ca_file: %s", ca)), good);

    ck_assert(!gets_in(daemon, (struct wire_tls){.ca_file = ca}));
    ck_assert(
        !gets_in(daemon, (struct wire_tls){ca, all->stranger.cert_file, all->stranger.key_file}));
    ck_assert(gets_in(daemon, good));
}
END_TEST

START_TEST(the_connection_limit_is_explained_inside_tls)
{
    struct picketd *daemon =
        start_with_tls(certificates_make(), WITH_HTTP "limits: {connections: 1}\n");

    AWAIT(metric(daemon, "connections") == 0);
    acquire(picketd_connect(daemon), "a");
    expect(picketd_connect(daemon), "ERR LIMIT", "PING");
}
END_TEST

#define BUSY_CLIENTS 4
#define IN_FLIGHT 50

static void send_round(struct wire **clients, int round)
{
    for (int c = 0; c < BUSY_CLIENTS; c++)
        for (int i = 0; i < IN_FLIGHT; i++)
            say(clients[c], "ACQUIRE job:%d:%d:%d ttl=60s", round, c, i);
}

static void expect_grants(struct wire **clients)
{
    for (int c = 0; c < BUSY_CLIENTS; c++)
        for (int i = 0; i < IN_FLIGHT; i++)
            expect_reply(clients[c], "OK");
}

START_TEST(reloads_under_load_change_the_certificate_and_fail_no_request)
{
    const struct certificates *all = certificates_make();
    const struct identity identities[] = {all->stranger, all->renewed_server};
    const struct wire_tls trusting[] = {{.ca_file = all->wrong_ca_file}, {.ca_file = all->ca_file}};
    struct picketd *daemon = start_with_tls(all, "");
    struct wire *clients[BUSY_CLIENTS];
    int rounds = 6;

    for (int c = 0; c < BUSY_CLIENTS; c++)
        clients[c] = picketd_connect(daemon);
    for (int round = 0; round < rounds; round++) {
        picketd_configure(daemon, tls_settings(identities[round % 2], ""));
        send_round(clients, 2 * round);
        child_signal(daemon->child, SIGHUP);
        send_round(clients, 2 * round + 1);
        expect_grants(clients);
        expect_grants(clients);
        AWAIT(child_count(daemon->child, "reloaded the configuration") > (size_t)round);
        ck_assert(gets_in(daemon, trusting[round % 2]));
        ck_assert(!gets_in(daemon, trusting[1 - round % 2]));
    }
    ck_assert_int_eq(picketd_stat(daemon, "leases"), 2L * rounds * BUSY_CLIENTS * IN_FLIGHT);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("tls", pipelines_larger_than_a_record_pass_in_both_directions,
                    plain_tcp_is_told_off_and_unix_sockets_stay_plain,
                    a_client_that_trusts_another_authority_disturbs_nobody,
                    only_certificates_from_the_client_authority_get_in,
                    the_connection_limit_is_explained_inside_tls,
                    reloads_under_load_change_the_certificate_and_fail_no_request);
}
