/*
 * Which session runs next. One whose queued jobs cannot run now has a hold, which says what they
 * wait for, and each kind of hold is a queue.
 *
 * Changes reach Redis in the order in which they were made, so a renewal cannot overtake there. It
 * goes first by keeping that line short: jobs that change something are let in one commit's worth
 * at a time, and meanwhile their sessions wait in four lanes. Each lane gets twice the share of the
 * next, so none starves, and the sessions in a lane take turns, so a flood waits behind itself.
 */
#ifndef CORE_TURNS_H
#define CORE_TURNS_H

#include "core/backend.h"

#define FIRST_LANE HOLD_LIGHT_HOLDER
#define LANE_COUNT (HOLD_COUNT - FIRST_LANE)

struct turns {
    TAILQ_HEAD(, session) holds[HOLD_COUNT];
    struct heap timers;
    size_t in_lanes;

    /* How much each lane has had, weighted. The one that has had least is next. */
    uint64_t served[LANE_COUNT];
    uint64_t least_served;
};

void turns_init(struct turns *turns);
void turns_free(struct turns *turns);

/* Puts a session at the back of a queue. At `until` its hold becomes HOLD_TURN. */
void turns_hold(struct turns *turns, struct session *session, enum session_hold hold,
                mono_time until);

/* Gives HOLD_TURN to all that have this hold. */
void turns_release(struct turns *turns, enum session_hold hold);

/* The same for some whose time has come. */
void turns_release_due(struct turns *turns, mono_time now);

static inline struct session *turns_first(const struct turns *turns, enum session_hold hold)
{
    return TAILQ_FIRST(&turns->holds[hold]);
}

/* The lane for a session's next job, or HOLD_NONE if that changes nothing. */
enum session_hold turns_lane_of(const struct job *job);

/* The lane that is next, up to `last`, or HOLD_NONE if those are empty. */
enum session_hold turns_next_lane(const struct turns *turns, enum session_hold last);

void turns_charge(struct turns *turns, enum session_hold lane, size_t work);

#endif
