/* Replies as hiredis parses them. */
#ifndef REDIS_REPLY_H
#define REDIS_REPLY_H

#include <hiredis/hiredis.h>

#include "base/text.h"

/* As an expected type: whatever comes, even an error. */
#define REPLY_ANY 0

/* Empty unless the reply is a string. */
static inline struct text reply_text(const redisReply *reply)
{
    return reply->type == REDIS_REPLY_STRING ? (struct text){reply->str, reply->len} : TEXT("");
}

#endif
