#include "core/replays.h"

/* How long a new leader waits for the other fronts' requests before it serves its queues. */
#define REPLAY_TIMEOUT (250 * MILLISECOND)

void replays_init(struct replays *replays)
{
    *replays = (struct replays){.queues_held_until = FOREVER};
}

void replays_review(struct replays *replays, const struct store_status *status, bool has_backlog,
                    mono_time now)
{
    bool has_every_replay =
        replays->synced_fronts >= status->expected_fronts && !replays->replaying && !has_backlog;

    if (status->state == STORE_SERVING && status->term != replays->term) {
        replays->term = status->term;
        replays->term_began = now;
        replays->queues_held_until = now + REPLAY_TIMEOUT;
    }
    if (now >= replays->queues_held_until || has_every_replay)
        replays->queues_held_until = FOREVER;
}
