/* Many connections that send one kind of request as fast as they can, on a thread of their own. */
#ifndef SUPPORT_CROWD_H
#define SUPPORT_CROWD_H

#include "support/fixture.h"

struct crowd_options {
    int port;
    size_t connections;
    const char *request; /* each run of '#' becomes a number that no other request has */
    size_t each;         /* how many a connection sends; zero for no end */
    size_t depth;        /* how many of those may be unanswered; zero for all */
    bool deaf;           /* they never read */
};

struct crowd_count {
    size_t sent;
    size_t granted;  /* OK */
    size_t limited;  /* ERR LIMIT */
    size_t answered; /* those two, and all other replies */
    size_t closed;   /* connections, by the daemon */
};

struct crowd;

/* Returns once all are connected. They then start together. */
struct crowd *crowd_start(const struct crowd_options *options);
#define CROWD_START(to, count, ...)                                                                \
    crowd_start(                                                                                   \
        &(struct crowd_options){.port = (to), .connections = (count), .request = __VA_ARGS__})

struct crowd_count crowd_count(struct crowd *crowd);

/* Closes every connection. The count stays. */
void crowd_leave(struct crowd *crowd);

/* How many connections this process and a daemon can have. It raises the limit on descriptors. */
size_t crowd_capacity(void);

/* An ACQUIRE of 32 names of 512 bytes, and one of 32 short names that is always the same. */
const char *largest_acquire(const char *options);
const char *acquire_of_32_names(const char *options);

#endif
