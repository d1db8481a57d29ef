#include "service/checkup.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "core/json_out.h"

#define PROBLEM_TEXT_SIZE 1024

/* Far more than anybody reads, and few enough for one line of the protocol. */
#define FINDINGS_MAX 50

#define DAY_LENGTH (24 * HOUR)
#define CERTIFICATE_NOTICE (14 * DAY_LENGTH)

void checkup_find(struct checkup *checkup, enum severity severity, const char *check,
                  const char *cure, const char *problem_format, ...)
{
    char problem[PROBLEM_TEXT_SIZE];
    va_list arguments;

    checkup->has_risk |= severity == RISK;
    if (checkup->finding_count++ >= FINDINGS_MAX)
        return;
    va_start(arguments, problem_format);
    (void)vsnprintf(problem, sizeof problem, problem_format, arguments);
    va_end(arguments);
    out_object(checkup->out, NULL);
    out_word(checkup->out, "check", text_of(check));
    out_word(checkup->out, "severity", severity == RISK ? TEXT("risk") : TEXT("note"));
    out_text(checkup->out, "problem", text_of(problem));
    out_text(checkup->out, "cure", text_of(cure));
    out_end_object(checkup->out);
}

void checkup_certificate(struct checkup *checkup, wall_time ends, const char *whose,
                         const char *cure)
{
    duration left = ends - checkup->setup.wall_clock;
    bool in_days = left >= 2 * DAY_LENGTH;

    if (ends == 0 || left >= CERTIFICATE_NOTICE)
        return;
    if (left <= 0)
        checkup_find(checkup, RISK, "certificate", cure, "%s has expired, so new connections fail.",
                     whose);
    else
        checkup_find(checkup, RISK, "certificate", cure,
                     "%s expires within %" PRId64 " %s. New connections will then fail.", whose,
                     left / (in_days ? DAY_LENGTH : HOUR) + 1,
                     in_days       ? "days"
                     : left < HOUR ? "hour"
                                   : "hours");
}
