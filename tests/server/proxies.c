#include <netinet/in.h>
#include <unistd.h>

#include "server/monitoring.h"

#define V1_HEADER "PROXY TCP4 192.0.2.7 10.0.0.1 8080 7440\r\n"
#define V2_HEADER                                                                                  \
    "\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x12\xc0\x00\x02\x07\x0a\x00\x00\x01\x1f\x90\x1d\x10\x04\0\x03" \
    "xyz"
#define VERSIONS 2

#define DEBIAN_HAPROXY "/usr/sbin/haproxy"
#define TRUSTING "trusted_proxies: [fd00::/8, 127.0.0.0/8]\n"

static struct text header_of(int version)
{
    return version == 0 ? TEXT(V1_HEADER) : TEXT(V2_HEADER);
}

/* From now on this test is a proxy to the daemon, except on the connection that is returned. */
static struct wire *become_trusted(struct picketd *daemon, const char *yaml)
{
    struct wire *observer = picketd_connect(daemon);

    expect(observer, "PONG", "PING");
    reload_with(daemon, formatted(TRUSTING "%s", yaml));
    return observer;
}

static const char *own_peer(struct wire *wire)
{
    struct sockaddr_in own = {0};

    ck_assert_int_eq(
        getsockname(wire_socket(wire), (struct sockaddr *)&own, &(socklen_t){sizeof own}), 0);
    return formatted("\"127.0.0.1:%d\"", ntohs(own.sin_port));
}

static struct wire *connect_with(struct picketd *daemon, struct text bytes)
{
    struct wire *wire = wire_connect(daemon->address);

    wire_send(wire, bytes);
    return wire;
}

static void expect_free(struct wire *observer, const char *name)
{
    ck_assert_uint_eq(
        json_array_size(json_object_get(ask_json(observer, "STATUS %s", name), "holders")), 0);
}

START_TEST(a_header_gives_the_clients_address_however_it_is_split)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *observer = become_trusted(daemon, "");
    struct wire *slow = wire_connect(daemon->address);
    struct text header = header_of(_i);

    for (size_t i = 0; i < header.size; i++) {
        wire_send(slow, (struct text){header.data + i, 1});
        expect(observer, "PONG", "PING");
    }
    acquire(slow, "a");
    assert_contains(ask(observer, "STATUS a"), "\"192.0.2.7:8080\"");

    struct wire *hasty = connect_with(daemon, _i == 0 ? TEXT(V1_HEADER "ACQUIRE a\nPING\n")
                                                      : TEXT(V2_HEADER "ACQUIRE a\nPING\n"));
    expect_reply(hasty, "BUSY");
    expect_reply(hasty, "PONG");
}
END_TEST

START_TEST(a_health_check_keeps_the_proxys_own_address)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *observer = become_trusted(daemon, "");
    struct wire *check = connect_with(daemon, _i == 0 ? TEXT("PROXY UNKNOWN\r\n")
                                                      : TEXT("\r\n\r\n\0\r\nQUIT\n\x20\0\0\0"));

    wire_close(wire_connect(daemon->address));
    acquire(check, "a");
    assert_contains(ask(observer, "STATUS a"), own_peer(check));
    ck_assert_uint_eq(child_count(daemon->child, "closed the connection"), 0);
}
END_TEST

START_TEST(a_header_from_anybody_else_runs_no_request)
{
    struct picketd *daemon = picketd_new(NULL, "trusted_proxies: 127.0.0.2\n");

    picketd_launch(daemon);
    picketd_init(daemon);
    for (int i = 0; i < 20; i++) {
        struct wire *stranger = connect_with(daemon, header_of(_i));

        wire_send(stranger, TEXT("ACQUIRE a\n"));
        expect_closed(stranger);
    }
    expect_free(picketd_connect(daemon), "a");
    child_await(daemon->child, "sent a PROXY header, but is not in trusted_proxies");
    ck_assert_uint_le(child_count(daemon->child, "trusted_proxies"), 3);
}
END_TEST

static const struct {
    const char *bytes;
    const char *logged;
} bad_starts[] = {
    {"ACQUIRE a\n", "sent no PROXY header"},
    {"PROXY TCP4 nowhere\r\nACQUIRE a\n", "not valid: it lacks two addresses"},
    {V1_HEADER V1_HEADER "ACQUIRE a\n", "192.0.2.7:8080: it sent a PROXY header"},
    {"PROXY TCP4 192.0.2.7", "no whole PROXY header in time"},
};

START_TEST(a_proxy_without_one_good_header_runs_no_request)
{
    struct picketd *daemon = picketd_start(NULL, WITH_HTTP);
    struct wire *observer = become_trusted(daemon, WITH_HTTP);
    int64_t passes = metric(daemon, "loop_passes_total");
    struct wire *proxy = connect_with(daemon, text_of(bad_starts[_i].bytes));

    expect_closed(proxy);
    child_await(daemon->child, bad_starts[_i].logged);
    expect_free(observer, "a");
    ck_assert_int_lt(metric(daemon, "loop_passes_total") - passes, 2000);
}
END_TEST

START_TEST(a_request_that_starts_like_a_header_is_served)
{
    struct picketd *daemon = picketd_start(NULL, WITH_HTTP);
    struct wire *observer = picketd_connect(daemon);
    struct wire *typist = connect_with(daemon, TEXT("P"));
    struct wire *ending = connect_with(daemon, TEXT("PRO"));
    struct wire *resetting = connect_with(daemon, TEXT("\r\n"));
    struct linger at_once = {.l_onoff = 1};

    AWAIT(metric(daemon, "connections") == 4);
    expect(observer, "PONG", "PING");
    expect(typist, "PONG", "ING");
    wire_end_input(ending);
    expect_reply(ending, "ERR SYNTAX*ended inside a request");
    setsockopt(wire_socket(resetting), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    wire_close(resetting);
    AWAIT(metric(daemon, "connections") == 2);
}
END_TEST

START_TEST(a_daemon_that_trusts_a_proxy_waits_at_its_first_start)
{
    struct picketd *daemon =
        picketd_new(test_redis_start(NULL)->url, "trusted_proxies: 127.0.0.2\n");

    picketd_launch(daemon);
    picketd_await(daemon, "grace");
}
END_TEST

static const char *const haproxy_options[] = {"send-proxy",
                                              "send-proxy-v2 proxy-v2-options crc32c"};

/* HAProxy comes from 127.0.0.2, so the test can still reach the daemon directly. */
static const char *start_haproxy(const struct picketd *daemon, const char *options)
{
    const char *address = formatted("127.0.0.1:%d", free_port());
    const char *config =
        formatted("global\n maxconn 50\n"
                  "listen picket\n mode tcp\n bind %s\n"
                  " timeout connect 5s\n timeout client 1m\n timeout server 1m\n"
                  " server one %s source 127.0.0.2 check inter 20ms fall 1000 %s\n",
                  address, daemon->address, options);
    struct wire *probe;

    /* Only root has it in PATH. */
    CHILD_START(access(DEBIAN_HAPROXY, X_OK) == 0 ? DEBIAN_HAPROXY : "haproxy", "-db", "-f",
                scratch_file("haproxy.cfg", config));
    AWAIT((probe = wire_try_connect(address, NULL)) != NULL);
    wire_close(probe);
    return address;
}

START_TEST(haproxy_passes_on_the_address_with_and_without_tls)
{
    const struct certificates *certificates = certificates_make();
    bool with_tls = _i >= VERSIONS;
    const char *tls = formatted("tls: {cert_file: %s, key_file: %s}\n",
                                certificates->server.cert_file, certificates->server.key_file);
    struct picketd *daemon = picketd_new(
        NULL, formatted(WITH_HTTP "trusted_proxies: 127.0.0.2\n%s", with_tls ? tls : ""));

    daemon->tls.ca_file = with_tls ? certificates->ca_file : NULL;
    picketd_launch(daemon);
    picketd_init(daemon);

    const char *balancer = start_haproxy(daemon, haproxy_options[_i % VERSIONS]);
    struct wire *client = wire_try_connect(balancer, &daemon->tls);
    ck_assert_ptr_nonnull(client);
    acquire(client, "a");
    assert_contains(ask(client, "STATUS a"), own_peer(client));

    /* Its health checks are no cause for a warning. */
    int64_t accepted = metric(daemon, "connections_accepted_total");
    AWAIT(metric(daemon, "connections_accepted_total") > accepted + 3);
    ck_assert_uint_eq(child_count(daemon->child, "closed the connection"), 0);
    ck_assert_int_eq(metric(daemon, "tls_handshake_failures_total"), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("proxies", a_request_that_starts_like_a_header_is_served,
                            a_daemon_that_trusts_a_proxy_waits_at_its_first_start);

    suite_add_loop(suite, a_header_gives_the_clients_address_however_it_is_split, VERSIONS);
    suite_add_loop(suite, a_health_check_keeps_the_proxys_own_address, VERSIONS);
    suite_add_loop(suite, a_header_from_anybody_else_runs_no_request, VERSIONS);
    suite_add_loop(suite, a_proxy_without_one_good_header_runs_no_request, COUNT_OF(bad_starts));
    suite_add_loop(suite, haproxy_passes_on_the_address_with_and_without_tls, (size_t)2 * VERSIONS);
    return suite;
}
