/* The ways in which people, and the tools that write files for them, spell a setting's value. */
#ifndef CONFIG_SPELLINGS_H
#define CONFIG_SPELLINGS_H

#include "protocol/values.h"

/* Reads a whole number: `10000`, `10_000`, `10,000`, `10k`, `2M` or `1e+06`. */
bool spelled_number(const char *text, uint64_t *number);

/* Reads bytes: `1048576`, `512MB` or `512M` (powers of 1000), `1.5 GiB` or `512Mi` (of 1024). */
bool spelled_size(const char *text, uint64_t *bytes);

/* Like duration_parse(), but also reads `30 s`, `1h 30m`, `5min` and `7 days`. */
bool spelled_duration(const char *text, duration *value, char fault[DURATION_FAULT_SIZE]);

/* Like yes_no_parse(), but also reads YAML's `on`, `off`, `y` and `n`. */
bool spelled_yes_no(const char *text, bool *value);

/* Whether it holds `${A}`, `$(A)` or `{{`, or is all `$A`. Few real passwords do. */
bool spelled_as_reference(const char *text);

/*
 * Returns NULL if `text` can be taken as it stands. Else it holds something that was meant for a
 * shell or a template, or was pasted by accident: the result is the rest of a sentence about it.
 */
const char *spelling_fault(const char *text);

/* Turns each `$$` that keeps a `$` from starting a variable into `$`. */
void spelling_unescape(char *text);

/* Without the blanks and line endings around it. */
struct text spelling_trim(struct text text);

#endif
