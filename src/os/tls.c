#include "os/tls.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include <openssl/err.h>
#include <openssl/x509v3.h>

/* The first error in the queue is the cause; the rest only pass it up. */
static const char *take_reason(unsigned long code)
{
    const char *reason;

    if (code == 0)
        code = ERR_get_error();
    ERR_clear_error();
    if (code == 0)
        return NULL;
    if (ERR_SYSTEM_ERROR(code))
        return strerror(ERR_GET_REASON(code));
    if (ERR_GET_LIB(code) == ERR_LIB_SSL && ERR_GET_REASON(code) == SSL_R_WRONG_VERSION_NUMBER)
        return "the other end does not speak TLS";
    reason = ERR_reason_error_string(code);
    return reason != NULL ? reason : "unknown TLS error";
}

static bool fail(char error[TLS_ERROR_MAX], const char *what, const char *file)
{
    const char *reason = take_reason(0);

    (void)snprintf(error, TLS_ERROR_MAX, "cannot use %s as %s: %s", file, what,
                   reason != NULL ? reason : "nothing of that kind is in it");
    return false;
}

static bool load_identity(SSL_CTX *context, const struct tls_files *files,
                          char error[TLS_ERROR_MAX])
{
    if (files->cert_file == NULL || files->key_file == NULL) {
        (void)snprintf(error, TLS_ERROR_MAX, "TLS needs both a certificate and its key");
        return false;
    }
    /* An empty passphrase, so that OpenSSL never asks for one on the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    if (SSL_CTX_use_certificate_chain_file(context, files->cert_file) != 1)
        return fail(error, "a PEM certificate", files->cert_file);
    if (SSL_CTX_use_PrivateKey_file(context, files->key_file, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return fail(error, "the certificate's key, in PEM without a passphrase", files->key_file);
    return true;
}

static bool load_authorities(SSL_CTX *context, const char *ca_file, char error[TLS_ERROR_MAX])
{
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    if (ca_file == NULL)
        return SSL_CTX_set_default_verify_paths(context) == 1 ||
               fail(error, "authorities", "the system's certificates");
    return SSL_CTX_load_verify_file(context, ca_file) == 1 ||
           fail(error, "a list of authorities in PEM", ca_file);
}

static SSL_CTX *new_context(const SSL_METHOD *method, char error[TLS_ERROR_MAX])
{
    SSL_CTX *context;

    ERR_clear_error();
    context = SSL_CTX_new(method);
    if (context == NULL) {
        (void)fail(error, "a TLS library", "OpenSSL");
        return NULL;
    }
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        (void)SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* Every protocol here marks the end of its messages, so a missing close_notify hides nothing.
     */
    (void)SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    (void)SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE |
                                        SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                        SSL_MODE_RELEASE_BUFFERS);
    return context;
}

SSL_CTX *tls_server_context(const struct tls_files *files, char error[TLS_ERROR_MAX])
{
    SSL_CTX *context = new_context(TLS_server_method(), error);

    if (context == NULL || !load_identity(context, files, error) ||
        (files->ca_file != NULL && !load_authorities(context, files->ca_file, error))) {
        SSL_CTX_free(context);
        return NULL;
    }
    /* Connections are long-lived, and a resumed session would skip the certificate check. */
    (void)SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    (void)SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    (void)SSL_CTX_set_num_tickets(context, 0);
    return context;
}

SSL_CTX *tls_client_context(const struct tls_files *files, char error[TLS_ERROR_MAX])
{
    SSL_CTX *context = new_context(TLS_client_method(), error);
    bool has_identity = files->cert_file != NULL || files->key_file != NULL;

    if (context == NULL || (has_identity && !load_identity(context, files, error)) ||
        !load_authorities(context, files->ca_file, error)) {
        SSL_CTX_free(context);
        return NULL;
    }
    return context;
}

static bool expect_host(SSL *connection, const char *host)
{
    X509_VERIFY_PARAM *check = SSL_get0_param(connection);

    if (X509_VERIFY_PARAM_set1_ip_asc(check, host) == 1)
        return true;
    X509_VERIFY_PARAM_set_hostflags(check, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    /* An empty name would turn the check off, and a leading dot would match any subdomain. */
    return host[0] != '\0' && host[0] != '.' && X509_VERIFY_PARAM_set1_host(check, host, 0) == 1 &&
           SSL_set_tlsext_host_name(connection, host) == 1;
}

SSL *tls_client_new(SSL_CTX *context, const char *host)
{
    SSL *connection = SSL_new(context);

    if (connection != NULL && expect_host(connection, host)) {
        SSL_set_connect_state(connection);
    } else {
        SSL_free(connection);
        connection = NULL;
    }
    ERR_clear_error();
    return connection;
}

bool tls_is_ip_address(const char *host)
{
    struct in6_addr address;

    return inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1;
}

/* Given both names and an IP address, OpenSSL would insist on both. So addresses go among the
 * names. */
static int accept_listed_address(int verified, X509_STORE_CTX *chain)
{
    X509_VERIFY_PARAM *check = X509_STORE_CTX_get0_param(chain);
    const char *host;

    if (verified || X509_STORE_CTX_get_error(chain) != X509_V_ERR_HOSTNAME_MISMATCH)
        return verified;
    for (int i = 0; (host = X509_VERIFY_PARAM_get0_host(check, i)) != NULL; i++) {
        if (X509_check_ip_asc(X509_STORE_CTX_get0_cert(chain), host, 0) == 1) {
            X509_STORE_CTX_set_error(chain, X509_V_OK);
            return 1;
        }
    }
    return 0;
}

SSL *tls_client_new_for_any(SSL_CTX *context, const char *const *hosts, size_t count)
{
    SSL *connection = tls_client_new(context, hosts[0]);

    for (size_t i = 1; connection != NULL && i < count; i++) {
        SSL_set_verify(connection, SSL_get_verify_mode(connection), accept_listed_address);
        if (hosts[i][0] != '.')
            (void)X509_VERIFY_PARAM_add1_host(SSL_get0_param(connection), hosts[i], 0);
    }
    return connection;
}

static wall_time expiry_of(const X509 *certificate)
{
    struct tm end;

    return certificate != NULL && ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &end) == 1
               ? time_max(timegm(&end), 1) * SECOND
               : FOREVER;
}

static wall_time first_expiry(const X509 *certificate, const STACK_OF(X509) * chain)
{
    wall_time first = expiry_of(certificate);

    for (int i = 0; i < sk_X509_num(chain); i++)
        first = time_min(first, expiry_of(sk_X509_value(chain, i)));
    return first != FOREVER ? first : 0;
}

wall_time tls_own_expiry(SSL_CTX *context)
{
    STACK_OF(X509) *chain = NULL;

    if (context == NULL)
        return 0;
    (void)SSL_CTX_get0_chain_certs(context, &chain);
    return first_expiry(SSL_CTX_get0_certificate(context), chain);
}

wall_time tls_peer_expiry(const SSL *connection)
{
    return connection != NULL ? first_expiry(NULL, SSL_get0_verified_chain(connection)) : 0;
}

const char *tls_explain(const SSL *connection, unsigned long code, char error[TLS_ERROR_MAX])
{
    int system_error = errno;
    long verified = connection != NULL ? SSL_get_verify_result(connection) : X509_V_OK;
    const char *reason = take_reason(code);

    if (verified != X509_V_OK)
        (void)snprintf(error, TLS_ERROR_MAX, "the peer's certificate was refused: %s",
                       X509_verify_cert_error_string(verified));
    else if (reason != NULL)
        (void)snprintf(error, TLS_ERROR_MAX, "%s", reason);
    else if (system_error != 0 && system_error != EAGAIN)
        (void)snprintf(error, TLS_ERROR_MAX, "%s", strerror(system_error));
    else
        (void)snprintf(error, TLS_ERROR_MAX, "the peer closed the connection");
    return error;
}
