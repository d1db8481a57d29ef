/*
 * This daemon: who it is, what it has seen, and how much of that has reached its disk. A `struct
 * node` is always the daemon; a Redis server is a "Redis node".
 *
 * A state file vouches for one daemon on one Redis. If the file is a copy, or the daemon has been
 * pointed at another Redis, it takes a new identity and keeps only what can make it more careful.
 * If it served on that other Redis, the leases that it granted may still be held, and no record of
 * this Redis shows them. So it owes a grace period, until it has seen one served out.
 *
 * Saving never holds anything up by itself. Whoever must not act before a fact is safe from a
 * power cut waits for it to appear in `durable`.
 */
#ifndef STORE_NODE_H
#define STORE_NODE_H

#include "store/head.h"
#include "store/state_file.h"

/* Another process that writes under this daemon's identity. */
struct twin {
    bool seen;
    process_id process;
    uint64_t progress;
    mono_time first_seen;
};

struct node {
    const struct store_options *options;
    const struct store_host *host;
    process_id process;
    bool upgraded; /* its state file was of format 1 */
    struct twin twin;
    struct position last_read;
    struct profile profile; /* read it through node_profile() */

    struct node_state state;
    struct node_state written; /* the last that was handed to the host */
    struct node_state durable;
    enum {
        SAVE_NONE,
        SAVE_CACHED,
        SAVE_DURABLE
    } saving;
    bool failing; /* the last save failed, or this one takes too long */
    mono_time saved_at;
    struct buffer content;
};

/* Keeps both pointers. Returns NULL, or what is wrong with the state file. */
const char *node_init(struct node *node, const struct store_options *options,
                      const struct store_host *host);
void node_free(struct node *node);

/* Call it with each read, before the rest. `next_epoch` is below no epoch that is yet to begin. */
void node_meet_redis(struct node *node, const struct redis_facts *facts, token next_epoch);

void node_learn_head(struct node *node, const struct head *head);
void node_learn_position(struct node *node, const struct position *position);

/* For a daemon that does not lead. Returns true if it has taken a new identity. */
bool node_shun_twin(struct node *node, const struct head *head, token own_epoch, mono_time now);

/* A holder has come in grace: the namespace has been in use, and this daemon may extend leases. */
void node_note_holder(struct node *node);
void node_set_out_to_serve(struct node *node, token term);
void node_set_majority(struct node *node, unsigned acks);

struct profile node_profile(const struct node *node);

/* Whether Redis has gone back behind what this daemon knows. */
bool node_knows_better(const struct node *node, const struct position *position);

/* Starts a save if one is due, or `at_once`. Returns when to call it next. */
mono_time node_tick(struct node *node, bool at_once, mono_time now);
void node_saved(struct node *node, bool saved);

/* Whether there is nothing left to save, or no hope of saving it. */
bool node_is_settled(const struct node *node);

#endif
