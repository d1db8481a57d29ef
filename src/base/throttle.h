/*
 * Keeps one kind of warning from filling the log. Zeroed, it is ready. Use a throttle in one of two
 * ways: throttle_once_in() where every line would say much the same, and throttle_allows() where
 * each is about something else, so that a burst gets through and the rest are counted.
 */
#ifndef BASE_THROTTLE_H
#define BASE_THROTTLE_H

#include "base/types.h"

#define THROTTLE_BURST 10
#define THROTTLE_WINDOW (10 * SECOND)

struct throttle {
    mono_time window_end;
    unsigned allowed;
    uint64_t suppressed;
};

static inline bool throttle_once_in(struct throttle *throttle, duration interval, mono_time now)
{
    if (now < throttle->window_end)
        return false;
    throttle->window_end = now + interval;
    return true;
}

static inline bool throttle_allows(struct throttle *throttle, mono_time now)
{
    if (now >= throttle->window_end && throttle->suppressed == 0)
        *throttle = (struct throttle){.window_end = now + THROTTLE_WINDOW};
    if (throttle->allowed == THROTTLE_BURST) {
        throttle->suppressed++;
        return false;
    }
    throttle->allowed++;
    return true;
}

/* When its owner should report what was suppressed, or FOREVER. */
static inline mono_time throttle_report_at(const struct throttle *throttle)
{
    return throttle->suppressed > 0 ? throttle->window_end : FOREVER;
}

/* Returns how many were suppressed, if it is time to report that, and otherwise zero. */
static inline uint64_t throttle_take_report(struct throttle *throttle, mono_time now)
{
    uint64_t count = now >= throttle_report_at(throttle) ? throttle->suppressed : 0;

    throttle->suppressed -= count;
    return count;
}

#endif
