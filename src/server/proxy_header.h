/*
 * The PROXY header, by which a load balancer says whose connection it passes on: a line of text in
 * version 1, and binary in version 2. Nothing here does I/O.
 */
#ifndef SERVER_PROXY_HEADER_H
#define SERVER_PROXY_HEADER_H

#include "base/limits.h"
#include "base/text.h"

/* Version 2 allows 64 KiB of extensions, but balancers send a few hundred bytes at most. */
#define PROXY_HEADER_MAX 4096

enum proxy_header_state {
    PROXY_HEADER_ABSENT,
    PROXY_HEADER_UNDECIDED, /* too few bytes to tell whether there is one */
    PROXY_HEADER_PARTIAL,
    PROXY_HEADER_BROKEN,
    PROXY_HEADER_COMPLETE,
};

struct proxy_header {
    size_t size;
    char client[ADDRESS_TEXT_MAX]; /* empty if it names no TCP client, as in a health check */
    const char *fault;             /* static; only if BROKEN */
};

/* `input` is the start of a connection. PROXY_HEADER_MAX bytes are always enough to decide. */
enum proxy_header_state proxy_header_read(struct proxy_header *header, struct text input);

#endif
