/* A short-lived connection beside a client's main one. It signs in, and never retries. */
#ifndef CLIENT_SIDE_H
#define CLIENT_SIDE_H

#include "client/answer.h"
#include "client/channel.h"

/* A zeroed one is closed. Open its channel, add requests to `requests`, and poll the channel. */
struct side {
    struct channel channel;
    struct buffer requests; /* they wait for AUTH's reply, lest they be served as anonymous */
    bool greeted;
    bool signed_in;
    size_t taken; /* the size of the line that was read last */
};

/* Sends what can be sent. `login` is the AUTH request, or empty. */
void side_flush(struct side *side, struct text login);

/* Reads the next tagged reply, which lasts until the next call. A refusal breaks the channel. */
bool side_read(struct side *side, struct answer *answer);

void side_close(struct side *side);

static inline bool side_is_closed(const struct side *side)
{
    return side->channel.state == CHANNEL_CLOSED;
}

#endif
