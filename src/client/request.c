#include "client/request.h"

#include "protocol/words.h"

void request_start(struct buffer *out, const char *verb, const char *name, token fence)
{
    buffer_clear(out);
    buffer_add(out, text_of(verb));
    if (name != NULL) {
        buffer_add(out, TEXT(" "));
        word_write(out, text_of(name));
    }
    if (fence != 0) {
        buffer_add(out, TEXT(" "));
        buffer_add_number(out, fence);
    }
}

static void add_key(struct buffer *out, const char *key)
{
    buffer_add(out, TEXT(" "));
    buffer_add(out, text_of(key));
    buffer_add(out, TEXT("="));
}

void request_add_text(struct buffer *out, const char *key, const char *value)
{
    if (value == NULL || value[0] == '\0')
        return;
    add_key(out, key);
    word_write(out, text_of(value));
}

void request_add_number(struct buffer *out, const char *key, uint64_t value)
{
    if (value == 0)
        return;
    add_key(out, key);
    buffer_add_number(out, value);
}

void request_add_ms(struct buffer *out, const char *key, int64_t ms)
{
    request_add_number(out, key, (uint64_t)ms);
    if (ms != 0)
        buffer_add(out, TEXT("ms"));
}

void request_renewal(struct buffer *out, const char *name, token fence,
                     const struct picket_renew_options *options, int64_t keep_ms)
{
    request_start(out, "RENEW", name, fence);
    request_add_ms(out, "ttl", options->ttl_ms);
    request_add_ms(out, "keep", keep_ms);
    request_add_ms(out, "pin", options->pin_ms);
    request_add_text(out, "pin", options->unpin ? "0" : NULL);
    if (options->owner != NULL) { /* an empty one removes the label */
        add_key(out, "owner");
        word_write(out, text_of(options->owner));
    }
}
