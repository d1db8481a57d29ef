#include "auditor.h"

#include "connections.h"
#include "reservations.h"

#define ROUND_TIME (150 * MILLISECOND)
#define LEASES 8

struct visit {
    struct listener listener;
    struct connection *connection;
    true_time audited; /* the daemon's `recovered_at`, when it was last asked about every lease */
};

static struct {
    bool running;
    bool pins;
    struct visit visits[DAEMONS_MAX];
    struct attempt *leases[LEASES];
} auditor;

static void renew_for_long(struct connection *connection, struct grant *grant)
{
    connection_send(
        connection,
        &(struct request){.verb = VERB_RENEW, .grant = grant, .ttl = connection->daemon->max_ttl});
}

static void take_reply(struct listener *listener, const struct request *request,
                       const struct reply *reply)
{
    (void)listener;
    if (request->verb == VERB_ACQUIRE && reply->kind == REPLY_OK && request->ttl < SECOND)
        renew_for_long(request->connection, request->grant);

    /* As if it had been held up on its way, behind the RELEASE. */
    if (request->verb == VERB_RELEASE && reply->kind == REPLY_OK &&
        request->attempt->name_count > 1 && auditor.running) {
        request->grant->reclaims++;
        connection_send(request->connection, &(struct request){.verb = VERB_RECLAIM,
                                                               .grant = request->grant,
                                                               .ttl = request->attempt->ttl});
    }
}

static void forget_connection(struct listener *listener)
{
    CONTAINER_OF(listener, struct visit, listener)->connection = NULL;
}

static bool is_held(const struct grant *grant)
{
    return grant != NULL && run.now < grant->safe_until && grant->let_go == FOREVER &&
           !grant->revoked && grant->known_gone == FOREVER;
}

static true_time sure_until(const struct grant *grant)
{
    return time_max(grant->safe_until, pinned_until(grant));
}

static struct grant *own_grant(unsigned place)
{
    const struct attempt *attempt = auditor.leases[place];

    return attempt != NULL && is_held(attempt->grant) ? attempt->grant : NULL;
}

static void check_leases(struct connection *connection, true_time ending_before)
{
    for (struct grant *grant = history_all_grants(); grant != NULL; grant = grant->older)
        if ((is_held(grant) || run.now < pinned_until(grant)) && sure_until(grant) < ending_before)
            connection_send(connection, &(struct request){.verb = VERB_CHECK, .grant = grant});
}

static void check_ended_leases(struct connection *connection)
{
    for (struct grant *grant = history_all_grants(); grant != NULL; grant = grant->older)
        if (grant->known_gone != FOREVER && run.now < grant->safe_until)
            connection_send(connection, &(struct request){.verb = VERB_CHECK, .grant = grant});
}

static duration ttl_to_send(const struct attempt *attempt)
{
    return attempt->has_default_ttl ? 0 : attempt->ttl;
}

/* One that it replaces is left to run out. */
static void take_lease(struct connection *connection, unsigned place)
{
    duration most = connection->daemon->max_ttl;
    duration ttl = one_in(2) ? most : random_scale(250, most / MILLISECOND) * MILLISECOND;
    struct attempt wish = {.ttl = ttl};

    if (one_in(4))
        wish = (struct attempt){.ttl = LONGEST_TTL, .has_default_ttl = true};
    if (auditor.pins && one_in(3))
        wish.pin = random_between(1, LONGEST_PIN / MILLISECOND) * MILLISECOND;
    auditor.leases[place] = history_add_attempt(&wish);
    connection_send(connection, &(struct request){.verb = VERB_ACQUIRE,
                                                  .attempt = auditor.leases[place],
                                                  .ttl = ttl_to_send(&wish)});
}

/* What the CHECK promises on the strength of the pin must outlast it. */
static void unpin(struct connection *connection, struct grant *grant)
{
    connection_send(connection, &(struct request){.verb = VERB_CHECK, .grant = grant});
    connection_send(
        connection,
        &(struct request){.verb = VERB_RENEW, .grant = grant, .ttl = MILLISECOND, .has_pin = true});
}

static void visit_server(struct visit *visit, bool has_rival)
{
    struct connection *connection = visit->connection;
    bool is_new = visit->audited != connection->daemon->recovered_at;
    unsigned place = random_below(LEASES);

    visit->audited = connection->daemon->recovered_at;
    check_leases(connection, is_new || has_rival ? FOREVER : run.now + ROUND_TIME);
    if (is_new)
        check_ended_leases(connection);
    if (is_new && own_grant(place) != NULL)
        connection_send(connection,
                        &(struct request){.verb = VERB_RELEASE, .grant = own_grant(place)});
    if (is_new || own_grant(place) == NULL || one_in(4))
        take_lease(connection, place);
    else if (run.now < pinned_until(own_grant(place)) && one_in(3))
        unpin(connection, own_grant(place));
    else
        renew_for_long(connection, own_grant(place));
}

/* A RELEASE gives only one of the names, and a daemon in a grace period may not know the others. */
static void release_a_lease_of_several_names(struct connection *connection)
{
    struct grant *grant = history_grants();

    while (grant != NULL &&
           (!is_held(grant) || grant->attempt->name_count < 2 || grant->attempt->max_hold > 0))
        grant = grant->previous;
    if (grant != NULL)
        connection_send(connection, &(struct request){.verb = VERB_RELEASE, .grant = grant});
}

/* Half of its leases are never reclaimed, and rest on the length of the grace period alone. */
static void visit_in_grace(struct visit *visit)
{
    struct connection *connection = visit->connection;

    if (visit->audited != connection->daemon->recovered_at)
        check_ended_leases(connection);
    if (one_in(20))
        release_a_lease_of_several_names(connection);
    visit->audited = connection->daemon->recovered_at;
    for (unsigned place = 0; place < LEASES / 2; place++) {
        struct grant *grant = own_grant(place);

        if (grant == NULL || (grant->promised_at > connection->daemon->grace_began && !one_in(4)))
            continue;
        grant->reclaims++;
        connection_send(connection, &(struct request){.verb = VERB_RECLAIM,
                                                      .grant = grant,
                                                      .ttl = ttl_to_send(grant->attempt)});
        if (one_in(2))
            renew_for_long(connection, grant);
    }
}

static bool leads(const struct daemon *daemon)
{
    return !daemon->frozen &&
           (daemon_state(daemon) == STORE_SERVING || daemon_state(daemon) == STORE_GRACE);
}

static void make_round(void *context)
{
    unsigned leaders = 0;

    if (!auditor.running)
        return;
    for (host i = 0; i < daemon_count(); i++)
        leaders += leads(daemon_at(i));
    for (host i = 0; i < daemon_count(); i++) {
        struct visit *visit = &auditor.visits[i];

        if (!leads(daemon_at(i)))
            continue;
        if (visit->connection == NULL)
            visit->connection = connection_open(daemon_at(i), &visit->listener);
        if (visit->connection == NULL || !TAILQ_EMPTY(&visit->connection->unanswered))
            continue;
        if (daemon_state(daemon_at(i)) == STORE_SERVING)
            visit_server(visit, leaders > 1);
        else
            visit_in_grace(visit);
    }
    after(ROUND_TIME, make_round, context);
}

void auditor_begin(bool wanted, bool pins)
{
    memset(&auditor, 0, sizeof auditor);
    auditor.running = wanted;
    auditor.pins = pins;
    for (host i = 0; i < DAEMONS_MAX; i++)
        auditor.visits[i].listener = (struct listener){take_reply, forget_connection};
    make_round(NULL);
}

void auditor_finish(void)
{
    auditor.running = false;
    for (host i = 0; i < daemon_count(); i++) {
        struct connection *connection = auditor.visits[i].connection;

        if (connection == NULL)
            continue;
        for (struct grant *grant = history_all_grants(); grant != NULL; grant = grant->older)
            if (grant->attempt->name_count == 0 &&
                (is_held(grant) || run.now < pinned_until(grant)) && leads(daemon_at(i)))
                connection_send(connection,
                                &(struct request){.verb = VERB_RELEASE, .grant = grant});
        connection_leave(connection, 0);
    }
}
