#include "daemon/trim.h"

#include <malloc.h>

/* A trim takes time for each page that it returns, so it must not wait for the whole table. */
#define TRIM_STEP 16384

#define WORTH_A_TRIM 2048
#define SETTLING_TIME SECOND

void trimmer_init(struct trimmer *trimmer)
{
    *trimmer = (struct trimmer){.settle_at = FOREVER};

    /* glibc would put off merging small freed blocks, and then merge a million in one call. */
    (void)mallopt(M_MXFAST, 0);
}

mono_time trimmer_tick(struct trimmer *trimmer, size_t population, mono_time now)
{
    if (population > trimmer->peak)
        trimmer->peak = population;

    size_t shrinkage = trimmer->peak - population;
    if (shrinkage >= TRIM_STEP || now >= trimmer->settle_at) {
        (void)malloc_trim(0);
        trimmer->peak = population;
        trimmer->settle_at = shrinkage >= TRIM_STEP ? now + SETTLING_TIME : FOREVER;
    } else if (shrinkage >= WORTH_A_TRIM && shrinkage >= population) {
        trimmer->settle_at = time_min(trimmer->settle_at, now + SETTLING_TIME);
    }
    return trimmer->settle_at;
}
