/*
 * Runs all the connections, of clients and of links, through each pass of the loop.
 *
 * An event goes to the code for its connection's phase. After the service's tick, pool_flush()
 * writes to each connection that the service woke, and closes those whose deadlines have come.
 * New connections enter through server/admission.h.
 *
 * A pass spends only a few milliseconds on events and on writes, and leaves the rest in two lanes.
 * A connection with a request or two to be read is brief, and any other is bulky. Each lane gets
 * its time in every pass, so a holder's renewal never waits for a crowd that floods or leaves.
 */
#ifndef SERVER_POOL_H
#define SERVER_POOL_H

#include "server/connection.h"

void pool_init(struct pool *pool, struct event_base *base, struct service *service);

/* Closes them all, whatever they are owed. */
void pool_close(struct pool *pool);

/* Handles some of the events that were put off. Call it before the service's tick. */
void pool_catch_up(struct pool *pool);

/* Writes to the woken, and closes the overdue. Returns true if the service may have more to do. */
bool pool_flush(struct pool *pool, mono_time now);

/* When either next has work. */
mono_time pool_next_deadline(const struct pool *pool);

/* Before an exit: closes those that the service does not have, once they are owed nothing. Returns
 * when to call it again. */
mono_time pool_hurry(struct pool *pool, mono_time now);

#endif
