#include "actors.h"

#include "connections.h"
#include "reservations.h"

#define ACTORS_MAX 7

#define BURST_CONNECTIONS 4

/* How long an actor bears with a daemon that should have answered. */
#define PATIENCE (2500 * MILLISECOND)

/* What the holder of a lease may do next. */
enum move {
    MOVE_RELEASE,
    MOVE_RENEW,
    MOVE_RECLAIM,
    MOVE_RECLAIM_SLOWLY, /* the request is held up on its way, perhaps for long */
    MOVE_CHECK,
    MOVE_PAUSE,
    MOVE_DISCONNECT,
    MOVE_ASK_AGAIN, /* with the same id, as if the grant's reply had been lost */
    MOVE_ABANDON,
};

struct actor {
    struct listener listener;
    struct timer timer;
    struct connection *connection;
    unsigned favourite; /* the daemon to try next */
    bool loyal;         /* it goes back to that daemon rather than looking for another */
    bool reclaims;      /* else it has only a token, and renews with it however late */

    struct attempt *attempt;
    struct grant *grant;
    bool must_reclaim;
    true_time works_until; /* it only renews and reclaims until then, as libpicket does */
    struct request *awaited;
    bool clings; /* it will not release this lease, and so relies on every promise to its end */
    bool on_last_lock;
    bool finished;

    struct attempt **hoard;
    bool hoard_is_bound; /* to this connection */
};

static struct workload workload;
static struct actor actors[ACTORS_MAX];
static struct actor *job;
static const struct attempt *job_attempt;
static bool job_lapsed;
static unsigned actor_count;
static bool winding_down;

static duration whole_milliseconds(duration time)
{
    return time_max(time / MILLISECOND, 1) * MILLISECOND;
}

static duration max_ttl_of(const struct actor *actor)
{
    return daemon_server(actor->connection->daemon)->max_ttl;
}

static duration random_ttl(const struct actor *actor)
{
    duration most = max_ttl_of(actor);

    return one_in(2) ? most : whole_milliseconds(random_scale(20 * MILLISECOND, most));
}

static duration random_option(unsigned odds, duration most)
{
    return one_in(odds) ? whole_milliseconds(random_scale(10 * MILLISECOND, most)) : 0;
}

static duration random_reservation(unsigned odds)
{
    if (!workload.reserves || winding_down || !one_in(odds))
        return 0;
    return whole_milliseconds(random_scale(100 * MILLISECOND, LONGEST_PIN));
}

static void rest(struct actor *actor, duration time)
{
    timer_set(&actor->timer, run.now + time);
}

static void back_off(struct actor *actor)
{
    rest(actor, random_between(20 * MILLISECOND, 400 * MILLISECOND));
}

static void forget_connection(struct listener *listener)
{
    struct actor *actor = CONTAINER_OF(listener, struct actor, listener);

    if (actor->awaited != NULL && actor->grant == NULL && actor->attempt != NULL &&
        !actor->attempt->has_id)
        actor->attempt = NULL;
    actor->connection = NULL;
    actor->awaited = NULL;
    actor->hoard_is_bound = false;
    if (!actor->loyal && one_in(2))
        actor->favourite = random_below(daemon_count());
    back_off(actor);
}

static void leave(struct actor *actor)
{
    connection_leave(actor->connection, one_in(4) ? random_scale(MILLISECOND, SECOND) : 0);
    forget_connection(&actor->listener);
}

static void ask(struct actor *actor, struct request wanted)
{
    bool fickle = wanted.wait > 0 && !actor->on_last_lock && !workload.opposite_orders && one_in(4);

    actor->awaited = connection_send(actor->connection, &wanted);
    if (fickle)
        rest(actor, random_scale(MILLISECOND, SECOND));
    else if (wanted.wait == FOREVER)
        timer_cancel(&actor->timer);
    else if (wanted.verb == VERB_RECLAIM && !one_in(4))
        rest(actor, daemons_switchover_time() + PATIENCE);
    else
        rest(actor, wanted.wait + PATIENCE);
}

static void choose_names(struct attempt *wish, unsigned wanted)
{
    unsigned chosen = 0;

    while (wish->name_count < wanted && wish->name_count < workload.names) {
        unsigned name = random_below(workload.names);

        if ((chosen >> name & 1) == 0)
            wish->names[wish->name_count++] = name;
        chosen |= 1U << name;
    }
}

static struct attempt *new_attempt(const struct actor *actor)
{
    struct attempt wish = {.ttl = random_ttl(actor)};

    if (actor == job) {
        wish = (struct attempt){
            .names = {workload.names + 1}, .name_count = 1, .ttl = max_ttl_of(actor)};
        return history_add_attempt(&wish);
    }
    wish.has_id = one_in(2);
    if (!workload.opposite_orders && one_in(6)) {
        /* A semaphore has a name of its own, but now and then clashes with a plain lock. */
        wish.kind = LOCK_SEMAPHORE;
        wish.limit = one_in(10) ? 3 : 2;
        wish.names[wish.name_count++] = one_in(10) ? 0 : workload.names;
    } else {
        wish.kind = one_in(4) ? LOCK_SHARED : LOCK_EXCLUSIVE;
        choose_names(&wish, workload.opposite_orders || one_in(4) ? 2 + random_below(2) : 1);
    }
    wish.max_hold = random_option(8, 4 * SECOND);
    wish.pin = random_reservation(4);
    wish.min_hold = random_reservation(5);
    if (wish.max_hold > 0)
        wish.min_hold = time_min(wish.min_hold, 2 * wish.max_hold);
    return history_add_attempt(&wish);
}

static void acquire(struct actor *actor)
{
    actor->on_last_lock = winding_down;
    if (actor->attempt == NULL || actor->attempt->ttl > max_ttl_of(actor))
        actor->attempt = new_attempt(actor);

    bool patient = actor->on_last_lock || workload.opposite_orders || one_in(5);
    duration wait = patient ? FOREVER : random_option(2, 2 * SECOND);

    ask(actor, (struct request){.verb = VERB_ACQUIRE,
                                .attempt = actor->attempt,
                                .ttl = actor->attempt->ttl,
                                .wait = wait,
                                .keep = random_option(5, 6 * SECOND)});
}

static void drop_lease(struct actor *actor)
{
    actor->attempt = NULL;
    actor->grant = NULL;
    actor->must_reclaim = false;
    actor->works_until = 0;
}

static bool is_working(const struct actor *actor)
{
    return actor == job || run.now < actor->works_until;
}

static enum move choose_move(const struct actor *actor)
{
    static const enum move moves[] = {MOVE_RELEASE,   MOVE_RELEASE, MOVE_RELEASE, MOVE_RELEASE,
                                      MOVE_RELEASE,   MOVE_RENEW,   MOVE_RENEW,   MOVE_RENEW,
                                      MOVE_CHECK,     MOVE_CHECK,   MOVE_PAUSE,   MOVE_DISCONNECT,
                                      MOVE_ASK_AGAIN, MOVE_ABANDON, MOVE_RECLAIM};
    enum move move = moves[random_below(COUNT_OF(moves))];
    bool in_time = run.now < actor->grant->safe_until;

    if (winding_down)
        return MOVE_RELEASE;
    if (actor->grant->reclaims > 0 && !in_time)
        return one_in(2) ? MOVE_RELEASE : MOVE_ABANDON;
    if (is_working(actor) && actor->must_reclaim && in_time)
        return actor != job && one_in(6) ? MOVE_RECLAIM_SLOWLY : MOVE_RECLAIM;
    if (is_working(actor))
        return MOVE_RENEW;
    if (workload.opposite_orders)
        return MOVE_RELEASE;
    if (actor->must_reclaim && !one_in(8))
        move = MOVE_RECLAIM;
    if (move == MOVE_RECLAIM && !(actor->reclaims && in_time))
        return MOVE_RENEW;
    if (move == MOVE_RECLAIM && one_in(actor->must_reclaim ? 5 : 2))
        return MOVE_RECLAIM_SLOWLY;
    if (move == MOVE_RELEASE && actor->clings)
        return one_in(3) ? MOVE_ABANDON : MOVE_RENEW;
    return move == MOVE_ASK_AGAIN && !actor->attempt->has_id ? MOVE_RENEW : move;
}

static struct request prepare_reclaim(struct grant *grant)
{
    const struct attempt *attempt = grant->attempt;
    struct request request = {.verb = VERB_RECLAIM, .grant = grant, .ttl = attempt->ttl};

    grant->reclaims++;
    request.label = attempt->labels;
    request.pin = what_remains(&grant->pin);
    request.has_pin = request.pin > 0;
    request.min_hold = what_remains(&grant->min_hold);
    if (attempt->max_hold > 0) {
        duration left = time_max(grant->earliest + attempt->max_hold, grant->safe_until) - run.now;

        request.max_hold = whole_milliseconds(left + daemons_drift(left) + MILLISECOND);
    }
    return request;
}

static struct daemon *daemon_in_grace(void)
{
    for (host i = 0; i < daemon_count(); i++)
        if (daemon_state(daemon_at(i)) == STORE_GRACE)
            return daemon_at(i);
    return NULL;
}

static void send_astray(const struct request *request)
{
    struct daemon *daemon = daemon_in_grace();

    if (daemon == NULL)
        daemon = daemon_at(random_below(daemon_count()));

    struct connection *connection = connection_open(daemon, NULL);

    if (connection == NULL)
        return;
    connection_send(connection, request);
    connection_leave(connection, random_between(0, 3 * SECOND));
}

/* As if from another process, which was given only the token. */
static void renew_by_token(void *context)
{
    send_astray(&(struct request){.verb = VERB_RENEW, .grant = context});
}

static void deliver_reclaim(void *context)
{
    const struct request *request = context;

    /* It does most harm in a grace period. */
    if (daemon_in_grace() == NULL && !winding_down && !one_in(20)) {
        after(random_between(0, SECOND), deliver_reclaim, context);
        return;
    }
    send_astray(request);
    if (one_in(2))
        after(random_between(0, daemons_switchover_time() + 2 * SECOND), renew_by_token,
              request->grant);
}

static void reclaim_slowly(struct grant *grant)
{
    struct request *request = run_allocate(sizeof *request);

    *request = prepare_reclaim(grant);
    after(random_between(0, 3 * SECOND), deliver_reclaim, request);
}

static void use_lease(struct actor *actor)
{
    struct request request = {.grant = actor->grant};

    switch (choose_move(actor)) {
    case MOVE_RELEASE:
        request.verb = VERB_RELEASE;
        ask(actor, request);
        break;
    case MOVE_RENEW:
        request.verb = VERB_RENEW;
        request.ttl = !is_working(actor) && one_in(3) ? random_ttl(actor) : 0;
        request.keep = random_option(5, 6 * SECOND);
        request.has_pin = actor != job && workload.reserves && one_in(8);
        request.pin = request.has_pin ? random_reservation(2) : 0;
        request.label = one_in(4) ? ++actor->attempt->labels : 0;
        ask(actor, request);
        break;
    case MOVE_RECLAIM:
        request = prepare_reclaim(actor->grant);
        request.keep = random_option(5, 6 * SECOND);
        ask(actor, request);
        break;
    case MOVE_RECLAIM_SLOWLY:
        reclaim_slowly(actor->grant);
        rest(actor, 0);
        break;
    case MOVE_CHECK:
        request.verb = VERB_CHECK;
        request.wait = random_option(3, 2 * SECOND);
        ask(actor, request);
        break;
    case MOVE_PAUSE:
        rest(actor,
             random_between(0, time_max(actor->attempt->ttl, what_remains(&actor->grant->pin)) * 5 /
                                   4));
        break;
    case MOVE_DISCONNECT:
        leave(actor);
        break;
    case MOVE_ASK_AGAIN:
        actor->grant = NULL;
        acquire(actor);
        break;
    case MOVE_ABANDON:
        drop_lease(actor);
        rest(actor, 0);
        break;
    }
}

static void give_up(struct actor *actor)
{
    const struct request *awaited = actor->awaited;
    bool overdue = awaited->wait == 0 || awaited->cancelled;

    if (overdue || one_in(2)) {
        leave(actor);
        return;
    }
    actor->awaited->cancelled = true;
    connection_send(actor->connection,
                    &(struct request){.verb = VERB_CANCEL, .cancel_tag = awaited->tag});
    rest(actor, PATIENCE);
}

static void revoke_something(struct actor *actor)
{
    struct grant *victim = history_grants();

    while (victim != NULL && one_in(2))
        victim = victim->previous;
    if (victim != NULL && victim->attempt != job_attempt)
        connection_send(
            actor->connection,
            &(struct request){.verb = VERB_REVOKE, .grant = victim, .at_once = one_in(2)});
}

static void tend_hoard(struct actor *actor)
{
    duration ttl = max_ttl_of(actor);

    if (winding_down) {
        actor->finished = true;
        leave(actor);
        return;
    }
    for (unsigned i = 0; i < workload.hoard; i++) {
        struct attempt *attempt = actor->hoard[i];
        struct request request = {.verb = VERB_RENEW, .keep = MINUTE};

        if (attempt != NULL && attempt->grant != NULL && attempt->grant->known_gone == FOREVER) {
            request.grant = attempt->grant;
            if (actor->hoard_is_bound && !one_in(100))
                continue;
        } else {
            actor->hoard[i] = history_add_attempt(&(struct attempt){.ttl = ttl});
            request = (struct request){
                .verb = VERB_ACQUIRE, .attempt = actor->hoard[i], .ttl = ttl, .keep = MINUTE};
        }
        connection_send(actor->connection, &request);
    }
    actor->hoard_is_bound = true;
    rest(actor, 2 * SECOND);
}

static void act(void *context)
{
    struct actor *actor = context;

    if (actor->finished)
        return;
    if (actor == job && actor->grant != NULL && run.now >= actor->grant->safe_until)
        job_lapsed = true;
    if (actor->connection == NULL)
        actor->connection = connection_open(daemon_at(actor->favourite), &actor->listener);
    if (actor->connection == NULL) {
        actor->favourite = random_below(daemon_count());
        back_off(actor);
    } else if (actor->hoard != NULL) {
        tend_hoard(actor);
    } else if (actor->awaited != NULL) {
        give_up(actor);
    } else if (actor->grant != NULL) {
        use_lease(actor);
    } else if (!actor->loyal && daemon_count() > 1 && !winding_down && one_in(4)) {
        leave(actor); /* so that a second leader, if there is one, gets clients too */
        actor->favourite = random_below(daemon_count());
    } else {
        if (workload.revocations && one_in(5))
            revoke_something(actor);
        acquire(actor);
    }
}

static void take_outcome(struct actor *actor, const struct request *request,
                         const struct reply *reply)
{
    bool holds = reply->kind == REPLY_OK && request->verb != VERB_RELEASE;

    rest(actor, random_between(0, workload.pace));
    if (holds) {
        if (actor->grant == NULL && actor->attempt->ttl > 2 * SECOND &&
            random_below(4) < workload.diligence)
            actor->works_until = run.now + random_between(SECOND, 12 * SECOND);
        if (is_working(actor))
            rest(actor, actor->attempt->ttl / 6);
        if (actor == job && job_attempt == NULL)
            job_attempt = actor->attempt;
        actor->must_reclaim = false;
        if (actor->grant == NULL)
            actor->clings = random_below(4) < workload.clinginess;
        actor->grant = request->grant;
        return;
    }
    if (actor->on_last_lock && actor->grant != NULL) {
        actor->finished = true;
        leave(actor);
    }
    drop_lease(actor);
}

static void take_reply(struct listener *listener, const struct request *request,
                       const struct reply *reply)
{
    struct actor *actor = CONTAINER_OF(listener, struct actor, listener);

    if (reply->kind == REPLY_NOT_LEADER) {
        leave(actor);
        actor->favourite = reply->leader;
    } else if (request != actor->awaited) {
        return;
    } else if (reply->in_grace && actor->grant != NULL && actor->reclaims && !actor->must_reclaim) {
        actor->must_reclaim = true;
        actor->awaited = NULL;
        rest(actor, 0);
    } else if (reply->kind == REPLY_UNAVAILABLE && !actor->loyal && one_in(2)) {
        leave(actor);
    } else if (reply->kind == REPLY_UNAVAILABLE) {
        if (actor->grant == NULL && !actor->attempt->has_id)
            actor->attempt = NULL;
        actor->awaited = NULL;
        back_off(actor);
    } else {
        actor->awaited = NULL;
        take_outcome(actor, request, reply);
    }
}

void actors_begin(const struct workload *wanted)
{
    workload = *wanted;
    winding_down = false;
    actor_count = workload.actors + (workload.hoard > 0) + workload.job;
    job = workload.job ? &actors[actor_count - 1] : NULL;
    job_attempt = NULL;
    job_lapsed = false;
    for (unsigned i = 0; i < actor_count; i++) {
        struct actor *actor = &actors[i];

        *actor = (struct actor){.listener = {take_reply, forget_connection},
                                .favourite = random_below(daemon_count())};
        actor->loyal = one_in(3);
        actor->reclaims = actor == job || !one_in(3);
        if (i == workload.actors && workload.hoard > 0)
            actor->hoard = run_allocate(workload.hoard * sizeof(struct attempt *));
        timer_init(&actor->timer, act, actor);
        back_off(actor);
    }
}

void actors_wind_down(void)
{
    winding_down = true;
}

bool actors_finished(void)
{
    for (unsigned i = 0; i < actor_count; i++)
        if (!actors[i].finished)
            return false;
    return true;
}

bool actors_job_survives(void)
{
    const struct grant *grant = job->grant;

    /* Very rarely, a grant that it never heard of keeps it out until after the fault. */
    if (job_attempt == NULL)
        return true;
    return grant != NULL && !job_lapsed && grant->attempt == job_attempt &&
           run.now < grant->safe_until;
}

void actors_burst(struct daemon *daemon, unsigned requests, duration ttl)
{
    for (unsigned i = 0; i < BURST_CONNECTIONS; i++) {
        struct connection *connection = connection_open(daemon, NULL);

        if (connection == NULL)
            return;
        for (unsigned j = 0; j < requests / BURST_CONNECTIONS; j++) {
            struct attempt *attempt = history_add_attempt(&(struct attempt){.ttl = ttl});

            connection_send(connection, &(struct request){
                                            .verb = VERB_ACQUIRE, .attempt = attempt, .ttl = ttl});
        }
        connection_leave(connection, SECOND);
    }
}
