/* Lets a burst of one kind of warning through, and counts the rest. Zeroed, it is ready. */
#ifndef SERVICE_THROTTLE_H
#define SERVICE_THROTTLE_H

#include "base/types.h"

#define THROTTLE_BURST 10
#define THROTTLE_WINDOW (10 * SECOND)

struct throttle {
    mono_time window_end;
    unsigned allowed;
    uint64_t suppressed; /* its owner reports and clears this at `window_end` */
};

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

#endif
