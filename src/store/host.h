/* What the store is given: its settings, the world outside, and the service above it. */
#ifndef STORE_HOST_H
#define STORE_HOST_H

#include "store/messages.h"

/* The state file is always exactly this long, so that it is overwritten within one sector. */
#define STATE_FILE_SIZE 384

/* How long a request may wait for Redis, leaving room to answer within two seconds. */
#define STORE_TIMEOUT (1900 * MILLISECOND)

#define LINK_SECRET_SIZE 32

#define REPLICA_ACKS_AUTO (-1)

/* A place in the stream of changes. Tickets never decrease, and zero is always confirmed. */
typedef uint64_t ticket;

/* What tells a file from its copies. */
struct file_identity {
    uint64_t inode;
    uint64_t birth; /* zero if the file system does not record it */
};

struct store_options {
    const char *address;       /* where clients and standbys reach it while it leads */
    const char *spare_address; /* for standbys that cannot; may be NULL */
    unsigned char link_secret[LINK_SECRET_SIZE]; /* random; its record tells the standbys */
    duration max_ttl;
    duration switchover_time; /* how long a leader can go on using a primary that was replaced */
    int replica_acks;
    bool private_redis; /* no other daemon can reach it, and nothing replaces it */
    bool local;         /* its listeners and its Redis are all on loopback or unix sockets */

    /* Both stay the same for as long as the configuration names the same Redis. */
    uint64_t redis_key;
    uint64_t sentinel_key; /* zero without Sentinels */
    unsigned database;

    struct text state_file; /* as last saved; empty in a new state directory */
    struct file_identity state_file_identity;
    uint64_t random;
};

/* None of these calls back into the store. */
struct store_host {
    struct store_driver driver;
    void *context;
    wall_time (*wall_clock)(void *context);

    /*
     * Copies `content`, and starts to overwrite the state file with it; if `durable`, to sync it
     * too. It ends in store_saved(). The store starts one at a time.
     */
    void (*save)(void *context, struct text content, bool durable);
    void (*log)(void *context, enum log_level level, const char *message);
};

struct store_events {
    void *context;

    /* Replies with tickets up to this one may leave. */
    void (*confirmed)(void *context, ticket through);

    /*
     * No reply that is still held back may ever leave. Straight after this, the table withdraws
     * their grants and settles every wait as UNAVAILABLE.
     */
    void (*abandoned)(void *context);
};

void host_log(const struct store_host *host, enum log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
