/* What enclosing runs hold, as they tell their commands through the environment. */
#ifndef CLI_HOLDINGS_H
#define CLI_HOLDINGS_H

#include "cli/options.h"

struct grant {
    picket_token token;
    int slot; /* -1 unless a semaphore */
};

struct holding {
    struct grant grant;
    bool shared;
};

/* Finds the innermost claim to hold `name`. Only the server knows whether it is still true. */
bool holdings_find(const char *name, struct holding *holding);

/* Stores their tokens, innermost first, and returns how many. */
size_t holdings_tokens(picket_token *tokens, size_t capacity);

/* Sets PICKET_LOCK, PICKET_TOKEN, PICKET_SLOT and PICKET_HELD, and the server's settings. */
void holdings_export(const struct options *options, struct grant grant);

#endif
