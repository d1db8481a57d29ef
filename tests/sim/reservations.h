/*
 * Pins and minimum holds: the two ways in which a lock stays taken beyond its holder's deadline.
 * Neither lengthens a grace period, so both last only as long as Redis or a leader has them.
 */
#ifndef SIM_RESERVATIONS_H
#define SIM_RESERVATIONS_H

#include "history.h"

/* No client asks for more. It is longer than any grace period. */
#define LONGEST_PIN (24 * SECOND)

/* An OK that its holder believes. */
void reservations_promised(struct grant *grant, const struct request *request,
                           const struct reply *reply, bool is_new);

/*
 * Takes every reply. A reservation that its client cannot know of must not last for hours, so
 * the history counts it as released once that connection has been served again.
 */
void reservations_follow_doubts(const struct request *request, const struct reply *reply);

/* Until when the lease is sure to live on its pin, and its lock to stay taken. Zero if it is not.
 */
true_time pinned_until(const struct grant *grant);
true_time reserved_until(const struct grant *grant);

/* For a RECLAIM to say, in whole milliseconds. */
duration what_remains(const struct reservation *reservation);

/* A grace period may have begun from an older table, and kept a reservation that had ended. */
bool may_be_back(const struct attempt *attempt);

#endif
