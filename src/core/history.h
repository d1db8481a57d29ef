/* The leases that ended most recently, in one ring of a fixed size. Adding allocates nothing. */
#ifndef CORE_HISTORY_H
#define CORE_HISTORY_H

#include "locks/lease.h"

/* The texts of one that is read back are valid until the next addition. */
struct past_lease {
    struct lease_view view; /* read back: token, kind, limit, slot, waited, since and the labels */
    enum lease_end reason;
    lease_time ended;
    const struct text *names;
    size_t name_count;
    bool token_only; /* only its token, a name and its ending are known; visits leave it out */
};

struct history;

/* `size` is a power of two, with room for the largest lease. */
#define HISTORY_SIZE_MIN 32768
struct history *history_new(size_t size);
void history_free(struct history *history);

void history_add(struct history *history, const struct past_lease *lease);

/* How the lease that held `name` under `wanted` ended, if it is remembered. Takes constant time. */
bool history_find(const struct history *history, struct text name, token wanted,
                  enum lease_end *reason);

/*
 * Visits the leases of `name`, newest first, until `visit` returns false. Returns how many
 * entries it looked at, those of other names included.
 */
size_t history_visit(const struct history *history, struct text name,
                     bool (*visit)(void *context, const struct past_lease *lease), void *context);

#endif
