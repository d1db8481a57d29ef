/*
 * The real daemon, with a free port and a state directory of its own. When the test ends, a daemon
 * that still runs gets picketd_stop_now(). The test fails if it then exits with anything but 0, if
 * it died unnoticed, or if it wrote a sanitizer report.
 */
#ifndef SUPPORT_PICKETD_H
#define SUPPORT_PICKETD_H

#include "support/child.h"
#include "support/wire.h"

struct picketd {
    int port;
    const char *address; /* 127.0.0.1:port */
    const char *state_dir;
    const char *config_file;
    struct child *child; /* the latest launch: its log, signals, freezing */

    /* Set these between picketd_new() and picketd_launch(). */
    const char *program;          /* default: this build's picketd */
    const char *redis_url;        /* passed as --redis */
    const char *const *arguments; /* more flags */
    struct child_options process; /* env, prepare and the like; argv is ignored */

    /* How picketd_connect() and the waits get in, when the daemon has users or TLS. */
    const char *user;
    const char *secret;
    struct wire_tls tls;

    json_t *stats;
    bool exposed; /* made by picketd_new_exposed() */
    bool watched; /* launched, and not ended through this fixture */
};

/*
 * Starts a daemon and waits until it serves. With no `redis_url`, and none in `yaml`, it runs its
 * private Redis. `yaml` is more configuration, or NULL.
 */
struct picketd *picketd_start(const char *redis_url, const char *yaml);

/* Prepares the same without starting it. */
struct picketd *picketd_new(const char *redis_url, const char *yaml);

/*
 * The same two for a daemon that listens on the wildcard address, as in production, so that it
 * takes a grace period when it finds no trace. The first ends that with picketd_init(). The socket
 * is passed as systemd would, and tied to the loopback device: no other host can reach it.
 */
struct picketd *picketd_start_exposed(const char *redis_url, const char *yaml);
struct picketd *picketd_new_exposed(const char *redis_url, const char *yaml);

/* Waits until the daemon leads, sends INIT if it is in a grace period, and waits until it serves.
 */
void picketd_init(struct picketd *daemon);

/*
 * Rewrites the file: `yaml`, plus `listen` and `state_dir` unless a line of it starts with them. An
 * exposed daemon likewise gets `advertise`, `allow_anonymous` and, if it has no `redis_url`,
 * `redis`.
 */
void picketd_configure(struct picketd *daemon, const char *yaml);

/* Starts the process and waits until it listens. Launching again reuses the port and the state. */
void picketd_launch(struct picketd *daemon);

/* Starts the process and does not wait. */
void picketd_spawn(struct picketd *daemon);

/* Waits for an exit that the test expects, and returns its status. */
int picketd_wait(struct picketd *daemon);

/* SIGTERM, which must end in status 0. While Redis is out, that can take 25 seconds. */
void picketd_stop(struct picketd *daemon);

/* The same, with a second signal if the first has not ended it within a moment. */
void picketd_stop_now(struct picketd *daemon);

/* kill -9 of the daemon alone, or together with its private Redis. */
void picketd_kill(struct picketd *daemon);
void picketd_kill_with_redis(struct picketd *daemon);

/* kill -9 if it runs, launch, and wait until it serves. */
void picketd_restart(struct picketd *daemon);

/* Waits until the private Redis runs. */
pid_t picketd_redis_pid(struct picketd *daemon);

struct wire *picketd_connect(struct picketd *daemon);

/* The reply to STATS on a new connection, or NULL if there is none. Lasts until the next call. */
json_t *picketd_stats(struct picketd *daemon);

/* A number in STATS, which must be there. */
int64_t picketd_stat(struct picketd *daemon, const char *key);

/* Whether STATS has this key, and it is true. */
bool picketd_flag(struct picketd *daemon, const char *key);

/* Whether "state" or "role" in STATS is `state`, such as "serving", "grace" or "standby". */
bool picketd_is(struct picketd *daemon, const char *state);
void picketd_await(struct picketd *daemon, const char *state);

#endif
