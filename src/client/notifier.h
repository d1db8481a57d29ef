/* Runs loss callbacks, on a thread that starts with the first. All of it needs the mutex. */
#ifndef CLIENT_NOTIFIER_H
#define CLIENT_NOTIFIER_H

#include "client/client.h"

void notifier_add(struct picket_lock *lock);

/* Sees that queued callbacks run. If no thread can be started, the renewer tries again shortly. */
void notifier_wake(struct picket *client);

/* Afterwards the lock's callback will not start, and is not running on any other thread. */
void notifier_forget(struct picket_lock *lock);

#endif
