/*
 * Joins discovery to sockets, the loop's timer and the store. It decides nothing: each action of
 * discovery becomes I/O here, and each outcome an event for it.
 */
#include "redis/driver.h"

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
    struct redis_driver *driver;
    struct probe *probe; /* NULL while it is not in use */
    struct redis_channel channel;
};

struct redis_driver {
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
static void reset_timer(struct redis_driver *driver)
{
    mono_time due = discovery_due(driver->discovery);

    if (due == FOREVER)
        (void)event_del(driver->timer);
    else
        timer_start(driver->timer, time_max(due - clock_now(), 0));
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct redis_driver *driver = context;

    (void)fd;
    (void)what;
    discovery_tick(driver->discovery, clock_now());
    reset_timer(driver);
}

/* The primary's connection */

static void on_primary_answered(struct redis_channel *channel, const struct answer *answer)
{
    struct redis_driver *driver = CONTAINER_OF(channel, struct redis_driver, calls.channel);

    discovery_primary_answered(driver->discovery, answer, clock_now());
    reset_timer(driver);
}

static void on_primary_failed(struct redis_connection *connection, const char *cause,
                              const char *error)
{
    struct redis_driver *driver =
        CONTAINER_OF(connection, struct redis_driver, calls.channel.connection);

    discovery_primary_failed(driver->discovery, cause, error, clock_now());
    reset_timer(driver);
}

static void connect_primary(void *context, const struct endpoint *target, bool asking)
{
    struct redis_driver *driver = context;

    calls_connect(&driver->calls, target, driver->database, asking);
}

static void ask_primary(void *context, unsigned questions)
{
    struct redis_driver *driver = context;

    redis_channel_ask(&driver->calls.channel, questions, driver->calls.script.state_key);
}

static void disconnect_primary(void *context)
{
    struct redis_driver *driver = context;

    calls_disconnect(&driver->calls);
}

/* The other connections */

/* Redis can be given a new certificate while the connection for calls stays open. */
static void note_certificate(struct redis_driver *driver, const struct redis_channel *side)
{
    const struct primary *primary = driver->calls.primary;

    if (primary != NULL &&
        strcmp(side->inquiry.answer.facts.primary.run_id, primary->node.run_id) == 0)
        driver->certificate_ends = tls_peer_expiry(side->connection.stream.transport.tls);
}

static void on_side_answered(struct redis_channel *channel, const struct answer *answer)
{
    struct side_channel *side = CONTAINER_OF(channel, struct side_channel, channel);

    note_certificate(side->driver, channel);
    discovery_answered(side->driver->discovery, side->probe, answer, clock_now());
    reset_timer(side->driver);
}

static void on_side_failed(struct redis_connection *connection, const char *cause,
                           const char *error)
{
    struct side_channel *side = CONTAINER_OF(connection, struct side_channel, channel.connection);

    (void)error;
    discovery_failed(side->driver->discovery, side->probe, cause, clock_now());
    reset_timer(side->driver);
}

static void *open_side(void *context, struct probe *probe, const struct endpoint *target,
                       bool is_sentinel)
{
    struct redis_driver *driver = context;
    struct side_channel *side;

    SLIST_FOREACH(side, &driver->side_channels, entry)
    if (side->probe == NULL)
        break;
    if (side == NULL) {
        side = must_allocate(sizeof *side);
        side->driver = driver;
        redis_channel_init(&side->channel, &driver->dialer, on_side_answered, on_side_failed);
        SLIST_INSERT_HEAD(&driver->side_channels, side, entry);
    }
    side->probe = probe;
    redis_channel_open(&side->channel, target, is_sentinel);
    return side;
}

static void ask_side(void *context, void *channel, unsigned questions)
{
    struct redis_driver *driver = context;
    struct side_channel *side = channel;

    redis_channel_ask(&side->channel, questions,
                      side->channel.connection.to_sentinel ? driver->primary_name
                                                           : driver->calls.script.state_key);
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
    struct redis_driver *driver = context;

    driver->certificate_ends =
        tls_peer_expiry(driver->calls.channel.connection.stream.transport.tls);
    calls_begin(&driver->calls, primary);
    store_redis_up(driver->reporter.store, reporter_begin(&driver->reporter));
}

static void report_down(void *context, const char *why)
{
    struct redis_driver *driver = context;

    store_redis_down(driver->reporter.store, why, reporter_begin(&driver->reporter));
}

static void report_check(void *context, const struct topology_report *report)
{
    struct redis_driver *driver = context;
    struct topology_report placed = *report;
    struct redis_facts facts;

    /* A Sentinel or a cluster on this host can name a primary on another. */
    if (report->facts != NULL) {
        facts = *report->facts;
        facts.remote = !address_is_loopback(&driver->calls.channel.connection.stream.peer);
        facts.certificate_ends = driver->certificate_ends;
        placed.facts = &facts;
    }
    store_topology_checked(driver->reporter.store, &placed, reporter_begin(&driver->reporter));
}

static void report_warning(void *context, const char *message)
{
    (void)context;
    log_warning("%s", message);
}

/* The store's side */

static void send_call(void *context, const struct store_call *call)
{
    calls_send(&((struct redis_driver *)context)->calls, call);
}

static void send_scan(void *context, uint64_t cursor)
{
    calls_scan(&((struct redis_driver *)context)->calls, cursor);
}

static void check_topology(void *context)
{
    struct redis_driver *driver = context;

    discovery_check(driver->discovery, clock_now());
    reset_timer(driver);
}

struct store_driver redis_driver_for_store(struct redis_driver *driver)
{
    return (struct store_driver){driver, send_call, send_scan, check_topology};
}

static struct discovery *new_discovery(struct redis_driver *driver,
                                       const struct redis_options *options)
{
    const struct discovery_host host = {
        .context = driver,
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

struct redis_driver *redis_driver_new(struct event_base *base, const struct redis_options *options)
{
    struct redis_driver *driver = must_allocate(sizeof *driver);

    driver->reporter = (struct reporter){NULL, options->reported, options->context};
    driver->primary_name = options->primary_name != NULL ? must_copy(options->primary_name) : NULL;
    driver->database = options->database;
    dialer_init(&driver->dialer, base);
    dialer_set_secrets(&driver->dialer, &options->secrets);
    dialer_set_names(&driver->dialer, options);
    calls_init(&driver->calls, options->namespace, &driver->reporter);
    redis_channel_init(&driver->calls.channel, &driver->dialer, on_primary_answered,
                       on_primary_failed);
    driver->timer = dialer_event(&driver->dialer, -1, 0, on_timer, driver);
    driver->discovery = new_discovery(driver, options);
    return driver;
}

void redis_driver_free(struct redis_driver *driver)
{
    if (driver == NULL)
        return;
    discovery_free(driver->discovery);
    while (!SLIST_EMPTY(&driver->side_channels)) {
        struct side_channel *side = SLIST_FIRST(&driver->side_channels);

        SLIST_REMOVE_HEAD(&driver->side_channels, entry);
        redis_connection_free(&side->channel.connection);
        free(side);
    }
    event_free(driver->timer);
    redis_connection_free(&driver->calls.channel.connection);
    calls_free(&driver->calls);
    dialer_free(&driver->dialer);
    free(driver->primary_name);
    free(driver);
}

void redis_driver_start(struct redis_driver *driver, struct store *store)
{
    driver->reporter.store = store;
    reset_timer(driver);
}

void redis_driver_set_secrets(struct redis_driver *driver, const struct redis_secrets *secrets)
{
    dialer_set_secrets(&driver->dialer, secrets);
}
