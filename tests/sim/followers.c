/*
 * Each answer is held to the history. To tell whether a watch stays behind without guessing how
 * long a fault may delay it, a follower also asks for the present state on the same connection. If
 * two such probes in a row agree on a change, the watch that was sent before them must have ended.
 */
#include "followers.h"

#include <jansson.h>
#include <xxhash.h>

#include "checks.h"
#include "connections.h"
#include "excuses.h"
#include "truth.h"

#define FOLLOWERS_MAX 2

/* What one answer says. */
struct view {
    struct text version;
    uint64_t holders; /* a digest of their tokens and labels, and of which have ended */
    uint64_t marks;   /* the same of what a version may leave out */
};

struct follower {
    struct listener listener;
    struct timer timer;
    struct connection *connection;
    unsigned name;
    struct view known;
    const struct request *watch;
    const struct request *probe;
    uint64_t probed; /* what the last probe under this watch saw */
};

static struct follower followers[FOLLOWERS_MAX];
static unsigned follower_count;

static const struct attempt *attempt_labelled(struct text owner, unsigned *label)
{
    unsigned number = owner_parse(owner, label);

    for (const struct attempt *each = history_attempts(); each != NULL; each = each->previous)
        if (each->number == number)
            return each;
    return NULL;
}

static void check_label(const struct grant *grant, const struct request *request, unsigned shown)
{
    if (shown >= grant->label.number || grant->label.heard_at >= request->arrived ||
        truth_may_have_lost(grant->label.asked_at) || excuses_loss(grant) ||
        excuses_return(grant->attempt))
        return;
    violation("watch", "a%u is shown with an old label", grant->attempt->number);
}

static token token_of(const json_t *holder)
{
    return (token)json_integer_value(json_object_get(holder, "token"));
}

static bool has_mark(const json_t *holder, const char *mark)
{
    return json_is_true(json_object_get(holder, mark));
}

static void check_holder(const struct request *request, const json_t *holder, struct view *view)
{
    const char *owner = json_string_value(json_object_get(holder, "owner"));
    unsigned label = 0;
    const struct attempt *attempt = owner != NULL ? attempt_labelled(text_of(owner), &label) : NULL;
    bool ended = has_mark(holder, "ended");

    if (attempt == NULL || (attempt->name_set >> request->name & 1) == 0 ||
        label > attempt->labels || (ended && attempt->min_hold == 0)) {
        violation("watch", "request @%u is told of a holder that never was", request->tag);
        return;
    }

    /* For short texts, close seeds collide. */
    token state = 2 * token_of(holder) + ended;
    uint64_t digest = XXH3_64bits_withSeed(owner, strlen(owner), XXH3_64bits(&state, sizeof state));

    view->holders += digest;
    view->marks += digest * (has_mark(holder, "revoked") + 2U * has_mark(holder, "unconfirmed"));
    if (daemons_grace_seen(request) < request->arrived)
        check_shown(attempt, request->arrived, ended);
    for (const struct grant *grant = attempt->grant; grant != NULL; grant = grant->sibling)
        if (grant->token == token_of(holder))
            check_label(grant, request, label);
}

static void check_nobody_is_missing(const struct request *request, const json_t *holders)
{
    for (const struct grant *grant = history_grants(); grant != NULL; grant = grant->previous) {
        bool is_shown = false;
        const json_t *holder;
        size_t i;

        if ((grant->attempt->name_set >> request->name & 1) == 0 || grant->seen >= request->arrived)
            continue;
        json_array_foreach (holders, i, holder)
            is_shown |= token_of(holder) == grant->token && !has_mark(holder, "ended");
        if (!is_shown)
            check_not_early(grant, request);
    }
}

static struct view read_view(const struct request *request, const struct reply *reply)
{
    json_t *report = json_loadb(reply->report.data, reply->report.size, 0, NULL);
    const json_t *holders = json_object_get(report, "holders");
    const char *version = json_string_value(json_object_get(report, "version"));
    struct view view = {run_copy(text_of(version != NULL ? version : "")), 0, 0};
    const json_t *holder;
    size_t i;

    if (view.version.size == 0 || !json_is_array(holders))
        violation("protocol", "an unexpected report: %.*s", TEXT_ARGS(reply->report));
    json_array_foreach (holders, i, holder)
        check_holder(request, holder, &view);

    /* A grace period shows only the last known holders. */
    if (daemons_grace_seen(request) < request->arrived)
        check_nobody_is_missing(request, holders);
    json_decref(report);
    return view;
}

static void check_version(const struct view *before, const struct view *now)
{
    bool is_same = text_equal(before->version, now->version);

    if (is_same && before->holders != now->holders)
        violation("watch", "version %.*s stands for two states", TEXT_ARGS(now->version));
    if (!is_same && before->version.size > 0 && before->holders == now->holders &&
        before->marks == now->marks)
        violation("watch", "one state has two versions, %.*s and %.*s", TEXT_ARGS(before->version),
                  TEXT_ARGS(now->version));
}

static void take_probe(struct follower *follower, const struct view *view)
{
    if (follower->watch != NULL && view->holders != follower->known.holders &&
        view->holders == follower->probed)
        violation("watch", "request @%u stays behind", follower->watch->tag);
    follower->probed = view->holders;
}

static void take_news(struct follower *follower, const struct request *watch,
                      const struct view *view)
{
    bool is_news = !text_equal(view->version, follower->known.version);

    run.tallies[TALLY_NEWS] += is_news;
    if (!is_news && run.now - watch->arrived + daemons_drift(run.now) + MILLISECOND < watch->wait)
        violation("watch", "request @%u ended early with nothing new", watch->tag);
    follower->known = *view;

    /* What a probe under way says may be older than this. */
    follower->probe = NULL;
    timer_set(&follower->timer, run.now + (one_in(4) ? random_between(0, SECOND) : 0));
}

static void leave(struct follower *follower)
{
    if (follower->connection != NULL)
        connection_leave(follower->connection, 0);
    follower->connection = NULL;
    follower->watch = follower->probe = NULL;
}

static void take_reply(struct listener *listener, const struct request *request,
                       const struct reply *reply)
{
    struct follower *follower = CONTAINER_OF(listener, struct follower, listener);

    if (reply->kind != REPLY_OK) {
        leave(follower);
        return;
    }

    struct view view = read_view(request, reply);

    check_version(&follower->known, &view);
    if (request == follower->watch) {
        follower->watch = NULL;
        take_news(follower, request, &view);
    } else if (request == follower->probe) {
        follower->probe = NULL;
        take_probe(follower, &view);
    }
}

static void forget_connection(struct listener *listener)
{
    struct follower *follower = CONTAINER_OF(listener, struct follower, listener);

    follower->connection = NULL;
    leave(follower);
}

static void act(void *context)
{
    struct follower *follower = context;
    struct request request = {.verb = VERB_WATCH, .name = follower->name};

    timer_set(&follower->timer, run.now + random_between(100 * MILLISECOND, 500 * MILLISECOND));
    if (follower->connection == NULL)
        follower->connection =
            connection_open(daemon_at(random_below(daemon_count())), &follower->listener);
    if (follower->connection == NULL || follower->probe != NULL)
        return;
    if (follower->watch != NULL) {
        follower->probe = connection_send(follower->connection, &request);
        return;
    }
    request.version = follower->known.version;
    request.wait = one_in(2) ? FOREVER : random_scale(10, 3000) * MILLISECOND;
    follower->probed = follower->known.holders;
    follower->watch = connection_send(follower->connection, &request);
}

void followers_begin(unsigned wanted, unsigned names)
{
    follower_count = wanted;
    for (unsigned i = 0; i < follower_count; i++) {
        struct follower *follower = &followers[i];

        *follower = (struct follower){{take_reply, forget_connection}, .name = random_below(names)};
        timer_init(&follower->timer, act, follower);
        timer_set(&follower->timer, random_between(0, 2 * SECOND));
    }
}

void followers_finish(void)
{
    for (unsigned i = 0; i < follower_count; i++) {
        timer_cancel(&followers[i].timer);
        leave(&followers[i]);
    }
}
