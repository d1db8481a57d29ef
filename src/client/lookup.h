/* Finds a host's addresses on a thread of its own, since getaddrinfo() has no deadline. */
#ifndef CLIENT_LOOKUP_H
#define CLIENT_LOOKUP_H

#include "os/address.h"

#define ENDPOINTS_MAX 8

struct endpoints {
    size_t count;
    struct endpoint {
        struct sockaddr_storage address;
        socklen_t size;
    } each[ENDPOINTS_MAX];
};

struct lookup;

/* Returns NULL with errno set. */
struct lookup *lookup_start(const struct address *address);

/* Becomes readable when the look-up has ended. */
int lookup_descriptor(const struct lookup *lookup);

/* For a look-up that has ended. Returns NULL, or a static message. */
const char *lookup_result(struct lookup *lookup, struct endpoints *found);

/* Never waits: an unfinished look-up frees itself. Accepts NULL. */
void lookup_free(struct lookup *lookup);

#endif
