#include "checks.h"

#include <inttypes.h>

#include "connections.h"
#include "excuses.h"
#include "reservations.h"
#include "truth.h"
#include "wires.h"

/* Replies count in whole milliseconds. */
#define SLACK (3 * MILLISECOND)

#define ANSWER_LIMIT (2 * SECOND)
#define DEADLOCK_PATIENCE SECOND
#define LINK_SILENCE (2 * SECOND)

/* Each new epoch takes a token, and build.mk allows a burst, so tokens may be this far ahead. */
#define PACE_SLACK (50 + 16)

/* The one daemon that a fault will strike, or NULL if faults may strike anywhere. */
static const struct daemon *victim;
static true_time victim_chosen_at;

void checks_begin(void)
{
    victim = NULL;
}

void checks_expect_takeover(const struct daemon *leader)
{
    victim = leader;
    victim_chosen_at = run.now;
}

static bool survives(const struct connection *connection)
{
    return victim != NULL && connection->daemon != victim;
}

/* How long a time that a daemon measures must truly be. Clients allow for this. */
static duration at_least(duration time)
{
    return time == FOREVER ? time : time - daemons_drift(time);
}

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
    if (later->token <= earlier->token && later->returned_at == 0 &&
        !excuses_token_order(earlier, later))
        violation("G1", "token %" PRIu64 " (a%u) came after %" PRIu64 " (a%u)", later->token,
                  later->attempt->number, earlier->token, earlier->attempt->number);
}

/* Tokens keep to the wall clock, which is all that is left of them after a total loss. */
static void check_pace(const struct grant *grant)
{
    wall_time value = (wall_time)grant->token;

    if (value < daemons_slowest_wall_clock(grant->earliest))
        violation("G1", "token %" PRIu64 " is behind every clock", grant->token);
    if (value > daemons_fastest_wall_clock(run.now) + daemons_drift(run.now) + PACE_SLACK)
        violation("G1", "token %" PRIu64 " is ahead of every clock", grant->token);
    if (grant->attempt->name_count == 0 &&
        value > daemons_fastest_wall_clock(grant->earliest) + 2 * PACE_SLACK)
        count(TALLY_PACED_TOKENS);
}

static void check_exclusion(const struct grant *a, const struct grant *b)
{
    bool forwards = can_precede(a, b);
    bool backwards = can_precede(b, a);

    if (!forwards && !backwards) {
        if (!excuses_loss(a) && !excuses_loss(b))
            violation("G2", "a%u was told %.6f and a%u %.6f, for the same lock", a->attempt->number,
                      SECONDS(a->safe_until), b->attempt->number, SECONDS(b->safe_until));
    } else if (!backwards) {
        check_tokens(a, b);
    } else if (!forwards) {
        check_tokens(b, a);
    }
}

static void check_reserved(const struct grant *earlier, const struct grant *later)
{
    const struct attempt *attempt = earlier->attempt;

    if (attempt == later->attempt && attempt->kind != LOCK_EXCLUSIVE)
        return;
    if (later->seen < reserved_until(earlier) && earlier->earliest <= later->seen &&
        !excuses_loss(earlier) && !excuses_loss(later))
        violation(later->seen < pinned_until(earlier) ? "pin" : "min_hold",
                  "a%u got the lock that a%u has until %.6f", later->attempt->number,
                  attempt->number, SECONDS(reserved_until(earlier)));
}

static void check_against_others(const struct grant *grant, bool is_new)
{
    for (const struct grant *other = history_grants(); other != NULL; other = other->previous) {
        if (other == grant)
            continue;
        if (conflict(grant, other))
            check_exclusion(other, grant);
        if (is_new && conflict(grant, other))
            check_reserved(other->token < grant->token ? other : grant,
                           other->token < grant->token ? grant : other);
        if (is_new && (other->seen < grant->earliest || other->token == grant->token))
            check_tokens(other, grant);
    }
}

/* G3: leases end neither early nor late. */

static led_time latest_end(const struct attempt *attempt)
{
    led_time end = time_max(attempt->latest_end, attempt->latest_kept_end);

    return attempt->extensions_pending > 0 ? FOREVER : time_max(end, attempt->latest_pin_end);
}

/* When the clock of an old table may last have been taken up again. */
static led_time latest_return(void)
{
    return truth_last_grace() > truth_last_start() ? truth_led_time() : truth_last_recovery();
}

/* After a recovery, any lease may block its names for a TTL more. */
static led_time latest_block(const struct attempt *attempt)
{
    led_time recovery = truth_last_recovery();
    duration ttl = attempt->ttl;

    /* A grace period may start from an old table, with an old clock and a long renewal in it. */
    if (truth_last_grace() > attempt->first_arrival)
        ttl = time_max(ttl, attempt->longest_ttl);
    if (may_be_back(attempt)) {
        recovery = latest_return();
        ttl = time_max(ttl, attempt->longest_pin);
    }
    return time_max(latest_end(attempt), recovery + daemons_switchover_time() + ttl);
}

static duration slack(void)
{
    return SLACK + 2 * daemons_drift(run.now);
}

static led_time released(const struct attempt *attempt)
{
    return may_be_back(attempt) && attempt->released_at <= truth_last_grace() ? FOREVER
                                                                              : attempt->released;
}

/* Until then its lock may stay taken although the lease has ended. */
static led_time latest_min_hold(const struct attempt *attempt)
{
    duration after_recovery = time_max(attempt->ttl, may_be_back(attempt) ? attempt->min_hold : 0);

    if (attempt->min_hold == 0)
        return -FOREVER;
    return time_max(attempt->extensions_pending > 0 ? FOREVER : attempt->latest_min_hold_end,
                    truth_last_recovery() + daemons_switchover_time() + after_recovery);
}

/* What a reply says remains does not count, if that may have been before a reservation was cut. */
static duration still_due(const struct attempt *attempt, true_time moment, duration remaining)
{
    return moment <= attempt->shortened_at ? 0 : remaining;
}

static bool may_live(const struct attempt *attempt, true_time moment, duration remaining)
{
    led_time held = truth_led_time_at(moment) - slack();

    remaining = still_due(attempt, moment, remaining);
    return (held + remaining <= latest_block(attempt) && held <= released(attempt)) ||
           excuses_return(attempt);
}

static bool may_block(const struct attempt *attempt, true_time moment, duration remaining)
{
    return truth_led_time_at(moment) - slack() + still_due(attempt, moment, remaining) <=
               latest_min_hold(attempt) ||
           may_live(attempt, moment, remaining);
}

bool may_hold(const struct attempt *attempt, true_time moment)
{
    return may_live(attempt, moment, 0);
}

static void report_lateness(const struct attempt *attempt)
{
    violation("G3", "a%u holds its lock for too long", attempt->number);
}

void check_shown(const struct attempt *attempt, true_time moment, bool as_ended)
{
    if (!(as_ended ? may_block : may_live)(attempt, moment, 0))
        report_lateness(attempt);
}

static void check_max_hold(const struct grant *grant, const struct request *request,
                           duration remaining)
{
    const struct attempt *attempt = grant->attempt;
    led_time end = grant->hold_ends;

    if (may_be_back(attempt))
        end = time_max(end, latest_return() + attempt->max_hold);
    if (truth_led_time_at(request->arrived) + remaining - slack() > end && !excuses_return(attempt))
        violation("G3", "a%u outlasts its max_hold", attempt->number);
}

static bool is_still_kept(const struct grant *grant, const struct request *request)
{
    duration max_hold = grant->attempt->max_hold;

    /* A leader lets a `keep` lapse while the link that it came over is down. */
    if (request->connection->daemon->rerouted_at > grant->kept_since &&
        !survives(request->connection))
        return false;
    return grant->kept_on == request->connection && run.now < grant->kept_until &&
           (max_hold == 0 || run.now < grant->earliest + max_hold - daemons_drift(max_hold)) &&
           truth_last_grace() < grant->kept_since;
}

/* The higher token wins a conflict of reclaims, even where a wall clock has put it out of order. */
static bool is_excusably_displaced(const struct grant *grant)
{
    for (const struct grant *older = grant->previous; older != NULL; older = older->previous)
        if (older->reclaims > 0 && older->token > grant->token && conflict(older, grant) &&
            excuses_token_order(older, grant))
            return true;
    return false;
}

void check_not_early(const struct grant *grant, const struct request *request)
{
    if (grant->revoked || grant->let_go != FOREVER)
        return;
    if (grant->longest.at > request->answerer.at)
        return; /* a RECLAIM has overtaken this reply */
    if (run.now >= time_max(grant->safe_until, pinned_until(grant)) &&
        !is_still_kept(grant, request))
        return;
    if (request->verb == VERB_RECLAIM && excuses_refused_reclaim(request->answerer.daemon, grant))
        return;
    if (!excuses_loss(grant) && !excuses_ignorance(&request->answerer) &&
        !is_excusably_displaced(grant))
        violation("G3", "a%u lost its lock early; it was told %.6f", grant->attempt->number,
                  SECONDS(time_max(grant->safe_until, pinned_until(grant))));
}

/* Nobody is there to reclaim a pin, so the end of the grace period has to confirm it. */
static void check_unconfirmed(const struct grant *grant, const struct request *request)
{
    if (run.now < pinned_until(grant) && daemons_grace_seen(request) < request->arrived &&
        !excuses_loss(grant))
        violation("pin", "a%u stays unconfirmed", grant->attempt->number);
}

/* G4: first come, first served. */

static bool contend(const struct request *a, const struct request *b)
{
    return a != b && (a->attempt->name_set & b->attempt->name_set) != 0;
}

static void report_overtaking(const struct request *earlier)
{
    violation("G4", "a later request was served before a%u", earlier->attempt->number);
}

bool may_have_ended_unheard(const struct request *request)
{
    const struct attempt *attempt = request->attempt;
    duration life =
        attempt->max_hold > 0 ? time_min(attempt->max_hold, attempt->ttl) : attempt->ttl;

    return request->connection->daemon->rerouted_at > request->arrived &&
           !survives(request->connection) &&
           life <= LINK_SILENCE + 2 * wires_longest_transit(request->arrived);
}

static bool is_ahead(const struct request *earlier, const struct request *later)
{
    const struct daemon *front = earlier->connection->daemon;

    /* One that no leader had queued is placed by its age, which leaves out its time on a link. */
    duration blur =
        2 * wires_longest_transit(earlier->arrived) + 2 * daemons_drift(run.now - earlier->arrived);
    bool is_clearly_older = earlier->arrived + blur < later->arrived;

    if (earlier->left < later->arrived || may_have_ended_unheard(earlier))
        return false;

    /* One that will not wait is not held back for the replays. */
    if (survives(earlier->connection) && earlier->arrived >= victim_chosen_at &&
        earlier->first_in_line && later->wait > 0 && is_clearly_older)
        return true;
    return earlier->took_effect && front == later->connection->daemon &&
           (is_clearly_older || front->rerouted_at < earlier->arrived);
}

/* A new leader knows the order of the waits that it inherits, but their ages only roughly. */
static true_time looked_at_from(const struct request *request)
{
    bool is_sent_again = request->attempt->acquires > 1 ||
                         request->connection->daemon->rerouted_at >= request->arrived;

    return request->arrived + (is_sent_again ? 0 : at_least(DEADLOCK_PATIENCE));
}

/* A cycle through a place in a queue is undone by letting a request pass. */
static bool may_pass(const struct request *request)
{
    return request->attempt->nests && run.now >= looked_at_from(request);
}

static void check_no_overtaking(const struct request *request)
{
    if (request->attempt->acquires > 1)
        return; /* a retry inherits an earlier place */
    for (struct request *earlier = request->previous; earlier != NULL;
         earlier = earlier->previous) {
        if (!contend(earlier, request) || !is_ahead(earlier, request))
            continue;
        if (may_pass(request)) {
            run.tallies[TALLY_PASSES] += !earlier->answered;
            continue;
        }
        if (earlier->granted > request->granted &&
            (earlier->grant == NULL || !excuses_token_order(earlier->grant, request->grant)))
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
    led_time moment = truth_led_time_at(granted) - slack();
    true_time rerouted = time_max(request->connection->daemon->rerouted_at, truth_last_start());

    if (granted < rerouted + REPLAY_TIME + slack())
        return;
    for (const struct request *other = history_acquires(); other != NULL; other = other->previous) {
        if (other == request || (other->attempt->name_set & request->attempt->name_set) == 0)
            continue;
        if (other->gone_led >= moment || latest_min_hold(other->attempt) >= moment ||
            time_min(latest_block(other->attempt), released(other->attempt)) >= moment)
            return;
    }
    for (const struct attempt *other = history_attempts(); other != NULL; other = other->previous)
        if ((other->name_set & request->attempt->name_set) != 0 && other != request->attempt &&
            excuses_return(other))
            return;
    violation("G4", "a%u was kept waiting for a free lock", request->attempt->number);
}

static void check_queue_length(const struct request *request, const struct reply *reply,
                               true_time moment)
{
    unsigned waiters = 0;

    for (const struct request *other = history_acquires(); other != NULL; other = other->previous)
        waiters += contend(other, request) && other->wait > 0 && other->gone >= moment;
    if (reply->waiters > waiters && !excuses_old_answer(request))
        violation("G4", "a%u is behind a waiter that has gone", request->attempt->number);
    if (reply->waiters == 0 && reply->owner == 0 && !reply->cancelled)
        violation("G4", "a%u was refused a free lock", request->attempt->number);
}

static void check_busy(const struct request *request, const struct reply *reply)
{
    true_time moment = request->arrived + (reply->cancelled ? 0 : at_least(request->wait));

    if (request->attempt->has_id && request->attempt->acquires > 1)
        moment = time_min(moment, time_max(request->attempt->first_deadline, request->arrived));
    if (reply->deadlocked && request->holding != NULL)
        moment = looked_at_from(request);
    if (moment > run.now)
        violation("G4", "the wait of a%u ended early", request->attempt->number);
    if (reply->owner == request->attempt->number && request->attempt->acquires == 1 &&
        !(request->attempt->min_hold > 0 && request->attempt->has_id &&
          may_have_ended_unheard(request)))
        violation("takeover", "a%u is refused because of its own grant", reply->owner);
    if (request->overtaken_by != 0 && request->overtaken_at + SLACK < moment)
        report_overtaking(request);
    check_queue_length(request, reply, moment);
    for (const struct attempt *holder = history_attempts(); holder != NULL;
         holder = holder->previous) {
        if (holder->number != reply->owner)
            continue;
        if (!may_block(holder, moment, reply->ttl))
            report_lateness(holder);
        run.tallies[TALLY_MIN_HOLDS] += holder->min_hold > 0 && holder->released_at > 0;
    }
}

static bool in_this_grace(const struct postmark *answerer, struct in_grace event)
{
    return answerer->state == STORE_GRACE && event.process == answerer->process &&
           event.at >= answerer->grace_began;
}

/*
 * For a holder that reclaims, a lapse is final: a RECLAIM that was held up can bring back a lease
 * that had ended. Whoever has only the token knows of no lapse, and so must not be told that it
 * holds such a lease while the true holder may yet reclaim.
 */
static bool is_believed(const struct grant *grant, const struct request *request)
{
    return grant->reclaims == 0 || run.now < grant->safe_until ||
           (request->verb != VERB_RECLAIM && in_this_grace(&request->answerer, grant->revived));
}

static void check_not_back(const struct grant *grant, const struct request *request)
{
    bool ended_in_this_grace =
        in_this_grace(&request->answerer, grant->ended) && grant->ended.at < request->arrived;

    if ((grant->known_gone < request->arrived || ended_in_this_grace) && !excuses_loss(grant) &&
        !excuses_return(grant->attempt))
        violation("G3", "the lease of a%u came back", grant->attempt->number);
}

/* A pin that comes back begins a second life, which must overlap no other lease either. */
static void allow_for_return(struct grant *grant)
{
    true_time grace = truth_last_grace();

    if (grant->attempt->longest_pin == 0 || !may_be_back(grant->attempt))
        return;
    if (grant->known_gone <= grace)
        grant->known_gone = FOREVER;
    if (grant->returned_at <= grace && grant->safe_until < run.now && grant->seen <= grace)
        grant->returned_at = grant->seen = run.now;
}

static void note_label(struct grant *grant, const struct request *request)
{
    if (request != grant->attempt->last_labelling || request->label == 0)
        return;
    count(TALLY_LABELS);
    grant->label.number = request->label;
    grant->label.asked_at = request->arrived;
    grant->label.heard_at = run.now;
}

static void check_promise(struct grant *grant, const struct request *request,
                          const struct reply *reply, bool is_new)
{
    const struct postmark *daemon = &request->answerer;
    true_time counted_from = request->arrived + at_least(reply->waited);
    true_time deadline = counted_from + at_least(reply->ttl);
    bool reclaims = request->verb == VERB_RECLAIM && daemon->state == STORE_GRACE;

    allow_for_return(grant);
    check_not_back(grant, request);
    if (!may_live(grant->attempt, counted_from, time_max(reply->ttl, reply->pin)))
        report_lateness(grant->attempt);
    check_max_hold(grant, request, time_max(reply->ttl, reply->pin));
    if (reply->ttl > daemon->max_ttl)
        violation("G2", "a%u was promised more than max_ttl", grant->attempt->number);

    if (!is_believed(grant, request)) {
        if (reclaims)
            grant->revived = (struct in_grace){daemon->process, daemon->at};
        run.tallies[TALLY_LATE_RECLAIMS] += reclaims;
        return;
    }
    run.tallies[TALLY_RECLAIMS] += reclaims;
    run.tallies[TALLY_PINS_AFTER_GRACE] += run.now < pinned_until(grant) &&
                                           grant->pin.asked_at < truth_last_grace() &&
                                           daemon->state == STORE_SERVING;
    excuses_note_reply(daemon, grant, true);
    reservations_promised(grant, request, reply, is_new);
    note_label(grant, request);
    if (grant->safe_until < deadline) {
        grant->safe_until = deadline;
        grant->longest.at = daemon->at;
        grant->longest.process = daemon->process;
        grant->longest.max_ttl = daemon->max_ttl;
    }
    if (request == grant->attempt->last_binding && request->left == run.now &&
        request->connection->listener != NULL) {
        grant->kept_on = request->connection;
        grant->kept_since = request->arrived;
        grant->kept_until = counted_from + at_least(request->keep);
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
    if (request->overtaken_by != 0 && request->overtaken_by < reply->token &&
        !may_have_ended_unheard(request))
        report_overtaking(request);
    if (is_new)
        check_pace(grant);
    check_promise(grant, request, reply, is_new);
    check_no_overtaking(request);
    if (request->wait > 0 && reply->waited > SLACK && request->took_effect) {
        count(TALLY_HANDOFFS);
        check_prompt_handoff(request, request->arrived + at_least(reply->waited));
    }
}

static void check_answer_time(const struct request *request)
{
    const struct daemon *daemon = request->connection->daemon;

    /* A request can wait out one outage and then be caught by the next. */
    true_time since = time_max(request->arrived, daemon->recovered_at);
    duration limit = ANSWER_LIMIT;

    if (daemon->uplink != 0 || daemon->rerouted_at >= request->arrived) {
        since =
            time_max(since, time_max(daemon->rerouted_at, request->answerer.daemon->recovered_at));
        limit += 2 * wires_longest_transit(request->arrived);
    }

    /* Early in a grace period, no holder is told a deadline. */
    if (daemons_grace_seen(request) >= request->arrived)
        limit += daemons_switchover_time() + SECOND;
    if (request->wait == 0 && at_least(run.now - since) > limit)
        violation("liveness", "request @%u was answered after %.3f s", request->tag,
                  SECONDS(run.now - request->arrived));
}

static void lift_reservations(struct attempt *attempt)
{
    if (attempt->longest_pin > 0 || attempt->min_hold > 0)
        attempt->shortened_at = run.now;
    attempt->latest_pin_end = time_min(attempt->latest_pin_end, truth_led_time() + attempt->ttl);
    attempt->latest_min_hold_end = time_min(attempt->latest_min_hold_end, truth_led_time());
}

static void note_gone(const struct request *request, bool by_request)
{
    const struct postmark *daemon = &request->answerer;
    struct grant *grant = request->grant;
    bool frees = by_request && (request->verb == VERB_RELEASE || request->at_once);

    excuses_note_reply(daemon, grant, false);

    /* A leader that was out of touch may yet end the grace period, with the lease in its memory. */
    if (daemon->grace_seen >= request->arrived) {
        if (by_request && daemon->grace_began <= request->arrived)
            grant->ended = (struct in_grace){daemon->process, daemon->at};
        return;
    }
    if (daemon->at < run.now && truth_last_grace() >= daemon->at)
        return; /* a RECLAIM may have overtaken this reply */
    grant->known_gone = time_min(grant->known_gone, run.now);
    if (grant->attempt->acquires > 1)
        return;
    if (frees && released(grant->attempt) == FOREVER) {
        grant->attempt->released = truth_led_time();
        grant->attempt->released_at = run.now;
    }
    if (by_request && request->verb == VERB_REVOKE)
        lift_reservations(grant->attempt);
}

/* Takeovers: a client of a surviving daemon sees nothing but a slower reply. */

void check_closing(const struct connection *connection)
{
    if (survives(connection) && connection->listener != NULL)
        violation("takeover", "connection %u was closed", connection->number);
}

static void check_seamless(const struct request *request, const struct reply *reply)
{
    const struct grant *grant = request->grant;

    count(TALLY_SEAMLESS);
    if (reply->kind == REPLY_UNAVAILABLE || reply->kind == REPLY_NOT_LEADER)
        violation("takeover", "request @%u got an error", request->tag);
    if (request->verb == VERB_RELEASE && reply->kind == REPLY_LOST && !grant->revoked &&
        grant->let_go == request->arrived && run.now < grant->safe_until)
        violation("takeover", "the RELEASE of a%u ran twice", grant->attempt->number);
}

void check_reply(struct request *request, const struct reply *reply)
{
    enum verb verb = request->verb;

    count(TALLY_REPLIES);
    run.tallies[TALLY_NO_MEMORY] += reply->no_memory;
    run.tallies[TALLY_RELAYED] += request->answerer.daemon != request->connection->daemon;
    run.tallies[TALLY_REPLAYED] += request->took_effect &&
                                   request->connection->daemon->rerouted_at > request->arrived &&
                                   reply->kind == REPLY_OK;
    check_answer_time(request);
    reservations_follow_doubts(request, reply);
    if (survives(request->connection))
        check_seamless(request, reply);
    if (reply->kind == REPLY_BUSY) {
        check_busy(request, reply);
    } else if (reply->kind == REPLY_LOST) {
        check_not_early(request->grant, request);
        note_gone(request, false);
    } else if (reply->in_grace && request->grant != NULL) {
        check_unconfirmed(request->grant, request);
    } else if (reply->kind != REPLY_OK) {
        return;
    } else if (verb == VERB_ACQUIRE) {
        check_grant(request, reply);
    } else if (verb == VERB_RENEW || verb == VERB_RECLAIM || verb == VERB_CHECK) {
        check_promise(request->grant, request, reply, false);
    } else if (verb == VERB_RELEASE || verb == VERB_REVOKE) {
        note_gone(request, true);
    }
}
