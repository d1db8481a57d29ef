#include "core/totals.h"

const duration histogram_bounds[HISTOGRAM_BOUNDS] = {MILLISECOND / 4,
                                                     MILLISECOND,
                                                     5 * MILLISECOND,
                                                     10 * MILLISECOND,
                                                     25 * MILLISECOND,
                                                     50 * MILLISECOND,
                                                     100 * MILLISECOND,
                                                     250 * MILLISECOND,
                                                     500 * MILLISECOND,
                                                     SECOND,
                                                     5 * SECOND / 2,
                                                     5 * SECOND,
                                                     10 * SECOND,
                                                     30 * SECOND,
                                                     MINUTE,
                                                     5 * MINUTE,
                                                     30 * MINUTE,
                                                     HOUR};

void histogram_add(struct histogram *histogram, duration time)
{
    size_t bucket = 0;

    while (bucket < HISTOGRAM_BOUNDS && time > histogram_bounds[bucket])
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum += (double)time_max(time, 0);
}

uint64_t histogram_count(const struct histogram *histogram)
{
    uint64_t count = 0;

    for (size_t i = 0; i < COUNT_OF(histogram->counts); i++)
        count += histogram->counts[i];
    return count;
}

uint64_t totals_lost(const struct totals *totals)
{
    return totals->endings[LEASE_EXPIRED] + totals->endings[LEASE_REVOKED] +
           totals->endings[LEASE_MAX_HOLD];
}

void totals_tick(struct totals *totals, mono_time now)
{
    if (totals->latest.at != 0 && now - totals->latest.at < SECOND)
        return;
    totals->earlier = totals->latest;
    totals->latest = (struct totals_sample){now,
                                            totals->grants,
                                            totals->endings[LEASE_RELEASED],
                                            totals->renewals,
                                            totals->failures,
                                            totals->timeouts,
                                            totals_lost(totals)};
    if (totals->earlier.at == 0)
        totals->earlier = totals->latest;
}
