/* The running process: daemon.c connects its parts, loop.c turns them, reload.c reconfigures them.
 */
#ifndef DAEMON_DAEMON_H
#define DAEMON_DAEMON_H

#include "config/config.h"
#include "daemon/alarm.h"
#include "daemon/audit.h"
#include "daemon/listeners.h"
#include "daemon/poller.h"
#include "daemon/state_dir.h"
#include "daemon/systemd.h"
#include "os/yield.h"
#include "private_redis/private_redis.h"
#include "server/http.h"
#include "server/server.h"

#define DAEMON_SIGNALS 3

struct loop_times {
    mono_time busy_since; /* the first event of this pass, or FOREVER */
    duration longest;     /* since the start */
    duration busy;
    uint64_t passes;
    uint64_t slow_passes;
};

#define SLOW_PASS (10 * MILLISECOND)

struct daemon {
    const struct flags *flags;
    struct config *config;       /* as at the start: a reload changes the parts, not this */
    struct config_guards guards; /* as of the latest reload */

    struct event_base *base;
    struct event *signals[DAEMON_SIGNALS];
    struct alarm alarm;
    struct poller poller;
    struct yielder yielder;
    struct systemd systemd;
    struct state_dir *state_dir;
    struct listeners listeners;
    struct audit *audit;
    struct private_redis *private_redis;
    struct redis_driver *driver;
    struct service *service;
    struct server *server;
    struct http *http;
    size_t memory_limit;

    bool reload_wanted;
    unsigned stops_wanted; /* signals that have yet to be obeyed */
    bool stopping;
    bool reload_failed; /* the latest one */
    wall_time started;
    struct loop_times times;
};

/* Fill in `flags` and `config`, and zero the rest. Returns false, having logged why. */
bool daemon_open(struct daemon *daemon);

/* Returns when the daemon has stopped: true if it was asked to, else having logged why. */
bool daemon_run(struct daemon *daemon);

/* Undoes however much of daemon_open() was done, and frees the configuration. */
void daemon_close(struct daemon *daemon);

void daemon_reload(struct daemon *daemon);

/* For http_host.metrics: `context` is the daemon. */
void daemon_metrics(void *context, struct buffer *out);

#endif
