/*
 * Frees leases that their callers have stopped waiting for. A cleanup that runs out of time or
 * memory leaves its lease to the TTL. All of it needs the mutex; driver_hand_over() sends.
 */
#ifndef CLIENT_CLEANUP_H
#define CLIENT_CLEANUP_H

#include "client/client.h"

void cleanup_release(struct picket *client, const char *name, token fence, mono_time until);

/* Ends the `keep` of a lease that the program has left to its TTL. */
void cleanup_unbind(struct picket *client, const char *name, token fence);

/* Takes over an ACQUIRE that was given up, finds out if it was granted, and if so releases. */
void cleanup_undo_acquire(struct picket *client, const char *name, struct call *call,
                          mono_time until);

/* Drops those that are out of time. Returns when the next one is. */
mono_time cleanups_tend(struct picket *client, mono_time now);

void cleanups_drop(struct picket *client);

#endif
