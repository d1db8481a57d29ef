/* TLS from the daemon to Redis and to Sentinel. */
#include "support/identity.h"
#include "support/ledger.h"
#include "support/support.h"

struct secure_redis {
    struct test_redis *redis;
    int port; /* for TLS; the fixture goes on using the plain one */
};

static struct secure_redis start_with(const struct certificates *certificates,
                                      const struct identity *identity, bool sentinel,
                                      const char *settings)
{
    struct secure_redis secure = {test_redis_new(), free_port()};

    secure.redis->sentinel = sentinel;
    test_redis_configure(secure.redis,
                         formatted("tls-port %d\ntls-cert-file %s\ntls-key-file %s\n"
                                   "tls-ca-cert-file %s\ntls-replication yes\n%s",
                                   secure.port, identity->cert_file, identity->key_file,
                                   certificates->ca_file, settings));
    test_redis_launch(secure.redis);
    return secure;
}

static struct secure_redis start_secure(const struct certificates *certificates,
                                        const struct identity *identity, const char *monitor)
{
    return start_with(certificates, identity, monitor != NULL, monitor != NULL ? monitor : "");
}

static const char *client_files(const struct certificates *certificates)
{
    return formatted("ca_file: %s, cert_file: %s, key_file: %s", certificates->ca_file,
                     certificates->client.cert_file, certificates->client.key_file);
}

static struct picketd *launch(const char *redis_section)
{
    struct picketd *daemon = picketd_new(NULL, formatted("redis: {%s}", redis_section));

    picketd_launch(daemon);
    return daemon;
}

static struct picketd *launch_with(const struct certificates *certificates,
                                   const struct identity *of_redis,
                                   const struct identity *of_sentinel)
{
    int port = start_secure(certificates, of_redis, NULL).port;

    if (of_sentinel == NULL)
        return launch(
            formatted("url: \"rediss://localhost:%d\", %s", port, client_files(certificates)));
    port = start_secure(certificates, of_sentinel,
                        formatted("sentinel monitor locks 127.0.0.1 %d 1", port))
               .port;
    return launch(formatted("sentinels: \"localhost:%d\", primary_name: locks, tls: true, %s", port,
                            client_files(certificates)));
}

static void expect_refusal(struct picketd *daemon, const char *server, const char *cause)
{
    child_await(daemon->child, cause);
    assert_contains(child_errors(daemon->child), server);
    ck_assert(!picketd_is(daemon, "serving"));
}

START_TEST(leases_are_stored_and_loaded_through_tls)
{
    const struct certificates *certificates = certificates_make();
    struct picketd *daemon =
        launch_with(certificates, &certificates->server, _i == 0 ? NULL : &certificates->server);
    struct ledger *ledger = ledger_new(daemon, 5000);

    picketd_restart(daemon);
    ledger_verify(ledger, daemon);
}
END_TEST

START_TEST(a_wrong_authority_or_host_name_is_refused)
{
    const struct certificates *all = certificates_make();

    expect_refusal(launch_with(all, &all->stranger, NULL), "Redis at", "certificate was refused");
    expect_refusal(launch_with(all, &all->wrong_name, NULL), "Redis at", "hostname mismatch");
    expect_refusal(launch_with(all, &all->server, &all->stranger), "Sentinel at",
                   "certificate was refused");
    expect_refusal(launch_with(all, &all->server, &all->wrong_name), "Sentinel at",
                   "hostname mismatch");
    expect_refusal(launch_with(all, &all->wrong_name, &all->server), "Redis at",
                   "hostname mismatch");
}
END_TEST

/* The Sentinel names the primary by its IP address. */
START_TEST(a_node_may_show_the_configured_name_or_its_own_address)
{
    const struct certificates *all = certificates_make();
    struct identity only = identity_make(all, _i == 0 ? "DNS:localhost" : "IP:127.0.0.1", 1);

    picketd_await(launch_with(all, &only, &all->server), "serving");
}
END_TEST

START_TEST(a_redirection_to_an_ip_address_is_verified_against_the_configured_name)
{
    const struct certificates *all = certificates_make();
    struct identity only_name = identity_make(all, "DNS:localhost", 1);
    struct secure_redis nodes[2];

    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        nodes[i] = start_with(all, &only_name, false,
                              formatted("cluster-enabled yes\ntls-cluster yes\ncluster-port %d\n"
                                        "cluster-announce-ip 127.0.0.1\n",
                                        free_port()));
    test_redis_call(nodes[1].redis, "CLUSTER ADDSLOTSRANGE 0 16383");
    test_redis_call(nodes[0].redis, "CLUSTER MEET 127.0.0.1 %d %s", nodes[1].port,
                    strchr(test_redis_text(nodes[1].redis, "CONFIG GET cluster-port"), '\n') + 1);

    struct picketd *daemon =
        launch(formatted("url: \"rediss://localhost:%d\", %s", nodes[0].port, client_files(all)));

    picketd_await(daemon, "serving");
    acquire(picketd_connect(daemon), "stock");
}
END_TEST

START_TEST(a_server_name_replaces_the_host)
{
    const struct certificates *all = certificates_make();
    static const char format[] =
        "url: \"rediss://127.0.0.1:%d\", tls_server_name: wrong.invalid, %s";
    int bears_it = start_secure(all, &all->wrong_name, NULL).port;
    int lacks_it = start_secure(all, &all->server, NULL).port;

    picketd_await(launch(formatted(format, bears_it, client_files(all))), "serving");
    expect_refusal(launch(formatted(format, lacks_it, client_files(all))), "tls_server_name",
                   "hostname mismatch");
}
END_TEST

START_TEST(a_missing_certificate_or_the_wrong_kind_of_port_is_explained)
{
    const struct certificates *all = certificates_make();
    struct secure_redis secure = start_secure(all, &all->server, NULL);

    expect_refusal(
        launch(formatted("url: \"rediss://localhost:%d\", ca_file: %s", secure.port, all->ca_file)),
        "Redis at", "redis.cert_file");
    expect_refusal(launch(formatted("url: \"rediss://%s\"", secure.redis->address)), "Redis at",
                   "TLS failed");
    expect_refusal(launch(formatted("url: \"redis://localhost:%d\"", secure.port)), "Redis at",
                   "rediss://");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("redis_tls", a_wrong_authority_or_host_name_is_refused,
                            a_missing_certificate_or_the_wrong_kind_of_port_is_explained,
                            a_server_name_replaces_the_host,
                            a_redirection_to_an_ip_address_is_verified_against_the_configured_name);

    suite_add_loop(suite, a_node_may_show_the_configured_name_or_its_own_address, 2);
    suite_add_loop(suite, leases_are_stored_and_loaded_through_tls, 2);
    return suite;
}
