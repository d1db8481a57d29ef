/* Turns the lock table's verdicts into replies, at once or when a wait ends. */
#ifndef SERVICE_WAITS_H
#define SERVICE_WAITS_H

#include "service/reply.h"

#define CLIENT_WAITS_MAX 10000

/* Writes the reply to an ACQUIRE, or to a CHECK if `is_watch`, for any verdict but QUEUED. */
void answer_refusal(struct reply *reply, const struct outcome *outcome, lease_time now);
void answer_outcome(struct reply *reply, const struct outcome *outcome, lease_time now);

/* `OK token ttl_ms=`, with room for more fields. */
void answer_lease(struct reply *reply, const struct lease *lease, unsigned more, lease_time now);

/* The lock table's `settled` event. */
void wait_settled(void *context, void *handle, const struct outcome *outcome, lease_time now);

/* Ends all of a client's waits, or those that match. */
void waits_interrupt(struct client *client, enum interruption why);
void waits_interrupt_if(struct client *client,
                        bool (*matches)(const struct reply *reply, const void *context),
                        const void *context, enum interruption why);

#endif
