/* The ways in which people, and the tools that write files for them, spell a setting's value. */
#ifndef DAEMON_SPELLINGS_H
#define DAEMON_SPELLINGS_H

#include "base/text.h"

/* Reads a whole number: `10000`, `10_000`, `+5`, `1e+06` or `2.5e3`. */
bool spelled_number(const char *text, uint64_t *number);

/* Reads bytes: `1048576`, `512MB` or `512M` (powers of 1000), `1.5 GiB` or `512Mi` (of 1024). */
bool spelled_size(const char *text, uint64_t *bytes);

#endif
