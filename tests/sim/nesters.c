#include "nesters.h"

#include "checks.h"
#include "connections.h"
#include "excuses.h"
#include "truth.h"
#include "wires.h"

/* No other client uses these. */
#define FIRST_NAME 8
#define NAMES 3

#define BROKEN_WITHIN (1500 * MILLISECOND)

struct nester {
    struct listener listener;
    struct timer timer;
    struct connection *connection;
    struct grant *outer;
    struct attempt *attempt;
    const struct request *wait;    /* for the outer lock, or else for the inner one */
    const struct request *renewal; /* under way */
    bool must_reclaim;

    /* Renewals that followed the wait on its connection show how long a leader has had it. */
    true_time queued_at;     /* the answer to the first; FOREVER until then */
    true_time unanswered_at; /* the arrival of the latest */
};

static struct nester nesters[NESTERS_MAX];
static unsigned nester_count;
static unsigned name_count;
static bool winding_down;

static bool excludes(const struct attempt *holder, const struct attempt *waiter)
{
    return holder->name_set == waiter->name_set &&
           (holder->kind == LOCK_EXCLUSIVE || waiter->kind == LOCK_EXCLUSIVE);
}

/* Nothing but a deadlock costs a request. */

/* A takeover orders waits by their age, which leaves out their time on a link. */
static bool may_be_older(const struct request *request, const struct request *victim)
{
    true_time since = request->attempt->first_arrival;
    duration blur = 2 * wires_longest_transit(since) + 2 * daemons_drift(run.now - since);

    return since <= victim->arrived + blur || !victim->took_effect ||
           (victim->connection->daemon->rerouted_at >= victim->arrived &&
            may_have_ended_unheard(victim));
}

/* Whether `waiter` is kept out by the holders from `place` on in the reply, and so by the victim.
 */
static bool leads_back(const struct request *waiter, const struct request *victim,
                       const struct reply *reply, unsigned place)
{
    true_time moment = victim->attempt->first_arrival;

    for (const struct request *next = history_acquires(); next != NULL; next = next->previous) {
        const struct attempt *holder = next->holding != NULL ? next->holding->attempt : NULL;

        if (holder == NULL || holder->number != reply->cycle[place] ||
            !excludes(holder, waiter->attempt) || next->gone < moment ||
            !may_be_older(next, victim) || !may_hold(holder, moment))
            continue;
        if (place + 1 == reply->cycle_length ? next == victim
                                             : leads_back(next, victim, reply, place + 1))
            return true;
    }
    return false;
}

static void check_refusal(const struct request *victim, const struct reply *reply)
{
    count(TALLY_DEADLOCKS);
    run.tallies[TALLY_REPLAYED_DEADLOCKS] +=
        victim->connection->daemon->rerouted_at > victim->arrived;
    if ((reply->cycle_length == 0 || !leads_back(victim, victim, reply, 0)) &&
        !excuses_old_answer(victim))
        violation("deadlock", "a%u is not the youngest of the cycle that it is told of",
                  victim->attempt->number);
}

/* A deadlock does not last. */

static bool is_surely_waiting(const struct nester *nester)
{
    return nester->wait != NULL && nester->outer != NULL && nester->queued_at != FOREVER &&
           nester->outer->excuse == NO_EXCUSE;
}

/* Looks for a cycle whose waits one leader had from `since` until `until`. */
static void look_for_cycle(const struct nester *first, const struct nester *last, unsigned length,
                           true_time since, true_time until)
{
    const struct daemon *front = last->connection->daemon;

    since = time_max(time_max(since, last->queued_at), front->rerouted_at);
    since = time_max(since, time_max(front->recovered_at, daemon_server(front)->recovered_at));
    until = time_min(until, last->unanswered_at);
    if (length > nester_count || until - since <= BROKEN_WITHIN + daemons_drift(BROKEN_WITHIN) +
                                                      wires_longest_transit(since))
        return;
    for (const struct nester *next = nesters; next < nesters + nester_count; next++) {
        if (!is_surely_waiting(next) || !excludes(next->outer->attempt, last->attempt))
            continue;
        if (next == first)
            violation("deadlock", "a%u is left in a cycle", first->attempt->number);
        else
            look_for_cycle(first, next, length + 1, since, until);
    }
}

/* The clients. */

static void leave(struct nester *nester)
{
    if (nester->connection != NULL)
        connection_leave(nester->connection, 0);
    nester->connection = NULL;
    nester->wait = nester->renewal = NULL;
}

static void release(const struct nester *nester, struct grant *grant)
{
    connection_send(nester->connection, &(struct request){.verb = VERB_RELEASE, .grant = grant});
}

static void start_over(struct nester *nester)
{
    leave(nester);
    nester->outer = NULL;
    nester->attempt = NULL;
    nester->must_reclaim = false;
}

static void acquire(struct nester *nester)
{
    duration max_ttl = daemon_server(nester->connection->daemon)->max_ttl;

    if (nester->attempt == NULL || !nester->attempt->has_id || nester->attempt->ttl > max_ttl) {
        struct attempt wish = {.name_count = 1, .ttl = max_ttl, .nests = true};

        do
            wish.names[0] = FIRST_NAME + random_below(name_count);
        while (nester->outer != NULL && nester->outer->attempt->names[0] == wish.names[0] &&
               !one_in(8));
        wish.kind = one_in(3) ? LOCK_SHARED : LOCK_EXCLUSIVE;
        wish.has_id = one_in(2);
        nester->attempt = history_add_attempt(&wish);
    }
    nester->queued_at = FOREVER;
    nester->wait =
        connection_send(nester->connection, &(struct request){.verb = VERB_ACQUIRE,
                                                              .attempt = nester->attempt,
                                                              .ttl = nester->attempt->ttl,
                                                              .wait = FOREVER,
                                                              .holding = nester->outer});
}

static void renew(struct nester *nester)
{
    struct request request = {.verb = VERB_RENEW, .grant = nester->outer};

    if (nester->must_reclaim) {
        request.verb = VERB_RECLAIM;
        request.ttl = nester->outer->attempt->ttl;
        nester->outer->reclaims++;
    }
    nester->renewal = connection_send(nester->connection, &request);
}

static void act(void *context)
{
    struct nester *nester = context;

    if (nester->outer != NULL && run.now >= nester->outer->safe_until)
        start_over(nester);
    if (winding_down && nester->wait == NULL) {
        start_over(nester);
        return;
    }
    timer_set(&nester->timer, run.now + random_between(100 * MILLISECOND, 400 * MILLISECOND));
    if (nester->connection == NULL)
        nester->connection =
            connection_open(daemon_at(random_below(daemon_count())), &nester->listener);
    if (nester->connection == NULL)
        return;
    if (nester->outer != NULL && nester->renewal == NULL)
        renew(nester);
    if (nester->wait == NULL && !nester->must_reclaim)
        acquire(nester);
}

static void take_renewal(struct nester *nester, const struct request *request,
                         const struct reply *reply)
{
    nester->renewal = NULL;
    nester->must_reclaim = reply->in_grace;
    if (reply->kind == REPLY_LOST)
        start_over(nester);
    if (reply->kind != REPLY_OK || nester->wait == NULL || request->tag < nester->wait->tag)
        return;
    nester->queued_at = time_min(nester->queued_at, run.now);
    nester->unanswered_at = request->arrived;
    if (is_surely_waiting(nester))
        look_for_cycle(nester, nester, 1, time_max(truth_last_start(), truth_last_grace()),
                       FOREVER);
}

static void take_outcome(struct nester *nester, const struct request *request,
                         const struct reply *reply)
{
    nester->wait = NULL;
    if (reply->deadlocked)
        check_refusal(request, reply);
    if (reply->kind == REPLY_OK && nester->outer == NULL) {
        nester->outer = request->grant;
        nester->attempt = NULL;
    } else if (reply->kind == REPLY_OK || reply->deadlocked) {
        if (reply->kind == REPLY_OK)
            release(nester, request->grant);
        release(nester, nester->outer);
        nester->outer = NULL;
        nester->attempt = NULL;
        nester->renewal = NULL;
        nester->must_reclaim = false;
    }
}

static void take_reply(struct listener *listener, const struct request *request,
                       const struct reply *reply)
{
    struct nester *nester = CONTAINER_OF(listener, struct nester, listener);

    if (reply->kind == REPLY_NOT_LEADER)
        leave(nester);
    else if (request == nester->renewal)
        take_renewal(nester, request, reply);
    else if (request == nester->wait)
        take_outcome(nester, request, reply);
}

static void forget_connection(struct listener *listener)
{
    struct nester *nester = CONTAINER_OF(listener, struct nester, listener);

    nester->connection = NULL;
    leave(nester);
}

void nesters_begin(unsigned wanted)
{
    nester_count = wanted;
    name_count = 2 + random_below(NAMES - 1);
    winding_down = false;
    for (unsigned i = 0; i < nester_count; i++) {
        nesters[i] = (struct nester){.listener = {take_reply, forget_connection}};
        timer_init(&nesters[i].timer, act, &nesters[i]);
        timer_set(&nesters[i].timer, random_between(0, 2 * SECOND));
    }
}

void nesters_wind_down(void)
{
    winding_down = true;
}

bool nesters_finished(void)
{
    for (unsigned i = 0; i < nester_count; i++)
        if (nesters[i].connection != NULL)
            return false;
    return true;
}
