#include "protocol/names.h"

#include <utf8proc.h>

#define SPELLED(number) #number
#define DIGITS(limit) SPELLED(limit)

static utf8proc_ssize_t decode(struct text text, utf8proc_int32_t *character)
{
    return utf8proc_iterate((const utf8proc_uint8_t *)text.data, (utf8proc_ssize_t)text.size,
                            character);
}

size_t label_character_size(struct text text)
{
    utf8proc_int32_t character;
    utf8proc_ssize_t size = decode(text, &character);

    if (size <= 0 || character < ' ' || (character >= 0x7f && character <= 0x9f))
        return 0;
    return (size_t)size;
}

const char *label_fault(struct text label)
{
    for (size_t i = 0; i < label.size;) {
        if (label.data[i] >= ' ' && label.data[i] <= '~') {
            i++;
            continue;
        }

        struct text rest = {label.data + i, label.size - i};
        size_t size = label_character_size(rest);
        utf8proc_int32_t character;

        if (size == 0)
            return decode(rest, &character) > 0 ? "holds a control character" : "is not UTF-8";
        i += size;
    }
    return NULL;
}

const char *lock_name_fault(struct text name)
{
    if (name.size == 0)
        return "is empty";
    if (name.size > LOCK_NAME_MAX)
        return "is longer than " DIGITS(LOCK_NAME_MAX) " bytes";
    return label_fault(name);
}

const char *owner_fault(struct text owner)
{
    if (owner.size > OWNER_MAX)
        return "is longer than " DIGITS(OWNER_MAX) " bytes";
    return label_fault(owner);
}

const char *request_id_fault(struct text id)
{
    if (id.size < REQUEST_ID_MIN || id.size > REQUEST_ID_MAX)
        return "must be " DIGITS(REQUEST_ID_MIN) " to " DIGITS(REQUEST_ID_MAX) " random characters";
    return label_fault(id);
}

void make_printable(char *string)
{
    size_t size = strlen(string);

    for (size_t at = 0; at < size;) {
        size_t step = label_character_size((struct text){string + at, size - at});

        if (step == 0)
            string[at++] = '?';
        at += step;
    }
}
