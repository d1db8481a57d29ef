/* A TCP proxy on loopback that misbehaves on request. It runs on a thread of its own. */
#ifndef SUPPORT_PROXY_H
#define SUPPORT_PROXY_H

#include "support/fixture.h"

enum proxy_direction {
    PROXY_REQUESTS = 1, /* from the client to the target */
    PROXY_REPLIES = 2,
    PROXY_BOTH = PROXY_REQUESTS | PROXY_REPLIES,
};

struct proxy;

struct proxy *proxy_start(int target_port);

int proxy_port(const struct proxy *proxy);
const char *proxy_address(const struct proxy *proxy); /* 127.0.0.1:port */

/* New connections go to another port, as when a host name moves. Open ones stay. */
void proxy_retarget(struct proxy *proxy, int target_port);

/* Closes the open connections, with whatever they hold. New ones are served. */
void proxy_disconnect(struct proxy *proxy);

/* Closes the open connections, and each new one at once, until proxy_heal(). */
void proxy_cut(struct proxy *proxy);

/*
 * Lets nothing through, not even a close, until proxy_heal(). The bytes then arrive late, as TCP's
 * would after a partition. To lose them, call proxy_disconnect() first.
 */
void proxy_black_hole(struct proxy *proxy, enum proxy_direction direction);

/* Holds each byte that arrives from now on for this long. */
void proxy_delay(struct proxy *proxy, enum proxy_direction direction, duration delay);

/* Ends cuts, black holes and delays. */
void proxy_heal(struct proxy *proxy);

/* The bytes that are held back now, and the connections accepted so far. */
size_t proxy_held(struct proxy *proxy, enum proxy_direction direction);
size_t proxy_accepted(struct proxy *proxy);

#endif
