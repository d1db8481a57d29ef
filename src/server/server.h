/* Accepts clients and links within the limits, dials the leader, and connects all to the service.
 */
#ifndef SERVER_SERVER_H
#define SERVER_SERVER_H

#include <event2/event.h>
#include <openssl/ssl.h>

#include "os/network.h"
#include "server/sockets.h"
#include "service/service.h"

struct server;

struct server_status {
    size_t connections; /* of clients */
    size_t links;
    size_t connection_limit;
    uint64_t accepted;
    uint64_t refused;
    uint64_t failed_handshakes;
    uint64_t reads; /* from clients, since the start */
    uint64_t writes;
    mono_time busy_since; /* the first event since server_flush(), or FOREVER */
};

/*
 * Accepts on `sockets`, which must stay open until server_stop() or server_free(). The service's
 * `wake` must be server_wake(), and the process must ignore SIGPIPE.
 */
struct server *server_new(struct event_base *base, struct service *service,
                          const struct socket_set *sockets);

/* Also accepts on these, for the page and the HTTP API, under the same limits, TLS and proxies. */
void server_listen_web(struct server *server, const struct socket_set *sockets);

/* Closes every connection. Accepts NULL. */
void server_free(struct server *server);

void server_wake(void *context, void *handle);

/* For the service's `dial`. It still works after server_stop(). */
void server_dial(struct server *server, const char *address);

/*
 * Raises the process's limit on descriptors as far as needed and allowed. If that is too few, it
 * logs a warning and takes fewer connections. Returns false if there is no room for any.
 */
bool server_set_limit(struct server *server, size_t connections);

/* For TCP connections from now on; NULL for none. It takes a reference. */
void server_set_tls(struct server *server, SSL_CTX *context);

/* New connections from these, and no others, must start with a PROXY header. It takes a copy. */
void server_set_proxies(struct server *server, struct network_list proxies);

/* Reads from some of the clients that this pass or earlier ones had no time for. */
void server_catch_up(struct server *server);

/* Writes to clients, after service_tick(). Returns true if the service needs another tick. */
bool server_flush(struct server *server, mono_time now);

/* When server_flush() next has work. */
mono_time server_next_deadline(const struct server *server);

/* Accepts no more. A connection that the service finishes closes once its last replies arrive. */
void server_stop(struct server *server);

struct server_status server_status(const struct server *server);

#endif
