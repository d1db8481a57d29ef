/* Redis undoes the leader's work: warns of that now and then, and keeps retries from spinning. */
#ifndef STORE_SETBACKS_H
#define STORE_SETBACKS_H

#include "base/throttle.h"
#include "store/host.h"

/* Zeroed, there have been none. */
struct setbacks {
    mono_time rest_until; /* no claim is made before this */
    mono_time last_at;    /* of a claim that came to nothing */
    struct throttle memory_warnings;
    struct throttle eviction_warnings;
};

/* A claim landed in another history than the one that was checked. */
void setbacks_note_void_claim(struct setbacks *setbacks, mono_time now);

/* A leader's claim found the keys gone. */
void setbacks_note_empty_redis(struct setbacks *setbacks, const struct store_host *host,
                               mono_time now);

void setbacks_note_full_redis(struct setbacks *setbacks, const struct store_host *host,
                              const char *cure, mono_time now);

#endif
