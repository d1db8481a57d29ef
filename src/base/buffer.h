/*
 * A growable queue of bytes. A zeroed buffer is empty and ready.
 *
 * The client library uses it too, so it never aborts: when memory runs out the addition is dropped
 * and `failed` stays set until buffer_free().
 */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include "base/text.h"

struct buffer {
    char *data;
    size_t start; /* bytes before this are consumed */
    size_t end;
    size_t capacity;
    bool failed;
};

/* Returns room for `size` more bytes, or NULL. Add what was written there to `end`. */
char *buffer_reserve(struct buffer *buffer, size_t size);

static inline void buffer_add(struct buffer *buffer, struct text text)
{
    if (text.size == 0 ||
        (buffer->capacity - buffer->end < text.size && buffer_reserve(buffer, text.size) == NULL))
        return;
    memcpy(buffer->data + buffer->end, text.data, text.size);
    buffer->end += text.size;
}

void buffer_add_number(struct buffer *buffer, uint64_t number);
void buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static inline size_t buffer_size(const struct buffer *buffer)
{
    return buffer->end - buffer->start;
}

/* Valid until the buffer next changes. */
static inline struct text buffer_text(const struct buffer *buffer)
{
    return (struct text){buffer->data != NULL ? buffer->data + buffer->start : "",
                         buffer_size(buffer)};
}

void buffer_consume(struct buffer *buffer, size_t size);

/* Empties the buffer and keeps its memory. */
void buffer_clear(struct buffer *buffer);

/* Empties the buffer and gives its memory back. It stays usable. */
void buffer_free(struct buffer *buffer);

#endif
