#include "cli/usage.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/display.h"

void usage_error(const struct options *options, const char *format, ...)
{
    char message[MESSAGE_SIZE];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    complain("%s", message);
    if (options->command != NULL)
        (void)fprintf(stderr, "See picket %s --help.\n", options->command->name);
    else
        (void)fprintf(stderr, "See picket --help.\n");
    exit(EXIT_USAGE);
}
