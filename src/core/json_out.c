#include "core/json_out.h"

#include <jansson.h>

#include "base/memory.h"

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

void out_text(struct buffer *out, const char *key, struct text text)
{
    if (text.size == 0) {
        out_word(out, key, text);
        return;
    }

    /* Only a record that was tampered with in Redis can hold invalid UTF-8. */
    json_t *string = json_stringn(text.data, text.size);

    add_key(out, key);
    if (json_dump_callback(string != NULL ? string : json_null(), append, out, JSON_ENCODE_ANY) !=
        0)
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
