/* Audit records that wait for their commit. Zeroed, the queue is empty. */
#ifndef CORE_AUDIT_QUEUE_H
#define CORE_AUDIT_QUEUE_H

#include "base/buffer.h"
#include "core/history.h"
#include "store/host.h"

/* Takes one JSON object, without a newline. */
typedef void audit_writer(void *context, struct text record);

struct audit_queue {
    struct buffer records;
};

/* Adds the lease's grant, or its end if it has `ended`. */
void audit_queue_add(struct audit_queue *queue, const struct past_lease *lease, bool ended,
                     wall_time time, ticket commit);

void audit_queue_confirm(struct audit_queue *queue, ticket through, audit_writer *write,
                         void *context);

/* Drops the uncommitted grants, and their endings. Other endings await a later commit. */
void audit_queue_withdraw(struct audit_queue *queue);

void audit_queue_clear(struct audit_queue *queue);

#endif
