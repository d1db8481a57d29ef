/* Refuses a command line. */
#ifndef CLI_USAGE_H
#define CLI_USAGE_H

#include "cli/options.h"

/* Prints the message and where to find help, and exits with EXIT_USAGE. */
_Noreturn void usage_error(const struct options *options, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
