/* What the verbs about leases share: finding the lease that a request names, and who may change it.
 */
#ifndef SERVICE_LEASE_ACCESS_H
#define SERVICE_LEASE_ACCESS_H

#include "service/request.h"

struct origin *client_origin(struct client *client);

/* The lease that ACQUIRE or RECLAIM describes, as a request that does not wait. */
struct lock_request lock_request_of(const struct request *request);

/* The lease that holds the request's name under its token, or NULL. */
struct lease *lease_named(const struct request *request);

/* There is no such lease. Writes LOST and returns true, unless in grace it may still be held. */
bool answer_if_lost(const struct request *request);

/* In grace: records the end of that unknown lease, so that it cannot be reclaimed. */
void end_unknown(const struct request *request, enum lease_end reason);

/* Returns false, having written the error, unless this client may. */
bool may_change(const struct request *request, const struct lease *lease);

bool has_too_many_waits(const struct client *client);
void refuse_wait(const struct request *request);

#endif
