/* The parts of a service, for this folder only. */
#ifndef SERVICE_STATE_H
#define SERVICE_STATE_H

#include "base/throttle.h"
#include "service/links.h"
#include "service/memory_budget.h"
#include "service/service.h"
#include "web/web.h"

struct service {
    struct service_host host;
    struct store *store;
    struct core *core;
    struct front *front;
    struct web *web;
    struct router router;
    struct links links;

    char *namespace;
    unsigned database;

    bool has_private_redis;
    size_t memory_limit;
    struct memory_budget budget;
    struct throttle memory_warnings;

    bool stopping;
    mono_time handover_until; /* FOREVER unless it is looking for a successor to its requests */
};

#endif
