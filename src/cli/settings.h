/* Hands the server's settings down to a command, so that its own `picket` signs in as this did. */
#ifndef CLI_SETTINGS_H
#define CLI_SETTINGS_H

#include "cli/options.h"

/* Puts them in the environment. */
void settings_export(const struct options *options);

#endif
