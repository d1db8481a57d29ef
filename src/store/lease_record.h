/* A lease as a field of the state hash. The field is its token; the value starts with its name. */
#ifndef STORE_LEASE_RECORD_H
#define STORE_LEASE_RECORD_H

#include "base/buffer.h"
#include "locks/recovery.h"

void lease_record_write(struct buffer *out, const struct lease *lease);

/* Returns false unless the record is a valid lease. Its texts point into `value`. */
bool lease_record_read(token field, struct text value, struct stored_lease *stored);

#endif
