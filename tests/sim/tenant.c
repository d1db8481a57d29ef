#include "tenant.h"

#include "checks.h"
#include "connections.h"
#include "excuses.h"
#include "truth.h"

struct tenancy {
    struct attempt *attempt;
    const struct tenancy *previous;
};

static struct {
    struct listener listener;
    struct timer timer;
    struct connection *connection;
    const struct tenancy *tenancies;
} tenant;

static bool is_held(const struct grant *grant)
{
    return grant != NULL && run.now < grant->safe_until && grant->let_go == FOREVER;
}

static void check_grant(const struct request *request)
{
    unsigned others = 0;

    for (const struct tenancy *each = tenant.tenancies; each != NULL; each = each->previous) {
        const struct grant *grant = each->attempt->grant;

        others += is_held(grant) && grant->seen < request->arrived && grant->excuse == NO_EXCUSE;
    }
    if (others >= TENANT_QUOTA && !excuses_ignorance(&request->answerer))
        violation("quota", "a%u is one lease too many", request->attempt->number);
}

static void check_refusal(const struct request *request)
{
    unsigned others = 0;

    count(TALLY_OVER_QUOTA);
    for (const struct tenancy *each = tenant.tenancies; each != NULL; each = each->previous)
        others += each->attempt != request->attempt && may_hold(each->attempt, request->arrived);
    if (others < TENANT_QUOTA)
        violation("quota", "a%u is refused within its quota", request->attempt->number);
}

static void leave(void)
{
    if (tenant.connection != NULL)
        connection_leave(tenant.connection, 0);
    tenant.connection = NULL;
}

static void take_reply(struct listener *listener, const struct request *request,
                       const struct reply *reply)
{
    (void)listener;
    if (request->verb == VERB_ACQUIRE && reply->kind == REPLY_OK)
        check_grant(request);
    else if (reply->kind == REPLY_REFUSED && reply->over_quota)
        check_refusal(request);
    else if (reply->kind == REPLY_NOT_LEADER || one_in(8))
        leave();
}

static void forget_connection(struct listener *listener)
{
    (void)listener;
    tenant.connection = NULL;
}

static void acquire(void)
{
    struct tenancy *tenancy = run_allocate(sizeof *tenancy);
    duration most = daemon_server(tenant.connection->daemon)->max_ttl;
    struct attempt wish = {.ttl = random_scale(50, most / MILLISECOND) * MILLISECOND};

    *tenancy = (struct tenancy){history_add_attempt(&wish), tenant.tenancies};
    tenant.tenancies = tenancy;
    connection_send(
        tenant.connection,
        &(struct request){.verb = VERB_ACQUIRE, .attempt = tenancy->attempt, .ttl = wish.ttl});
}

static void act(void *context)
{
    (void)context;
    timer_set(&tenant.timer, run.now + random_between(0, 400 * MILLISECOND));
    if (tenant.connection == NULL)
        tenant.connection =
            connection_open(daemon_at(random_below(daemon_count())), &tenant.listener);
    if (tenant.connection == NULL || !TAILQ_EMPTY(&tenant.connection->unanswered))
        return;
    tenant.connection->is_tenants = true;
    for (const struct tenancy *each = tenant.tenancies; each != NULL; each = each->previous)
        if (is_held(each->attempt->grant) && one_in(6))
            connection_send(tenant.connection,
                            &(struct request){.verb = VERB_RELEASE, .grant = each->attempt->grant});
    acquire();
}

void tenant_begin(bool wanted)
{
    memset(&tenant, 0, sizeof tenant);
    tenant.listener = (struct listener){take_reply, forget_connection};
    timer_init(&tenant.timer, act, NULL);
    if (wanted)
        timer_set(&tenant.timer, random_between(0, 2 * SECOND));
}

void tenant_finish(void)
{
    timer_cancel(&tenant.timer);
    leave();
}
