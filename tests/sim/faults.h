/* Everything that can go wrong, and how each thing comes right again. */
#ifndef SIM_FAULTS_H
#define SIM_FAULTS_H

#include "daemons.h"

struct storm {
    bool private_redis;
    bool synced_alone; /* one Redis, which says that it syncs every write */
    bool varies_max_ttl;
    unsigned faults;
    true_time begins;
    void (*over)(void *context); /* called once the last fault has passed */
};

/* Prepares for the faults below. It injects `faults` of its own, from a random few kinds. */
void faults_begin(const struct storm *storm);

/* Some faults wait for a daemon to be in the middle of a recovery. */
void faults_notice_write(const struct daemon *daemon);

duration random_max_ttl(void);

/* The daemon that serves, or failing that any. */
struct daemon *likely_leader(void);

/* Each of these passes after `length`, which may be FOREVER. */
void fault_kill(struct daemon *daemon, duration length);
void fault_stop(struct daemon *daemon, duration length);
void fault_freeze(struct daemon *daemon, duration length);
void fault_cut(host_set these, host_set those, duration length);
void fault_kill_redis(struct node *node, duration length);
void fault_refuse_writes(struct node *node, duration length);

void fault_promote(struct node *node);
void fault_evict(enum redis_key keys);
void fault_restore_in_place(void);
void fault_restart_from(const struct dataset *disk);
void fault_step_wall_clock(void);

/* What the primary held some time ago, for a restore. */
const struct dataset *random_backup(void);

/* The replica that Sentinel would choose, or any. NULL if none can be promoted. */
struct node *best_replica(void);
struct node *random_replica(void);

#endif
