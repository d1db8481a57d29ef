#include "core/results.h"

#include <assert.h>
#include <inttypes.h>

#include "base/memory.h"
#include "core/cycles.h"
#include "core/status.h"

/* Other daemons count on these bounds when they wait for a lease that they cannot see. */
static duration time_to_tell(const struct engine *engine, const struct lease *lease, lease_time now)
{
    duration left = time_min(lease_remaining(lease, now), engine->max_ttl);

    if (left > lease_ttl(lease) && store_state(engine->store) != STORE_SERVING)
        return lease_ttl(lease);
    return left;
}

void answer_lease(const struct engine *engine, struct result *result, const struct lease *lease,
                  lease_time now)
{
    result_reset(result, RESULT_LEASE);
    result->token = lease_token(lease);
    result->ttl = time_to_tell(engine, lease, now);
    result->pin = lease_pin_remaining(lease, now);
}

static void answer_grant(const struct engine *engine, struct job *job, const struct lease *lease,
                         lease_time now)
{
    struct result *result = &job->result;

    answer_lease(engine, result, lease, now);
    result->kind = RESULT_GRANT;
    result->waited = engine->now - job->received_at;
    if (job->request.limit > 0) {
        struct lease_view view;

        lease_describe(lease, &view);
        result->has_slot = true;
        result->slot = view.slot;
    }
}

void answer_lost(struct result *result, enum lease_end reason)
{
    result_reset(result, RESULT_LOST);
    result->has_reason = true;
    result->reason = reason;
}

static void add_cycle(struct buffer *text, const struct cycle *cycle, const struct account *reader)
{
    struct text separator = {&(char){BUSY_SEPARATOR}, 1};

    buffer_add(text, separator);
    cycle_add_names(text, cycle, reader);
    buffer_add(text, separator);
    cycle_add_owners(text, cycle, reader);
}

static void answer_busy(struct job *job, const struct outcome *outcome, lease_time now)
{
    struct result *result = &job->result;

    result_reset(result, RESULT_BUSY);
    result->waiters = outcome->waiters;
    result->cancelled = outcome->verdict == VERDICT_CANCELLED;
    result->deadlocked = outcome->verdict == VERDICT_DEADLOCK;
    if (outcome->holder != NULL) {
        result->ttl = lease_excludes_for(outcome->holder, now);
        buffer_add(&result->text, lease_owner(outcome->holder));
    }
    if (result->deadlocked)
        add_cycle(&result->text, outcome->cycle, job->session->account);
    if (result->text.failed)
        out_of_memory();
}

static void answer_quota(struct job *job, enum verdict verdict)
{
    const struct account *account = job->session->account;

    if (verdict == VERDICT_LEASE_QUOTA)
        result_error(&job->result, ERROR_LIMIT,
                     "user %.*s has its quota of leases, counting minimum holds that still run: "
                     "release some, or raise its max_leases",
                     TEXT_ARGS(account->name));
    else
        result_error(&job->result, ERROR_LIMIT,
                     "user %.*s has its quota of waiters: try later, or raise its max_waiters",
                     TEXT_ARGS(account->name));
}

static void answer_grace(struct result *result, duration left, const char *explanation)
{
    result_error(result, ERROR_UNAVAILABLE, "reason=grace retry_ms=%" PRIu64 " %s",
                 whole_milliseconds(time_round_up(left)), explanation);
}

void answer_unconfirmed(const struct engine *engine, struct result *result)
{
    struct store_status status;

    store_status(engine->store, &status, engine->now);
    answer_grace(result, status.grace_left,
                 "this lease is unconfirmed, since Redis may have lost it; a holder that is still "
                 "within its deadline keeps it with RECLAIM");
}

void answer_unavailable(const struct engine *engine, struct result *result)
{
    struct store_status status;

    store_status(engine->store, &status, engine->now);
    if (engine->refusing)
        result_error(result, ERROR_UNAVAILABLE, "this daemon is stopping; reconnect and try again");
    else if (status.state == STORE_GRACE && status.first_start)
        answer_grace(result, status.grace_left,
                     "this is a first start, unless everything was lost, so nothing is granted "
                     "yet; if the namespace is new, run `picket init`");
    else if (status.state == STORE_GRACE)
        answer_grace(result, status.grace_left,
                     "earlier leases may still be held, so nothing is granted until they must have "
                     "ended; an admin who knows better can run `picket resume --force`");
    else
        result_error(result, ERROR_UNAVAILABLE, "%s; try again", status.problem);
}

static void answer_limit_conflict(struct result *result, unsigned limit)
{
    if (limit == 0)
        result_error(result, ERROR_CONFLICT,
                     "the name is in use as a plain lock: leave out limit=, or use another name");
    else
        result_error(result, ERROR_CONFLICT,
                     "the name is in use as a semaphore: ask with limit=%u, or use another name",
                     limit);
}

static void answer_no_room(const struct engine *engine, struct result *result)
{
    if (store_room(engine->store) == ROOM_REDIS_FULL)
        result_error(result, ERROR_UNAVAILABLE,
                     "Redis is out of memory, so no lease is added; renewals and releases go on. "
                     "Free some, or %s",
                     store_room_cure(engine->store));
    else
        result_error(result, ERROR_LIMIT,
                     "more leases would fill Redis's memory: release some, or %s",
                     store_room_cure(engine->store));
}

void answer_refusal(const struct engine *engine, struct job *job, const struct outcome *outcome,
                    lease_time now)
{
    struct result *result = &job->result;

    switch (outcome->verdict) {
    case VERDICT_BUSY:
    case VERDICT_CANCELLED:
    case VERDICT_DEADLOCK:
        answer_busy(job, outcome, now);
        break;
    case VERDICT_LOST:
        answer_lost(result, outcome->reason);
        break;
    case VERDICT_UNCONFIRMED:
        answer_unconfirmed(engine, result);
        break;
    case VERDICT_NO_ROOM:
        answer_no_room(engine, result);
        break;
    case VERDICT_NO_MEMORY:
        result_error(result, ERROR_LIMIT,
                     "leases and waits fill the daemon's memory: release some, or raise "
                     "limits.memory");
        break;
    case VERDICT_LEASE_QUOTA:
    case VERDICT_WAITER_QUOTA:
        answer_quota(job, outcome->verdict);
        break;
    case VERDICT_SEEN:
    case VERDICT_AGAIN:
    case VERDICT_HELD:
    case VERDICT_QUEUED:
    case VERDICT_UNAVAILABLE:
        answer_unavailable(engine, result);
        break;
    case VERDICT_ID_CONFLICT:
        result_error(result, ERROR_CONFLICT,
                     "that id belongs to a different request: use a new random id for each one");
        break;
    case VERDICT_LIMIT_CONFLICT:
        answer_limit_conflict(result, outcome->limit);
        break;
    case VERDICT_TOO_MANY_LEASES:
        result_error(result, ERROR_LIMIT, "too many leases: release some, or raise limits.leases");
        break;
    case VERDICT_TOO_MANY_WAITERS:
        result_error(result, ERROR_LIMIT, "too many waiters: try later, or raise limits.waiters");
        break;
    }
}

void answer_outcome(struct engine *engine, struct job *job, const struct outcome *outcome,
                    lease_time now)
{
    bool acquires = job->request.verb == VERB_ACQUIRE;

    assert(outcome->verdict != VERDICT_QUEUED);
    if (outcome->verdict == VERDICT_SEEN) {
        answer_watch(engine, job, outcome->lock, now);
    } else if (outcome->verdict != VERDICT_HELD) {
        engine->totals.failures += acquires;
        answer_refusal(engine, job, outcome, now);
    } else if (acquires) {
        answer_grant(engine, job, outcome->lease, now);
    } else {
        answer_lease(engine, &job->result, outcome->lease, now);
    }
}
