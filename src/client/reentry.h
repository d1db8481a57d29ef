/* Which names each thread holds. All of it needs the client's mutex. */
#ifndef CLIENT_REENTRY_H
#define CLIENT_REENTRY_H

#include "client/hold.h"

/* Indexes a lock's names as the calling thread's. Returns false without memory. */
bool reentry_add(struct picket_lock *lock);
void reentry_remove(struct picket_lock *lock);

/*
 * Sets `held` to the lock through which the thread already has all that `wanted` asks for, or to
 * NULL. Fails if the thread would be waiting for itself.
 */
enum picket_result reentry_find(const struct picket_lock *wanted, struct picket_lock **held);

#endif
