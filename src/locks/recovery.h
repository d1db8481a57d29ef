/* What the store does to the table: pausing, loading, rewriting and emptying it. */
#ifndef LOCKS_RECOVERY_H
#define LOCKS_RECOVERY_H

#include "locks/changes.h"
#include "locks/locks.h"

struct stored_lease {
    struct lease_view view;
    struct text names[LEASE_NAMES_MAX];
    size_t name_count;
};

struct changes *locks_changes(struct locks *locks);

/* A paused table grants nothing, and its waits do not time out. */
void locks_set_paused(struct locks *locks, bool paused);

token locks_last_token(const struct locks *locks);
void locks_raise_last_token(struct locks *locks, token floor);

/* Ends every wait as UNAVAILABLE and withdraws every unconfirmed grant. Pause the table first. */
void locks_abandon(struct locks *locks, lease_time now);

/* Forgets a bounded number of leases, with no events. Returns true once the table is empty. */
bool locks_discard(struct locks *locks);

/*
 * Adds a stored lease; a repeat is ignored. If it was kept, its TTL starts now. It lasts as long as
 * was promised, but renews by no more than `max_ttl`. Returns false if it conflicts with a lease
 * that is already there.
 */
bool locks_restore(struct locks *locks, const struct stored_lease *stored, struct origin *origin,
                   duration max_ttl, lease_time now);

/* Marks a few leases as changed, so that they are written again. Scans as table_scan() does. */
table_cursor locks_rewrite(struct locks *locks, table_cursor cursor);

#endif
