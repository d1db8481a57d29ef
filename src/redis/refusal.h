/* Redis's error replies: what each means for the link, and what to tell an operator. */
#ifndef REDIS_REFUSAL_H
#define REDIS_REFUSAL_H

#include "redis/stream.h"

/* What an operator can do about an error reply; NULL if the reply says all that is known. */
const char *refusal_cure(const char *error, bool from_sentinel);

/* Writes the cure and the reply itself, without any arguments that it echoes. */
void refusal_explain(char why[REASON_MAX], const char *error, bool from_sentinel);

enum redirect {
    REDIRECT_NONE,
    REDIRECT_MOVED, /* the slot has another owner */
    REDIRECT_ASK,   /* the keys have gone ahead of their slot */
};

/* `target` is the node that gave the reply. After a redirection, it is the node to ask. */
enum redirect refusal_redirect(const char *error, struct address *target);

#endif
