/*
 * A server keeps a lease only while the connection that asked for `keep` stays open. A client
 * leaves a silent or troubled connection to look for a better one, so each kept lock shares a
 * second descriptor of its connection, which holds it open until the lock is bound anew or ends.
 * All of it needs the client's mutex.
 */
#ifndef CLIENT_BINDING_H
#define CLIENT_BINDING_H

#include "client/client.h"

/* A share of the current connection. Returns NULL without memory or descriptors. */
struct binding *binding_share(struct picket *client);

/* Gives up the share in `*binding`, if there is one, and sets it to NULL. */
void binding_drop(struct picket *client, struct binding **binding);

#endif
