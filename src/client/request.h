/* Spells requests. The arguments have been checked. */
#ifndef CLIENT_REQUEST_H
#define CLIENT_REQUEST_H

#include <picket.h>

#include "base/buffer.h"

/* Empties `out` and writes the verb, then the name unless it is NULL, then a token unless zero. */
void request_start(struct buffer *out, const char *verb, const char *name, token fence);

/* Each adds ` key=value`, unless the value is NULL, empty or zero. */
void request_add_text(struct buffer *out, const char *key, const char *value);
void request_add_number(struct buffer *out, const char *key, uint64_t value);
void request_add_ms(struct buffer *out, const char *key, int64_t ms);

/* A whole RENEW. */
void request_renewal(struct buffer *out, const char *name, token fence,
                     const struct picket_renew_options *options, int64_t keep_ms);

#endif
