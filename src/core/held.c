/*
 * The verbs that come with a token: RENEW, RECLAIM, CHECK and RELEASE.
 *
 * In a grace period the table may lack leases that are still held, so nobody is told LOST for a
 * lease that is merely unknown. Only RECLAIM confirms one, because its sender undertakes to ignore
 * a reply that comes after its deadline. A RECLAIM can itself be late, though, and bring back a
 * lease whose successor has yet to speak. So until the grace period ends, such a lease answers a
 * plain RENEW or CHECK only on the connection that reclaimed it.
 */
#include "core/command.h"
#include "core/results.h"

/* Returns true, having put the job off, if an old leader may still be granting. */
static bool is_too_early(struct command *command)
{
    const struct engine *engine = command->engine;

    if (command->in_grace && engine->now < store_reclaims_from(engine->store))
        command->step = STEP_TOO_EARLY;
    return command->step == STEP_TOO_EARLY;
}

static bool is_live(const struct command *command, const struct lease *lease)
{
    return locks_standing(command->engine->locks, lease, command->now) == STANDING_LIVE;
}

/* Returns the lease if its holder may be told a deadline. Otherwise it has answered, or blocked. */
static struct lease *find_confirmed(struct command *command, bool changes_it)
{
    struct lease *lease = lease_named(command);
    struct lease_view view;

    if (lease == NULL) {
        if (!answer_if_lost(command))
            answer_unconfirmed(command->engine, command->result);
        return NULL;
    }
    if (changes_it && !may_change(command, lease))
        return NULL;
    lease_describe(lease, &view);
    if (view.revoked) {
        answer_lost(command->result, LEASE_REVOKED);
        return NULL;
    }
    if (!is_live(command, lease) ||
        (command->in_grace && view.reclaimed && lease_origin(lease) != command->session->origin)) {
        answer_unconfirmed(command->engine, command->result);
        return NULL;
    }
    return is_too_early(command) ? NULL : lease;
}

/* A leader that comes back with its memory blocks a name for the lease's own TTL, and no longer. */
static void extend(const struct command *command, struct lease *lease, bool within_own_ttl)
{
    struct engine *engine = command->engine;
    duration ttl = command->request->ttl > 0 ? command->request->ttl : lease_ttl(lease);

    if (!command->in_grace)
        locks_unmark_reclaimed(lease);
    if (within_own_ttl)
        ttl = time_min(ttl, lease_ttl(lease));
    locks_renew(engine->locks, lease, time_min(ttl, engine->max_ttl), command->now);
    if (command->request->has_keep)
        locks_keep(engine->locks, lease, command->session->key, command->request->keep,
                   command->now);
    if (command->request->has_pin)
        locks_pin(engine->locks, lease, time_min(command->request->pin, engine->max_pin),
                  command->now);
    if (command->request->has_owner)
        locks_relabel(engine->locks, lease, command->request->owner);
    engine->totals.renewals++;
    if (is_live(command, lease))
        answer_lease(command->engine, command->result, lease, command->now);
    else
        answer_lost(command->result, LEASE_MAX_HOLD);
}

void command_renew(struct command *command)
{
    struct lease *lease = find_confirmed(command, true);

    if (lease != NULL)
        extend(command, lease, command->in_grace);
}

static void reclaim_unknown(struct command *command)
{
    struct engine *engine = command->engine;
    struct lock_request wanted = lock_request_of(command);

    if (!store_accept_token(engine->store, command->request->token, engine->now)) {
        result_reset(command->result, RESULT_LOST);
        return;
    }
    wanted.ttl = time_min(wanted.ttl, store_longest_ttl(engine->store));

    struct outcome outcome = locks_reclaim(engine->locks, &wanted, command->request->token,
                                           command->request->slot, command->now);

    if (outcome.verdict == VERDICT_AGAIN) {
        command->step = STEP_AFTER_COMMIT;
        return;
    }
    if (outcome.verdict != VERDICT_HELD) {
        answer_refusal(command->engine, command->job, &outcome, command->now);
        return;
    }
    engine->totals.reclaims++;
    extend(command, lease_named(command), true);
}

void command_reclaim(struct command *command)
{
    struct engine *engine = command->engine;
    struct lease *lease = lease_named(command);
    struct lease_view view;

    if (lease == NULL) {
        if (!answer_if_lost(command) && !is_too_early(command))
            reclaim_unknown(command);
        return;
    }
    if (!may_change(command, lease))
        return;
    lease_describe(lease, &view);
    if (view.revoked) {
        answer_lost(command->result, LEASE_REVOKED);
        return;
    }
    if (is_too_early(command))
        return;

    bool was_live = is_live(command, lease);

    engine->totals.reclaims += !was_live;
    if (command->in_grace && (!was_live || view.reclaimed))
        locks_mark_reclaimed(engine->locks, lease, session_origin(command->session));

    /* A table from before a loss comes with a clock that may be ahead or behind. */
    if (command->in_grace && !was_live) {
        struct lock_request remains = lock_request_of(command);

        lease_move_holds(lease, &remains);
    }
    extend(command, lease, command->in_grace || !was_live);
}

void command_release(struct command *command)
{
    /* A grant that nobody heard of may have run out already, and left only its minimum hold. */
    struct lease *lease = command->request->at_once
                              ? locks_find_lease(command->engine->locks, command->names[0],
                                                 command->request->token, command->now)
                              : lease_named(command);

    if (lease == NULL) {
        if (!answer_if_lost(command)) {
            end_unknown(command, LEASE_RELEASED);
            result_reset(command->result, RESULT_RELEASED);
        } else if (was_ended_by_itself(command, LEASE_RELEASED)) {
            result_reset(command->result, RESULT_RELEASED);
        }
        return;
    }
    if (!may_change(command, lease))
        return;
    if (command->request->at_once)
        lease_lift_min_hold(lease);
    if (lease_is_revoked(lease))
        answer_lost(command->result, LEASE_REVOKED);
    else
        result_reset(command->result, RESULT_RELEASED);
    locks_release(command->engine->locks, lease, command->now);
}

void command_check(struct command *command)
{
    struct lease *lease = find_confirmed(command, false);

    if (lease == NULL)
        return;
    if (!wants_to_wait(command))
        answer_lease(command->engine, command->result, lease, command->now);
    else if (!refuse_excess_wait(command))
        start_waiting(command, locks_watch(command->engine->locks, lease, time_to_wait(command),
                                           command->job, command->now));
}
