/* Opens a connection without blocking: looks the name up, and tries each address in turn. */
#ifndef OS_CONNECTOR_H
#define OS_CONNECTOR_H

#include "os/resolver.h"

/* For each address. Short, because the next attempt may find the server back. */
#define CONNECT_TIME (600 * MILLISECOND)

enum connect_outcome {
    CONNECT_DONE,
    CONNECT_UNRESOLVED,
    CONNECT_REFUSED, /* at every address, the host answered that nothing listens */
    CONNECT_FAILED,
};

struct connect_result {
    enum connect_outcome outcome;
    int fd;              /* if DONE: the callee's to close; non-blocking, with TCP_NODELAY */
    struct address peer; /* if DONE: numeric */
    const char *error;   /* otherwise */
};

struct connector;

/* Called only from the loop, and may start another attempt. */
typedef void connector_callback(void *context, const struct connect_result *result);

/* The resolver must outlive it. */
struct connector *connector_new(struct event_base *base, struct resolver *resolver,
                                connector_callback *callback, void *context);
void connector_free(struct connector *connector);

/* Gives up any earlier attempt. It ends in one call back, unless it is given up too. */
void connector_start(struct connector *connector, const struct address *target);

/* The same for an address as text. One that makes no sense is CONNECT_UNRESOLVED. */
void connector_start_text(struct connector *connector, const char *target);

void connector_give_up(struct connector *connector);

#endif
