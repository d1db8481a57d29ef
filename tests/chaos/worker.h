/* A client process of the chaos run. */
#ifndef CHAOS_WORKER_H
#define CHAOS_WORKER_H

#include <picket.h>

#include "history.h"

/* Short, so that grace periods are. */
#define MAX_TTL_MS 5000

/* No worker starts operations faster than this, a second. */
#define WORKER_RATE_MAX 100

extern const char *const contended_names[NAME_COUNT];

void dice_seed(unsigned short dice[3], uint32_t seed, unsigned short stream);

/* A random number from `low` up to but not including `high`. */
int64_t roll(unsigned short dice[3], int64_t low, int64_t high);

_Noreturn void worker_run(struct history *history, const char *servers, int number, uint32_t seed);

#endif
