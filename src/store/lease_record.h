/* All of a lease but its token, starting with its name. Both stored formats spell it alike. */
#ifndef STORE_LEASE_RECORD_H
#define STORE_LEASE_RECORD_H

#include "base/buffer.h"
#include "locks/recovery.h"

/* Returns where its tail begins in `out`: at the separator before `ttl=`. */
size_t lease_record_write(struct buffer *out, const struct lease *lease, bool unconfirmed);

/*
 * Returns false unless `value`, and then the words of `tail`, make a valid lease. Its texts point
 * into those two.
 */
bool lease_record_read(token granted, struct text value, struct text tail,
                       struct stored_lease *stored);

#endif
