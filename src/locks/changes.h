/*
 * The changes that Redis has yet to confirm, in the order in which they were made:
 *
 *     confirmed <= sent <= made
 *
 * A change points at its lease rather than copying it, so a commit always writes the present
 * state. A lease's deletion comes before the grant that it made room for, so Redis never holds two
 * conflicting leases, wherever one commit ends and the next begins.
 */
#ifndef LOCKS_CHANGES_H
#define LOCKS_CHANGES_H

#include "locks/lease.h"

enum change_kind {
    CHANGE_NOTHING, /* a barrier, or superseded by a later change */
    CHANGE_WRITE,
    CHANGE_DELETE,
    CHANGE_EXPIRE, /* a deletion that no request asked for */
};

struct change {
    struct lease *lease; /* only to write */
    token token;
    enum change_kind kind;
};

struct changes {
    struct change *ring;
    size_t capacity; /* a power of two */
    uint64_t confirmed;
    uint64_t sent;
    uint64_t made;
    uint64_t rewound_at; /* what `made` was at the last rewind */
    size_t unsent_expiries;
    token confirmed_token; /* no grant above this has been reported to anyone */
};

void changes_note(struct changes *changes, struct lease *lease, enum change_kind kind);

/* A place that covers all changes so far, and at least one that is unsent. */
uint64_t changes_barrier(struct changes *changes);

static inline size_t changes_unsent(const struct changes *changes)
{
    return (size_t)(changes->made - changes->sent);
}

struct change *changes_at(const struct changes *changes, uint64_t place);

/* Marks the oldest unsent change as sent. */
const struct change *changes_take(struct changes *changes);

/* Redis has everything before `place`. Moves `confirmed` there as soon as that is safe. */
void changes_confirm(struct changes *changes, uint64_t place);

/* What was sent and not confirmed must be sent again. */
void changes_rewind(struct changes *changes);

/* Forgets them all. */
void changes_drop(struct changes *changes);

#endif
