#include "client/notifier.h"

#include "client/hold.h"
#include "client/wakeup.h"
#include "os/clock.h"

#define START_RETRY_DELAY (10 * MILLISECOND)

static void dequeue(struct picket_lock *lock)
{
    if (lock->awaits_callback)
        TAILQ_REMOVE(&lock->client->losses, lock, among_losses);
    lock->awaits_callback = false;
}

static void *notify(void *argument)
{
    struct picket *client = argument;

    (void)pthread_mutex_lock(&client->mutex);
    while (!client->closing) {
        struct picket_lock *lock = TAILQ_FIRST(&client->losses);

        if (lock == NULL) {
            thread_wait(&client->notifier.wake, &client->mutex, FOREVER);
            continue;
        }
        dequeue(lock);
        client->notifying = lock;
        (void)pthread_mutex_unlock(&client->mutex);
        lock->on_loss(lock, lock->context);
        (void)pthread_mutex_lock(&client->mutex);
        client->notifying = NULL;
        (void)pthread_cond_broadcast(&client->notified);
    }
    (void)pthread_mutex_unlock(&client->mutex);
    return NULL;
}

void notifier_wake(struct picket *client)
{
    struct background_thread *notifier = &client->notifier;

    if (TAILQ_EMPTY(&client->losses) || client->closing)
        return;
    if (!notifier->started)
        notifier->started = thread_start(&notifier->thread, notify, client) == 0;
    if (notifier->started)
        (void)pthread_cond_signal(&notifier->wake);
    else
        wake_to_tend_by(client, clock_now() + START_RETRY_DELAY);
}

void notifier_add(struct picket_lock *lock)
{
    if (lock->on_loss == NULL || lock->awaits_callback)
        return;
    lock->awaits_callback = true;
    TAILQ_INSERT_TAIL(&lock->client->losses, lock, among_losses);
    notifier_wake(lock->client);
}

void notifier_forget(struct picket_lock *lock)
{
    struct picket *client = lock->client;

    dequeue(lock);
    if (client->notifying == lock && pthread_equal(pthread_self(), client->notifier.thread))
        client->notifying = NULL; /* a new lock may get this address before the callback ends */
    while (client->notifying == lock)
        thread_wait(&client->notified, &client->mutex, FOREVER);
}
