/* What all the connections of one driver share: the loop, the resolver and the secrets. */
#ifndef REDIS_DIALER_H
#define REDIS_DIALER_H

#include "os/resolver.h"
#include "redis/driver.h"

struct login {
    char *username;
    char *password;
};

struct dialer {
    struct event_base *base;
    struct resolver *resolver;
    struct login redis;
    struct login sentinel;
    SSL_CTX *tls;

    /* What certificates are checked against. */
    char *server_name;
    char *hosts[REDIS_ENDPOINTS_MAX]; /* as configured */
    size_t host_count;
};

void dialer_init(struct dialer *dialer, struct event_base *base);
void dialer_free(struct dialer *dialer);
void dialer_set_secrets(struct dialer *dialer, const struct redis_secrets *secrets);
void dialer_set_names(struct dialer *dialer, const struct redis_options *options);

/* As tls_client_new(), for a configured host or for one that a Sentinel or a node has named. */
SSL *dialer_new_tls(const struct dialer *dialer, const char *host);

/* An event on the dialer's loop. A timer has -1 for `fd` and 0 for `what`. */
struct event *dialer_event(const struct dialer *dialer, int fd, short what,
                           event_callback_fn callback, void *context);

/* Starts a timer, or starts it again. */
void timer_start(struct event *timer, duration delay);

#endif
