#include "server/server.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/memory.h"
#include "os/clock.h"
#include "os/connector.h"
#include "os/log.h"
#include "server/admission.h"
#include "server/http.h"
#include "server/pool.h"

/* For Redis, Sentinels, the leader, DNS, listeners and files: clients must never take these. */
#define OWN_DESCRIPTORS 96
#define RESERVED_DESCRIPTORS (OWN_DESCRIPTORS + EXCESS_MAX + DOWNLINKS_MAX + HTTP_CONNECTIONS_MAX)

#define ACCEPTS_PER_PASS 64
#define ACCEPT_PAUSE (100 * MILLISECOND)

struct server {
    struct event **listeners;
    size_t listener_count;
    struct resolver *resolver;
    struct connector *connector; /* to the leader */
    SSL_CTX *tls;
    struct network *proxies;
    size_t proxy_count;
    mono_time accept_again; /* FOREVER unless accepting is paused */
    mono_time hurry_again;  /* FOREVER unless stopping */
    struct throttle accept_warnings;
    struct pool pool;
};

static void start_accepting(struct server *server)
{
    for (size_t i = 0; i < server->listener_count; i++)
        if (event_add(server->listeners[i], NULL) != 0)
            out_of_memory();
    server->accept_again = FOREVER;
}

/* The connection that could not be accepted stays queued, and would wake the loop at once. */
static void pause_accepting(struct server *server, int error, mono_time now)
{
    if (throttle_once_in(&server->accept_warnings, THROTTLE_WINDOW, now))
        log_warning("cannot accept connections for now: %s", strerror(error));
    for (size_t i = 0; i < server->listener_count; i++)
        (void)event_del(server->listeners[i]);
    server->accept_again = now + ACCEPT_PAUSE;
}

static void welcome(struct server *server, int fd, const struct sockaddr_storage *peer,
                    socklen_t size, bool is_web, mono_time now)
{
    bool is_tcp = peer->ss_family != AF_UNIX;
    struct network_list proxies = {server->proxies, server->proxy_count};
    char name[ADDRESS_TEXT_MAX];

    if (is_tcp)
        socket_tune_tcp(fd);
    socket_name_peer(fd, peer, size, name);
    admission_start(&server->pool, fd, name, is_tcp ? server->tls : NULL,
                    networks_contain(proxies, peer), is_web, now);
}

static void accept_some(struct server *server, int listener, bool is_web)
{
    mono_time now = clock_now();

    server->pool.busy_since = time_min(server->pool.busy_since, now);
    for (int turn = 0; turn < ACCEPTS_PER_PASS; turn++) {
        struct sockaddr_storage peer = {0};
        socklen_t size = sizeof peer;
        int fd = accept4(listener, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (fd < 0) {
            if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR)
                pause_accepting(server, errno, now);
            return;
        }
        welcome(server, fd, &peer, size, is_web, now);
    }
}

static void on_connection(evutil_socket_t listener, short what, void *server)
{
    (void)what;
    accept_some(server, listener, false);
}

static void on_web_connection(evutil_socket_t listener, short what, void *server)
{
    (void)what;
    accept_some(server, listener, true);
}

static void add_listeners(struct server *server, const struct socket_set *sockets,
                          event_callback_fn on_ready)
{
    for (size_t i = 0; i < sockets->count; i++) {
        struct event *listener = event_new(server->pool.base, sockets->items[i].fd,
                                           EV_READ | EV_PERSIST, on_ready, server);

        if (listener == NULL)
            out_of_memory();
        server->listeners =
            must_resize(server->listeners, server->listener_count + 1, sizeof(struct event *));
        server->listeners[server->listener_count++] = listener;
    }
    start_accepting(server);
}

void server_listen_web(struct server *server, const struct socket_set *sockets)
{
    add_listeners(server, sockets, on_web_connection);
}

static void on_dialed(void *context, const struct connect_result *result)
{
    struct pool *pool = context;

    if (result->outcome == CONNECT_DONE)
        admission_add_uplink(pool, result->fd, clock_now());
    else
        service_dial_failed(pool->service, result->outcome == CONNECT_REFUSED, result->error,
                            clock_now());
}

void server_dial(struct server *server, const char *address)
{
    connector_start_text(server->connector, address);
}

struct server *server_new(struct event_base *base, struct service *service,
                          const struct socket_set *sockets)
{
    struct server *server = must_allocate(sizeof *server);

    pool_init(&server->pool, base, service);
    server->resolver = resolver_new(base, HOSTS_FILE, RESOLV_CONF);
    server->connector = connector_new(base, server->resolver, on_dialed, &server->pool);
    server->hurry_again = FOREVER;
    add_listeners(server, sockets, on_connection);
    return server;
}

void server_stop(struct server *server)
{
    while (server->listener_count > 0)
        event_free(server->listeners[--server->listener_count]);
    server->hurry_again = 0;
}

void server_free(struct server *server)
{
    if (server == NULL)
        return;
    server_stop(server);
    pool_close(&server->pool);
    connector_free(server->connector);
    resolver_free(server->resolver);
    SSL_CTX_free(server->tls);
    free(server->proxies);
    free(server->listeners);
    free(server);
}

void server_wake(void *context, void *handle)
{
    (void)context;
    connection_wake(handle);
}

/* Returns how many descriptors the process may now have. */
static rlim_t raise_descriptor_limit(rlim_t wanted)
{
    struct rlimit limit = {0};

    (void)getrlimit(RLIMIT_NOFILE, &limit);

    struct rlimit raised = {wanted < limit.rlim_max ? wanted : limit.rlim_max, limit.rlim_max};
    if (raised.rlim_cur > limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0)
        return raised.rlim_cur;
    return limit.rlim_cur;
}

bool server_set_limit(struct server *server, size_t connections)
{
    size_t wanted = connections + RESERVED_DESCRIPTORS;
    size_t allowed = raise_descriptor_limit(wanted);

    if (allowed < wanted) {
        connections = allowed > RESERVED_DESCRIPTORS ? allowed - RESERVED_DESCRIPTORS : 0;
        log_write(connections > 0 ? LEVEL_WARNING : LEVEL_ERROR,
                  "only %zu connections fit in the limit of %zu open files; limits.connections "
                  "needs %zu (ulimit -n, or LimitNOFILE= under systemd)",
                  connections, allowed, wanted);
    }
    if (connections > 0)
        server->pool.limit = connections;
    return connections > 0;
}

void server_set_tls(struct server *server, SSL_CTX *context)
{
    if (context != NULL)
        (void)SSL_CTX_up_ref(context);
    SSL_CTX_free(server->tls);
    server->tls = context;
}

void server_set_proxies(struct server *server, struct network_list proxies)
{
    free(server->proxies);
    server->proxies =
        proxies.count > 0 ? must_resize(NULL, proxies.count, sizeof *proxies.items) : NULL;
    server->proxy_count = proxies.count;
    for (size_t i = 0; i < proxies.count; i++)
        server->proxies[i] = proxies.items[i];
}

void server_catch_up(struct server *server)
{
    pool_catch_up(&server->pool);
}

bool server_flush(struct server *server, mono_time now)
{
    bool stirred = pool_flush(&server->pool, now);

    if (now >= server->accept_again)
        start_accepting(server);
    if (now >= server->hurry_again)
        server->hurry_again = pool_hurry(&server->pool, now);
    return stirred;
}

mono_time server_next_deadline(const struct server *server)
{
    return time_min(pool_next_deadline(&server->pool),
                    time_min(server->accept_again, server->hurry_again));
}

struct server_status server_status(const struct server *server)
{
    return (struct server_status){
        .connections = server->pool.groups[GROUP_CLIENTS].count,
        .links =
            server->pool.groups[GROUP_DOWNLINKS].count + server->pool.groups[GROUP_UPLINKS].count,
        .connection_limit = server->pool.limit,
        .accepted = server->pool.accepted,
        .refused = server->pool.refused,
        .failed_handshakes = server->pool.failed_handshakes,
        .reads = server->pool.reads,
        .writes = server->pool.writes,
        .busy_since = server->pool.busy_since,
    };
}
