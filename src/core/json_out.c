#include "core/json_out.h"

#include <jansson.h>

#include "base/memory.h"
#include "base/unicode.h"

#define EACH_BYTE UINT64_C(0x0101010101010101)

static int append(const char *bytes, size_t size, void *out)
{
    buffer_add(out, (struct text){bytes, size});
    return 0;
}

/* Other text stays as it was typed, so that people can read it and search for it. */
static size_t escaping_for(struct text text)
{
    utf8proc_int32_t code;

    for (utf8proc_ssize_t at = 0, size; at < (utf8proc_ssize_t)text.size; at += size) {
        size = utf8proc_iterate((const utf8proc_uint8_t *)text.data + at,
                                (utf8proc_ssize_t)text.size - at, &code);
        if (size <= 0 || character_deceives(code))
            return JSON_ENSURE_ASCII;
    }
    return 0;
}

void out_escaped(struct buffer *out, struct text text)
{
    /* Only a record that was tampered with in Redis can hold invalid UTF-8. */
    json_t *string = json_stringn(text.data, text.size);

    if (json_dump_callback(string != NULL ? string : json_null(), append, out,
                           JSON_ENCODE_ANY | escaping_for(text)) != 0)
        out_of_memory();
    json_decref(string);
}

/* Whether any of eight bytes is below `limit`, given that none is above 127. */
static uint64_t any_below(uint64_t bytes, unsigned limit)
{
    return (bytes - EACH_BYTE * limit) & ~bytes;
}

static bool are_plain(const char *eight)
{
    uint64_t bytes;

    memcpy(&bytes, eight, sizeof bytes);
    return ((bytes | (bytes + EACH_BYTE) | any_below(bytes, ' ') |
             any_below(bytes ^ EACH_BYTE * '"', 1) | any_below(bytes ^ EACH_BYTE * '\\', 1)) &
            EACH_BYTE * 0x80) == 0;
}

bool out_is_plain(struct text text)
{
    const size_t step = sizeof(uint64_t);

    if (text.size >= step) {
        for (size_t i = 0; i + step < text.size; i += step) {
            if (!are_plain(text.data + i))
                return false;
        }
        return are_plain(text.data + text.size - step);
    }
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] < ' ' || text.data[i] > '~' || text.data[i] == '"' || text.data[i] == '\\')
            return false;
    }
    return true;
}
