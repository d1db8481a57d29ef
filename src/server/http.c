#include "server/http.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <stdlib.h>

#include "base/memory.h"
#include "os/clock.h"
#include "server/status.h"

#define HEADERS_MAX 8192
#define BODY_MAX 1024
#define PLAIN_TEXT "text/plain; charset=utf-8"
#define PROMETHEUS_TEXT "text/plain; version=0.0.4; charset=utf-8"

static const struct timeval connection_time = {.tv_sec = 5};
static const struct timeval accept_pause = {.tv_usec = 100000};

/*
 * evhttp bounds neither the number of connections nor their whole time, so each takes a slot. The
 * slot closes the socket: if evhttp did, libevent would go on watching a number that gets reused.
 */
struct slot {
    struct bufferevent *connection; /* a reference of our own */
    struct event *timer;
};

struct http {
    struct evhttp *server;
    struct service *service;
    struct http_host host;
    bool stopping;
    struct slot slots[HTTP_CONNECTIONS_MAX];
    size_t oldest_slot;
};

static void *checked(void *object)
{
    if (object == NULL)
        out_of_memory();
    return object;
}

static void vacate(struct slot *slot)
{
    if (slot->connection == NULL)
        return;

    int fd = bufferevent_getfd(slot->connection);

    /* evhttp lets go of a connection that times out. If it has done so already, nothing listens. */
    bufferevent_trigger_event(slot->connection, BEV_EVENT_READING | BEV_EVENT_TIMEOUT, 0);
    (void)bufferevent_setfd(slot->connection, -1);
    (void)bufferevent_decref(slot->connection);
    (void)evutil_closesocket(fd);
    slot->connection = NULL;
}

static void on_time_up(evutil_socket_t fd, short what, void *slot)
{
    (void)fd;
    (void)what;
    vacate(slot);
}

/* evhttp does not bound a chunk's first line, and would spin at a watermark. */
static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change,
                     void *connection)
{
    if (change->n_added > 0 && evbuffer_get_length(input) > HEADERS_MAX + BODY_MAX)
        (void)bufferevent_disable(connection, EV_READ);
}

static struct bufferevent *take_slot(struct event_base *base, void *context)
{
    struct http *http = context;
    struct slot *slot = &http->slots[http->oldest_slot];

    http->oldest_slot = (http->oldest_slot + 1) % HTTP_CONNECTIONS_MAX;
    vacate(slot);
    slot->connection = checked(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE));
    checked(evbuffer_add_cb(bufferevent_get_input(slot->connection), on_input, slot->connection));
    bufferevent_incref(slot->connection);
    (void)evtimer_add(slot->timer, &connection_time);
    return slot->connection;
}

static void on_pause_over(evutil_socket_t fd, short what, void *listener)
{
    (void)fd;
    (void)what;
    (void)evconnlistener_enable(listener);
}

/* Out of descriptors, the listener would spin. */
static void on_accept_error(struct evconnlistener *listener, void *context)
{
    (void)context;
    if (event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, on_pause_over, listener,
                        &accept_pause) == 0)
        (void)evconnlistener_disable(listener);
}

static void reply(struct evhttp_request *request, int code, const char *type,
                  const struct buffer *body)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    struct text text = buffer_text(body);

    (void)evhttp_add_header(headers, "Content-Type", type);
    (void)evhttp_add_header(headers, "Cache-Control", "no-store");
    (void)evhttp_add_header(headers, "Connection", "close");
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        (void)evbuffer_add(evhttp_request_get_output_buffer(request), text.data, text.size);
    evhttp_send_reply(request, code, NULL, NULL);
}

/* `must_lead` asks for a serving leader; otherwise any daemon that is in touch with Redis will do.
 */
static int probe(const struct http *http, bool must_lead, struct buffer *body)
{
    struct store_status status;

    store_status(service_store(http->service), &status, clock_now());
    if (http->stopping)
        status.state = STORE_STOPPED;
    status_describe(&status, service_is_linked(http->service), body);
    buffer_add(body, TEXT("\n"));

    bool has_role = status.state != STORE_WAITING && status.state != STORE_STOPPED;
    bool passes = must_lead ? status.state == STORE_SERVING : has_role && status.in_touch;
    return passes ? HTTP_OK : HTTP_SERVUNAVAIL;
}

static void on_request(struct evhttp_request *request, void *context)
{
    const struct http *http = context;
    const char *given = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    struct text path = text_of(given != NULL ? given : "");
    struct buffer body = {0};
    const char *type = PLAIN_TEXT;
    int code = HTTP_OK;

    if (text_equal(path, TEXT("/metrics"))) {
        service_metrics(http->service, &body, clock_now());
        http->host.metrics(http->host.context, &body);
        type = PROMETHEUS_TEXT;
    } else if (text_equal(path, TEXT("/healthz"))) {
        buffer_add(&body, TEXT("ok\n"));
    } else if (text_equal(path, TEXT("/readyz"))) {
        code = probe(http, false, &body);
    } else if (text_equal(path, TEXT("/leader"))) {
        code = probe(http, true, &body);
    } else {
        buffer_add(&body, TEXT("try /metrics, /healthz, /readyz or /leader\n"));
        code = HTTP_NOTFOUND;
    }
    reply(request, code, type, &body);
    buffer_free(&body);
}

struct http *http_new(struct event_base *base, struct service *service,
                      const struct socket_set *sockets, const struct http_host *host)
{
    struct http *http = must_allocate(sizeof *http);

    http->server = checked(evhttp_new(base));
    http->service = service;
    http->host = *host;
    for (size_t i = 0; i < HTTP_CONNECTIONS_MAX; i++)
        http->slots[i].timer = checked(evtimer_new(base, on_time_up, &http->slots[i]));

    /* OPTIONS is how HAProxy checks by default. */
    evhttp_set_allowed_methods(http->server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_OPTIONS);
    evhttp_set_max_headers_size(http->server, HEADERS_MAX);
    evhttp_set_max_body_size(http->server, BODY_MAX);
    evhttp_set_bevcb(http->server, take_slot, http);
    evhttp_set_gencb(http->server, on_request, http);
    for (size_t i = 0; i < sockets->count; i++) {
        struct evconnlistener *listener = checked(
            evconnlistener_new(base, NULL, NULL, LEV_OPT_CLOSE_ON_EXEC, 0, sockets->items[i].fd));

        checked(evhttp_bind_listener(http->server, listener));
        evconnlistener_set_error_cb(listener, on_accept_error);
    }
    return http;
}

void http_report_stopping(struct http *http)
{
    http->stopping = true;
}

void http_free(struct http *http)
{
    if (http == NULL)
        return;
    for (size_t i = 0; i < HTTP_CONNECTIONS_MAX; i++) {
        vacate(&http->slots[i]);
        event_free(http->slots[i].timer);
    }
    evhttp_free(http->server);
    free(http);
}
