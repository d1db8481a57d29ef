/*
 * Waits that want no lock: for a lease to be lost, or for a name's holders to change.
 *
 * The watches of one lease or name share a subject. An event makes the subject due in one step,
 * however many they are, and they are then settled to a budget.
 */
#ifndef LOCKS_WATCHES_H
#define LOCKS_WATCHES_H

#include "locks/internal.h"

struct watches *watches_new(void);

/* Settle every watch first. */
void watches_free(struct watches *watches);

struct wait *watch_lease(struct locks *locks, struct lease *lease, lease_time until, void *handle);
struct wait *watch_name(struct locks *locks, struct text name, uint64_t version, lease_time until,
                        void *handle);

void watches_note_loss(struct locks *locks, struct lease *lease, enum lease_end reason,
                       lease_time now);
void watches_note_change(struct locks *locks, const struct lock *lock);

bool watches_are_due(const struct watches *watches);
void watches_settle_due(struct locks *locks, lease_time now);

/* The lease that it watches, unless that is lost or it watches a name. */
struct lease *watch_subject(const struct wait *wait);

/* Has it settled as soon as its lease is lost, ahead of any crowd. */
void watch_put_first(struct wait *wait);

/*
 * Ends a watch: with `verdict` if that is UNAVAILABLE or its lease is not lost, and otherwise with
 * what it was waiting to hear. Returns the work done.
 */
long watch_settle(struct locks *locks, struct wait *wait, enum verdict verdict, lease_time now);

#endif
