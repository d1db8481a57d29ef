/* Looks host names up without blocking, and notices edits to the hosts file and resolv.conf. */
#ifndef OS_RESOLVER_H
#define OS_RESOLVER_H

#include <event2/event.h>
#include <event2/util.h>

#include "os/address.h"

#define HOSTS_FILE "/etc/hosts"
#define RESOLV_CONF "/etc/resolv.conf"

struct resolver;

/* Takes `found`, for evutil_freeaddrinfo(). If that is NULL, `error` says why. */
typedef void resolver_callback(void *context, struct evutil_addrinfo *found, const char *error);

/* The paths must outlive it. The files are first read when a name is asked for. */
struct resolver *resolver_new(struct event_base *base, const char *hosts_file,
                              const char *resolv_conf);
void resolver_free(struct resolver *resolver);

/* It may call back before it returns. */
void resolver_find(struct resolver *resolver, const struct address *address,
                   resolver_callback *callback, void *context);

/* No query that is under way will call back with this context. */
void resolver_forget(struct resolver *resolver, const void *context);

#endif
