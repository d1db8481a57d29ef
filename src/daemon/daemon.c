#include "daemon/daemon.h"

#include <errno.h>
#include <signal.h>
#include <sodium/core.h>
#include <unistd.h>

#include "base/memory.h"
#include "daemon/allocator.h"
#include "daemon/memory_limit.h"
#include "daemon/profile.h"
#include "os/clock.h"
#include "os/random.h"

static const int signal_numbers[DAEMON_SIGNALS] = {SIGTERM, SIGINT, SIGHUP};

static void on_signal(evutil_socket_t number, short what, void *context)
{
    struct daemon *daemon = context;

    (void)what;
    if (number == SIGHUP)
        daemon->reload_wanted = true;
    else
        daemon->stops_wanted++;
}

static void log_for_libevent(int severity, const char *message)
{
    log_write(severity >= EVENT_LOG_WARN ? LEVEL_WARNING : LEVEL_DEBUG, "libevent: %s", message);
}

static struct event_base *new_base(void)
{
    struct event_config *wanted = event_config_new();

    if (wanted == NULL)
        out_of_memory();
    (void)event_config_require_features(wanted, EV_FEATURE_ET | EV_FEATURE_EARLY_CLOSE);
    (void)event_config_set_flag(wanted, EVENT_BASE_FLAG_IGNORE_ENV);

    struct event_base *base = event_base_new_with_config(wanted);
    event_config_free(wanted);
    return base;
}

static bool open_loop(struct daemon *daemon)
{
    event_set_log_callback(log_for_libevent);
    daemon->base = new_base();
    if (daemon->base == NULL || !alarm_open(&daemon->alarm, daemon->base)) {
        log_error("cannot set up the event loop: %s", strerror(errno));
        return false;
    }
    for (size_t i = 0; i < DAEMON_SIGNALS; i++) {
        daemon->signals[i] = evsignal_new(daemon->base, signal_numbers[i], on_signal, daemon);
        if (daemon->signals[i] == NULL || evsignal_add(daemon->signals[i], NULL) != 0)
            out_of_memory();
    }
    return true;
}

static void on_saved(void *context, bool saved)
{
    struct daemon *daemon = context;

    store_saved(service_store(daemon->service), saved, clock_now());
}

static bool open_files(struct daemon *daemon)
{
    const struct config *config = daemon->config;

    daemon->state_dir =
        state_dir_open(daemon->base, config->state_dir, config->redis.namespace, on_saved, daemon);
    if (daemon->state_dir == NULL)
        return false;
    daemon->audit = audit_open(config->audit_file);
    return daemon->audit != NULL;
}

static void note_report(void *context)
{
    struct daemon *daemon = context;

    daemon->times.busy_since = time_min(daemon->times.busy_since, clock_now());
}

static bool open_redis(struct daemon *daemon)
{
    struct redis_options options = daemon->config->redis;

    if (options.private_redis) {
        daemon->private_redis = private_redis_start(daemon->base, daemon->config->state_dir);
        if (daemon->private_redis == NULL)
            return false;
        options.endpoints = private_redis_endpoint(daemon->private_redis);
        options.endpoint_count = 1;
    }
    options.tls_server_name = daemon->config->redis_tls_server_name;
    options.reported = note_report;
    options.context = daemon;
    daemon->driver = redis_driver_new(daemon->base, &options);
    return true;
}

static wall_time read_wall_clock(void *context)
{
    (void)context;
    return clock_wall();
}

static void save_state(void *state_dir, struct text content, bool durable)
{
    state_dir_save(state_dir, content, durable);
}

static void log_for_store(void *context, enum log_level level, const char *message)
{
    (void)context;
    log_write(level, "%s", message);
}

static void add_to_audit(void *context, struct text record)
{
    const struct daemon *daemon = context;

    audit_add(daemon->audit, record);
}

static void dial(void *context, const char *address)
{
    const struct daemon *daemon = context;

    server_dial(daemon->server, address);
}

static uint64_t take_key(struct buffer *name)
{
    if (name->failed)
        out_of_memory();

    uint32_t key = hash_text(&(struct hash_key){0}, buffer_text(name));

    buffer_free(name);
    return (uint64_t)key + 1;
}

static void add_endpoint(struct buffer *name, const struct redis_endpoint *endpoint)
{
    if (endpoint->path != NULL)
        buffer_printf(name, "%s", endpoint->path);
    else
        buffer_printf(name, "%s:%u", endpoint->host, endpoint->port);
}

/* Passwords, and all but the first of several addresses, may change without these two. */
static uint64_t redis_key(const struct redis_options *redis)
{
    struct buffer name = {0};

    if (redis->private_redis)
        return 0;
    if (redis->primary_name != NULL)
        buffer_printf(&name, "%s", redis->primary_name);
    else
        add_endpoint(&name, &redis->endpoints[0]);
    buffer_printf(&name, "/%u", redis->database);
    return take_key(&name);
}

static uint64_t sentinel_key(const struct redis_options *redis)
{
    struct buffer name = {0};

    if (redis->primary_name == NULL)
        return 0;
    add_endpoint(&name, &redis->endpoints[0]);
    return take_key(&name);
}

static bool all_on_loopback(const struct socket_set *sockets)
{
    for (size_t i = 0; i < sockets->count; i++)
        if (!address_is_loopback(&sockets->items[i].address))
            return false;
    return true;
}

/* Whether no client, and no other daemon, can be on another host. */
static bool is_local(const struct daemon *daemon)
{
    const struct redis_options *redis = &daemon->config->redis;

    if (daemon->config->trusted_proxies.count > 0 || !all_on_loopback(&daemon->listeners.clients) ||
        !all_on_loopback(&daemon->listeners.web))
        return false;
    for (size_t i = 0; !redis->private_redis && i < redis->endpoint_count; i++) {
        struct address address = {.is_unix = redis->endpoints[i].path != NULL};

        if (!address.is_unix)
            (void)text_copy(address.host, sizeof address.host, text_of(redis->endpoints[i].host));
        if (!address_is_loopback(&address))
            return false;
    }
    return true;
}

static bool open_service(struct daemon *daemon)
{
    const struct config *config = daemon->config;
    const char *spare = daemon->listeners.spare;
    const char *error;
    struct service_options options = {
        .store = {.address = daemon->listeners.advertised,
                  .spare_address = spare[0] != '\0' ? spare : NULL,
                  .max_ttl = config->max_ttl,
                  .switchover_time = config->switchover_time,
                  .replica_acks = config->replica_acks,
                  .private_redis = config->redis.private_redis,
                  .local = is_local(daemon),
                  .redis_key = redis_key(&config->redis),
                  .sentinel_key = sentinel_key(&config->redis),
                  .database = config->redis.database,
                  .state_file = state_dir_content(daemon->state_dir),
                  .state_file_identity = state_dir_identity(daemon->state_dir)},
        .policy = config->policy,
        .namespace = config->redis.namespace,
        .default_ttl = config->default_ttl,
    };
    const struct service_host host = {
        .store = {.driver = redis_driver_for_store(daemon->driver),
                  .context = daemon->state_dir,
                  .wall_clock = read_wall_clock,
                  .save = save_state,
                  .log = log_for_store},
        .context = daemon,
        .wake = server_wake,
        .audit = add_to_audit,
        .dial = dial,
    };

    if (sodium_init() < 0 || !random_fill(&options.hash_key, sizeof options.hash_key) ||
        !random_fill(options.store.link_secret, sizeof options.store.link_secret) ||
        !random_fill(&options.store.random, sizeof options.store.random)) {
        log_error("cannot get random bytes: %s", strerror(errno));
        return false;
    }
    daemon->service = service_new(&options, &host, &error);
    if (daemon->service == NULL) {
        log_error("%s: %s", state_dir_file_path(daemon->state_dir), error);
        return false;
    }
    service_set_auditing(daemon->service, config->audit_file != NULL);
    profile_publish(service_store(daemon->service), config, config);
    return true;
}

static bool open_servers(struct daemon *daemon)
{
    const struct http_host host = {.context = daemon, .metrics = daemon_metrics};

    daemon->server = server_new(daemon->base, daemon->service, &daemon->listeners.clients);
    server_listen_web(daemon->server, &daemon->listeners.web);
    daemon->http = http_new(daemon->base, daemon->service, &daemon->listeners.http, &host);
    server_set_tls(daemon->server, daemon->config->tls);
    server_set_proxies(daemon->server, daemon->config->trusted_proxies);
    return server_set_limit(daemon->server, daemon->config->max_connections);
}

bool daemon_open(struct daemon *daemon)
{
    const struct config *config = daemon->config;

    daemon->guards = config_guards(config);
    daemon->started = clock_wall();
    log_configure(config->log_level, config->log_format);
    log_info("picketd " PICKET_VERSION " starting: pid %d, state in %s", getpid(),
             config->state_dir);
    allocator_init();
    daemon->memory_limit = memory_limit_choose(config->max_memory);
    systemd_init(&daemon->systemd, clock_now());
    if (!open_loop(daemon) || !open_files(daemon) || !listeners_open(&daemon->listeners, config) ||
        !open_redis(daemon) || !open_service(daemon) || !open_servers(daemon))
        return false;
    redis_driver_start(daemon->driver, service_store(daemon->service));
    listeners_announce(&daemon->listeners, config->tls != NULL);
    return true;
}

static void close_loop(struct daemon *daemon)
{
    sigset_t handled;

    /* Without its handler, one more signal would turn a clean exit into a death. */
    (void)sigemptyset(&handled);
    for (size_t i = 0; i < DAEMON_SIGNALS; i++)
        (void)sigaddset(&handled, signal_numbers[i]);
    (void)pthread_sigmask(SIG_BLOCK, &handled, NULL);

    for (size_t i = 0; i < DAEMON_SIGNALS; i++)
        if (daemon->signals[i] != NULL)
            event_free(daemon->signals[i]);
    alarm_close(&daemon->alarm);
    if (daemon->base != NULL)
        event_base_free(daemon->base);
}

void daemon_close(struct daemon *daemon)
{
    http_free(daemon->http);
    server_free(daemon->server);
    listeners_close(&daemon->listeners);
    redis_driver_free(daemon->driver);
    private_redis_stop(daemon->private_redis);
    if (daemon->service != NULL)
        service_free(daemon->service);
    audit_close(daemon->audit);
    state_dir_close(daemon->state_dir);
    close_loop(daemon);
    config_free(daemon->config);
}
