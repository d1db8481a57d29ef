#include "client/ownership.h"

/* The most tokens that a server takes in one request. */
#define HOLDING_MAX 256

void ownership_take(struct picket_lock *lock)
{
    ownership_drop(lock);
    lock->thread = thread_serial();
    LIST_INSERT_HEAD(&lock->client->owned[lock->thread % THREAD_BUCKETS], lock, among_owned);
}

void ownership_drop(struct picket_lock *lock)
{
    if (lock->thread != 0)
        LIST_REMOVE(lock, among_owned);
    lock->thread = 0;
}

static void add_token(struct buffer *request, token fence, size_t *count)
{
    buffer_add(request, (*count)++ == 0 ? TEXT(" holding=") : TEXT(","));
    buffer_add_number(request, fence);
}

void ownership_write(const struct picket *client, struct buffer *request, const token *others,
                     size_t other_count)
{
    uint64_t thread = thread_serial();
    size_t count = 0;

    /* A lease that nothing renews runs out, which ends any cycle through it. */
    for (const struct picket_lock *lock = LIST_FIRST(&client->owned[thread % THREAD_BUCKETS]);
         lock != NULL && count < HOLDING_MAX; lock = LIST_NEXT(lock, among_owned)) {
        if (lock->thread == thread && lock->has_watchdog && lock->loss == NULL)
            add_token(request, lock->token, &count);
    }
    for (size_t i = 0; i < other_count && count < HOLDING_MAX; i++)
        add_token(request, others[i], &count);
}
