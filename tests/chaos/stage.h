/* The processes and links of a chaos run. */
#ifndef CHAOS_STAGE_H
#define CHAOS_STAGE_H

#include "history.h"
#include "support/picketd.h"
#include "support/proxy.h"
#include "support/replica_set.h"
#include "support/test_cluster.h"

#define MEMBERS_MAX 16
#define DAEMON_COUNT 3
#define SENTINEL_COUNT 3
#define CLIENT_COUNT 3

enum role {
    ROLE_DAEMON,
    ROLE_NODE,
    ROLE_SENTINEL,
    ROLE_CLIENT,
};

struct stage;
struct fault;

/* A process. It suffers one fault at a time. */
struct member {
    struct stage *stage;
    enum role role;
    int number;
    const char *name;

    const struct fault *fault;
    mono_time heal_at;
    bool unresponsive; /* dead or frozen */
    bool shut_out;     /* a daemon from Redis, or a node's replicas from it */

    struct picketd *daemon;
    struct proxy *front; /* between clients and the daemon */
    struct proxy *links; /* at its advertised address, which the standbys use */
    struct proxy *to_sentinels[SENTINEL_COUNT];
    struct test_redis *redis;
    struct child *client;
};

struct stage {
    struct replica_set *replica_set; /* one of these two */
    struct test_cluster *cluster;
    struct member members[MEMBERS_MAX];
    size_t member_count;
    const char *servers;
    struct history *history;
    const char *history_path;
    unsigned short dice[3];
};

/* Returns once a daemon serves and the clients have started. */
void stage_start(struct stage *stage, bool on_cluster);

/* These return NULL if no responsive member is known to have the part. */
struct member *stage_leader(struct stage *stage);
struct member *stage_primary(struct stage *stage);

/* Whether the latest entry of the log is one of a compaction's, and not its last. */
bool stage_is_compacting(struct member *primary);

/* Makes each responsive node's access list agree with `shut_out`. */
void stage_sync_access(struct stage *stage);

struct child *member_child(const struct member *member);
void member_launch(struct member *member);

/* Copies what a daemon's or a client's latest process wrote to standard error. */
void member_show_log(struct member *member);

#endif
