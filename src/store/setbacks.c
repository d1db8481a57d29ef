#include "store/setbacks.h"

#define CLAIM_PAUSE (200 * MILLISECOND)
#define WARNING_INTERVAL MINUTE

/* The first is retried at once. Returns whether this one is a repeat. */
static bool rest_if_repeated(struct setbacks *setbacks, mono_time now)
{
    bool is_again = setbacks->last_at != 0 && now - setbacks->last_at < 2 * CLAIM_PAUSE;

    setbacks->last_at = now;
    if (is_again)
        setbacks->rest_until = now + CLAIM_PAUSE;
    return is_again;
}

void setbacks_note_void_claim(struct setbacks *setbacks, mono_time now)
{
    (void)rest_if_repeated(setbacks, now);
}

void setbacks_note_empty_redis(struct setbacks *setbacks, const struct store_host *host,
                               mono_time now)
{
    if (!rest_if_repeated(setbacks, now) ||
        !throttle_once_in(&setbacks->eviction_warnings, WARNING_INTERVAL, now))
        return;
    host_log(host, LEVEL_WARNING,
             "Redis has lost the keys twice in a row; if it evicts them, raise its maxmemory, or "
             "choose a maxmemory-policy that spares keys with no expiry");
}

/* A Redis at its limit may change its mind with every commit. */
void setbacks_note_full_redis(struct setbacks *setbacks, const struct store_host *host,
                              const char *cure, mono_time now)
{
    if (!throttle_once_in(&setbacks->memory_warnings, WARNING_INTERVAL, now))
        return;
    host_log(host, LEVEL_WARNING, "Redis is out of memory, so no lease is added; free some, or %s",
             cure);
}
