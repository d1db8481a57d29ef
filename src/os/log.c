#include "os/log.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <jansson.h>
#include <utf8proc.h>

#include "base/unicode.h"
#include "os/clock.h"

/* JSON at most doubles it, so a line fits PIPE_BUF: a pipe that polls as ready takes it whole. */
#define MESSAGE_MAX 1900
#define TIME_TEXT_MAX 48

static const struct {
    const char *name;
    int syslog_priority;
} levels[] = {
    [LEVEL_ERROR] = {"error", 3},
    [LEVEL_WARNING] = {"warning", 4},
    [LEVEL_INFO] = {"info", 6},
    [LEVEL_DEBUG] = {"debug", 7},
};

static struct {
    enum log_level level;
    enum log_format format;
    bool to_journal;
    uint64_t dropped;
    uint64_t dropped_and_reported;
} state = {.level = LEVEL_INFO};

/* systemd names the stream that it connected, which a shell in between may have redirected. */
static bool stderr_is_journal(void)
{
    const char *journal = getenv("JOURNAL_STREAM");
    char stream[48];
    struct stat status;

    if (journal == NULL || fstat(STDERR_FILENO, &status) != 0)
        return false;
    (void)snprintf(stream, sizeof stream, "%ju:%ju", (uintmax_t)status.st_dev,
                   (uintmax_t)status.st_ino);
    return strcmp(journal, stream) == 0;
}

void log_configure(enum log_level level, enum log_format format)
{
    state.level = level;
    state.format = format;
    state.to_journal = stderr_is_journal();
}

static void escape(char escaped[MESSAGE_MAX], const char *message)
{
    const utf8proc_uint8_t *next = (const utf8proc_uint8_t *)message;
    size_t size = 0;

    while (*next != '\0' && size + sizeof "\\xff..." <= MESSAGE_MAX) {
        utf8proc_int32_t character;
        utf8proc_ssize_t length = utf8proc_iterate(next, -1, &character);

        if (length > 0 && !character_deceives(character)) {
            memcpy(escaped + size, next, (size_t)length);
            size += (size_t)length;
            next += length;
        } else {
            size += (size_t)snprintf(escaped + size, MESSAGE_MAX - size, "\\x%02x", *next++);
        }
    }
    (void)snprintf(escaped + size, MESSAGE_MAX - size, "%s", *next != '\0' ? "..." : "");
}

static void format_time(char text[TIME_TEXT_MAX])
{
    wall_time now = clock_wall();
    time_t seconds = now / SECOND;
    struct tm parts = {0};
    size_t size;

    (void)gmtime_r(&seconds, &parts);
    size = strftime(text, TIME_TEXT_MAX, "%Y-%m-%dT%H:%M:%S", &parts);
    (void)snprintf(text + size, TIME_TEXT_MAX - size, ".%03dZ", (int)(now % SECOND / MILLISECOND));
}

/* Leaves room for a newline, and returns the size. */
static size_t format_line(char line[PIPE_BUF], enum log_level level, const char *message)
{
    const char *name = levels[level].name;
    char time[TIME_TEXT_MAX];
    size_t size = 0;
    json_t *object;

    if (state.to_journal)
        size = (size_t)snprintf(line, PIPE_BUF, "<%d>", levels[level].syslog_priority);
    if (state.to_journal && state.format == LOG_FORMAT_TEXT)
        return size + (size_t)snprintf(line + size, PIPE_BUF - size, "%s: %s", name, message);
    format_time(time);
    if (state.format == LOG_FORMAT_TEXT)
        return (size_t)snprintf(line, PIPE_BUF, "%s %s: %s", time, name, message);
    object = json_pack("{ss ss ss}", "time", time, "level", name, "message", message);
    size += json_dumpb(object, line + size, PIPE_BUF - size - 1, JSON_COMPACT);
    json_decref(object);
    return size;
}

/* O_NONBLOCK is no use here: it would also change the stream for whoever shares it. */
static bool emit(enum log_level level, const char *message)
{
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
    char line[PIPE_BUF];
    size_t size;

    if (TEMP_FAILURE_RETRY(poll(&output, 1, 0)) != 1 || output.revents != POLLOUT)
        return false;
    size = format_line(line, level, message);
    line[size++] = '\n';
    return TEMP_FAILURE_RETRY(write(STDERR_FILENO, line, size)) == (ssize_t)size;
}

static void report_dropped(void)
{
    char message[96];

    if (state.dropped == state.dropped_and_reported)
        return;
    (void)snprintf(message, sizeof message,
                   "dropped %" PRIu64 " log lines while standard error took no more",
                   state.dropped - state.dropped_and_reported);
    if (emit(LEVEL_WARNING, message))
        state.dropped_and_reported = state.dropped;
}

void log_write(enum log_level level, const char *format, ...)
{
    int saved_errno = errno;
    char message[MESSAGE_MAX];
    char escaped[MESSAGE_MAX];
    va_list arguments;

    if (level > state.level)
        return;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    escape(escaped, message);
    report_dropped();
    if (!emit(level, escaped))
        state.dropped++;
    errno = saved_errno;
}

uint64_t log_dropped(void)
{
    return state.dropped;
}
