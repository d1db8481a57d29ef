/*
 * Shares out limits.memory. Of what is left after the programs themselves, in sixteenths:
 *
 *     11   leases, waits and connections, with the private Redis's copy of the leases
 *      2   requests that are being read or carried out, and replies that are unsent
 *      1   holes in the heap, and what a renewal adds to a lease
 *      2   never planned for: one pass's work, a table that doubles, a log that is being loaded
 *
 * The daemon's own use is measured, not summed up from parts, so nothing can be forgotten. Redis's
 * is reckoned from the leases, since it has to be there for the log's worst moment, not this one.
 * Buffers have a share of their own, so a client that does not read costs nobody a grant.
 */
#ifndef SERVICE_MEMORY_BUDGET_H
#define SERVICE_MEMORY_BUDGET_H

#include "core/backend.h"

struct memory_budget_facts {
    size_t limit; /* zero for none */
    size_t allocated;
    size_t occupied; /* with the holes between allocations */
    size_t buffered; /* the part of `allocated` that has the buffers' share */
    size_t stored;   /* what the private Redis would hold after a compaction; else zero */
};

struct memory_budget {
    enum memory_level level;
    size_t used;      /* toward `available` */
    size_t available; /* for leases, waits and connections */
    size_t for_buffers;
    bool frugal; /* the private Redis has no room for a log of the usual length */
};

struct memory_budget memory_budget_review(const struct memory_budget_facts *facts);

#endif
