#include "core/turns.h"

#define TIMERS_PER_PASS 4096

/* A session is light while it has no more than this queued, and this much unconfirmed. */
#define LIGHT_JOBS 4
#define LIGHT_WEIGHT 8

void turns_init(struct turns *turns)
{
    for (size_t i = 0; i < HOLD_COUNT; i++)
        TAILQ_INIT(&turns->holds[i]);
}

void turns_free(struct turns *turns)
{
    heap_free(&turns->timers);
}

void turns_hold(struct turns *turns, struct session *session, enum session_hold hold,
                mono_time until)
{
    if (session->hold != HOLD_NONE)
        TAILQ_REMOVE(&turns->holds[session->hold], session, in_hold);
    turns->in_lanes -= session->hold >= FIRST_LANE;
    turns->in_lanes += hold >= FIRST_LANE;
    session->hold = hold;
    if (hold != HOLD_NONE)
        TAILQ_INSERT_TAIL(&turns->holds[hold], session, in_hold);
    if (until < FOREVER)
        heap_set(&turns->timers, &session->timer, until);
    else
        heap_remove(&turns->timers, &session->timer);
}

void turns_release(struct turns *turns, enum session_hold hold)
{
    while (!TAILQ_EMPTY(&turns->holds[hold]))
        turns_hold(turns, turns_first(turns, hold), HOLD_TURN, FOREVER);
}

void turns_release_due(struct turns *turns, mono_time now)
{
    struct deadline *timer;

    for (int i = 0; i < TIMERS_PER_PASS && (timer = heap_due(&turns->timers, now)) != NULL; i++)
        turns_hold(turns, CONTAINER_OF(timer, struct session, timer), HOLD_TURN, FOREVER);
}

enum session_hold turns_lane_of(const struct job *job)
{
    const struct session *session = job->session;
    enum verb verb = job->request.verb;
    bool is_light = session->queued_count <= LIGHT_JOBS && session->held_weight <= LIGHT_WEIGHT &&
                    !job->request.backlogged;

    if (verb_keeps_a_lease(verb))
        return is_light ? HOLD_LIGHT_HOLDER : HOLD_HEAVY_HOLDER;
    if (verb == VERB_ACQUIRE)
        return is_light ? HOLD_LIGHT_ASKER : HOLD_HEAVY_ASKER;
    return HOLD_NONE;
}

/* A lane saves up no credit while it is empty. */
static uint64_t served(const struct turns *turns, enum session_hold lane)
{
    uint64_t own = turns->served[lane - FIRST_LANE];

    return own > turns->least_served ? own : turns->least_served;
}

enum session_hold turns_next_lane(const struct turns *turns, enum session_hold last)
{
    enum session_hold next = HOLD_NONE;

    for (enum session_hold lane = FIRST_LANE; lane <= last; lane++) {
        if (!TAILQ_EMPTY(&turns->holds[lane]) &&
            (next == HOLD_NONE || served(turns, lane) < served(turns, next)))
            next = lane;
    }
    return next;
}

void turns_charge(struct turns *turns, enum session_hold lane, size_t work)
{
    turns->least_served = served(turns, lane);
    turns->served[lane - FIRST_LANE] = turns->least_served + (work << (lane - FIRST_LANE));
}
