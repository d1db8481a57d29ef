/*
 * JSON appended to a buffer as it is made. Building a tree first costs several times as much, and
 * audit records are on the hot path. jansson still encodes every user's text.
 *
 * A key is a constant that needs no escapes, or NULL for an element of an array.
 * Commas follow from the last byte written. Most of this is inline so that keys, whose sizes are
 * then known, are copied without a call.
 */
#ifndef CORE_JSON_OUT_H
#define CORE_JSON_OUT_H

#include "base/buffer.h"
#include "base/memory.h"

#define OUT_INLINE static inline __attribute__((always_inline))

bool out_is_plain(struct text text);
void out_escaped(struct buffer *out, struct text text);

/* Writes the key, and returns room for a value of `size` bytes, which it counts as written. */
OUT_INLINE char *out_key(struct buffer *out, const char *key, size_t size)
{
    size_t key_size = key != NULL ? strlen(key) : 0;
    size_t most = sizeof ",\"\":" + key_size + size;

    if (out->failed || (out->capacity - out->end < most && buffer_reserve(out, most) == NULL))
        out_of_memory();

    char *next = out->data + out->end;

    if (next[-1] != '{' && next[-1] != '[')
        *next++ = ',';
    if (key != NULL) {
        *next++ = '"';
        next = mempcpy(next, key, key_size);
        *next++ = '"';
        *next++ = ':';
    }
    out->end = (size_t)(next - out->data) + size;
    return next;
}

/* Opens the outermost object, whatever the buffer holds before it. */
OUT_INLINE void out_begin(struct buffer *out)
{
    buffer_add(out, TEXT("{"));
}

OUT_INLINE void out_object(struct buffer *out, const char *key)
{
    *out_key(out, key, 1) = '{';
}

OUT_INLINE void out_end_object(struct buffer *out)
{
    buffer_add(out, TEXT("}"));
    if (out->failed)
        out_of_memory();
}

OUT_INLINE void out_array(struct buffer *out, const char *key)
{
    *out_key(out, key, 1) = '[';
}

OUT_INLINE void out_end_array(struct buffer *out)
{
    buffer_add(out, TEXT("]"));
}

/* For the program's own words, which need no escapes. */
OUT_INLINE void out_word(struct buffer *out, const char *key, struct text word)
{
    char *room = out_key(out, key, word.size + 2);

    room[0] = '"';
    if (word.size > 0)
        memcpy(room + 1, word.data, word.size);
    room[word.size + 1] = '"';
}

OUT_INLINE void out_text(struct buffer *out, const char *key, struct text text)
{
    if (out_is_plain(text)) {
        out_word(out, key, text);
    } else {
        (void)out_key(out, key, 0);
        out_escaped(out, text);
    }
}

OUT_INLINE void out_number(struct buffer *out, const char *key, uint64_t number)
{
    if (number < 10) {
        *out_key(out, key, 1) = (char)('0' + number);
    } else {
        (void)out_key(out, key, 0);
        buffer_add_number(out, number);
    }
}

OUT_INLINE void out_bool(struct buffer *out, const char *key, bool value)
{
    (void)out_key(out, key, 0);
    buffer_add(out, value ? TEXT("true") : TEXT("false"));
}

OUT_INLINE void out_true(struct buffer *out, const char *key)
{
    out_bool(out, key, true);
}

#endif
