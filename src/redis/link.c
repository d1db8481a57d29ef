/*
 * Joins discovery to sockets, the loop's timer and the store. It decides nothing: each action of
 * discovery becomes I/O here, and each outcome an event for it.
 */
#include "redis/link.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/memory.h"
#include "discovery/discovery.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/tls.h"
#include "redis/calls.h"

static_assert(REDIS_ENDPOINTS_MAX <= ENDPOINTS_MAX, "discovery takes every configured endpoint");

/* Discovery may close one from within its own callback, so they are reused rather than freed. */
struct side_channel {
    SLIST_ENTRY(side_channel) entry;
    struct redis_link *link;
    struct probe *probe; /* NULL while it is not in use */
    struct redis_channel channel;
};

struct redis_link {
    struct dialer dialer;
    struct reporter reporter;
    char *primary_name;
    unsigned database;

    struct discovery *discovery;
    struct event *timer;
    struct calls calls;
    wall_time certificate_ends; /* the primary's, as of the latest connection to it */
    SLIST_HEAD(, side_channel) side_channels;
};

/* Call it after every event for discovery. */
static void reset_timer(struct redis_link *link)
{
    mono_time due = discovery_due(link->discovery);

    if (due == FOREVER)
        (void)event_del(link->timer);
    else
        timer_start(link->timer, time_max(due - clock_now(), 0));
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct redis_link *link = context;

    (void)fd;
    (void)what;
    discovery_tick(link->discovery, clock_now());
    reset_timer(link);
}

/* The primary's connection */

static void on_primary_answered(struct redis_channel *channel, const struct answer *answer)
{
    struct redis_link *link = CONTAINER_OF(channel, struct redis_link, calls.channel);

    discovery_primary_answered(link->discovery, answer, clock_now());
    reset_timer(link);
}

static void on_primary_failed(struct redis_connection *connection, const char *cause,
                              const char *error)
{
    struct redis_link *link = CONTAINER_OF(connection, struct redis_link, calls.channel.connection);

    discovery_primary_failed(link->discovery, cause, error, clock_now());
    reset_timer(link);
}

static void connect_primary(void *context, const struct endpoint *target, bool asking)
{
    struct redis_link *link = context;

    calls_connect(&link->calls, target, link->database, asking);
}

static void ask_primary(void *context, unsigned questions)
{
    struct redis_link *link = context;

    redis_channel_ask(&link->calls.channel, questions, link->calls.script.state_key);
}

static void disconnect_primary(void *context)
{
    struct redis_link *link = context;

    calls_disconnect(&link->calls);
}

/* The other connections */

/* Redis can be given a new certificate while the connection for calls stays open. */
static void note_certificate(struct redis_link *link, const struct redis_channel *side)
{
    const struct primary *primary = link->calls.primary;

    if (primary != NULL &&
        strcmp(side->inquiry.answer.facts.primary.run_id, primary->node.run_id) == 0)
        link->certificate_ends = tls_peer_expiry(side->connection.stream.transport.tls);
}

static void on_side_answered(struct redis_channel *channel, const struct answer *answer)
{
    struct side_channel *side = CONTAINER_OF(channel, struct side_channel, channel);

    note_certificate(side->link, channel);
    discovery_answered(side->link->discovery, side->probe, answer, clock_now());
    reset_timer(side->link);
}

static void on_side_failed(struct redis_connection *connection, const char *cause,
                           const char *error)
{
    struct side_channel *side = CONTAINER_OF(connection, struct side_channel, channel.connection);

    (void)error;
    discovery_failed(side->link->discovery, side->probe, cause, clock_now());
    reset_timer(side->link);
}

static void *open_side(void *context, struct probe *probe, const struct endpoint *target,
                       bool is_sentinel)
{
    struct redis_link *link = context;
    struct side_channel *side;

    SLIST_FOREACH(side, &link->side_channels, entry)
    if (side->probe == NULL)
        break;
    if (side == NULL) {
        side = must_allocate(sizeof *side);
        side->link = link;
        redis_channel_init(&side->channel, &link->dialer, on_side_answered, on_side_failed);
        SLIST_INSERT_HEAD(&link->side_channels, side, entry);
    }
    side->probe = probe;
    redis_channel_open(&side->channel, target, is_sentinel);
    return side;
}

static void ask_side(void *context, void *channel, unsigned questions)
{
    struct redis_link *link = context;
    struct side_channel *side = channel;

    redis_channel_ask(&side->channel, questions,
                      side->channel.connection.to_sentinel ? link->primary_name
                                                           : link->calls.script.state_key);
}

static void close_side(void *context, void *channel)
{
    struct side_channel *side = channel;

    (void)context;
    redis_connection_close(&side->channel.connection);
    side->probe = NULL;
}

/* Reports */

static void report_up(void *context, const struct primary *primary)
{
    struct redis_link *link = context;

    link->certificate_ends = tls_peer_expiry(link->calls.channel.connection.stream.transport.tls);
    calls_begin(&link->calls, primary);
    store_link_up(link->reporter.store, reporter_begin(&link->reporter));
}

static void report_down(void *context, const char *why)
{
    struct redis_link *link = context;

    store_link_down(link->reporter.store, why, reporter_begin(&link->reporter));
}

static void report_check(void *context, const struct topology_report *report)
{
    struct redis_link *link = context;
    struct topology_report placed = *report;
    struct redis_facts facts;

    /* A Sentinel or a cluster on this host can name a primary on another. */
    if (report->facts != NULL) {
        facts = *report->facts;
        facts.remote = !address_is_loopback(&link->calls.channel.connection.stream.peer);
        facts.certificate_ends = link->certificate_ends;
        placed.facts = &facts;
    }
    store_topology_checked(link->reporter.store, &placed, reporter_begin(&link->reporter));
}

static void report_warning(void *context, const char *message)
{
    (void)context;
    log_warning("%s", message);
}

/* The store's side */

static void send_call(void *context, const struct store_call *call)
{
    calls_send(&((struct redis_link *)context)->calls, call);
}

static void send_scan(void *context, uint64_t cursor)
{
    calls_scan(&((struct redis_link *)context)->calls, cursor);
}

static void check_topology(void *context)
{
    struct redis_link *link = context;

    discovery_check(link->discovery, clock_now());
    reset_timer(link);
}

struct store_link redis_link_for_store(struct redis_link *link)
{
    return (struct store_link){link, send_call, send_scan, check_topology};
}

static struct discovery *new_discovery(struct redis_link *link, const struct redis_options *options)
{
    const struct discovery_host host = {
        .context = link,
        .connect = connect_primary,
        .ask_primary = ask_primary,
        .disconnect = disconnect_primary,
        .open = open_side,
        .ask = ask_side,
        .close = close_side,
        .up = report_up,
        .down = report_down,
        .checked = report_check,
        .warn = report_warning,
    };
    struct endpoint endpoints[REDIS_ENDPOINTS_MAX] = {0};

    assert(options->endpoint_count <= REDIS_ENDPOINTS_MAX);
    for (size_t i = 0; i < options->endpoint_count; i++) {
        const struct redis_endpoint *given = &options->endpoints[i];

        endpoints[i].port = given->path != NULL ? 0 : given->port;
        (void)text_copy(endpoints[i].host, sizeof endpoints[i].host,
                        text_of(given->path != NULL ? given->path : given->host));
    }
    return discovery_new(&(struct discovery_options){.endpoints = endpoints,
                                                     .endpoint_count = options->endpoint_count,
                                                     .sentinels = options->primary_name != NULL,
                                                     .private_redis = options->private_redis,
                                                     .default_ttl = options->default_ttl},
                         &host);
}

struct redis_link *redis_link_new(struct event_base *base, const struct redis_options *options)
{
    struct redis_link *link = must_allocate(sizeof *link);

    link->reporter = (struct reporter){NULL, options->reported, options->context};
    link->primary_name = options->primary_name != NULL ? must_copy(options->primary_name) : NULL;
    link->database = options->database;
    dialer_init(&link->dialer, base);
    dialer_set_secrets(&link->dialer, &options->secrets);
    dialer_set_names(&link->dialer, options);
    calls_init(&link->calls, options->namespace, &link->reporter);
    redis_channel_init(&link->calls.channel, &link->dialer, on_primary_answered, on_primary_failed);
    link->timer = dialer_event(&link->dialer, -1, 0, on_timer, link);
    link->discovery = new_discovery(link, options);
    return link;
}

void redis_link_free(struct redis_link *link)
{
    if (link == NULL)
        return;
    discovery_free(link->discovery);
    while (!SLIST_EMPTY(&link->side_channels)) {
        struct side_channel *side = SLIST_FIRST(&link->side_channels);

        SLIST_REMOVE_HEAD(&link->side_channels, entry);
        redis_connection_free(&side->channel.connection);
        free(side);
    }
    event_free(link->timer);
    redis_connection_free(&link->calls.channel.connection);
    calls_free(&link->calls);
    dialer_free(&link->dialer);
    free(link->primary_name);
    free(link);
}

void redis_link_start(struct redis_link *link, struct store *store)
{
    link->reporter.store = store;
    reset_timer(link);
}

void redis_link_set_secrets(struct redis_link *link, const struct redis_secrets *secrets)
{
    dialer_set_secrets(&link->dialer, secrets);
}
