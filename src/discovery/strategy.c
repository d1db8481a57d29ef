#include "discovery/strategy.h"

#include <stdarg.h>
#include <stdio.h>

enum check_result check_conclude(struct check *check, enum check_result result, const char *format,
                                 ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(check->why, sizeof check->why, format, arguments);
    va_end(arguments);
    return result;
}
