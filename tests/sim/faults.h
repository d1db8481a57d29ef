/* Everything that can go wrong, and how each thing comes right again. */
#ifndef SIM_FAULTS_H
#define SIM_FAULTS_H

#include "wires.h"

struct fault_setup {
    bool private_redis;
    bool syncs_every_write; /* and says so */
    bool varies_max_ttl;
    duration least_max_ttl;
};

void faults_begin(const struct fault_setup *setup);
bool faults_have_passed(void);

duration random_max_ttl(void);

/* The daemon that serves, or failing that any. */
struct daemon *likely_leader(void);

/* More often the leader than not. */
struct daemon *random_daemon(void);

/* Each of these passes after `length`, which may be FOREVER. */
void fault_kill(struct daemon *daemon, duration length);
void fault_stop(struct daemon *daemon, duration length);
void fault_crash_host(struct daemon *daemon, duration length);
void fault_lose_state(struct daemon *daemon, duration length);
void fault_fail_disk(struct daemon *daemon, duration length);
void fault_slow_disk(struct daemon *daemon, duration length);
void fault_kill_redis(struct node *node, duration length);
void fault_stop_redis(struct node *node, duration length);
void fault_slow_redis(struct node *node, duration length);
void fault_refuse_writes(struct node *node, duration length);
void fault_fill_redis(struct node *node, duration length);

void fault_trouble_wires(struct daemon *daemon, enum wire_trouble trouble, duration length);
void fault_reset_wires(struct daemon *daemon);

/* These two can be ended sooner, by what they return. That may be NULL. */
struct recovery *fault_freeze(struct daemon *daemon, duration length);
struct recovery *fault_cut(host_set these, host_set those, duration length);
void fault_end(struct recovery *recovery);

/* Leaves it so little room that Picket's own data may use that up. */
void fault_squeeze_redis(struct node *node, duration length);

/* Copies every state directory and Redis's data, for the next two to put back. */
void fault_take_backup(void);

/* It starts in a new directory, from any daemon's copy; a private Redis's data comes with that. */
void fault_start_from_copy(struct daemon *daemon, duration length);

/* Every state file, and Redis, go back in place. */
void fault_revert_everything(void);

/* Every daemon is restarted on another Redis, or on the one that it came from. */
void fault_move(void);

void fault_trouble_driver(void);
void fault_drop_connections(struct node *node);
void fault_promote(struct node *node);
void fault_evict(enum redis_key keys);
void fault_damage_log(void);
void fault_restore_in_place(const struct dataset *data);
void fault_restart_from(const struct dataset *disk);
void fault_step_wall_clock(void);

/* What the primary held some time ago, for a restore. */
const struct dataset *random_backup(void);

/* The replica that Sentinel would choose, or any. NULL if none can be promoted. */
struct node *best_replica(void);
struct node *random_replica(void);

#endif
