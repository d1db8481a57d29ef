#include <errno.h>

#include "os/tls.h"
#include "support/support.h"

static char error[TLS_ERROR_MAX];

static struct tls_files files_of(struct identity identity, const char *ca_file)
{
    return (struct tls_files){identity.cert_file, identity.key_file, ca_file};
}

static bool step(SSL *side)
{
    int result = SSL_do_handshake(side);

    if (result == 1 || SSL_get_error(side, result) == SSL_ERROR_WANT_READ)
        return true;
    (void)tls_explain(side, 0, error);
    return false;
}

/* Shakes hands in memory. Returns "connected", or what the first side to give up says. */
static const char *handshake(struct tls_files server_files, struct tls_files client_files,
                             const char *host)
{
    SSL_CTX *server_context = tls_server_context(&server_files, error);
    SSL_CTX *client_context = tls_client_context(&client_files, error);
    SSL *server = SSL_new(server_context);
    SSL *client = tls_client_new(client_context, host);
    BIO *ends[2];
    bool good = true;

    ck_assert_msg(server != NULL && client != NULL, "%s", error);
    ck_assert_int_eq(BIO_new_bio_pair(&ends[0], 0, &ends[1], 0), 1);
    SSL_set_bio(server, ends[0], ends[0]);
    SSL_set_bio(client, ends[1], ends[1]);
    SSL_set_accept_state(server);
    while (good && !(SSL_is_init_finished(server) && SSL_is_init_finished(client)))
        good = step(client) && step(server);
    SSL_free(server);
    SSL_free(client);
    SSL_CTX_free(server_context);
    SSL_CTX_free(client_context);
    return good ? "connected" : error;
}

START_TEST(a_client_accepts_only_its_authority_and_its_host)
{
    const struct certificates *all = certificates_make();
    struct tls_files server = files_of(all->server, NULL);
    struct tls_files misnamed = files_of(all->wrong_name, NULL);
    struct tls_files client = {.ca_file = all->ca_file};

    assert_contains(handshake(server, client, "localhost"), "connected");
    assert_contains(handshake(server, client, "127.0.0.1"), "connected");
    assert_contains(handshake(server, client, "::1"), "connected");
    assert_contains(handshake(misnamed, client, "localhost"), "hostname mismatch");
    assert_contains(handshake(misnamed, client, "127.0.0.1"), "IP address mismatch");
    assert_contains(handshake(files_of(all->stranger, NULL), client, "localhost"), "refused");
    assert_contains(handshake(server, (struct tls_files){0}, "localhost"), "refused");
}
END_TEST

START_TEST(no_host_name_turns_the_check_off)
{
    SSL_CTX *context = tls_client_context(&(struct tls_files){0}, error);

    ck_assert_ptr_null(tls_client_new(context, ""));
    ck_assert_ptr_null(tls_client_new(context, ".invalid"));
    SSL_CTX_free(context);
}
END_TEST

START_TEST(a_server_with_an_authority_admits_only_its_clients)
{
    const struct certificates *all = certificates_make();
    struct tls_files server = files_of(all->server, all->ca_file);

    assert_contains(handshake(server, files_of(all->client, all->ca_file), "::1"), "connected");
    assert_contains(handshake(server, files_of(all->stranger, all->ca_file), "::1"), "refused");
    assert_contains(handshake(server, (struct tls_files){.ca_file = all->ca_file}, "::1"),
                    "did not return a certificate");
}
END_TEST

static void expect_refusal(struct tls_files files, const char *culprit, const char *reason)
{
    ck_assert_ptr_null(tls_server_context(&files, error));
    assert_contains(error, culprit);
    assert_contains(error, reason);
}

START_TEST(a_bad_file_is_named)
{
    const struct certificates *all = certificates_make();
    const char *cert = all->server.cert_file;
    const char *key = all->server.key_file;
    const char *missing = scratch_path("missing.pem");
    const char *junk = scratch_file("junk.pem", "junk\n");

    expect_refusal((struct tls_files){missing, key, NULL}, missing, strerror(ENOENT));
    expect_refusal((struct tls_files){junk, key, NULL}, junk, "PEM certificate");
    expect_refusal((struct tls_files){cert, all->client.key_file, NULL}, all->client.key_file,
                   "mismatch");
    expect_refusal((struct tls_files){cert, key, junk}, junk, "authorities");
    expect_refusal((struct tls_files){cert, NULL, NULL}, "certificate", "its key");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("tls_contexts", a_client_accepts_only_its_authority_and_its_host,
                    no_host_name_turns_the_check_off,
                    a_server_with_an_authority_admits_only_its_clients, a_bad_file_is_named);
}
