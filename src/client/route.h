/* Which server to try next, and when. */
#ifndef CLIENT_ROUTE_H
#define CLIENT_ROUTE_H

#include "os/address.h"

#define SERVERS_MAX 64

struct route_entry {
    struct address address;
    size_t turn; /* which of its host's addresses to try first */
};

struct route {
    struct route_entry *servers;
    size_t count;
    size_t index;
    struct route_entry leader; /* as a standby named it */
    bool redirected;
    size_t failures; /* since a request was last served */
    size_t pauses;
    size_t silences; /* since any server was last heard */
    size_t refusals; /* since a server last accepted this client */
};

/* Reads a list separated by commas. Returns false, having recorded the failure. */
bool route_parse(struct route *route, const char *list);
void route_free(struct route *route);

struct route_entry *route_current(struct route *route);

/* True if leaving the current server would lead to a different one. */
bool route_has_choice(const struct route *route);

/* Leaves the current server for `leader`, or for the next if that is NULL. Returns the pause. */
duration route_move_on(struct route *route, const struct address *leader);

/* A random pause, which grows until route_served(). */
duration route_pause(struct route *route);
void route_served(struct route *route);

#endif
