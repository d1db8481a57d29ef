#include "protocol/errors.h"

static const char *const names[ERROR_CODE_COUNT] = {
    [ERROR_SYNTAX] = "SYNTAX",           [ERROR_LIMIT] = "LIMIT",
    [ERROR_CONFLICT] = "CONFLICT",       [ERROR_AUTH] = "AUTH",
    [ERROR_DENIED] = "DENIED",           [ERROR_NOTLEADER] = "NOTLEADER",
    [ERROR_UNAVAILABLE] = "UNAVAILABLE",
};

const char *error_code_name(enum error_code code)
{
    return names[code];
}

bool error_code_parse(struct text word, enum error_code *code)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (text_equal(word, text_of(names[i]))) {
            *code = (enum error_code)i;
            return true;
        }
    }
    return false;
}
