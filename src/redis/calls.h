/* The store's calls and scans, on the connection to the primary. */
#ifndef REDIS_CALLS_H
#define REDIS_CALLS_H

#include "redis/channel.h"
#include "redis/script.h"

/* The way to the store. */
struct reporter {
    struct store *store;
    void (*reported)(void *context);
    void *context;
};

/* Call it for each report to the store. Returns the time to give with it. */
mono_time reporter_begin(const struct reporter *reporter);

/* The answer to a call, while the replies to its WAIT and INFO are still to come. */
struct pending_reply {
    struct call_reply reply;
    struct text texts[SCRIPT_HEAD_TEXTS + READ_ENTRIES_MAX];
    struct buffer bytes; /* of those texts */
    struct redis_facts facts;
};

struct calls {
    struct redis_channel channel; /* its owner sets it up, and asks discovery's questions on it */
    struct script script;
    const struct reporter *reporter;

    const struct primary *primary; /* NULL while Redis is down */
    bool script_sent;              /* in full, on this connection */
    unsigned digest_failures;      /* of EVALSHA, in a row */
    struct pending_reply pending;
};

void calls_init(struct calls *calls, const char *namespace, const struct reporter *reporter);
void calls_free(struct calls *calls);

/* Opens the connection, and queues what must precede any call. */
void calls_connect(struct calls *calls, const struct endpoint *target, unsigned database,
                   bool asking);

/* Calls and scans are sent only between these two. `primary` must last that long. */
void calls_begin(struct calls *calls, const struct primary *primary);
void calls_disconnect(struct calls *calls);

void calls_send(struct calls *calls, const struct store_call *call);
void calls_scan(struct calls *calls, uint64_t cursor);

#endif
