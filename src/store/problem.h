/* What keeps the daemon from serving, for replies and, once it has lasted a moment, for the log. */
#ifndef STORE_PROBLEM_H
#define STORE_PROBLEM_H

#include "store/host.h"

#define PROBLEM_SIZE 400

/* Zeroed, there is none. */
struct problem {
    char text[PROBLEM_SIZE];
    mono_time log_at;
    char logged[PROBLEM_SIZE]; /* the last, until the log has said that it is over */
    mono_time over_at;
    bool is_new; /* not yet logged in these words */
};

void problem_set(struct problem *problem, mono_time now, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void problem_clear(struct problem *problem, mono_time now);

static inline bool problem_exists(const struct problem *problem)
{
    return problem->text[0] != '\0';
}

/* Returns when to call it next. */
mono_time problem_tick(struct problem *problem, const struct store_host *host, mono_time now);

#endif
