/* Audit records that wait for their commit. Zeroed, the queue is empty. */
#ifndef SERVICE_AUDIT_QUEUE_H
#define SERVICE_AUDIT_QUEUE_H

#include "service/history.h"
#include "service/service.h"

struct audit_queue {
    struct buffer records;
};

/* Adds the lease's grant, or its end if it has `ended`. */
void audit_queue_add(struct audit_queue *queue, const struct past_lease *lease, bool ended,
                     wall_time time, ticket commit);

void audit_queue_confirm(struct audit_queue *queue, ticket through,
                         const struct service_host *host);

/* Drops the unconfirmed grants, and their endings. Other endings await a later commit. */
void audit_queue_withdraw(struct audit_queue *queue);

void audit_queue_clear(struct audit_queue *queue);

#endif
