/* The load generator's requests and replies, in each dialect. */
#ifndef BENCH_EXCHANGE_H
#define BENCH_EXCHANGE_H

#include "base/buffer.h"

#define BLANKS_MAX 8

/* A request that is built once, with blanks to fill in. */
struct form {
    struct buffer bytes;
    struct blank {
        size_t offset;
        size_t size;
        bool is_token;
    } blanks[BLANKS_MAX];
    size_t blank_count;
};

struct answer {
    enum {
        ANSWER_OK,
        ANSWER_PUSH,
        ANSWER_ERROR
    } kind;
    uint64_t number; /* the token, or Redis's integer; else zero */
};

/* Free `bytes` when done. */
struct form form_make(const char *words, bool resp);
void form_fill(const struct form *form, struct buffer *out, uint64_t number, token fence);

/* Returns the size of the first reply in `input`, or zero if it is not all there. */
size_t answer_read(struct text input, bool resp, struct answer *answer);

#endif
