#include "base/buffer.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define FIRST_CAPACITY 128

char *buffer_reserve(struct buffer *buffer, size_t size)
{
    size_t used = buffer_size(buffer);

    /* Moving no more than was consumed keeps the cost per byte constant. */
    if (buffer->capacity - buffer->end < size && buffer->start > 0 && buffer->start >= used) {
        memmove(buffer->data, buffer->data + buffer->start, used);
        buffer->start = 0;
        buffer->end = used;
    }
    if (buffer->data == NULL || buffer->capacity - buffer->end < size) {
        size_t capacity = buffer->capacity > 0 ? 2 * buffer->capacity : FIRST_CAPACITY;

        if (capacity < buffer->end + size)
            capacity = buffer->end + size;
        char *data = size < SIZE_MAX / 4 ? realloc(buffer->data, capacity) : NULL;
        if (data == NULL) {
            buffer->failed = true;
            return NULL;
        }
        buffer->data = data;
        buffer->capacity = capacity;
    }
    return buffer->data + buffer->end;
}

void buffer_add_number(struct buffer *buffer, uint64_t number)
{
    char space[NUMBER_DIGITS_MAX];

    buffer_add(buffer, text_from_number(space, number));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    char *room = size >= 0 ? buffer_reserve(buffer, (size_t)size + 1) : NULL;
    if (room == NULL) {
        buffer->failed = true;
        return;
    }
    va_start(arguments, format);
    buffer->end += (size_t)vsnprintf(room, (size_t)size + 1, format, arguments);
    va_end(arguments);
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    assert(size <= buffer_size(buffer));
    buffer->start += size;
    if (buffer->start == buffer->end)
        buffer_clear(buffer);
}

void buffer_clear(struct buffer *buffer)
{
    buffer->start = 0;
    buffer->end = 0;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
