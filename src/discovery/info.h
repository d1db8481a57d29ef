/* Reads the replies to INFO. */
#ifndef DISCOVERY_INFO_H
#define DISCOVERY_INFO_H

#include "store/messages.h"

/* The state of Redis's append-only file. */
enum append_log {
    APPEND_LOG_NONE,      /* switched off, or failing */
    APPEND_LOG_REWRITING, /* a rewrite is under way, is due or has failed */
    APPEND_LOG_SETTLED,
};

/* One field's value; empty if there is none. */
struct text info_field(struct text info, const char *name);

/* The same for a number; zero if there is none. */
uint64_t info_number(struct text info, const char *name);

bool info_says(struct text info, const char *name, const char *value);
bool info_is_primary(struct text info);

/* Each takes the section that it is named after. */
void info_read_server(struct text info, struct redis_node *node);
void info_read_replication(struct text info, struct redis_node *node);
void info_read_stats(struct text info, struct redis_node *node);
void info_read_memory(struct text info, struct redis_facts *facts);
enum append_log info_read_persistence(struct text info);

/* Takes the server section, for the product and its clock. */
void info_read_product(struct text info, struct redis_facts *facts);

/* Takes a primary's replication section, and lists its replicas without their ids. */
void info_read_replicas(struct text info, struct redis_facts *facts);

#endif
