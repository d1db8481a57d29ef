#include "store/problem.h"

#include <stdarg.h>
#include <stdio.h>

/* Trouble that passes faster than this is not worth a line in the log. */
#define LOG_DELAY (250 * MILLISECOND)
#define LOG_INTERVAL (10 * SECOND)

/* A Redis that refuses only some commands seems well for a moment after each reconnection. */
#define RELAPSE_TIME SECOND

void problem_set(struct problem *problem, mono_time now, const char *format, ...)
{
    char text[PROBLEM_SIZE];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!problem_exists(problem))
        problem->log_at = time_max(problem->log_at, now + LOG_DELAY);
    text_copy(problem->text, sizeof problem->text, text_of(text));
    problem->is_new = strcmp(problem->text, problem->logged) != 0;
}

void problem_clear(struct problem *problem, mono_time now)
{
    if (!problem_exists(problem))
        return;
    problem->text[0] = '\0';
    problem->is_new = false;
    problem->over_at = now + RELAPSE_TIME;
}

mono_time problem_tick(struct problem *problem, const struct store_host *host, mono_time now)
{
    if (!problem_exists(problem) && problem->logged[0] != '\0') {
        if (now < problem->over_at)
            return problem->over_at;
        host_log(host, LEVEL_INFO, "Redis is usable again");
        *problem = (struct problem){0};
    }
    if (!problem->is_new)
        return FOREVER;
    if (now < problem->log_at)
        return problem->log_at;
    host_log(host, LEVEL_WARNING, "cannot serve locks: %s", problem->text);
    memcpy(problem->logged, problem->text, sizeof problem->logged);
    problem->is_new = false;
    problem->log_at = now + LOG_INTERVAL;
    return FOREVER;
}
