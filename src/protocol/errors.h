/* The codes that follow `ERR` in a reply. */
#ifndef PROTOCOL_ERRORS_H
#define PROTOCOL_ERRORS_H

#include "base/text.h"

enum error_code {
    ERROR_SYNTAX,
    ERROR_LIMIT,
    ERROR_CONFLICT,
    ERROR_AUTH,
    ERROR_DENIED,
    ERROR_NOTLEADER,
    ERROR_UNAVAILABLE,
};

#define ERROR_CODE_COUNT (ERROR_UNAVAILABLE + 1)

const char *error_code_name(enum error_code code);

/* Returns false for a code that this release does not know. */
bool error_code_parse(struct text word, enum error_code *code);

#endif
