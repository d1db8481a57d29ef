/*
 * The way to a real Redis: carries the messages of store/messages.h, and carries out what
 * src/discovery decides in order to find the primary and reconnect. It never blocks the loop.
 *
 *     driver = redis_driver_new(base, &options);
 *     host.driver = redis_driver_for_store(driver);
 *     store = store_new(..., &host, ...);
 *     redis_driver_start(driver, store);
 *
 * The process must ignore SIGPIPE.
 */
#ifndef REDIS_DRIVER_H
#define REDIS_DRIVER_H

#include <event2/event.h>
#include <openssl/ssl.h>

#include "store/messages.h"

/* The most URLs, or Sentinels, that a driver takes. */
#define REDIS_ENDPOINTS_MAX 16

/* In the private Redis: a value that is new each time that its log has been salvaged. */
#define SALVAGE_KEY "picket:salvaged"

struct redis_endpoint {
    const char *host; /* a name or a numeric address, without brackets */
    uint16_t port;
    const char *path; /* if not NULL, a unix socket instead */
};

/* What a reload may change. Any of these may be NULL. */
struct redis_secrets {
    const char *username;
    const char *password;
    const char *sentinel_username;
    const char *sentinel_password;

    /* A client context that verifies peers. If set, every TCP connection uses it. */
    SSL_CTX *tls;
};

struct redis_options {
    const struct redis_endpoint *endpoints; /* at least one */
    size_t endpoint_count;
    const char *primary_name; /* if not NULL, the endpoints are Sentinels that know this name */
    unsigned database;
    const char *namespace;
    bool private_redis;          /* the daemon's own child, which nothing can replace */
    duration default_ttl;        /* to warn of failovers that outlast it; zero for no warning */
    const char *tls_server_name; /* if not NULL, every certificate must bear it */
    struct redis_secrets secrets;

    /* Optional. Called just before each report to the store, to schedule a tick or time a pass. */
    void (*reported)(void *context);
    void *context;
};

struct redis_driver;

/* Copies the options, and takes a reference to the TLS context. It never fails. */
struct redis_driver *redis_driver_new(struct event_base *base, const struct redis_options *options);

/* Reports nothing to the store. Call it before the event base is freed. Accepts NULL. */
void redis_driver_free(struct redis_driver *driver);

struct store_driver redis_driver_for_store(struct redis_driver *driver);

/* Starts to connect. Reports come later, from the loop. */
void redis_driver_start(struct redis_driver *driver, struct store *store);

/* Copies the secrets for connections made from now on. Those that are open stay open. */
void redis_driver_set_secrets(struct redis_driver *driver, const struct redis_secrets *secrets);

#endif
