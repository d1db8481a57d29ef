/* A run inside another that holds the same lock re-enters it, where queueing would never end. */
#ifndef CLI_NESTING_H
#define CLI_NESTING_H

#include "cli/holdings.h"

/*
 * Sets `grant` to the enclosing run's, or its token to zero if no such run holds these names.
 * Returns EXIT_OK, or else a status that it has explained.
 */
int nesting_find(const struct options *options, struct picket *client, struct grant *grant);

#endif
