/*
 * The daemon's log: one line on standard error for each message, with invalid UTF-8 escaped, and
 * characters that break, hide or reorder text. While standard error takes nothing, lines are
 * dropped and counted rather than waited for. For one thread only.
 */
#ifndef OS_LOG_H
#define OS_LOG_H

#include "base/types.h"

enum log_format {
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON,
};

/* Until this is called: LEVEL_INFO, as text. */
void log_configure(enum log_level level, enum log_format format);

/* Keeps errno. A very long message is cut short. */
void log_write(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_error(...) log_write(LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_write(LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_write(LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_write(LEVEL_DEBUG, __VA_ARGS__)

/* The number of lines dropped since the start. */
uint64_t log_dropped(void);

#endif
