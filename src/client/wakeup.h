/* Wakes the thread that polls, or the renewer. It calls neither, so every other part may use it. */
#ifndef CLIENT_WAKEUP_H
#define CLIENT_WAKEUP_H

#include "client/client.h"

/* Interrupts the driver. Needs no mutex, and is safe in a signal handler. */
void wake_driver(struct picket *client);

/*
 * Has the renewer look at the connection, or at locks and cleanups too. Free if it will by then
 * anyway. These need the mutex.
 */
void wake_renewer_by(struct picket *client, mono_time when);
void wake_to_tend_by(struct picket *client, mono_time when);

#endif
