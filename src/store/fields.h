/* The one spelling of everything stored: key=value words between tabs, left out when zero. */
#ifndef STORE_FIELDS_H
#define STORE_FIELDS_H

#include "base/buffer.h"

#define WORD_SEPARATOR '\t'
#define ROW_SEPARATOR '\n'

enum field_type {
    AS_NUMBER,   /* uint64_t */
    AS_TOKEN,    /* token */
    AS_SMALL,    /* unsigned */
    AS_FLAG,     /* bool */
    AS_TIME,     /* microseconds, stored as milliseconds rounded down */
    AS_DEADLINE, /* the same, rounded up, so that no lease ends early */
    AS_TEXT,     /* struct text, borrowed from what was read */
    AS_STRING,   /* an array of char */
};

struct field {
    struct text key; /* with its '=' */
    enum field_type type;
    size_t offset;
    size_t size;
};

#define FIELD(key, type, owner, member)                                                            \
    {                                                                                              \
        {key "=", sizeof(key)}, type, offsetof(owner, member), sizeof(((owner *)0)->member)        \
    }

struct layout {
    const struct field *fields;
    size_t count;
};

#define LAYOUT(fields) ((struct layout){fields, COUNT_OF(fields)})

/* Appends the words, with a separator before the first only if `continues`. */
void fields_write(struct buffer *out, struct layout layout, const void *from, bool continues);

/* Reads words into a zeroed object, skipping unknown keys. Returns false for a bad value. */
bool fields_read(struct text words, struct layout layout, void *into);

#endif
