/* Text for people. Whatever came from a user or a server goes through here. */
#ifndef CLI_DISPLAY_H
#define CLI_DISPLAY_H

#include "base/buffer.h"

#define MESSAGE_SIZE 2048

/*
 * Appends `text` with escapes in place of whatever could control a terminal, reorder a line or not
 * be seen. Returns how many columns it takes.
 */
size_t display_add(struct buffer *out, struct text text);

/* Prints compact JSON, with JSON's own escapes for those same characters. */
void print_json_text(struct text json);

/* The longest start of displayable text that fits in `columns`. */
struct text display_fit(struct text text, size_t columns);

/* Short, rounded spellings. The string lasts until the end of the caller's expression. */
struct spelling {
    char text[32];
};

struct spelling spell_ms(int64_t milliseconds); /* 250ms, 9.5s, 42s, 3m07s, 2h05m, 3d04h */
struct spelling spell_count(int64_t count);     /* 1,234,567 */
struct spelling spell_digits(int64_t number);   /* 1234567 */

/* One line on standard error, made safe. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* One line on standard output, made safe. */
void print_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
