/* Reads the replies to INFO, and addresses as Redis spells them. */
#ifndef REDIS_INFO_H
#define REDIS_INFO_H

#include "os/address.h"
#include "store/messages.h"

/* One field's value; empty if there is none. */
struct text info_field(struct text info, const char *name);

bool info_says(struct text info, const char *name, const char *value);
bool info_is_primary(struct text info);

/* Each takes the section that it is named after. */
void info_read_server(struct text info, struct redis_node *node);
void info_read_replication(struct text info, struct redis_node *node);
void info_read_stats(struct text info, struct redis_node *node);
void info_read_memory(struct text info, struct redis_facts *facts);

/* Takes a primary's replication section, and lists its replicas without their ids. */
void info_read_replicas(struct text info, struct redis_facts *facts);

/*
 * Reads host:port, where IPv6 has no brackets. An empty host leaves that of `address` in place.
 * Returns false, having changed nothing, if there is no telling where to connect.
 */
bool node_address_parse(struct address *address, struct text text);
bool node_address_set(struct address *address, struct text host, struct text port);

void node_address_format(const struct address *address, char text[ADDRESS_TEXT_MAX + 1]);

#endif
