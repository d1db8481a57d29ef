/* The thread that looks after leases while the program is busy. All of it needs the mutex. */
#ifndef CLIENT_RENEWER_H
#define CLIENT_RENEWER_H

#include "client/client.h"

/* Starts it unless it runs. Returns 0 or an errno. */
int renewer_start(struct picket *client);

#endif
