#include "reservations.h"

#include "connections.h"
#include "excuses.h"
#include "truth.h"

/* How long it surely lasts, by what its client asked for. */
static true_time promised_end(const struct grant *grant, true_time from, duration length)
{
    duration max_hold = grant->attempt->max_hold;
    true_time end = from + length - daemons_drift(length);

    return max_hold > 0 ? time_min(end, grant->earliest + max_hold - daemons_drift(max_hold)) : end;
}

static void check_pin_told(const struct grant *grant, const struct request *request,
                           const struct reply *reply)
{
    true_time due = pinned_until(grant);

    if (due > run.now + reply->pin + daemons_drift(reply->pin) + MILLISECOND &&
        grant->pin.heard_at <= request->arrived && !excuses_loss(grant))
        violation("pin", "a%u is told of a shorter pin than it has", grant->attempt->number);
    if (reply->pin > grant->attempt->longest_pin)
        violation("pin", "a%u is told of a pin that it did not ask for", grant->attempt->number);
}

void reservations_promised(struct grant *grant, const struct request *request,
                           const struct reply *reply, bool is_new)
{
    const struct attempt *attempt = grant->attempt;
    duration min_hold = attempt->min_hold - daemons_drift(attempt->min_hold);

    if (is_new && attempt->min_hold > 0)
        grant->min_hold =
            (struct reservation){grant->earliest + min_hold, attempt->first_arrival, run.now};
    if (is_new && attempt->pin > 0)
        grant->pin = (struct reservation){promised_end(grant, grant->earliest, attempt->pin),
                                          attempt->first_arrival, request->arrived};
    if (request->verb == VERB_RECLAIM && request->min_hold > 0 && request->is_alone)
        grant->min_hold.asked_at = request->arrived;
    if (request->verb != VERB_ACQUIRE && request->has_pin && request == attempt->last_pinning)
        grant->pin = (struct reservation){promised_end(grant, request->arrived, request->pin),
                                          request->arrived, request->arrived};
    check_pin_told(grant, request, reply);
    grant->pin.heard_at = grant->pin.heard_at == request->arrived ? run.now : grant->pin.heard_at;
}

static bool leaves_doubt(const struct request *request, const struct reply *reply)
{
    const struct attempt *attempt = request->attempt;

    return request->verb == VERB_ACQUIRE &&
           (reply->kind == REPLY_UNAVAILABLE || reply->kind == REPLY_NOT_LEADER) &&
           !attempt->has_id && (attempt->pin > 0 || attempt->min_hold > 0);
}

void reservations_follow_doubts(const struct request *request, const struct reply *reply)
{
    struct connection *connection = request->connection;
    const struct request *doubt = connection->doubt;

    if (leaves_doubt(request, reply) && doubt == NULL) {
        connection->doubt = request;
        connection->doubt_sent = FOREVER;
    }
    if (doubt == NULL || request->verb != VERB_ACQUIRE || reply->kind > REPLY_BUSY ||
        request->arrived <= doubt->gone || request->wait > 0)
        return;
    if (request->arrived <= connection->doubt_sent ||
        connection->daemon->rerouted_at >= connection->doubt_sent ||
        time_max(truth_last_start(), truth_last_grace()) >= connection->doubt_sent) {
        connection->doubt_sent = run.now;
        return;
    }
    connection->doubt = NULL;
    doubt->attempt->released = truth_led_time();
    doubt->attempt->released_at = doubt->attempt->shortened_at = run.now;
    doubt->attempt->latest_min_hold_end = -FOREVER;
}

static true_time end_of(const struct grant *grant, const struct reservation *reservation)
{
    return grant->revoked || truth_may_have_lost(reservation->asked_at) ? 0 : reservation->until;
}

true_time pinned_until(const struct grant *grant)
{
    return time_min(end_of(grant, &grant->pin), grant->let_go);
}

true_time reserved_until(const struct grant *grant)
{
    return time_max(pinned_until(grant), end_of(grant, &grant->min_hold));
}

duration what_remains(const struct reservation *reservation)
{
    duration left = reservation->until - run.now;

    return left > 0 ? time_min(time_round_up(left + daemons_drift(left)), LONGEST_PIN) : 0;
}

bool may_be_back(const struct attempt *attempt)
{
    return (attempt->longest_pin > 0 || attempt->min_hold > 0) &&
           truth_may_have_lost(attempt->first_arrival);
}
