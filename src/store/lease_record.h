/* All of a lease but its token, starting with its name. Both stored formats spell it alike. */
#ifndef STORE_LEASE_RECORD_H
#define STORE_LEASE_RECORD_H

#include "base/buffer.h"
#include "locks/recovery.h"

void lease_record_write(struct buffer *out, const struct lease *lease, bool unconfirmed);

/* Returns false unless the record is a valid lease. Its texts point into `value`. */
bool lease_record_read(token granted, struct text value, struct stored_lease *stored);

#endif
