/* What one daemon keeps in its state directory, for one namespace. */
#ifndef STORE_STATE_FILE_H
#define STORE_STATE_FILE_H

#include "store/host.h"
#include "store/records.h"

struct node_state {
    daemon_id daemon;
    token led;           /* the last term in which it set out to serve, on this Redis */
    token term;          /* the latest that it knows of */
    struct version seen; /* the newest that it knows to have reached Redis */
    token newest_log;    /* the id of the newest log that it has seen */
    token last_token;
    struct time_limits limits;
    unsigned majority_acks; /* the replicas that a commit must reach, by the newest record seen */
    token owes;             /* as in struct member */
    token store_id;

    /* What it is about: the Redis as configured, that Redis's process, and the file itself. */
    uint64_t redis_key;
    uint64_t sentinel_key;
    uint64_t redis_process;
    struct file_identity file;
};

/* Appends exactly STATE_FILE_SIZE bytes. */
void state_file_write(struct buffer *out, const struct node_state *state);

/* Returns NULL, or what is wrong. Format 1 has none of the last three members. */
const char *state_file_read(struct text text, struct node_state *state, uint64_t *format);

#endif
