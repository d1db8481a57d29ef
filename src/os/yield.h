/*
 * Lets Redis or a client have this core for a moment, when they share a host with the daemon.
 *
 * A process that computes would take a whole time slice instead, again and again. So after one long
 * wait for the core there is no yielding for a while.
 */
#ifndef OS_YIELD_H
#define OS_YIELD_H

#include "base/types.h"

/* Zeroed, it is ready. */
struct yielder {
    mono_time resting_until;
};

/* Returns false, having done nothing, while the host is too busy for it. */
bool yield_briefly(struct yielder *yielder, mono_time now);

#endif
