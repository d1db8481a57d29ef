/*
 * OpenSSL set-up: TLS 1.2 or later, no renegotiation, and writes that may be partial and be retried
 * from a buffer that has moved. Free the results with SSL_CTX_free() and SSL_free().
 */
#ifndef OS_TLS_H
#define OS_TLS_H

#include <openssl/ssl.h>

#include "base/types.h"

#define TLS_ERROR_MAX 512

/* PEM files. Any may be NULL, except that a server needs a certificate and its key. */
struct tls_files {
    const char *cert_file; /* followed by its chain */
    const char *key_file;
    const char *ca_file; /* whom the peer's certificate must come from */
};

/* With a ca_file, every client must show a certificate. Returns NULL and fills `error`. */
SSL_CTX *tls_server_context(const struct tls_files *files, char error[TLS_ERROR_MAX]);

/* Without a ca_file, it trusts the system's authorities. Returns NULL and fills `error`. */
SSL_CTX *tls_client_context(const struct tls_files *files, char error[TLS_ERROR_MAX]);

/*
 * A connection, in the connect state, whose handshake fails unless the server's certificate is for
 * `host`: a name, or an IP address without brackets. Returns NULL if it cannot be set up so.
 */
SSL *tls_client_new(SSL_CTX *context, const char *host);

/* The same, where any one of `hosts` will do. If there are several, the first must be a name. */
SSL *tls_client_new_for_any(SSL_CTX *context, const char *const *hosts, size_t count);

bool tls_is_ip_address(const char *host);

/* When the first certificate of its own chain, or of the peer's, expires. Zero if there is none. */
wall_time tls_own_expiry(SSL_CTX *context);
wall_time tls_peer_expiry(const SSL *connection);

/*
 * Says why a call on `connection` failed, and returns `error`. `code` is an OpenSSL error that was
 * already taken from this thread's queue, as by libevent, or 0. It empties the queue.
 */
const char *tls_explain(const SSL *connection, unsigned long code, char error[TLS_ERROR_MAX]);

#endif
