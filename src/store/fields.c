#include "store/fields.h"

#include <limits.h>

/* Leaves room to add a few stored times together. */
#define STORED_TIME_MAX ((uint64_t)(FOREVER / 8 / MILLISECOND))

static uint64_t number_at(const void *value, enum field_type type)
{
    switch (type) {
    case AS_SMALL:
        return *(const unsigned *)value;
    case AS_FLAG:
        return *(const bool *)value;
    case AS_TIME:
        return (uint64_t)(*(const int64_t *)value / MILLISECOND);
    case AS_DEADLINE:
        return (uint64_t)((*(const int64_t *)value + MILLISECOND - 1) / MILLISECOND);
    default:
        return *(const uint64_t *)value;
    }
}

/* Most fields of most records are zero, which this sees without converting them. */
static bool is_zero(const void *value, enum field_type type)
{
    if (type == AS_FLAG || type == AS_STRING)
        return *(const char *)value == 0;
    if (type == AS_SMALL)
        return *(const unsigned *)value == 0;
    return type == AS_TEXT ? ((const struct text *)value)->size == 0
                           : *(const uint64_t *)value == 0;
}

static void write_word(struct buffer *out, const struct field *field, const void *value,
                       bool continues)
{
    char digits[NUMBER_DIGITS_MAX];
    struct text text;

    if (field->type == AS_TEXT)
        text = *(const struct text *)value;
    else if (field->type == AS_STRING)
        text = text_of(value);
    else if (number_at(value, field->type) != 0)
        text = text_from_number(digits, number_at(value, field->type));
    else
        return;
    if (continues)
        buffer_add(out, TEXT("\t"));
    buffer_add(out, field->key);
    buffer_add(out, text);
}

void fields_write(struct buffer *out, struct layout layout, const void *from, bool continues)
{
    size_t start = buffer_size(out);

    for (const struct field *field = layout.fields; field < layout.fields + layout.count; field++) {
        const void *value = (const char *)from + field->offset;

        if (!is_zero(value, field->type))
            write_word(out, field, value, continues || buffer_size(out) > start);
    }
}

static bool read_number(struct text text, enum field_type type, void *value)
{
    uint64_t number;

    if (!text_to_number(text, &number))
        return false;
    switch (type) {
    case AS_SMALL:
        *(unsigned *)value = (unsigned)number;
        return number <= UINT_MAX;
    case AS_FLAG:
        *(bool *)value = number != 0;
        return number <= 1;
    case AS_TIME:
    case AS_DEADLINE:
        *(int64_t *)value = number <= STORED_TIME_MAX ? (int64_t)number * MILLISECOND : 0;
        return number <= STORED_TIME_MAX;
    default:
        *(uint64_t *)value = number;
        return type != AS_TOKEN || number < TOKEN_LIMIT;
    }
}

static bool read_word(struct text word, struct layout layout, void *into)
{
    for (size_t i = 0; i < layout.count; i++) {
        const struct field *field = &layout.fields[i];

        if (word.size == 0 || word.data[0] != field->key.data[0] ||
            !text_starts_with(word, field->key))
            continue;

        struct text text = {word.data + field->key.size, word.size - field->key.size};
        void *value = (char *)into + field->offset;

        if (field->type == AS_STRING)
            return text_copy(value, field->size, text);
        if (field->type != AS_TEXT)
            return read_number(text, field->type, value);
        *(struct text *)value = text;
        break;
    }
    return true;
}

bool fields_read(struct text words, struct layout layout, void *into)
{
    while (words.size > 0) {
        if (!read_word(text_cut(&words, WORD_SEPARATOR), layout, into))
            return false;
    }
    return true;
}
