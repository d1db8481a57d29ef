/* Fixed limits on a request, shared by the protocol, the lock table and stored records. */
#ifndef BASE_LIMITS_H
#define BASE_LIMITS_H

#include "base/types.h"

#define LOCK_NAME_MAX 512
#define LEASE_NAMES_MAX 32
#define OWNER_MAX 128
#define REQUEST_ID_MIN 16
#define REQUEST_ID_MAX 64
#define SEMAPHORE_LIMIT_MAX 10000
#define USER_NAME_MAX 64

/* The most that one read of a connection hands over. */
#define CLIENT_READ_MAX 16384

/* The longest text form of a client's or a daemon's address. */
#define ADDRESS_TEXT_MAX 270

/* The ceiling on lease.max_ttl, and on every other duration. */
#define TTL_MAX (HOUR * 24 * 30)
#define DURATION_MAX (HOUR * 24 * 365)

#endif
