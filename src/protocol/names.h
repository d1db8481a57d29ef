/*
 * What users may call things. Each check returns NULL for good text, and otherwise the rest of a
 * sentence about it, such as "is empty".
 */
#ifndef PROTOCOL_NAMES_H
#define PROTOCOL_NAMES_H

#include "base/limits.h"
#include "base/text.h"

/* Any length of UTF-8 without control characters: safe in a line, a log, JSON and a terminal. */
const char *label_fault(struct text label);

const char *lock_name_fault(struct text name);
const char *owner_fault(struct text owner);
const char *request_id_fault(struct text id);

/* The length in bytes of the first character if a label may hold it, else zero. */
size_t label_character_size(struct text text);

/* Whatever could break a line, a UTF-8 decoder or a terminal becomes a question mark. */
void make_printable(char *string);

#endif
