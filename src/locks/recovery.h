/*
 * What the store does to the table: pausing it, replaying the log into it, writing it out again,
 * and keeping leases from ending while another daemon may have extended them.
 */
#ifndef LOCKS_RECOVERY_H
#define LOCKS_RECOVERY_H

#include "locks/changes.h"
#include "locks/locks.h"
#include "locks/revocations.h"

struct stored_lease {
    struct lease_view view;
    bool unconfirmed;
    struct text names[LEASE_NAMES_MAX];
    size_t name_count;
};

struct changes *locks_changes(struct locks *locks);
struct revocations *locks_revocations(struct locks *locks);

/* The bytes of names and labels in all leases. */
size_t locks_text_size(const struct locks *locks);

/* A paused table grants nothing, and its waits do not time out. */
void locks_set_paused(struct locks *locks, bool paused);

/* No lease whose end is after `horizon` expires, however late it gets. */
void locks_set_horizon(struct locks *locks, lease_time horizon);

/*
 * No lease, present or future, expires before its TTL has run from `start`. Zero lifts that. One
 * whose holder chose no TTL can be reclaimed with another daemon's default: `longest_ttl` at most.
 */
void locks_block_from(struct locks *locks, lease_time start, duration longest_ttl);

/* Every lease that was last renewed before `time` is unconfirmed. Zero takes that back. */
void locks_unconfirm_before(struct locks *locks, lease_time time);

/* Whether it is unconfirmed for a reason other than the time. */
bool locks_is_unconfirmed(const struct locks *locks, const struct lease *lease);

/*
 * Withdraws every uncommitted grant, and ends every wait as UNAVAILABLE: some now, and the rest in
 * locks_reap(), or before the table is next used. Pause the table first.
 */
void locks_abandon(struct locks *locks, lease_time now);

/* Forgets a bounded number of leases, with no events. Returns true once the table is empty. */
bool locks_discard(struct locks *locks);

/*
 * Adds a stored lease, or brings it up to date. If it had `keep`, its TTL starts once the table is
 * no longer paused. Returns false if it conflicts with a lease that is already there.
 */
bool locks_replay(struct locks *locks, const struct stored_lease *stored, struct origin *origin);

/* Removes the lease, if it is there, and fires `recalled`. */
void locks_replay_end(struct locks *locks, const struct lease_ending *ending);

/* A place in a walk over all leases. Walks start at zero and end when it is zero again. */
typedef uint64_t lease_cursor;

/* Visits a few leases, however many hold one name. It promises what table_scan() does. */
lease_cursor locks_walk(const struct locks *locks, lease_cursor cursor,
                        void (*visit)(void *context, struct lease *lease), void *context);

/* One step of a walk that makes every unconfirmed lease due at `now`, or confirms it if pinned. */
lease_cursor locks_give_up_unconfirmed(struct locks *locks, lease_cursor cursor, lease_time now);

#endif
