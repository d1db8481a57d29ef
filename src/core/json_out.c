#include "core/json_out.h"

#include <jansson.h>

#include "base/memory.h"
#include "base/unicode.h"

static void add_key(struct buffer *out, const char *key)
{
    if (out->failed)
        out_of_memory();
    if (out->data[out->end - 1] != '{' && out->data[out->end - 1] != '[')
        buffer_add(out, TEXT(","));
    if (key == NULL)
        return;
    buffer_add(out, TEXT("\""));
    buffer_add(out, text_of(key));
    buffer_add(out, TEXT("\":"));
}

void out_begin(struct buffer *out)
{
    buffer_add(out, TEXT("{"));
}

void out_object(struct buffer *out, const char *key)
{
    add_key(out, key);
    out_begin(out);
}

void out_end_object(struct buffer *out)
{
    buffer_add(out, TEXT("}"));
    if (out->failed)
        out_of_memory();
}

void out_array(struct buffer *out, const char *key)
{
    add_key(out, key);
    buffer_add(out, TEXT("["));
}

void out_end_array(struct buffer *out)
{
    buffer_add(out, TEXT("]"));
}

void out_word(struct buffer *out, const char *key, struct text word)
{
    add_key(out, key);
    buffer_add(out, TEXT("\""));
    buffer_add(out, word);
    buffer_add(out, TEXT("\""));
}

static int append(const char *bytes, size_t size, void *out)
{
    buffer_add(out, (struct text){bytes, size});
    return 0;
}

static bool is_plain(struct text text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] < ' ' || text.data[i] > '~' || text.data[i] == '"' || text.data[i] == '\\')
            return false;
    }
    return true;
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

void out_text(struct buffer *out, const char *key, struct text text)
{
    if (is_plain(text)) {
        out_word(out, key, text);
        return;
    }

    /* Only a record that was tampered with in Redis can hold invalid UTF-8. */
    json_t *string = json_stringn(text.data, text.size);

    add_key(out, key);
    if (json_dump_callback(string != NULL ? string : json_null(), append, out,
                           JSON_ENCODE_ANY | escaping_for(text)) != 0)
        out_of_memory();
    json_decref(string);
}

void out_number(struct buffer *out, const char *key, uint64_t number)
{
    add_key(out, key);
    buffer_add_number(out, number);
}

void out_bool(struct buffer *out, const char *key, bool value)
{
    add_key(out, key);
    buffer_add(out, value ? TEXT("true") : TEXT("false"));
}

void out_true(struct buffer *out, const char *key)
{
    out_bool(out, key, true);
}
