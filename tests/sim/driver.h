/* A model of a daemon's connection to Redis, with the ways in which that can go wrong. */
#ifndef SIM_DRIVER_H
#define SIM_DRIVER_H

#include "topology.h"

struct daemon;
struct message;

enum driver_trouble {
    TROUBLE_NONE,
    TROUBLE_DELAY,      /* the next write is held up on its way, perhaps past the timeout */
    TROUBLE_DUPLICATE,  /* the next write arrives again later */
    TROUBLE_LOST_REPLY, /* the next write lands, and the connection breaks */
};

struct driver {
    struct daemon *daemon;
    struct node *node;     /* NULL while it is down */
    unsigned connections;  /* the node's, when this one was made */
    uint64_t write_offset; /* what WAIT waits for */
    true_time breaks_at;

    struct message *oldest;
    struct message *unanswered; /* the first that Redis has not finished */
    struct message *newest;
    struct topology topology;
    enum driver_trouble trouble;

    struct timer at_redis;
    struct timer at_daemon;
};

struct store_driver driver_open(struct driver *driver, struct daemon *daemon);

/* What was on its way to Redis may still arrive. */
void driver_close(struct driver *driver);

/* Looks again at whatever was held up. */
void driver_nudge(struct driver *driver);

#endif
