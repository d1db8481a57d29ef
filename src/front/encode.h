/* Spells a result as a line, or as RESP. */
#ifndef FRONT_ENCODE_H
#define FRONT_ENCODE_H

#include "core/request.h"
#include "protocol/frame.h"

/* None of these ends a line: the caller does, after any tag and the reply. */
void encode_result(struct buffer *out, enum framing framing, const struct result *result);

/* OK or PONG alone: in RESP, a simple string. */
void encode_word(struct buffer *out, enum framing framing, struct text word);

/* A bulk string of RESP. */
void encode_string(struct buffer *out, struct text string);

#endif
