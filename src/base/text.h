/* A borrowed run of bytes, not ended by a NUL. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <string.h>

#include "base/types.h"

struct text {
    const char *data;
    size_t size;
};

#define TEXT(literal) ((struct text){literal, sizeof(literal) - 1})

/* The two arguments of a "%.*s" conversion. */
#define TEXT_ARGS(text) (int)(text).size, (text).size > 0 ? (text).data : ""

#define NUMBER_DIGITS_MAX 20

static inline struct text text_of(const char *string)
{
    return (struct text){string, strlen(string)};
}

static inline bool text_starts_with(struct text text, struct text prefix)
{
    return text.size >= prefix.size &&
           (prefix.size == 0 || memcmp(text.data, prefix.data, prefix.size) == 0);
}

static inline bool text_equal(struct text a, struct text b)
{
    return a.size == b.size && text_starts_with(a, b);
}

/* Returns what precedes the first `separator`, or everything, and leaves the remainder in `rest`.
 */
struct text text_cut(struct text *rest, char separator);

/* Copies `text` as a C string. Returns false, having stored an empty one, if it does not fit. */
bool text_copy(char *string, size_t capacity, struct text text);

/* Accepts decimal digits only, and no overflow. */
bool text_to_number(struct text text, uint64_t *number);

/* Writes `number` in decimal at the end of `space`. */
struct text text_from_number(char space[NUMBER_DIGITS_MAX], uint64_t number);

#endif
