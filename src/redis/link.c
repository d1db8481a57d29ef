#include "redis/link.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "os/clock.h"
#include "redis/info.h"
#include "redis/internal.h"
#include "redis/refusal.h"

/* Longer than WAIT may take, and shorter than a client's request may wait. */
#define REPLY_TIME (1500 * MILLISECOND)

#define RETRY_TIME (100 * MILLISECOND)

/* A failure that comes this long after the last is retried without a pause. */
#define CALM_TIME SECOND

/* Nodes that disagree can redirect in a circle. */
#define HOPS_MAX 4

mono_time link_begin_report(struct redis_link *link)
{
    if (link->reported != NULL)
        link->reported(link->context);
    return clock_now();
}

static void report_down(struct redis_link *link, const char *why)
{
    store_link_down(link->store, why, link_begin_report(link));
}

void link_prepare_keys(struct redis_link *link)
{
    if (link->search.asking)
        connection_ask(&link->primary, REDIS_REPLY_STATUS, NULL, "ASKING");
}

bool link_read_replication(struct redis_link *link, struct text info, struct redis_facts *facts)
{
    if (!info_is_primary(info)) {
        connection_fail(&link->primary, link->sentinels != NULL || link->session.clustered
                                            ? "it is a replica, as can be during a failover"
                                            : refusal_cure("READONLY", false));
        return false;
    }
    facts->primary = link->session.node;
    facts->clustered = link->session.clustered;
    info_read_replication(info, &facts->primary);
    info_read_replicas(info, facts);
    return true;
}

static void on_server(struct connection *connection, const redisReply *reply)
{
    struct redis_link *link = link_of(connection);
    struct redis_node *node = &link->session.node;

    if (link->private_redis)
        (void)text_copy(node->address, sizeof node->address, TEXT("private"));
    else
        node_address_format(&connection->stream.peer, node->address);
    info_read_server(reply_text(reply), node);
    if (node->run_id[0] == '\0')
        connection_fail(connection, "its INFO has no run_id, so a loss of data would go unseen: "
                                    "connect to Redis itself, not to a proxy");
}

static bool target_is_configured(const struct redis_link *link)
{
    for (size_t i = 0; i < link->endpoint_count; i++)
        if (address_equal(&link->endpoints[i], &link->search.target))
            return true;
    return false;
}

static void on_cluster(struct connection *connection, const redisReply *reply)
{
    struct redis_link *link = link_of(connection);

    link->session.clustered = info_says(reply_text(reply), "cluster_enabled", "1");

    /* An address that a cluster told of may have passed to a stranger since. */
    if (!link->session.clustered && link->sentinels == NULL && !target_is_configured(link))
        connection_fail(connection, "it is not part of the cluster that named it");
}

static void on_greeted(struct connection *connection, const redisReply *reply)
{
    struct redis_link *link = link_of(connection);

    if (!link_read_replication(link, reply_text(reply), &link->pending.facts))
        return;
    connection->patience = REPLY_TIME;
    link->session.up = true;
    link->search.misses = 0;
    store_link_up(link->store, link_begin_report(link));
}

static void greet(struct redis_link *link)
{
    struct connection *primary = &link->primary;

    connection_open(primary, &link->search.target);
    if (link->database != 0)
        connection_ask(primary, REDIS_REPLY_STATUS, NULL, "SELECT %u", link->database);

    /* The value does not matter. This draws a redirection, or LOADING, before the store asks. */
    link_prepare_keys(link);
    connection_ask(primary, REDIS_REPLY_STRING, NULL, "GET %s", link->script.counter_key);
    connection_ask(primary, REDIS_REPLY_STRING, on_server, "INFO server");
    connection_ask(primary, REDIS_REPLY_STRING, on_cluster, "INFO cluster");
    connection_ask(primary, REDIS_REPLY_STRING, on_greeted, "INFO replication");
}

static size_t candidate_count(const struct redis_link *link)
{
    return link->sentinels != NULL ? 1
                                   : link->endpoint_count + link->survey.cluster.neighbour_count;
}

static const struct address *candidate(const struct redis_link *link)
{
    size_t index = link->search.cursor % candidate_count(link);

    return index < link->endpoint_count
               ? &link->endpoints[index]
               : &link->survey.cluster.neighbours[index - link->endpoint_count];
}

static void on_retry(evutil_socket_t fd, short what, void *context)
{
    struct redis_link *link = context;
    struct search *search = &link->search;
    enum verdict found = VERDICT_YES;

    (void)fd;
    (void)what;
    if (link->sentinels != NULL)
        found = sentinels_primary(link->sentinels, &search->target);
    else if (!search->redirected)
        search->target = *candidate(link);

    if (found == VERDICT_YES) {
        greet(link);
        return;
    }
    search->target = (struct address){0};
    timer_start(search->timer, RETRY_TIME);
    if (found == VERDICT_NO)
        report_down(link, sentinels_problem(link->sentinels));
}

/* Chooses where to go after a failure. Returns whether that is worth trying at once. */
static bool choose_next(struct redis_link *link, const char *error, bool was_up)
{
    struct search *search = &link->search;
    enum redirect redirect = refusal_redirect(error, &search->target);
    bool was_candidate = !search->redirected;

    search->redirected = redirect != REDIRECT_NONE && search->hops++ < HOPS_MAX;
    search->asking = search->redirected && redirect == REDIRECT_ASK;
    if (search->redirected || !was_candidate)
        return search->redirected;
    search->cursor++;
    return !was_up && ++search->misses < candidate_count(link);
}

static void on_failed(struct connection *connection, const char *why, const char *error)
{
    struct redis_link *link = link_of(connection);
    struct search *search = &link->search;
    bool was_up = link->session.up;
    bool promising = true;
    bool calm = false;

    link->session = (struct session){0};
    survey_cancel(link);

    /* After NOSCRIPT the same node will do: a connection's first call carries the script. */
    if (text_starts_with(text_of(error), TEXT("NOSCRIPT"))) {
        search->redirected = search->redirected || candidate_count(link) > 1;
    } else {
        mono_time now = clock_now();

        calm = now - search->last_failure >= CALM_TIME;
        search->last_failure = now;
        if (calm && was_up)
            search->hops = 0;
        promising = choose_next(link, error, was_up);
    }
    if (!promising) {
        search->misses = 0;
        search->hops = 0;
    }
    timer_start(search->timer, promising || calm ? 0 : RETRY_TIME);
    if (was_up || !promising)
        report_down(link, why);
}

static void on_sentinel_heard(void *context)
{
    struct redis_link *link = context;
    struct address named;

    if (sentinels_primary(link->sentinels, &named) == VERDICT_YES &&
        !address_equal(&named, &link->search.target)) {
        if (connection_is_open(&link->primary))
            connection_fail(&link->primary, "the Sentinels have named another primary");
        timer_start(link->search.timer, 0);
    }
    survey_hear_sentinels(link);
}

static struct address address_of(const struct redis_endpoint *endpoint)
{
    struct address address = {.is_unix = endpoint->path != NULL, .port = endpoint->port};

    if (address.is_unix)
        (void)text_copy(address.path, sizeof address.path, text_of(endpoint->path));
    else
        (void)text_copy(address.host, sizeof address.host, text_of(endpoint->host));
    return address;
}

struct redis_link *redis_link_new(struct event_base *base, const struct redis_options *options)
{
    struct redis_link *link = must_allocate(sizeof *link);

    assert(options->endpoint_count > 0 && options->endpoint_count <= REDIS_ENDPOINTS_MAX);
    link->endpoint_count = options->endpoint_count;
    for (size_t i = 0; i < options->endpoint_count; i++)
        link->endpoints[i] = address_of(&options->endpoints[i]);
    link->database = options->database;
    link->private_redis = options->private_redis;
    link->reported = options->reported;
    link->context = options->context;

    dialer_init(&link->dialer, base);
    dialer_set_secrets(&link->dialer, &options->secrets);
    script_init(&link->script, options->namespace);
    connection_init(&link->primary, &link->dialer, on_failed);
    survey_init(link);
    link->search.timer = dialer_event(&link->dialer, -1, 0, on_retry, link);
    if (options->primary_name != NULL)
        link->sentinels = sentinels_new(&link->dialer, link->endpoints, link->endpoint_count,
                                        options->primary_name, on_sentinel_heard, link);
    return link;
}

void redis_link_free(struct redis_link *link)
{
    if (link == NULL)
        return;
    sentinels_free(link->sentinels);
    event_free(link->search.timer);
    survey_free(link);
    calls_free(link);
    connection_free(&link->primary);
    script_free(&link->script);
    dialer_free(&link->dialer);
    free(link);
}

struct store_link redis_link_for_store(struct redis_link *link)
{
    return (struct store_link){link, calls_send, calls_scan, survey_start};
}

void redis_link_start(struct redis_link *link, struct store *store)
{
    link->store = store;
    if (link->sentinels != NULL)
        sentinels_ask(link->sentinels);
    timer_start(link->search.timer, 0);
}

void redis_link_set_secrets(struct redis_link *link, const struct redis_secrets *secrets)
{
    dialer_set_secrets(&link->dialer, secrets);
}
