/*
 * Which locks each thread will keep while it waits. A waiting request names them in `holding=`, and
 * the server finds deadlocks from that. All of it needs the client's mutex.
 */
#ifndef CLIENT_OWNERSHIP_H
#define CLIENT_OWNERSHIP_H

#include "client/hold.h"

/* Makes a granted lock the calling thread's, and no other's. */
void ownership_take(struct picket_lock *lock);
void ownership_drop(struct picket_lock *lock);

/* Adds `holding=` with the thread's renewed locks, newest first, and then `others`; or nothing. */
void ownership_write(const struct picket *client, struct buffer *request, const token *others,
                     size_t other_count);

#endif
