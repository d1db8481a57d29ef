/* Users and TLS. */
#include <openssl/ssl.h>

#include "library.h"

#define SECRET "a \"long\" secret, with blanks"

static struct picketd *start_with_users(void)
{
    struct picketd *daemon =
        picketd_new(NULL, formatted("users:\n"
                                    "  - {name: ann, secret_file: %s, prefixes: [\"stock:\"]}\n"
                                    "  - {name: root, secret_file: %s, admin: true}\n",
                                    scratch_file("ann", SECRET "\n"),
                                    scratch_file("root", "the-administrators-secret")));

    daemon->user = "root";
    daemon->secret = "the-administrators-secret";
    picketd_restart(daemon);
    return daemon;
}

START_TEST(a_user_is_known_again_after_a_reconnection)
{
    struct proxy *proxy = proxy_start(start_with_users()->port);
    struct picket *client = open_with((struct picket_options){
        .servers = proxy_address(proxy), .user = "ann", .secret_file = scratch_path("ann")});
    struct picket_lock *lock = take(client, "stock:1", NULL);

    refused(client, "order:1", NULL, PICKET_DENIED);
    assert_result(picket_revoke(client, "stock:1", 0, true, 0, NULL), PICKET_DENIED);
    proxy_disconnect(proxy);
    assert_ok(picket_release(lock, 0));
}
END_TEST

START_TEST(wrong_or_missing_credentials_are_denied)
{
    struct picket_options options = {.servers = start_with_users()->address};

    refused(open_with(options), "stock:1", NULL, PICKET_DENIED);
    options.user = "ann";
    options.secret = "guess";
    ck_assert_ptr_null(
        strstr(refused(open_with(options), "stock:1", NULL, PICKET_DENIED)->message, "guess"));
    options.secret = SECRET;
    take(open_with(options), "stock:1", NULL);
}
END_TEST

static struct picketd *start_with_tls(struct identity identity, const char *client_ca_file)
{
    struct picketd *daemon = picketd_new(
        NULL, formatted("tls:\n  cert_file: %s\n  key_file: %s\n%s", identity.cert_file,
                        identity.key_file,
                        client_ca_file ? formatted("  client_ca_file: %s\n", client_ca_file) : ""));

    picketd_launch(daemon);
    return daemon;
}

START_TEST(tls_carries_calls_of_any_size)
{
    const struct certificates *pki = certificates_make();
    struct picketd *daemon = start_with_tls(pki->server, NULL);
    struct picket *client = open_with((struct picket_options){
        .servers = formatted("localhost:%d", daemon->port), .ca_file = pki->ca_file});
    char *json;

    for (int i = 0; i < 100; i++)
        take(client, formatted("%0500d", i), NULL);
    assert_ok(picket_list(client, NULL, NULL, 100, 0, &json));
    ck_assert_uint_gt(strlen(json), 40000);
    free(json);
    take(open_with((struct picket_options){.servers = daemon->address, .ca_file = pki->ca_file}),
         "by-address", NULL);
}
END_TEST

START_TEST(a_wrong_authority_or_host_name_is_refused)
{
    const struct certificates *pki = certificates_make();
    struct picketd *daemon = start_with_tls(pki->wrong_name, NULL);
    const struct {
        struct picket_options options;
        const char *cause;
    } cases[] = {
        {{.servers = daemon->address, .ca_file = pki->ca_file}, "IP address mismatch"},
        {{.servers = formatted("localhost:%d", daemon->port), .ca_file = pki->ca_file},
         "hostname mismatch"},
        {{.servers = daemon->address, .ca_file = pki->wrong_ca_file}, "issuer"},
        {{.servers = daemon->address, .tls = true}, "issuer"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(refused(open_with(cases[i].options), "a", NULL, PICKET_DENIED)->message,
                        cases[i].cause);
}
END_TEST

START_TEST(a_client_certificate_is_shown_when_required)
{
    const struct certificates *pki = certificates_make();
    struct picket_options options = {.servers = start_with_tls(pki->server, pki->ca_file)->address,
                                     .ca_file = pki->ca_file};

    refused(open_with(options), "a", NULL, PICKET_DENIED);
    options.cert_file = pki->stranger.cert_file;
    options.key_file = pki->stranger.key_file;
    refused(open_with(options), "a", NULL, PICKET_DENIED);
    options.cert_file = pki->client.cert_file;
    options.key_file = pki->client.key_file;
    take(open_with(options), "a", NULL);
}
END_TEST

START_TEST(one_bad_certificate_does_not_hide_a_good_server)
{
    const struct certificates *pki = certificates_make();
    const char *servers = formatted("%s,%s", start_with_tls(pki->stranger, NULL)->address,
                                    start_with_tls(pki->server, NULL)->address);

    take(open_with((struct picket_options){.servers = servers, .ca_file = pki->ca_file}), "a",
         NULL);
}
END_TEST

START_TEST(a_stalled_handshake_meets_the_deadline)
{
    struct proxy *proxy = proxy_start(picketd_start(NULL, NULL)->port);
    struct picket *client = open_with((struct picket_options){
        .servers = proxy_address(proxy), .ca_file = certificates_make()->ca_file});

    proxy_black_hole(proxy, PROXY_BOTH);
    assert_contains(refused(client, "a", OPTIONS(.timeout_ms = 100), PICKET_UNAVAILABLE)->message,
                    "no answer in time");
}
END_TEST

Suite *test_suite(void)
{
    /* The fixtures start OpenSSL before the library can say this, and clients close at exit. */
    (void)OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
    return SUITE_OF(
        "access", a_user_is_known_again_after_a_reconnection,
        wrong_or_missing_credentials_are_denied, tls_carries_calls_of_any_size,
        a_wrong_authority_or_host_name_is_refused, a_client_certificate_is_shown_when_required,
        one_bad_certificate_does_not_hide_a_good_server, a_stalled_handshake_meets_the_deadline);
}
