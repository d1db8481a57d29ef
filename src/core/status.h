/* What every report has in common, and the description of one lock. */
#ifndef CORE_STATUS_H
#define CORE_STATUS_H

#include "core/backend.h"
#include "core/describe.h"
#include "core/engine.h"

#define STATUS_LEASES_MAX 100

/* What one request looks at, of a scan. */
#define SCAN_BUCKETS_MAX 4096
#define BUCKETS_PER_WORK 4

/* Opens the object that will answer `job`. */
struct report report_start(struct engine *engine, const struct job *job, lease_time now);

/* Makes it the job's result. Returns what its text has cost, in plain requests. */
size_t report_finish(const struct report *report, struct job *job);

void report_add_cursor(const struct report *report, table_cursor cursor);

/* Whether it should take no further lease. */
bool report_is_full(const struct report *report);

/* A scan may meet a lease just before the reaper does. */
bool is_overdue(const struct report *report, const struct lease *lease);

/* With up to `most` holders and as many waiters. `lock` is NULL for a free name. */
void describe_lock(const struct report *report, struct text name, const struct lock *lock,
                   size_t most);

/* Returns the cost. It changes nothing in the table, so an event may call it. */
size_t answer_watch(struct engine *engine, struct job *job, const struct lock *lock,
                    lease_time now);

#endif
