#include "history.h"

#include "connections.h"
#include "truth.h"

static unsigned attempt_count;
static struct attempt *attempts;
static struct grant *grants;
static struct grant *all_grants;
static struct request *acquires;

void history_begin(void)
{
    attempt_count = 0;
    attempts = NULL;
    grants = all_grants = NULL;
    acquires = NULL;
}

const struct attempt *history_attempts(void)
{
    return attempts;
}

struct grant *history_grants(void)
{
    return grants;
}

struct grant *history_all_grants(void)
{
    return all_grants;
}

struct request *history_acquires(void)
{
    return acquires;
}

struct attempt *history_add_attempt(const struct attempt *wish)
{
    struct attempt *attempt = run_allocate(sizeof *attempt);

    *attempt = *wish;
    attempt->number = ++attempt_count;
    attempt->released = attempt->first_deadline = FOREVER;
    attempt->latest_end = attempt->latest_kept_end = -FOREVER;
    attempt->latest_pin_end = attempt->latest_min_hold_end = -FOREVER;
    attempt->longest_pin = attempt->pin;
    for (unsigned i = 0; i < attempt->name_count; i++)
        attempt->name_set |= 1U << attempt->names[i];
    if (attempt->name_count > 0) {
        attempt->previous = attempts;
        attempts = attempt;
    }
    return attempt;
}

struct grant *history_add_grant(const struct request *request, const struct reply *reply)
{
    struct attempt *attempt = request->attempt;
    struct grant *grant = run_allocate(sizeof *grant);

    /* Otherwise `waited` may end with the finding of a grant that was made earlier. */
    bool is_first_try =
        attempt->acquires == 1 && request->connection->daemon->rerouted_at < request->arrived;

    *grant = (struct grant){
        .attempt = attempt,
        .token = reply->token,
        .slot = reply->slot,
        .earliest = is_first_try ? request->arrived + reply->waited - daemons_drift(reply->waited)
                                 : attempt->first_arrival,
        .seen = run.now,
        .hold_ends = attempt->max_hold > 0 ? truth_led_time() + attempt->max_hold : FOREVER,
        .sibling = attempt->grant,
        .older = all_grants,
        .let_go = FOREVER,
        .known_gone = FOREVER,
    };
    attempt->grant = all_grants = grant;
    if (attempt->name_count > 0) {
        grant->previous = grants;
        grants = grant;
    }
    return grant;
}

static bool extends(const struct request *request)
{
    return request->verb == VERB_ACQUIRE || request->verb == VERB_RENEW ||
           request->verb == VERB_RECLAIM;
}

static bool has_backlog(const struct request *request)
{
    const struct request *earlier;

    TAILQ_FOREACH (earlier, &request->connection->unanswered, link)
        if (earlier != request && !earlier->took_effect)
            return true;
    return false;
}

static void note_acquire(struct request *request)
{
    request->attempt->released = FOREVER;
    if (request->attempt->acquires++ == 0)
        request->attempt->first_arrival = run.now;
    if (request->wait > 0 && request->wait < FOREVER)
        request->attempt->first_deadline =
            time_min(request->attempt->first_deadline,
                     run.now + request->wait - daemons_drift(request->wait));
    if (request->attempt->name_count > 0) {
        request->previous = acquires;
        acquires = request;
    }
}

static void note_rebinding(const struct request *request)
{
    struct attempt *attempt = request->attempt;

    attempt->last_binding = request->is_alone ? request : NULL;
    for (struct grant *grant = attempt->grant; grant != NULL; grant = grant->sibling)
        grant->kept_on = NULL;
}

static void note_repinning(const struct request *request)
{
    struct attempt *attempt = request->attempt;
    struct reservation *pin = &request->grant->pin;

    attempt->last_pinning = request->is_alone ? request : NULL;
    attempt->longest_pin = time_max(attempt->longest_pin, request->pin);
    pin->until = time_min(pin->until, run.now + request->pin - daemons_drift(request->pin));
}

static void note_relabelling(const struct request *request)
{
    request->attempt->last_labelling = request->is_alone ? request : NULL;
    if (request->label < request->grant->label.number)
        request->grant->label.number = request->label;
}

void history_arrived(struct request *request)
{
    const struct daemon *server = daemon_server(request->connection->daemon);
    struct grant *grant = request->grant;

    request->arrived = run.now;
    request->left = request->gone = request->gone_led = FOREVER;
    request->first_in_line = !has_backlog(request);
    request->took_effect = daemon_state(server) == STORE_SERVING && request->first_in_line;
    if (extends(request))
        request->is_alone = request->attempt->extensions_pending++ == 0;
    if (request->has_pin)
        note_repinning(request);
    if (request->verb == VERB_RECLAIM || request->label > 0)
        note_relabelling(request);
    if (request->keep > 0)
        note_rebinding(request);
    if (request->verb == VERB_ACQUIRE)
        note_acquire(request);
    if (request->verb == VERB_REVOKE)
        grant->revoked = true;
    if (request->verb == VERB_RELEASE || request->at_once)
        grant->let_go = time_min(grant->let_go, run.now);
}

static void note_keep(const struct request *request)
{
    struct attempt *attempt = request->attempt;
    led_time now = truth_led_time();
    bool sole = attempt->latest_kept_end == -FOREVER || attempt->keeper == request->connection;

    attempt->keeper = sole ? request->connection : NULL;
    attempt->latest_kept_end =
        time_max(attempt->latest_kept_end, now + request->keep + attempt->ttl);
}

/* A grace period takes a lease on its holder's word, even one that had ended before the loss. */
static void note_reclaim(const struct request *request)
{
    struct grant *grant = request->grant;

    grant->known_gone = grant->attempt->released = FOREVER;
    if (request->max_hold > 0)
        grant->hold_ends = time_max(grant->hold_ends, truth_led_time() + request->max_hold);
}

static void note_reservations(const struct request *request, const struct reply *reply)
{
    struct attempt *attempt = request->attempt;
    bool acquires_it = request->verb == VERB_ACQUIRE;
    duration pin = acquires_it ? attempt->pin : request->pin;
    duration min_hold = acquires_it ? attempt->min_hold : request->min_hold;
    led_time now = truth_led_time();

    /* A leader that was out of touch may yet end a grace period, with the old pin in its memory. */
    if (request == attempt->last_pinning && reply != NULL && attempt->acquires == 1 &&
        daemons_grace_seen(request) < request->arrived) {
        attempt->shortened_at =
            attempt->latest_pin_end > now + pin ? run.now : attempt->shortened_at;
        attempt->latest_pin_end = time_min(attempt->latest_pin_end, now + attempt->ttl);
    }
    if (pin > 0)
        attempt->latest_pin_end = time_max(attempt->latest_pin_end, now + pin);
    if (min_hold > 0)
        attempt->latest_min_hold_end = time_max(attempt->latest_min_hold_end, now + min_hold);
}

void history_answered(struct request *request)
{
    request->answered = true;
    request->left = time_min(request->left, run.now);
}

void history_settled(struct request *request, const struct reply *reply)
{
    struct attempt *attempt = request->attempt;

    request->gone = run.now;
    request->gone_led = truth_led_time();
    if (!extends(request))
        return;
    attempt->extensions_pending--;
    attempt->longest_ttl = time_max(attempt->longest_ttl, request->ttl);
    if (reply != NULL && reply->kind != REPLY_OK) {
        /* An earlier leader may have granted it, unheard. That lease must be over by now. */
        if (request->connection->daemon->rerouted_at >= request->arrived) {
            attempt->latest_end = time_max(attempt->latest_end, truth_led_time());
            note_reservations(request, NULL);
        }
        return;
    }
    note_reservations(request, reply);
    attempt->latest_end =
        time_max(attempt->latest_end, truth_led_time() + time_max(request->ttl, attempt->ttl));
    if (request->keep > 0)
        note_keep(request);
    if (request->verb == VERB_RECLAIM && daemons_grace_seen(request) >= request->arrived)
        note_reclaim(request);
}

void history_hung_up(const struct connection *connection)
{
    struct request *request;

    TAILQ_FOREACH (request, &connection->unanswered, link)
        request->left = time_min(request->left, run.now);
    for (struct attempt *attempt = attempts; attempt != NULL; attempt = attempt->previous)
        if (attempt->grant != NULL && attempt->grant->kept_on == connection)
            attempt->grant->kept_on = NULL;
}

void history_unbound(const struct connection *connection, led_time since)
{
    for (struct attempt *attempt = attempts; attempt != NULL; attempt = attempt->previous)
        if (attempt->keeper == connection)
            attempt->latest_kept_end = time_min(attempt->latest_kept_end, since + attempt->ttl);
}
