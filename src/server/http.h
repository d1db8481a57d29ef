/* The HTTP pages for monitoring: /metrics, /healthz, /readyz and /leader. */
#ifndef SERVER_HTTP_H
#define SERVER_HTTP_H

#include <event2/event.h>

#include "server/sockets.h"
#include "service/service.h"

/* One more than this closes the oldest, so idle connections cannot lock a probe out. */
#define HTTP_CONNECTIONS_MAX 32

struct http_host {
    void *context;

    /* Appends the daemon's own metrics to the service's. */
    void (*metrics)(void *context, struct buffer *out);
};

struct http;

/* `sockets` must stay open until http_free(). */
struct http *http_new(struct event_base *base, struct service *service,
                      const struct socket_set *sockets, const struct http_host *host);

/* From now on the daemon is neither ready nor the leader. */
void http_report_stopping(struct http *http);

/* Only after the loop has ended. Accepts NULL. */
void http_free(struct http *http);

#endif
