#include "store/problem.h"

#include <stdarg.h>
#include <stdio.h>

#define LOG_MESSAGE_SIZE 1280

/* Trouble that passes faster than this is not worth a line in the log. */
#define LOG_DELAY (250 * MILLISECOND)
#define LOG_INTERVAL (10 * SECOND)

void host_log(const struct store_host *host, enum log_level level, const char *format, ...)
{
    char message[LOG_MESSAGE_SIZE];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    host->log(host->context, level, message);
}

void problem_set(struct problem *problem, mono_time now, const char *format, ...)
{
    char text[PROBLEM_SIZE];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (strcmp(text, problem->text) == 0)
        return;
    if (!problem_exists(problem))
        problem->log_at = now + LOG_DELAY;
    text_copy(problem->text, sizeof problem->text, text_of(text));
    problem->is_new = true;
}

void problem_clear(struct problem *problem, const struct store_host *host)
{
    if (problem->logged)
        host_log(host, LEVEL_INFO, "Redis is usable again");
    if (problem_exists(problem))
        *problem = (struct problem){0};
}

mono_time problem_tick(struct problem *problem, const struct store_host *host, mono_time now)
{
    if (!problem->is_new)
        return FOREVER;
    if (now < problem->log_at)
        return problem->log_at;
    host_log(host, LEVEL_WARNING, "cannot serve locks: %s", problem->text);
    problem->logged = true;
    problem->is_new = false;
    problem->log_at = now + LOG_INTERVAL;
    return FOREVER;
}
