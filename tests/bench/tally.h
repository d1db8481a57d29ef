/* Counting cycles, and summing up repeated runs. */
#ifndef BENCH_TALLY_H
#define BENCH_TALLY_H

#include "support/fixture.h"

#define SAMPLES_MAX 256

struct measure {
    double cycles;
    double rate; /* cycles a second */
    double p50_ms;
    double p99_ms;
    double fairness; /* the slowest worker's cycles over the mean: 1 is even, 0 is starved */
    double longest_request_ms; /* only from run_load() */
};

struct tally;

struct tally *tally_start(size_t workers);

/* Workers may count from threads of their own. */
void tally_cycle(struct tally *tally, size_t worker, duration took);

/* Frees the tally. */
struct measure tally_finish(struct tally *tally);

struct samples {
    double values[SAMPLES_MAX];
    size_t count;
};

void samples_add(struct samples *samples, double value);
double samples_quantile(const struct samples *samples, double share);
double samples_median(const struct samples *samples);

/* Half the range, as a percentage of the median. */
double samples_spread(const struct samples *samples);

double in_milliseconds(duration time);

#endif
