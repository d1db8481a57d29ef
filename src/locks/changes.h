/*
 * The changes that Redis has yet to confirm, in the order in which they were made:
 *
 *     confirmed <= sent <= made
 *
 * A change points at its lease rather than copying it, so a commit always writes the present
 * state. A lease's end comes before the grant that it made room for, so the log never holds two
 * conflicting leases, wherever one commit ends and the next begins.
 */
#ifndef LOCKS_CHANGES_H
#define LOCKS_CHANGES_H

#include "locks/lease.h"

/* With neither pointer set it is a barrier, or was superseded by a later change. */
struct change {
    struct lease *lease;         /* to write */
    struct lease_ending *ending; /* the change's own copy */
    token token;
    uint32_t weight; /* how many plain changes take as much room in a commit */
    bool in_bulk;    /* it is a small part of a large event */
};

struct changes {
    struct change *ring;
    size_t capacity; /* a power of two */
    uint64_t confirmed;
    uint64_t sent;
    uint64_t made;
    uint64_t rewound_at; /* what `made` was at the last rewind */
    size_t unsent_weight;
    size_t unsent_bulk;    /* the part of that which is in bulk */
    token confirmed_token; /* no grant above this has been reported to anyone */
};

void changes_note(struct changes *changes, struct lease *lease);

/* `lease` is NULL if the table did not have it. */
void changes_note_end(struct changes *changes, struct lease *lease,
                      const struct lease_ending *ending, bool in_bulk);

/* Counts the change that was just noted as part of a large event, such as a mass expiry. */
void changes_mark_bulk(struct changes *changes, struct lease *lease);

/* Whether a large event may go on, or should wait for Redis: every reply queues behind it. */
bool changes_have_room(const struct changes *changes);

/* A place that covers all changes so far, and at least one that is unsent. */
uint64_t changes_barrier(struct changes *changes);

static inline size_t changes_unsent(const struct changes *changes)
{
    return (size_t)(changes->made - changes->sent);
}

/* Whether a change to the lease has yet to be sent. */
bool changes_will_send(const struct changes *changes, const struct lease *lease);

/* Whether no client has been told of the lease. */
bool changes_is_new_grant(const struct changes *changes, const struct lease *lease);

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
