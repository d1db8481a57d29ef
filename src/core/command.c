#include "core/command.h"

#include "core/results.h"

struct origin *session_origin(struct session *session)
{
    if (session->origin == NULL)
        session->origin = origin_new(text_of(session->peer), session->account->name);
    return session->origin;
}

struct place_key place_key_of(const struct job *job)
{
    return (struct place_key){job->request.id, job->session->account->name, job->request.names};
}

static enum lock_kind kind_of(const struct command *command)
{
    if (command->request->limit > 0)
        return LOCK_SEMAPHORE;
    return command->request->shared ? LOCK_SHARED : LOCK_EXCLUSIVE;
}

struct lock_request lock_request_of(const struct command *command)
{
    const struct engine *engine = command->engine;
    const struct request *request = command->request;
    duration age = request->age + (engine->now - command->job->received_at);

    return (struct lock_request){.names = command->names,
                                 .name_count = command->name_count,
                                 .kind = kind_of(command),
                                 .limit = request->limit,
                                 .ttl = request->ttl > 0 ? request->ttl : engine->default_ttl,
                                 .ttl_unchosen = request->ttl == 0,
                                 .keep = request->keep,
                                 .max_hold = request->max_hold,
                                 .min_hold = time_min(request->min_hold, engine->max_pin),
                                 .pin = time_min(request->pin, engine->max_pin),
                                 .quota = command->session->account->quota,
                                 .owner = request->owner,
                                 .id = request->id,
                                 .stamp = request->stamp,
                                 .resent = request->maybe_done,
                                 .origin = session_origin(command->session),
                                 .session = command->session->key,
                                 .arrival = time_max(command->now - age, 1),
                                 .handle = command->job};
}

struct lease *lease_named(const struct command *command)
{
    struct lease *lease = locks_find_lease(command->engine->locks, command->names[0],
                                           command->request->token, command->now);

    return lease != NULL && !lease_has_ended(lease) ? lease : NULL;
}

bool answer_if_lost(const struct command *command)
{
    /* A lease that was ended while unknown is on record under only the name that was given then. */
    for (size_t i = 0; i < command->name_count; i++) {
        enum lease_end reason;

        if (!history_find(command->engine->history, command->names[i], command->request->token,
                          &reason))
            continue;

        /* What expired by one daemon's clock may have been extended by another. */
        if (command->in_grace && (reason == LEASE_EXPIRED || reason == LEASE_MAX_HOLD))
            continue;
        answer_lost(command->result, reason);
        return true;
    }
    if (!command->in_grace)
        result_reset(command->result, RESULT_LOST);
    return !command->in_grace;
}

bool was_ended_by_itself(const struct command *command, enum lease_end reason)
{
    return command->request->maybe_done && command->result->has_reason &&
           command->result->reason == reason;
}

void end_unknown(const struct command *command, enum lease_end reason)
{
    locks_end_unknown(
        command->engine->locks,
        &(struct lease_ending){command->request->token, command->names[0], reason, command->now});
}

/* Changing a lease changes all of its names. */
bool may_change(const struct command *command, const struct lease *lease)
{
    const struct account *account = command->session->account;

    if (!account->admin && !text_equal(lease_user(lease), account->name))
        return result_error(command->result, ERROR_DENIED,
                            "the lease belongs to another user: only that user or an admin may "
                            "renew or release it");
    for (size_t i = 0; account->prefix_count > 0 && i < lease_name_count(lease); i++) {
        if (!account_allows(account, lease_name(lease, i)))
            return result_error(command->result, ERROR_DENIED,
                                "the lease also holds a name outside the prefixes of user %.*s",
                                TEXT_ARGS(account->name));
    }
    return true;
}

bool wants_to_wait(const struct command *command)
{
    return command->request->wait > 0 && command->request->cancellation == CANCEL_NONE;
}

duration time_to_wait(const struct command *command)
{
    return time_max(command->request->wait - command->request->age, 1);
}

void start_waiting(struct command *command, struct wait *wait)
{
    command->job->wait = wait;
    command->step = STEP_WAITING;
}

bool refuse_excess_wait(const struct command *command)
{
    if (command->session->wait_count < SESSION_WAITS_MAX)
        return false;
    refuse_wait(command);
    return true;
}

void refuse_wait(const struct command *command)
{
    result_error(command->result, ERROR_LIMIT,
                 "a connection has at most %d waits: CANCEL some, or open another",
                 SESSION_WAITS_MAX);
}
