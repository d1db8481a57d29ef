/* The real service on a simulated host, with its own clocks and state directory. */
#ifndef SIM_DAEMONS_H
#define SIM_DAEMONS_H

#include <sys/queue.h>

#include "disk.h"
#include "driver.h"
#include "evidence.h"
#include "history.h"
#include "service/service.h"

#define MILLION 1000000

/* No daemon is given a longer max_ttl. */
#define LONGEST_TTL (8 * SECOND)

struct daemon {
    host index;
    char address[24];
    duration max_ttl;
    bool local; /* it listens on loopback only */

    duration monotonic_offset;
    int64_t drift; /* how fast its monotonic clock is, in parts per million */
    duration wall_offset;
    duration least_wall_offset; /* so far */

    struct disk disk;
    struct evidence evidence;

    struct service *service; /* NULL while it is not running */
    unsigned process;        /* a new number at each start of any daemon */
    struct store_status counted;
    bool frozen;
    bool stopping;
    bool powerless; /* its host has crashed, and answers nothing until the daemon starts */
    true_time
        recovered_at; /* when it last thawed, or began to serve or to wait out a grace period */
    enum store_state observed;
    true_time grace_began;
    true_time grace_seen;  /* when it was last in one */
    unsigned uplink;       /* the wire that carries its clients' requests, or zero */
    struct daemon *server; /* at the other end of that */
    bool leading;
    true_time rerouted_at; /* when either of those last changed */
    struct driver driver;
    struct timer pass;
    LIST_HEAD(, connection) connections;
};

/* A copy of a state directory. */
struct directory_copy {
    struct state_file file;
    const struct sighting *saved;
};

struct daemon_setup {
    unsigned count;
    bool private_redis;
    bool local;
    bool has_users; /* "admin" and "tenant", both with the secret "s" */
    int replica_acks;
    duration switchover_time;
    int64_t drift; /* no monotonic clock is off by more than this many parts per million */
};

/* None is running at first. */
void daemons_begin(const struct daemon_setup *setup);
void daemons_end(void);
unsigned daemon_count(void);
struct daemon *daemon_at(unsigned index);
void daemons_nudge(void);
duration daemons_switchover_time(void);
bool daemons_have_users(void);

/* By how much any daemon may be wrong in measuring this time. */
duration daemons_drift(duration time);

/* What the slowest and the fastest wall clock that any daemon has had would read at that time. */
wall_time daemons_slowest_wall_clock(true_time at);
wall_time daemons_fastest_wall_clock(true_time at);
wall_time daemon_slowest_wall_clock(const struct daemon *daemon, true_time at);
void daemon_step_wall_clock(struct daemon *daemon, duration step);

/* Changes which Redis the configuration names. None may be running. */
void daemons_configure(uint64_t redis_key);

void daemon_start(struct daemon *daemon);

/* A signal. A second one ends its attempts to leave in order. */
void daemon_stop(struct daemon *daemon);
void daemon_kill(struct daemon *daemon);
void daemon_crash_host(struct daemon *daemon);
void daemon_freeze(struct daemon *daemon);
void daemon_thaw(struct daemon *daemon);

struct directory_copy daemon_copy_directory(struct daemon *daemon);

/* Each kills it. The first makes a new directory, from a copy or empty; the second keeps the inode.
 */
void daemon_replace_directory(struct daemon *daemon, const struct directory_copy *copy);
void daemon_revert_directory(struct daemon *daemon, const struct directory_copy *copy);

/* Call it whenever its state may have changed, so that no state goes unseen however brief. */
void daemon_observe(struct daemon *daemon);

struct postmark daemon_postmark(const struct daemon *daemon);

/* When any daemon that may have had this request was last in a grace period. */
true_time daemons_grace_seen(const struct request *request);

/* The daemon to which its clients' requests now go: itself, or the one that it is linked to. */
static inline const struct daemon *daemon_server(const struct daemon *daemon)
{
    return daemon->uplink != 0 ? daemon->server : daemon;
}

/* One turn of its event loop. The daemon may have exited afterwards. */
void daemon_pass(struct daemon *daemon);

static inline mono_time daemon_now(const struct daemon *daemon)
{
    return run.now + run.now * daemon->drift / MILLION + daemon->monotonic_offset;
}

static inline struct store *daemon_store(const struct daemon *daemon)
{
    return service_store(daemon->service);
}

static inline enum store_state daemon_state(const struct daemon *daemon)
{
    return daemon->service != NULL ? store_state(daemon_store(daemon)) : STORE_STOPPED;
}

#endif
