/* The spellings of durations and of yes and no, shared by requests, flags and settings. */
#ifndef PROTOCOL_VALUES_H
#define PROTOCOL_VALUES_H

#include "base/limits.h"
#include "base/text.h"

#define DURATION_FAULT_SIZE 128
#define DURATION_TEXT_SIZE 32

/*
 * Reads `0`, `250ms`, `1.5s`, `5m`, `1h30m` or `7d`, up to DURATION_MAX. On failure, `fault` holds
 * the rest of a sentence that starts with the text: "has no unit: write 30s for seconds or ...".
 */
bool duration_parse(struct text text, duration *value, char fault[DURATION_FAULT_SIZE]);

/* Spells a duration that is not negative exactly, in the largest unit that fits. Returns `space`.
 */
const char *duration_format(char space[DURATION_TEXT_SIZE], duration value);

/*
 * Reads tokens with commas between them. On failure, `count` is how many it has read: `capacity` if
 * there are more.
 */
bool tokens_parse(struct text text, token *tokens, size_t capacity, size_t *count);

/* Reads yes, no, true, false, 1 or 0, in any letter case. */
bool yes_no_parse(struct text text, bool *value);

#endif
