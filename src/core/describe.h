/* Leases as JSON, for replies and for the audit file. */
#ifndef CORE_DESCRIBE_H
#define CORE_DESCRIBE_H

#include "base/buffer.h"
#include "core/account.h"
#include "core/history.h"
#include "locks/locks.h"

/* One description in the making. */
struct report {
    const struct account *reader; /* names that it may not use are left out; NULL sees all */
    const struct locks *locks;
    lease_time now;
    struct buffer *out;
    size_t size_max; /* it takes no further lease once it has about this much */
};

/* Stores the names of a lease and returns how many. */
size_t lease_names(const struct lease *lease, struct text names[LEASE_NAMES_MAX]);

/* Each adds its members to the object that is open. */
void describe_holder(const struct report *report, const struct lease *lease);
void describe_waiter(const struct report *report, const struct lease *lease);
void describe_past_lease(const struct report *report, const struct past_lease *lease);

/* Appends a whole audit record: of `event` "grant", or "end" if the lease has `ended`. */
void describe_event(struct buffer *out, const struct past_lease *lease, bool ended, wall_time time);

#endif
