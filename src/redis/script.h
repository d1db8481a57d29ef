/* The one script, a compare-and-set over a namespace's two keys, and how a call is spelled. */
#ifndef REDIS_SCRIPT_H
#define REDIS_SCRIPT_H

#include "base/buffer.h"
#include "store/messages.h"

/* A call returns these bits. An inspection adds the five texts of the head, and then any entries.
 */
#define SCRIPT_APPLIED 1
#define SCRIPT_FULL 2
#define SCRIPT_HEAD_TEXTS 5

struct script {
    char *counter_key;
    char *state_key;
    struct buffer by_text;   /* EVAL and its arguments up to the keys, in RESP */
    struct buffer by_digest; /* the same for EVALSHA */
};

void script_init(struct script *script, const char *namespace);
void script_free(struct script *script);

/* Appends the command. `with_text` is for a Redis that might not know the script. */
void script_encode(const struct script *script, const struct store_call *call, bool with_text,
                   struct buffer *output);

#endif
