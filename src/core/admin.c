/* The verbs of an admin: REVOKE, RESUME and INIT. */
#include <stdlib.h>

#include "base/memory.h"
#include "core/command.h"
#include "core/results.h"
#include "store/problem.h"

/* In a grace period, no lock is free before that ends. */
static void answer_free_in(const struct command *command, duration free_in)
{
    struct store_status status;

    store_status(command->engine->store, &status, command->engine->now);
    result_reset(command->result, RESULT_REVOKED);
    command->result->ttl = time_round_up(time_max(free_in, status.grace_left));
}

/* By token, since freeing one holder may admit a waiter, who is not to be revoked. */
static void revoke_tokens(struct command *command, const token *tokens, size_t count)
{
    struct locks *locks = command->engine->locks;
    struct text user = command->session->account->name;
    bool at_once = command->request->at_once;
    duration free_in = 0;

    for (size_t i = 0; i < count; i++) {
        struct lease *lease = locks_find_lease(locks, command->names[0], tokens[i], command->now);
        struct lease_view view;

        if (lease == NULL)
            continue;
        lease_describe(lease, &view);
        if (!view.revoked)
            locks_revoke(locks, lease, command->now);
        if (at_once)
            locks_release(locks, lease, command->now);
        else
            free_in = time_max(free_in, lease_remaining(lease, command->now));
    }
    command->cost += count;
    if (count > 0)
        host_log(&command->engine->host.store, LEVEL_INFO,
                 "%.*s at %s revoked %zu lease%s on \"%.*s\"%s",
                 TEXT_ARGS(user.size > 0 ? user : TEXT("a client")), command->session->peer, count,
                 count == 1 ? "" : "s", TEXT_ARGS(command->names[0]),
                 at_once ? ", freeing it at once" : "");
    answer_free_in(command, free_in);
}

static void revoke_all(struct command *command)
{
    const struct lock *lock = locks_find(command->engine->locks, command->names[0], command->now);
    size_t count = lock != NULL ? lock_holder_count(lock) : 0;
    const struct lease **holders = must_allocate((count + 1) * sizeof(struct lease *));
    token *tokens = must_allocate((count + 1) * sizeof *tokens);
    size_t allowed = 0;

    if (count > 0)
        lock_holders(lock, holders, count);
    for (; allowed < count && may_change(command, holders[allowed]); allowed++)
        tokens[allowed] = lease_token(holders[allowed]);

    /* Its holder may be unknown, and still reclaim it. */
    if (count == 0 && command->in_grace)
        answer_unavailable(command->engine, command->result);
    else if (allowed == count)
        revoke_tokens(command, tokens, count);
    free(tokens);
    free(holders);
}

void command_revoke(struct command *command)
{
    if (!command->request->has_token) {
        revoke_all(command);
        return;
    }

    const struct lease *lease = lease_named(command);

    if (lease != NULL) {
        if (may_change(command, lease))
            revoke_tokens(command, &command->request->token, 1);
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
