#include "os/connector.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "os/transport.h"

#define RESOLVE_TIME (2 * SECOND)

enum step {
    STEP_STARTING,
    STEP_RESOLVING,
    STEP_CONNECTING,
};

struct connector {
    struct event_base *base;
    struct resolver *resolver;
    connector_callback *callback;
    void *context;
    struct event *event; /* the end of the step: its time is up, or the socket is ready */

    enum step step;
    struct address target;
    const char *target_fault; /* or NULL */
    struct evutil_addrinfo *found;
    const struct evutil_addrinfo *untried;
    int fd;
    struct address peer;
    bool all_refused;
};

static void on_event(evutil_socket_t fd, short what, void *context);

static void begin_step(struct connector *connector, enum step step, duration limit)
{
    connector->step = step;
    (void)event_del(connector->event);
    (void)event_assign(connector->event, connector->base, connector->fd,
                       step == STEP_CONNECTING ? EV_WRITE : 0, on_event, connector);
    (void)event_add(connector->event, &(struct timeval){limit / SECOND, limit % SECOND});
}

static void close_socket(struct connector *connector)
{
    (void)event_del(connector->event);
    if (connector->fd >= 0)
        (void)close(connector->fd);
    connector->fd = -1;
}

void connector_give_up(struct connector *connector)
{
    close_socket(connector);
    resolver_forget(connector->resolver, connector);
    if (connector->found != NULL)
        evutil_freeaddrinfo(connector->found);
    connector->found = NULL;
    connector->untried = NULL;
}

static void finish(struct connector *connector, enum connect_outcome outcome, const char *error)
{
    const struct connect_result result = {outcome, connector->fd, connector->peer, error};

    connector->fd = -1;
    connector_give_up(connector);
    connector->callback(connector->context, &result);
}

/* Returns 0, or an errno. */
static int start_connecting(struct connector *connector, const struct sockaddr *address,
                            socklen_t size)
{
    connector->fd = transport_dial(address, size);
    if (connector->fd < 0)
        return errno;
    (void)address_from_socket(&connector->peer, address, size);
    begin_step(connector, STEP_CONNECTING, CONNECT_TIME);
    return 0;
}

static int try_next_address(struct connector *connector)
{
    const struct evutil_addrinfo *next = connector->untried;

    connector->untried = next->ai_next;
    return start_connecting(connector, next->ai_addr, next->ai_addrlen);
}

/* Goes on to the name's other addresses, unless `error` is zero. */
static void handle_error(struct connector *connector, int error)
{
    for (; error != 0; error = try_next_address(connector)) {
        close_socket(connector);

        /* A server that stops removes its unix socket. */
        if (error != ECONNREFUSED && error != ENOENT)
            connector->all_refused = false;
        if (connector->untried == NULL) {
            finish(connector, connector->all_refused ? CONNECT_REFUSED : CONNECT_FAILED,
                   strerror(error));
            return;
        }
    }
}

static void on_resolved(void *context, struct evutil_addrinfo *found, const char *error)
{
    struct connector *connector = context;

    connector->found = found;
    connector->untried = found;
    if (found != NULL)
        handle_error(connector, try_next_address(connector));
    else
        finish(connector, CONNECT_UNRESOLVED, error);
}

static void start(struct connector *connector)
{
    struct sockaddr_storage address;
    socklen_t size = address_to_socket(&connector->target, &address);

    if (size > 0) {
        handle_error(connector, start_connecting(connector, (struct sockaddr *)&address, size));
        return;
    }
    begin_step(connector, STEP_RESOLVING, RESOLVE_TIME);
    resolver_find(connector->resolver, &connector->target, on_resolved, connector);
}

static void finish_connecting(struct connector *connector)
{
    int error = transport_dial_error(connector->fd);

    if (error == 0)
        finish(connector, CONNECT_DONE, NULL);
    else
        handle_error(connector, error);
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
    struct connector *connector = context;

    (void)fd;
    if (connector->target_fault != NULL)
        finish(connector, CONNECT_UNRESOLVED, connector->target_fault);
    else if (connector->step == STEP_STARTING)
        start(connector);
    else if (connector->step == STEP_RESOLVING)
        finish(connector, CONNECT_UNRESOLVED, "no name server answers");
    else if ((what & EV_WRITE) != 0)
        finish_connecting(connector);
    else
        handle_error(connector, ETIMEDOUT);
}

void connector_start(struct connector *connector, const struct address *target)
{
    connector_give_up(connector);
    connector->target = *target;
    connector->target_fault = NULL;
    connector->all_refused = true;
    begin_step(connector, STEP_STARTING, 0);
}

void connector_start_text(struct connector *connector, const char *target)
{
    struct address address;
    const char *fault = address_parse(&address, text_of(target), PORT_REQUIRED);

    connector_start(connector, &address);
    connector->target_fault = fault;
}

struct connector *connector_new(struct event_base *base, struct resolver *resolver,
                                connector_callback *callback, void *context)
{
    struct connector *connector = must_allocate(sizeof *connector);

    *connector = (struct connector){
        .base = base, .resolver = resolver, .callback = callback, .context = context, .fd = -1};
    connector->event = event_new(base, -1, 0, on_event, connector);
    if (connector->event == NULL)
        out_of_memory();
    return connector;
}

void connector_free(struct connector *connector)
{
    connector_give_up(connector);
    event_free(connector->event);
    free(connector);
}
