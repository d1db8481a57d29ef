#include "bench/tally.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"

/* One bin for each microsecond of the first 16 ms, then one for each millisecond. */
#define FINE_BINS 16000
#define BINS 32000

struct tally {
    mono_time started;
    atomic_uint bins[BINS];
    size_t workers;
    uint64_t cycles[];
};

double in_milliseconds(duration time)
{
    return (double)time / (double)MILLISECOND;
}

struct tally *tally_start(size_t workers)
{
    struct tally *tally = must_allocate(sizeof *tally + workers * sizeof(uint64_t));

    tally->workers = workers;
    tally->started = fixture_now();
    return tally;
}

void tally_cycle(struct tally *tally, size_t worker, duration took)
{
    int64_t bin = took < FINE_BINS ? took : FINE_BINS + took / MILLISECOND;

    atomic_fetch_add_explicit(&tally->bins[time_min(bin, BINS - 1)], 1, memory_order_relaxed);
    tally->cycles[worker]++;
}

static double quantile_ms(const struct tally *tally, double rank)
{
    double seen = 0;
    int bin = 0;

    while (bin < BINS - 1 && (seen += tally->bins[bin]) < rank)
        bin++;
    return bin < FINE_BINS ? in_milliseconds(bin) : bin - FINE_BINS;
}

struct measure tally_finish(struct tally *tally)
{
    double seconds = (double)(fixture_now() - tally->started) / (double)SECOND;
    double total = 0;
    uint64_t fewest = UINT64_MAX;

    for (size_t i = 0; i < tally->workers; i++) {
        total += (double)tally->cycles[i];
        fewest = tally->cycles[i] < fewest ? tally->cycles[i] : fewest;
    }

    struct measure measure = {.cycles = total,
                              .rate = total / seconds,
                              .p50_ms = quantile_ms(tally, 0.5 * total),
                              .p99_ms = quantile_ms(tally, 0.99 * total),
                              .fairness = (double)fewest * (double)tally->workers / total};

    free(tally);
    return measure;
}

void samples_add(struct samples *samples, double value)
{
    if (samples->count == SAMPLES_MAX)
        fixture_fail("more than %d samples", SAMPLES_MAX);

    size_t place = samples->count++;

    for (; place > 0 && samples->values[place - 1] > value; place--)
        samples->values[place] = samples->values[place - 1];
    samples->values[place] = value;
}

double samples_quantile(const struct samples *samples, double share)
{
    return samples->values[(size_t)(share * (double)(samples->count - 1))];
}

double samples_median(const struct samples *samples)
{
    return samples_quantile(samples, 0.5);
}

double samples_spread(const struct samples *samples)
{
    return 50 * (samples_quantile(samples, 1) - samples_quantile(samples, 0)) /
           samples_median(samples);
}
