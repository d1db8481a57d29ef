/* A connection of its own to the private Redis, for whoever looks after that. */
#ifndef REDIS_MONITOR_H
#define REDIS_MONITOR_H

#include <event2/event.h>

#include "os/address.h"

/* Sizes are in bytes. */
struct vitals {
    bool loading;
    bool rewriting;
    bool rewrite_failed; /* the last one */
    uint64_t log_size;
    uint64_t base_size; /* the part of the log that its last rewrite left */
    uint64_t data_size;
};

typedef void vitals_handler(void *context, const struct vitals *vitals);

struct monitor;

struct monitor *monitor_new(struct event_base *base, const struct address *socket,
                            vitals_handler *handler, void *context);
void monitor_free(struct monitor *monitor);

/* Connects if need be, and asks unless it is asking already. A failure only means no answer. */
void monitor_poll(struct monitor *monitor);
void monitor_hang_up(struct monitor *monitor);

/* For the handler to call. The next vitals show their effect. */
void monitor_rewrite_log(struct monitor *monitor);
void monitor_allow_scripts(struct monitor *monitor);
void monitor_configure(struct monitor *monitor, const char *setting, uint64_t value);

#endif
