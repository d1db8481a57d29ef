/* The thread that looks after leases while the program is busy. All of it needs the mutex. */
#ifndef CLIENT_KEEPER_H
#define CLIENT_KEEPER_H

#include "client/client.h"

/* Starts it unless it runs. Returns 0 or an errno. */
int keeper_start(struct picket *client);

/* Has it look at the connection, or at locks and errands too. Free if it will by then anyway. */
void keeper_wake_by(struct picket *client, mono_time when);
void keeper_tend_by(struct picket *client, mono_time when);

#endif
