#include "actors.h"

#include "connections.h"

#define ACTORS_MAX 6

/* How long an actor bears with a daemon that should have answered. */
#define PATIENCE (2500 * MILLISECOND)

/* What the holder of a lease may do next. */
enum move {
    MOVE_RELEASE,
    MOVE_RENEW,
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

    struct attempt *attempt;
    struct grant *grant;
    struct request *awaited;
    bool clings; /* it will not release this lease, and so relies on every promise to its end */
    bool on_last_lock;
    bool finished;

    struct attempt **hoard;
    bool hoard_is_bound; /* to this connection */
};

static struct workload workload;
static struct actor actors[ACTORS_MAX + 1];
static unsigned actor_count;
static bool winding_down;

static duration whole_milliseconds(duration time)
{
    return time_max(time / MILLISECOND, 1) * MILLISECOND;
}

static duration random_ttl(const struct actor *actor)
{
    duration most = actor->connection->daemon->max_ttl;

    return one_in(2) ? most : whole_milliseconds(random_scale(20 * MILLISECOND, most));
}

static duration random_option(unsigned odds, duration most)
{
    return one_in(odds) ? whole_milliseconds(random_scale(10 * MILLISECOND, most)) : 0;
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

static struct request *send_request(struct connection *connection, struct request wanted)
{
    struct request *request = run_allocate(sizeof *request);

    *request = wanted;
    if (request->grant != NULL)
        request->attempt = request->grant->attempt;
    connection_send(connection, request);
    return request;
}

static void ask(struct actor *actor, struct request wanted)
{
    bool fickle = wanted.wait > 0 && !actor->on_last_lock && !workload.opposite_orders && one_in(4);

    actor->awaited = send_request(actor->connection, wanted);
    if (fickle)
        rest(actor, random_scale(MILLISECOND, SECOND));
    else if (wanted.wait == FOREVER)
        timer_cancel(&actor->timer);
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
    return history_add_attempt(&wish);
}

static void acquire(struct actor *actor)
{
    actor->on_last_lock = winding_down;
    if (actor->attempt == NULL || actor->attempt->ttl > actor->connection->daemon->max_ttl)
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
}

static enum move choose_move(const struct actor *actor)
{
    static const enum move moves[] = {MOVE_RELEASE,   MOVE_RELEASE, MOVE_RELEASE, MOVE_RELEASE,
                                      MOVE_RELEASE,   MOVE_RENEW,   MOVE_RENEW,   MOVE_RENEW,
                                      MOVE_CHECK,     MOVE_CHECK,   MOVE_PAUSE,   MOVE_DISCONNECT,
                                      MOVE_ASK_AGAIN, MOVE_ABANDON};
    enum move move = moves[random_below(COUNT_OF(moves))];

    if (winding_down || workload.opposite_orders)
        return MOVE_RELEASE;
    if (move == MOVE_RELEASE && actor->clings)
        return one_in(3) ? MOVE_ABANDON : MOVE_RENEW;
    return move == MOVE_ASK_AGAIN && !actor->attempt->has_id ? MOVE_RENEW : move;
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
        request.ttl = one_in(3) ? random_ttl(actor) : 0;
        request.keep = random_option(5, 6 * SECOND);
        ask(actor, request);
        break;
    case MOVE_CHECK:
        request.verb = VERB_CHECK;
        request.wait = random_option(3, 2 * SECOND);
        ask(actor, request);
        break;
    case MOVE_PAUSE:
        rest(actor, random_between(0, actor->attempt->ttl * 5 / 4));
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
    send_request(actor->connection,
                 (struct request){.verb = VERB_CANCEL, .cancel_tag = awaited->tag});
    rest(actor, PATIENCE);
}

static void revoke_something(struct actor *actor)
{
    struct grant *victim = history_grants();

    while (victim != NULL && one_in(2))
        victim = victim->previous;
    if (victim != NULL)
        send_request(actor->connection,
                     (struct request){.verb = VERB_REVOKE, .grant = victim, .at_once = one_in(2)});
}

static void tend_hoard(struct actor *actor)
{
    duration ttl = actor->connection->daemon->max_ttl;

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
        send_request(actor->connection, request);
    }
    actor->hoard_is_bound = true;
    rest(actor, 2 * SECOND);
}

static void act(void *context)
{
    struct actor *actor = context;

    if (actor->finished)
        return;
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
    actor_count = workload.actors + (workload.hoard > 0);
    for (unsigned i = 0; i < actor_count; i++) {
        struct actor *actor = &actors[i];

        *actor = (struct actor){.listener = {take_reply, forget_connection},
                                .favourite = random_below(daemon_count())};
        actor->loyal = one_in(3);
        if (i == workload.actors)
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

void operator_resume(void)
{
    struct connection *connection = connection_open(daemon_at(random_below(daemon_count())), NULL);

    if (connection == NULL)
        return;
    send_request(connection, (struct request){.verb = VERB_RESUME});
    connection_leave(connection, PATIENCE);
}
