/*
 * JSON appended to a buffer as it is made. Building a tree first costs several times as much, and
 * audit records are on the hot path. jansson still encodes every user's text.
 *
 * A key is a constant that needs no escapes, or NULL for an element of an array.
 * Commas follow from the last byte written.
 */
#ifndef CORE_JSON_OUT_H
#define CORE_JSON_OUT_H

#include "base/buffer.h"

/* Opens the outermost object, whatever the buffer holds before it. */
void out_begin(struct buffer *out);

void out_object(struct buffer *out, const char *key);
void out_end_object(struct buffer *out);
void out_array(struct buffer *out, const char *key);
void out_end_array(struct buffer *out);

void out_text(struct buffer *out, const char *key, struct text text);
void out_number(struct buffer *out, const char *key, uint64_t number);
void out_true(struct buffer *out, const char *key);
void out_bool(struct buffer *out, const char *key, bool value);

/* For the program's own words, which need no escapes. */
void out_word(struct buffer *out, const char *key, struct text word);

#endif
