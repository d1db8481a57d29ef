/* Help, and the errors that point to it. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "cli/commands.h"

/* For one command, or with NULL for the program. */
void help_print(const struct command *command);

const char *operands_synopsis(enum operands operands);

/* These suggest what was probably meant. */
_Noreturn void unknown_command(const struct options *options, const char *word);
_Noreturn void unknown_flag(const struct options *options, const char *word);

#endif
