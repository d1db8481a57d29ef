/* Finds the next request in a stream, as a line or as a RESP array, and splits it into words. */
#ifndef PROTOCOL_FRAME_H
#define PROTOCOL_FRAME_H

#include "protocol/words.h"

enum framing {
    FRAMING_LINE,
    FRAMING_RESP,
};

enum frame_state {
    FRAME_COMPLETE,
    FRAME_PARTIAL,
    FRAME_TOO_LONG, /* after these two, the start of the next request cannot be known */
    FRAME_BROKEN,
};

struct frame {
    enum framing framing;
    size_t size;       /* of a complete request, in bytes of input */
    struct text tag;   /* with its `@`; empty if there is none */
    const char *fault; /* why a request is broken, or why a complete one cannot be read */
    size_t word_count; /* zero for a blank line or an empty array */
    struct text words[REQUEST_WORDS_MAX];
    char scratch[REQUEST_SIZE_MAX];
};

/*
 * Reads one request of up to `size_max` bytes, at most REQUEST_SIZE_MAX, from input that is not
 * empty. The words point into `input` or `frame`.
 */
enum frame_state frame_read(struct frame *frame, struct text input, size_t size_max);

#endif
