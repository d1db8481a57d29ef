/* A connection that puts discovery's questions to a server. */
#ifndef REDIS_CHANNEL_H
#define REDIS_CHANNEL_H

#include "redis/connection.h"
#include "redis/questions.h"

struct redis_channel;

/* The answer lasts until the channel's next question. */
typedef void answer_handler(struct redis_channel *channel, const struct answer *answer);

struct redis_channel {
    struct redis_connection connection; /* other commands may travel on it too */
    answer_handler *answered;
    struct inquiry inquiry;
};

/* Free it through its connection. */
void redis_channel_init(struct redis_channel *channel, const struct dialer *dialer,
                        answer_handler *answered, failure_handler *failed);

void redis_channel_open(struct redis_channel *channel, const struct endpoint *target,
                        bool is_sentinel);

/* One set at a time. `subject` is the primary's name for a Sentinel, and else the namespace's key.
 */
void redis_channel_ask(struct redis_channel *channel, unsigned questions, const char *subject);

#endif
