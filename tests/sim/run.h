/*
 * What every part of one simulated run shares: true time, chance, memory, the trace and the
 * verdict. One run exists at a time, and all of it follows from its seed.
 */
#ifndef SIM_RUN_H
#define SIM_RUN_H

#include <stdio.h>

#include "base/heap.h"
#include "base/text.h"
#include "tally.h"

/* Time since the run began. No daemon can read it. */
typedef int64_t true_time;

struct timer {
    struct deadline deadline;
    void (*fire)(void *context);
    void *context;
};

enum trace_level {
    TRACE_NOTHING,
    TRACE_STORY,   /* faults, logs, requests and replies */
    TRACE_TRAFFIC, /* and every message to Redis */
};

struct run {
    true_time now;
    enum trace_level trace_level;
    FILE *trace;
    const char *broken_rule; /* the first one; NULL while all is well */
    char failure[512];
    uint64_t tallies[TALLY_COUNT];
};

extern struct run run;

void run_begin(uint64_t seed, enum trace_level level, FILE *trace);

/* Fires timers in order until none is left, a rule is broken or run_stop() is called. */
void run_timers(void);
void run_stop(void);

/* Forgets every timer and allocation. The verdict and the tallies stay. */
void run_end(void);

void timer_init(struct timer *timer, void (*fire)(void *context), void *context);
void timer_set(struct timer *timer, true_time at);
void timer_cancel(struct timer *timer);

/* Like timer_set(), but never postpones. */
void timer_hasten(struct timer *timer, true_time at);

/* A timer that fires once and cannot be cancelled. */
void after(duration delay, void (*fire)(void *context), void *context);

/* Draw at most once in a list of arguments, whose order of evaluation is up to the compiler. */
uint64_t random_bits(void);
unsigned random_below(size_t bound);
bool one_in(unsigned odds);
duration random_between(duration least, duration most);

/* As likely to be near `least` in order of magnitude as near `most`. */
duration random_scale(duration least, duration most);

/* Zeroed memory that lasts until run_end(). */
void *run_allocate(size_t size);
struct text run_copy(struct text text);
const struct text *run_copy_all(const struct text *texts, size_t text_count);

void trace_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define TRACE_AT(level, ...) (run.trace_level >= (level) ? trace_line(__VA_ARGS__) : (void)0)
#define TRACE(...) TRACE_AT(TRACE_STORY, __VA_ARGS__)

/* The argument of a "%.6f" conversion. */
#define SECONDS(time) ((double)(time) / SECOND)

void violation(const char *rule, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline void count(enum tally tally)
{
    run.tallies[tally]++;
}

#endif
