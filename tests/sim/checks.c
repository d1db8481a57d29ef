#include "checks.h"

#include <inttypes.h>

#include "connections.h"
#include "truth.h"

/* Replies count in whole milliseconds. */
#define SLACK (3 * MILLISECOND)

#define ANSWER_LIMIT (2 * SECOND)

/* G1 and G2: tokens rise, and nothing overlaps. */

static bool conflict(const struct grant *a, const struct grant *b)
{
    if ((a->attempt->name_set & b->attempt->name_set) == 0)
        return false;
    if (a->attempt->kind != b->attempt->kind || a->attempt->limit != b->attempt->limit)
        return true;
    if (a->attempt == b->attempt && !a->revoked && !b->revoked)
        return true;
    return a->attempt->kind == LOCK_EXCLUSIVE ||
           (a->attempt->kind == LOCK_SEMAPHORE && a->slot == b->slot);
}

/* Whether all that `a` was promised can have been over by the time that `b` was reported. */
static bool can_precede(const struct grant *a, const struct grant *b)
{
    return time_max(a->earliest, time_min(a->safe_until, a->let_go)) <= b->seen;
}

static void check_tokens(const struct grant *earlier, const struct grant *later)
{
    if (later->token <= earlier->token && !truth_excuses_token(earlier, later))
        violation("G1", "token %" PRIu64 " (a%u) came after %" PRIu64 " (a%u)", later->token,
                  later->attempt->number, earlier->token, earlier->attempt->number);
}

static void check_exclusion(const struct grant *a, const struct grant *b)
{
    bool forwards = can_precede(a, b);
    bool backwards = can_precede(b, a);

    if (!forwards && !backwards) {
        if (!truth_excuses_loss(time_min(a->seen, b->seen)))
            violation("G2", "a%u was told %.6f and a%u %.6f, for the same lock", a->attempt->number,
                      SECONDS(a->safe_until), b->attempt->number, SECONDS(b->safe_until));
    } else if (!backwards) {
        check_tokens(a, b);
    } else if (!forwards) {
        check_tokens(b, a);
    }
}

static void check_against_others(const struct grant *grant, bool is_new)
{
    for (const struct grant *other = history_grants(); other != NULL; other = other->previous) {
        if (other == grant)
            continue;
        if (conflict(grant, other))
            check_exclusion(other, grant);
        if (is_new && (other->seen < grant->earliest || other->token == grant->token))
            check_tokens(other, grant);
    }
}

/* G3: leases end neither early nor late. */

/* No later than the led time at `moment`. */
static led_time led_time_at(true_time moment)
{
    return truth_led_time() - (run.now - moment);
}

static led_time latest_end(const struct attempt *attempt)
{
    led_time end = time_max(attempt->latest_end, attempt->latest_kept_end);

    return attempt->extensions_pending > 0 ? FOREVER : end;
}

static void check_not_late(const struct attempt *attempt, true_time moment, duration remaining)
{
    led_time held = led_time_at(moment);

    if ((held + remaining > latest_end(attempt) + SLACK || held > attempt->released + SLACK) &&
        !truth_excuses_loss(attempt->first_arrival))
        violation("G3", "a%u holds its lock for too long", attempt->number);
}

static void check_max_hold(const struct grant *grant, const struct request *request,
                           duration remaining)
{
    duration max_hold = grant->attempt->max_hold;

    if (max_hold > 0 &&
        led_time_at(request->arrived) + remaining > grant->seen_led + max_hold + SLACK)
        violation("G3", "a%u outlasts its max_hold", grant->attempt->number);
}

static bool is_still_kept(const struct grant *grant, const struct request *request)
{
    duration max_hold = grant->attempt->max_hold;

    return grant->kept_on == request->connection && run.now < grant->kept_until &&
           (max_hold == 0 || run.now < grant->earliest + max_hold) &&
           truth_last_grace() < grant->kept_since;
}

static void check_not_early(const struct grant *grant, const struct request *request)
{
    if (grant->revoked || grant->let_go != FOREVER)
        return;
    if ((run.now < grant->safe_until || is_still_kept(grant, request)) &&
        !truth_excuses_loss(grant->seen))
        violation("G3", "a%u lost its lock early; it was told %.6f", grant->attempt->number,
                  SECONDS(grant->safe_until));
}

/* G4: first come, first served. */

static bool contend(const struct request *a, const struct request *b)
{
    return a != b && (a->attempt->name_set & b->attempt->name_set) != 0 &&
           a->connection->daemon == b->connection->daemon;
}

static void report_overtaking(const struct request *earlier)
{
    violation("G4", "a later request was served before a%u", earlier->attempt->number);
}

static void check_no_overtaking(const struct request *request)
{
    if (request->attempt->acquires > 1)
        return; /* a retry inherits an earlier place */
    for (struct request *earlier = request->previous; earlier != NULL;
         earlier = earlier->previous) {
        if (!contend(earlier, request) || !earlier->took_effect || earlier->left < request->arrived)
            continue;
        if (earlier->granted > request->granted)
            report_overtaking(earlier);
        if (!earlier->answered && earlier->overtaken_by == 0) {
            earlier->overtaken_by = request->granted;
            earlier->overtaken_at = run.now;
        }
    }
}

/* A request that waited was granted as soon as the last one in its way was gone. */
static void check_prompt_handoff(const struct request *request, true_time granted)
{
    led_time moment = led_time_at(granted) - SLACK;

    for (const struct request *other = history_acquires(); other != NULL; other = other->previous) {
        if (other == request || (other->attempt->name_set & request->attempt->name_set) == 0)
            continue;
        if (other->left_led >= moment ||
            time_min(latest_end(other->attempt), other->attempt->released) >= moment)
            return;
    }
    if (!truth_excuses_loss(0))
        violation("G4", "a%u was kept waiting for a free lock", request->attempt->number);
}

static void check_queue_length(const struct request *request, const struct reply *reply,
                               true_time moment)
{
    unsigned waiters = 0;

    for (const struct request *other = history_acquires(); other != NULL; other = other->previous)
        waiters += contend(other, request) && other->wait > 0 && other->left >= moment;
    if (reply->waiters > waiters)
        violation("G4", "a%u is behind a waiter that has gone", request->attempt->number);
    if (reply->waiters == 0 && reply->owner == 0 && !reply->cancelled)
        violation("G4", "a%u was refused a free lock", request->attempt->number);
}

static void check_busy(const struct request *request, const struct reply *reply)
{
    true_time moment = request->arrived + (reply->cancelled ? 0 : request->wait);

    if (moment > run.now)
        violation("G4", "the wait of a%u ended early", request->attempt->number);
    if (request->overtaken_by != 0 && request->overtaken_at + SLACK < moment)
        report_overtaking(request);
    check_queue_length(request, reply, moment);
    for (const struct attempt *holder = history_attempts(); holder != NULL;
         holder = holder->previous)
        if (holder->number == reply->owner)
            check_not_late(holder, moment, reply->ttl);
}

static void check_promise(struct grant *grant, const struct request *request,
                          const struct reply *reply, bool is_new)
{
    true_time counted_from = request->arrived + reply->waited;

    if (grant->known_gone < request->arrived && !truth_excuses_loss(grant->seen))
        violation("G3", "the lease of a%u came back", grant->attempt->number);
    check_not_late(grant->attempt, counted_from, reply->ttl);
    check_max_hold(grant, request, reply->ttl);
    grant->safe_until = time_max(grant->safe_until, counted_from + reply->ttl);
    if (request == grant->attempt->last_binding && request->left == run.now &&
        request->connection->listener != NULL) {
        grant->kept_on = request->connection;
        grant->kept_since = request->arrived;
        grant->kept_until = counted_from + request->keep;
    }
    check_against_others(grant, is_new);
}

static void check_grant(struct request *request, const struct reply *reply)
{
    struct attempt *attempt = request->attempt;
    struct grant *grant = attempt->grant;

    while (grant != NULL && grant->token != reply->token)
        grant = grant->sibling;

    bool is_new = grant == NULL;

    if (is_new)
        grant = history_add_grant(request, reply);
    count(is_new ? TALLY_GRANTS : TALLY_GRANTS_FOUND_AGAIN);
    request->grant = grant;
    request->granted = reply->token;
    if (reply->token == 0 || reply->token >= TOKEN_LIMIT)
        violation("G1", "token %" PRIu64 " is out of range", reply->token);
    if (reply->slot != grant->slot || (reply->slot > 0 && reply->slot >= attempt->limit))
        violation("G2", "a%u was given slot %u", attempt->number, reply->slot);
    if (request->overtaken_by != 0 && request->overtaken_by < reply->token)
        report_overtaking(request);
    check_promise(grant, request, reply, is_new);
    check_no_overtaking(request);
    if (reply->waited > SLACK && request->took_effect) {
        count(TALLY_HANDOFFS);
        check_prompt_handoff(request, request->arrived + reply->waited);
    }
}

static void check_answer_time(const struct request *request)
{
    /* A request can wait out one outage and then be caught by the next. */
    true_time since = time_max(request->arrived, request->connection->daemon->recovered_at);

    if (request->wait == 0 && run.now - since > ANSWER_LIMIT)
        violation("liveness", "request @%u was answered after %.3f s", request->tag,
                  SECONDS(run.now - request->arrived));
}

static void note_gone(struct grant *grant, bool released)
{
    grant->known_gone = time_min(grant->known_gone, run.now);
    if (released && grant->attempt->acquires == 1 && grant->attempt->released == FOREVER)
        grant->attempt->released = truth_led_time();
}

void check_reply(struct request *request, const struct reply *reply)
{
    enum verb verb = request->verb;

    count(TALLY_REPLIES);
    history_answered(request, reply);
    check_answer_time(request);
    if (reply->kind == REPLY_BUSY) {
        check_busy(request, reply);
    } else if (reply->kind == REPLY_LOST) {
        check_not_early(request->grant, request);
        note_gone(request->grant, false);
    } else if (reply->kind != REPLY_OK) {
        return;
    } else if (verb == VERB_ACQUIRE) {
        check_grant(request, reply);
    } else if (verb == VERB_RENEW || verb == VERB_CHECK) {
        check_promise(request->grant, request, reply, false);
    } else if (verb == VERB_RELEASE || verb == VERB_REVOKE) {
        note_gone(request->grant, verb == VERB_RELEASE || request->at_once);
    }
}
