/* The real service on a simulated host, with its own clocks and state directory. */
#ifndef SIM_DAEMONS_H
#define SIM_DAEMONS_H

#include <sys/queue.h>

#include "link.h"
#include "service/service.h"

/* What has truly passed through a daemon since it started, whatever it made of it. */
struct experience {
    struct knowledge knowledge;
    int64_t token_lead; /* the most that a token it knew of was ahead of true time */
    const struct dataset *shown;
    const struct node *node;
    true_time shown_at;
    true_time in_touch_since;
    struct reign *reign;

    /* Its last commit as a server. A clean stop preserves these two. */
    serial own_change;
    const struct dataset *remembered;
};

struct witness_file {
    char bytes[WITNESS_SIZE];
    size_t size;
    struct knowledge knowledge; /* the daemon's, when it saved this */
};

struct daemon {
    host index;
    char address[24];
    duration max_ttl;
    duration monotonic_offset;
    duration wall_offset;

    struct witness_file cached; /* survives a kill */
    struct witness_file synced; /* survives a crash of the host */
    bool disk_full;

    struct service *service; /* NULL while it is not running */
    struct store_status counted;
    bool frozen;
    bool stopping;
    true_time recovered_at; /* when it last thawed or began to serve */
    struct link link;
    struct timer pass;
    LIST_HEAD(, connection) connections;

    struct experience experience;
};

struct daemon_setup {
    unsigned count;
    bool private_redis;
    int replica_acks;
};

/* None is running at first. */
void daemons_begin(const struct daemon_setup *setup);
void daemons_end(void);
unsigned daemon_count(void);
struct daemon *daemon_at(unsigned index);
void daemons_nudge(void);

void daemon_start(struct daemon *daemon);
void daemon_stop(struct daemon *daemon);
void daemon_kill(struct daemon *daemon);
void daemon_crash_host(struct daemon *daemon);
void daemon_lose_state(struct daemon *daemon);
void daemon_thaw(struct daemon *daemon);

/* One turn of its event loop. The daemon may have exited afterwards. */
void daemon_pass(struct daemon *daemon);

wall_time daemon_wall_clock(const struct daemon *daemon);

static inline mono_time daemon_now(const struct daemon *daemon)
{
    return run.now + daemon->monotonic_offset;
}

static inline struct store *daemon_store(const struct daemon *daemon)
{
    return service_store(daemon->service);
}

static inline bool daemon_is(const struct daemon *daemon, enum store_state state)
{
    return daemon->service != NULL && store_state(daemon_store(daemon)) == state;
}

#endif
