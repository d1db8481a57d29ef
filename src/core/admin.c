/* The verbs of an admin: REVOKE, RESUME and INIT. */
#include "core/command.h"
#include "core/results.h"
#include "protocol/words.h"

/* A REVOKE takes on so many holders in a pass. */
#define REVOKE_BATCH 256

/* In a grace period, no lock is free before that ends. */
static void answer_free_in(const struct command *command, duration free_in)
{
    if (command->in_grace) {
        struct store_status status;

        store_status(command->engine->store, &status, command->engine->now);
        free_in = time_max(free_in, status.grace_left);
    }
    result_reset(command->result, RESULT_REVOKED);
    command->result->ttl = time_round_up(free_in);
}

/*
 * Only the log says who revoked, so it leaves out nothing but one client's run of single leases.
 * The history and the audit file have those.
 */
static bool is_worth_logging(const struct command *command)
{
    struct engine *engine = command->engine;
    struct origin *revoker = session_origin(command->session);

    if (revoker == engine->last_revoker)
        return command->job->revoked.count > 1 ||
               throttle_allows(&engine->revocation_notes, engine->now);
    origin_drop(engine->last_revoker);
    engine->last_revoker = revoker;
    revoker->references++;
    return true;
}

static void log_revocation(const struct command *command, size_t count)
{
    struct text user = command->session->account->name;
    struct buffer name = {0};

    word_write_quoted(&name, command->names[0]);
    host_log(&command->engine->host.store, LEVEL_INFO, "%.*s at %s revoked %zu lease%s on %.*s%s",
             TEXT_ARGS(user.size > 0 ? user : TEXT("a client")), command->session->peer, count,
             count == 1 ? "" : "s", TEXT_ARGS(buffer_text(&name)),
             command->request->at_once ? ", freeing it at once" : "");
    buffer_free(&name);
}

static void finish_revoking(const struct command *command)
{
    const struct revoke_progress *done = &command->job->revoked;

    if (done->count > 0 && is_worth_logging(command))
        log_revocation(command, done->count);
    answer_free_in(command, time_max(done->free_at - command->now, 0));
}

static void revoke(struct command *command, struct lease *lease)
{
    struct revoke_progress *done = &command->job->revoked;

    command->cost += lease_name_count(lease);
    done->count++;
    done->free_at = time_max(done->free_at, locks_revoke(command->engine->locks, lease,
                                                         command->request->at_once, command->now));
}

/* Stores the next holders that are meant, and notes the one after them. Returns how many. */
static size_t next_batch(const struct command *command, const struct lease **holders)
{
    struct locks *locks = command->engine->locks;
    struct revoke_progress *done = &command->job->revoked;
    const struct lock *lock = locks_find(locks, command->names[0], command->now);
    size_t found =
        lock != NULL ? locks_holders_from(locks, lock, done->next, holders, REVOKE_BATCH + 1) : 0;
    size_t count = 0;

    while (count < found && lease_token(holders[count]) <= done->newest)
        count++;
    done->next = count > REVOKE_BATCH ? lease_token(holders[--count]) : 0;
    return count;
}

static void revoke_all(struct command *command)
{
    struct locks *locks = command->engine->locks;
    struct revoke_progress *done = &command->job->revoked;
    const struct lease *holders[REVOKE_BATCH + 1];
    token tokens[REVOKE_BATCH];

    if (done->newest != 0 && !locks_may_go_on(locks)) {
        command->step = STEP_AFTER_COMMIT;
        return;
    }
    if (done->newest == 0) {
        (void)locks_find(locks, command->names[0], command->now);
        *done = (struct revoke_progress){.newest = locks_newest_token(locks)};
    }

    size_t count = next_batch(command, holders);

    for (size_t i = 0; i < count; i++) {
        if (!may_change(command, holders[i]))
            return;
        tokens[i] = lease_token(holders[i]);
    }

    /* By token, since freeing one holder can end others, and admit waiters. */
    for (size_t i = 0; i < count; i++) {
        struct lease *lease = locks_find_lease(locks, command->names[0], tokens[i], command->now);

        if (lease != NULL)
            revoke(command, lease);
    }
    if (done->next != 0)
        command->step = STEP_AGAIN;
    else if (done->count == 0 && command->in_grace) /* its holder may be unknown, and reclaim it */
        answer_unavailable(command->engine, command->result);
    else
        finish_revoking(command);
}

void command_revoke(struct command *command)
{
    if (!command->request->has_token) {
        revoke_all(command);
        return;
    }

    /* What is left of a minimum hold can be revoked too. */
    struct lease *lease = locks_find_lease(command->engine->locks, command->names[0],
                                           command->request->token, command->now);

    if (lease != NULL) {
        if (!may_change(command, lease))
            return;
        command->job->revoked = (struct revoke_progress){0};
        revoke(command, lease);
        finish_revoking(command);
    } else if (!answer_if_lost(command)) {
        end_unknown(command, LEASE_REVOKED);
        answer_free_in(command, 0);
    } else if (was_ended_by_itself(command, LEASE_REVOKED)) {
        answer_free_in(command, 0);
    }
}

/* It has had its effect by the time that it reaches a table that serves. */
void command_resume(struct command *command)
{
    result_reset(command->result, RESULT_DONE);
}

/* A first start ends through a new claim, so the request waits for that. */
void command_init(struct command *command)
{
    struct engine *engine = command->engine;
    const char *objection = command->in_grace ? store_init(engine->store, engine->now) : NULL;

    if (objection != NULL) {
        result_error(command->result, ERROR_CONFLICT,
                     "this namespace is not new: %s; wait for the grace period to end", objection);
    } else if (command->in_grace) {
        host_log(&engine->host.store, LEVEL_INFO, "INIT came from %s, user \"%.*s\"",
                 command->session->peer, TEXT_ARGS(command->session->account->name));
        command->step = STEP_AGAIN;
    } else {
        result_reset(command->result, RESULT_DONE);
    }
}
