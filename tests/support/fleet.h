/* Three daemons on one Redis, as in production: one leads, and the others serve through it. */
#ifndef SUPPORT_FLEET_H
#define SUPPORT_FLEET_H

#include "support/picketd.h"
#include "support/proxy.h"
#include "support/test_redis.h"

#define FLEET_SIZE 3

struct fleet_options {
    const char *redis_settings;
    const char *yaml; /* for every daemon */

    /* As in struct picketd. The user must be an admin. */
    const char *user;
    const char *secret;
    struct wire_tls tls;

    bool link_proxy; /* the first daemon advertises a proxy, which only the links then use */
    bool http;       /* each daemon serves its health checks */
};

struct fleet {
    struct test_redis *redis;
    struct picketd *daemons[FLEET_SIZE]; /* oldest first; the first leads at the start */
    int http_ports[FLEET_SIZE];
    struct proxy *link_proxy;
    const char *addresses; /* for PICKET_SERVER */
};

/* Returns once the first daemon serves and the others are linked heirs. `options` may be NULL. */
struct fleet *fleet_start(const struct fleet_options *options);

/* Waits until a daemon leads and serves. `absent`, which may be frozen, is not asked. */
struct picketd *fleet_leader(struct fleet *fleet, const struct picketd *absent);

/* Waits until the daemon is an heir with a link to the leader. */
void await_linked(struct picketd *daemon);

/* One step of a rolling restart: a clean stop, a launch, and await_linked(). */
void restart_as_standby(struct picketd *daemon);

enum daemon_fault {
    DAEMON_STOPPED,
    DAEMON_KILLED,
    DAEMON_FROZEN,
    DAEMON_FAULT_COUNT,
};

/* Returns once the process has ended, or is frozen. */
void strike(struct picketd *daemon, enum daemon_fault fault);

/* Launches or thaws it, and waits until it is linked to its successor. */
void revive(struct picketd *daemon, enum daemon_fault fault);

/*
 * Starts HAProxy, which gives each new connection to the next daemon, and returns its address. If
 * the fleet serves health checks, it leaves out a daemon that is not ready.
 */
const char *fleet_balancer(const struct fleet *fleet);

#endif
