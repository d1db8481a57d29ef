#include "core/request.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"
#include "protocol/names.h"

#define MESSAGE_SIZE 768

void result_reset(struct result *result, enum result_kind kind)
{
    *result = (struct result){
        .kind = kind, .text = {.data = result->text.data, .capacity = result->text.capacity}};
}

struct busy_parts result_busy_parts(const struct result *result)
{
    struct busy_parts parts = {.owners = buffer_text(&result->text)};

    parts.owner = text_cut(&parts.owners, BUSY_SEPARATOR);
    parts.cycle = text_cut(&parts.owners, BUSY_SEPARATOR);
    return parts;
}

bool result_error(struct result *result, enum error_code code, const char *format, ...)
{
    char message[MESSAGE_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    make_printable(message);
    result_reset(result, RESULT_ERROR);
    result->code = code;
    buffer_add(&result->text, text_of(message));
    if (result->text.failed)
        out_of_memory();
    return false;
}

void request_keep_texts(struct request *request, struct buffer *store)
{
    struct text *texts[] = {&request->names,  &request->owner,   &request->id,
                            &request->prefix, &request->holding, &request->contains};

    buffer_clear(store);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_add(store, *texts[i]);
    if (store->failed)
        out_of_memory();

    const char *copy = buffer_text(store).data;

    for (size_t i = 0; i < COUNT_OF(texts); copy += texts[i++]->size)
        texts[i]->data = copy;
}

size_t request_names(const struct request *request, struct text *names)
{
    struct text rest = request->names;
    size_t count = 0;

    while (rest.size > 0 && count < LEASE_NAMES_MAX)
        names[count++] = text_cut(&rest, NAME_SEPARATOR);
    return count;
}
