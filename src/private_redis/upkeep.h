/*
 * Watches a private Redis that runs: notices a hang, and keeps its log within its disk.
 *
 * The log is rewritten sooner as free space shrinks. A rewrite needs room for a second copy of the
 * data, so maxmemory follows the disk too, and the store refuses new leases before that is reached.
 * A Redis that meets a full disk all the same exits. It is started again with its writes held and
 * the reserve emptied, and takes writes once it has rewritten its log and there is room.
 */
#ifndef PRIVATE_REDIS_UPKEEP_H
#define PRIVATE_REDIS_UPKEEP_H

#include <event2/event.h>

#include "os/address.h"

struct upkeep;

/* Each is called at most once for a Redis. */
struct upkeep_host {
    void *context;
    void (*loaded)(void *context);
    void (*hung)(void *context, duration silence);
};

struct upkeep *upkeep_new(struct event_base *base, int state_dir, const struct address *socket,
                          const struct upkeep_host *host);
void upkeep_free(struct upkeep *upkeep);

/* Call it just before each start. Returns whether that Redis must start with its writes held. */
bool upkeep_begin(struct upkeep *upkeep);
void upkeep_end(struct upkeep *upkeep);

/* Whether the latest Redis was seen to have loaded its log. */
bool upkeep_has_loaded(const struct upkeep *upkeep);

#endif
