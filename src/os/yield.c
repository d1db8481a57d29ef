#include "os/yield.h"

#include <sched.h>

#include "os/clock.h"

#define LONG_WAIT MILLISECOND
#define REST (250 * MILLISECOND)

bool yield_briefly(struct yielder *yielder, mono_time now)
{
    if (now < yielder->resting_until)
        return false;
    (void)sched_yield();

    mono_time back = clock_now();

    if (back - now > LONG_WAIT)
        yielder->resting_until = back + REST;
    return true;
}
