#include "os/clock.h"

#include <time.h>

static int64_t microseconds(clockid_t clock)
{
    struct timespec now = {0};

    (void)clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

mono_time clock_now(void)
{
    return microseconds(CLOCK_BOOTTIME);
}

wall_time clock_wall(void)
{
    return microseconds(CLOCK_REALTIME);
}
