/*
 * DOCTOR: what in the set-up would cost a lock or a grace period. Any daemon answers for all, from
 * what it already knows: its last topology check, and the profiles that the others keep in Redis.
 * So it asks nobody, and still answers while Redis is down.
 */
#ifndef SERVICE_DOCTOR_H
#define SERVICE_DOCTOR_H

#include "store/store.h"

/* Appends the object. */
void doctor_report(const struct store *store, struct buffer *out, mono_time now);

#endif
