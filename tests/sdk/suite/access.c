/* Addresses, variables, users and TLS. */
#include "cases.h"

#define SECRET "a \"long\" secret, with blanks"
#define SECRET_WORD "a~\"long\"~secret,~with~blanks"

START_TEST(every_form_of_address_works)
{
    struct picketd *daemon = picketd_new(NULL, NULL);
    const char *socket = formatted("unix:%s", scratch_path("socket"));
    const char *dead = formatted("127.0.0.1:%d", free_port());

    picketd_configure(daemon, formatted("listen: [\"%s\", \"%s\"]", daemon->address, socket));
    picketd_restart(daemon);

    struct adapter *library =
        adapter_start(ARGS(formatted("PICKET_SERVER=%s, localhost:%d", dead, daemon->port),
                           "PICKET_SERVER_TIMEOUT=20000ms"));

    call(library, "ok", "open");
    take(library, "a", "a");
    call(library, "ok", "open servers=%s", socket);
    take(library, "b", "b");
    call(library, "ok", "open servers=%s timeout_ms=1000", dead);
    assert_contains(call(library, "unavailable", "acquire c wait_ms=forever"), dead);
    assert_contains(call(library, "invalid", "open servers=127.0.0.1:99999"), "99999");
}
END_TEST

START_TEST(a_silent_daemon_ends_a_call_at_its_timeout)
{
    struct proxy *proxy = proxy_start(picketd_start(NULL, NULL)->port);
    struct adapter *library = adapter_start(ARGS("PICKET_SERVER_TIMEOUT=300ms"));

    proxy_black_hole(proxy, PROXY_BOTH);
    call(library, "ok", "open servers=%s", proxy_address(proxy));

    mono_time start = fixture_now();

    call(library, "unavailable", "acquire a wait_ms=forever");
    ck_assert_int_lt(fixture_now() - start, 4500 * MILLISECOND);
}
END_TEST

START_TEST(users_sign_in_on_every_connection)
{
    const char *file = scratch_file("ann", SECRET "\n");
    struct picketd *daemon =
        picketd_new(NULL, formatted("allow_anonymous: true\n"
                                    "users: [{name: ann, secret_file: %s, prefixes: [\"stock:\"]}]",
                                    file));

    picketd_restart(daemon);

    struct proxy *proxy = proxy_start(daemon->port);
    struct adapter *library = adapter_start(
        ARGS(formatted("PICKET_SERVER=%s", proxy_address(proxy)), "PICKET_SERVER_TIMEOUT=20000ms",
             "PICKET_USER=ann", formatted("PICKET_SECRET_FILE=%s", file)));
    struct wire *wire = picketd_connect(daemon);

    call(library, "ok", "open");
    take(library, "a", "stock:1");
    ck_assert_str_eq(holder_text(wire, "stock:1", "user"), "ann");
    proxy_disconnect(proxy);
    call(library, "denied", "acquire order:1");
    call(library, "ok", "release a");

    /* Behind a failed AUTH, this daemon would serve the request as anonymous. */
    call(library, "ok", "open secret=a-wrong-guess");
    ck_assert_ptr_null(strstr(call(library, "denied", "acquire stock:2"), "a-wrong-guess"));
    ck_assert_int_eq(holder_count(wire, "stock:2"), 0);

    call(library, "ok", "open secret=" SECRET_WORD);
    take(library, "b", "stock:2");
    assert_contains(call(library, "invalid", "open secret_file=%s", scratch_path("absent")),
                    "absent");
}
END_TEST

START_TEST(a_client_without_credentials_is_denied)
{
    struct picketd *daemon = picketd_new(
        NULL, formatted("users: [{name: ann, secret_file: %s}]", scratch_file("ann", SECRET)));

    picketd_launch(daemon);
    call(adapter_at(daemon->address), "denied", "acquire a");

    struct adapter *library = adapter_start(ARGS("PICKET_USER=ann", "PICKET_SECRET=" SECRET));

    call(library, "ok", "open servers=%s timeout_ms=20000", daemon->address);
    take(library, "a", "a");
}
END_TEST

START_TEST(a_client_signs_in_afresh_after_a_mistaken_reload)
{
    const char *file = scratch_file("ann", SECRET);
    const char *users = formatted("users: [{name: ann, secret_file: %s}]", file);
    struct picketd *daemon = picketd_new(NULL, users);

    picketd_launch(daemon);

    struct adapter *library = adapter_start(ARGS("PICKET_USER=ann", "PICKET_SECRET=" SECRET));

    call(library, "ok", "open servers=%s timeout_ms=20000", daemon->address);
    take(library, "a", "a");
    call(library, "ok", "release a");
    picketd_configure(daemon, formatted("users: [{name: anne, secret_file: %s}]", file));
    child_signal(daemon->child, SIGHUP);
    AWAIT(child_count(daemon->child, "reloaded") == 1);
    picketd_configure(daemon, users);
    child_signal(daemon->child, SIGHUP);
    AWAIT(child_count(daemon->child, "reloaded") == 2);
    take(library, "b", "b");

    /* A removal that stands is reported. */
    call(library, "ok", "release b");
    picketd_configure(daemon, formatted("users: [{name: anne, secret_file: %s}]", file));
    child_signal(daemon->child, SIGHUP);
    AWAIT(child_count(daemon->child, "reloaded") == 3);
    call(library, "denied", "acquire c");
}
END_TEST

static struct picketd *start_with_tls(struct identity identity, const char *more)
{
    struct picketd *daemon =
        picketd_new(NULL, formatted("tls: {cert_file: %s, key_file: %s%s}", identity.cert_file,
                                    identity.key_file, more));

    picketd_launch(daemon);
    return daemon;
}

START_TEST(tls_verifies_the_authority_and_the_name)
{
    const struct certificates *pki = certificates_make();
    struct picketd *good = start_with_tls(pki->server, "");
    struct picketd *misnamed = start_with_tls(pki->wrong_name, "");
    struct adapter *library = adapter_start(ARGS("PICKET_SERVER_TIMEOUT=20000ms"));
    const char *const refused[] = {
        formatted("servers=%s ca_file=%s", misnamed->address, pki->ca_file),
        formatted("servers=localhost:%d ca_file=%s", misnamed->port, pki->ca_file),
        formatted("servers=%s ca_file=%s", good->address, pki->wrong_ca_file),
        formatted("servers=%s tls=yes", good->address),
    };

    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        call(library, "ok", "open %s", refused[i]);
        call(library, "denied", "acquire a");
    }
    call(library, "ok", "open servers=localhost:%d ca_file=%s", good->port, pki->ca_file);
    take(library, "a", "a");

    /* One bad certificate does not hide a good daemon. */
    call(library, "ok", "open servers=%s,%s ca_file=%s", misnamed->address, good->address,
         pki->ca_file);
    call(library, "busy", "acquire a");
}
END_TEST

START_TEST(a_client_certificate_is_shown)
{
    const struct certificates *pki = certificates_make();
    struct picketd *daemon =
        start_with_tls(pki->server, formatted(", client_ca_file: %s", pki->ca_file));
    struct adapter *library = adapter_start(
        ARGS(formatted("PICKET_SERVER=%s", daemon->address), "PICKET_SERVER_TIMEOUT=20000ms",
             "PICKET_TLS=yes", formatted("PICKET_CA_FILE=%s", pki->ca_file),
             formatted("PICKET_CERT_FILE=%s", pki->client.cert_file),
             formatted("PICKET_KEY_FILE=%s", pki->client.key_file)));

    call(library, "ok", "open");
    take(library, "a", "a");
    call(library, "ok", "open cert_file=%s key_file=%s", pki->stranger.cert_file,
         pki->stranger.key_file);
    call(library, "denied", "acquire b");
}
END_TEST

void add_access_cases(Suite *suite)
{
    suite_add_loop(suite, every_form_of_address_works, 1);
    suite_add_loop(suite, a_silent_daemon_ends_a_call_at_its_timeout, 1);
    suite_add_loop(suite, users_sign_in_on_every_connection, 1);
    suite_add_loop(suite, a_client_without_credentials_is_denied, 1);
    suite_add_loop(suite, a_client_signs_in_afresh_after_a_mistaken_reload, 1);
    suite_add_loop(suite, tls_verifies_the_authority_and_the_name, 1);
    suite_add_loop(suite, a_client_certificate_is_shown, 1);
}
