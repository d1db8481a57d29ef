/*
 * The memory that all clients' requests and replies take together.
 *
 * While that is little, each client has its full allowance. Past a mark, each is held to an equal
 * share, though it may always have one request. So a crowd slows itself, and its requests wait in
 * its sockets. That cannot shrink what is already here, and one reply can be large: so past the
 * limit, clients with more than their part are closed, first the one that has been stuck longest.
 */
#ifndef FRONT_BUFFERS_H
#define FRONT_BUFFERS_H

#include <sys/queue.h>

#include "base/types.h"

/* One client's part. Zeroed, it is ready. */
struct buffer_use {
    TAILQ_ENTRY(buffer_use) link;
    size_t size;
};

struct buffers {
    TAILQ_HEAD(, buffer_use) users; /* those with a size, in the order of their last progress */
    size_t count;
    size_t total;
    size_t limit;
    size_t mark;
};

void buffers_init(struct buffers *buffers);
void buffers_set_limit(struct buffers *buffers, size_t limit);

void buffers_count(struct buffers *buffers, struct buffer_use *use, size_t size);
void buffers_note_progress(struct buffers *buffers, struct buffer_use *use);

/* Those that came first keep their larger shares for a while, so there is less for the rest. */
static inline size_t buffers_to_share(const struct buffers *buffers)
{
    return buffers->total < 2 * buffers->mark ? buffers->mark : buffers->mark / 4;
}

/* Whether a client that is owed this much may send another request. */
static inline bool buffers_have_room(const struct buffers *buffers, size_t owed)
{
    return buffers->total < buffers->mark || owed * buffers->count < buffers_to_share(buffers);
}

/* The same for a request that keeps or ends a lease, which may go further. */
bool buffers_have_room_for_holder(const struct buffers *buffers, size_t owed);

/* How much to read from a client at a time. */
size_t buffers_read_size(const struct buffers *buffers);

static inline bool buffers_overflow(const struct buffers *buffers)
{
    return buffers->total > buffers->limit;
}

/* While they overflow: looks at one client, and returns it if it should be closed. */
struct buffer_use *buffers_next_victim(struct buffers *buffers);

#endif
