/* Leases as JSON, for replies and for the audit file. */
#ifndef SERVICE_DESCRIBE_H
#define SERVICE_DESCRIBE_H

#include <jansson.h>

#include "service/access.h"
#include "service/history.h"

/* One description in the making. */
struct report {
    const struct account *reader; /* names that it may not use are left out; NULL sees all */
    lease_time now;
    size_t size; /* about how many bytes it has grown to */
};

/* As in LOST's reason. */
const char *lease_end_name(enum lease_end reason);
const char *store_state_name(enum store_state state);

/* Stores the names of a lease and returns how many. */
size_t lease_names(const struct lease *lease, struct text names[LEASE_NAMES_MAX]);

json_t *describe_holder(struct report *report, const struct lease *lease);
json_t *describe_waiter(struct report *report, const struct lease *lease);
json_t *describe_past_lease(struct report *report, const struct past_lease *lease);

/* An audit record: of `event` "grant", or "end" if the lease has `ended`. */
json_t *describe_event(const struct past_lease *lease, bool ended, wall_time time);

void describe_text(json_t *object, const char *key, struct text text);
void describe_number(json_t *object, const char *key, uint64_t number);

/* Appends `json` on one line, and drops the reference to it. */
void describe_dump(struct buffer *out, json_t *json);

#endif
