/* What the server says about one lease among a lock's holders. */
#ifndef CLI_HOLDERS_H
#define CLI_HOLDERS_H

#include <jansson.h>
#include <picket.h>

/* The lease's entry in a reply to STATUS or WATCH, or NULL. Those list only the oldest holders. */
json_t *holder_in(const json_t *status, picket_token fence);

/* Asks for STATUS, to json_decref(). Returns NULL after a failure. */
json_t *holders_ask(struct picket *client, const char *name, int64_t timeout_ms);

/* True if the server confirms that the lease, revoked or not, no longer blocks the lock. */
bool holder_is_gone(struct picket *client, const char *name, picket_token fence,
                    int64_t timeout_ms);

#endif
