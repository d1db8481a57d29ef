/* The commands behind discovery's questions, and how their replies become an answer. */
#ifndef REDIS_QUESTIONS_H
#define REDIS_QUESTIONS_H

#include "discovery/host.h"
#include "redis/reply.h"

/* One set of questions, while its replies come in. */
struct inquiry {
    struct answer answer;
    const struct redis_command *next; /* whose reply is due */
    unsigned slot;
};

struct redis_command {
    enum question question;
    int type; /* of its reply */

    /* For hiredis. Any %s is the primary's name for a Sentinel, and else the namespace's key. */
    const char *format;
    const char *(*read)(struct inquiry *inquiry, const redisReply *reply);
};

/* The command for `questions` that follows `previous`, or the first for NULL. NULL after the last.
 */
const struct redis_command *command_after(const struct redis_command *previous, unsigned questions);

void inquiry_begin(struct inquiry *inquiry, unsigned questions);

/* Takes the next reply. Returns NULL, or what is wrong with it. */
const char *inquiry_read(struct inquiry *inquiry, const redisReply *reply);

bool inquiry_is_complete(const struct inquiry *inquiry);

#endif
