#include "service/links.h"

#include <stdlib.h>

#include "base/memory.h"

#define SHED_BACKLOG ((size_t)8 * 1024 * 1024)

struct link {
    struct links *links;
    void *handle;
    LIST_ENTRY(link) in_links;
    bool is_uplink;
    bool has_told_of_end;
    bool is_gone;   /* its connection, and so its handle */
    size_t offered; /* the output that the host knows of: waking it for that again would spin */
    union {
        struct uplink up;
        struct downlink down;
    };
};

struct tunnel *link_tunnel(struct link *link)
{
    return link->is_uplink ? &link->up.tunnel : &link->down.tunnel;
}

static void wake(struct link *link)
{
    link->has_told_of_end = link_tunnel(link)->closed != NULL;
    link->offered = buffer_size(&link_tunnel(link)->out.wire);
    link->links->host.wake(link->links->host.context, link->handle);
}

static struct link *add_link(struct links *links, void *handle, struct tunnel_setup *setup)
{
    struct link *link = must_allocate(sizeof *link);

    link->links = links;
    link->handle = handle;
    link->is_uplink = setup->dialled;
    LIST_INSERT_HEAD(&links->all, link, in_links);
    tunnel_make_nonce(setup, links->secret, ++links->serial);
    return link;
}

struct link *links_add_uplink(struct links *links, void *handle, mono_time now)
{
    struct tunnel_setup setup = {.dialled = true};
    bool is_wanted = router_take_connection(links->host.router, setup.secret);
    struct link *link = add_link(links, handle, &setup);

    uplink_init(&link->up, &setup, store_process(links->host.store), links->serial, now);
    if (is_wanted)
        router_add_uplink(links->host.router, &link->up);
    else
        tunnel_fail(&link->up.tunnel, "it is no longer wanted");
    return link;
}

static bool is_open_downlink_of(const struct link *link, process_id process)
{
    return !link->is_uplink && link->down.process == process && link->down.tunnel.closed == NULL;
}

static bool has_predecessor(const struct links *links, const struct downlink *downlink)
{
    const struct link *link;

    LIST_FOREACH (link, &links->all, in_links) {
        if (!link->is_uplink && &link->down != downlink &&
            link->down.process == downlink->process && downlink_has_sessions(&link->down))
            return true;
    }
    return false;
}

/* Whatever is still on its way over a front's older link has been sent again over the newer. */
static void on_identified(void *context, struct downlink *downlink, mono_time now)
{
    struct links *links = context;
    struct link *link;

    LIST_FOREACH (link, &links->all, in_links) {
        if (!link->is_uplink && &link->down != downlink && link->down.process == downlink->process)
            downlink_close(link->down.serial < downlink->serial ? &link->down : downlink,
                           "the standby has a newer link", now);
    }
    downlink->is_held = has_predecessor(links, downlink);
}

struct link *links_add_downlink(struct links *links, void *handle, mono_time now)
{
    struct tunnel_setup setup = {.dialled = false};
    struct link *link = add_link(links, handle, &setup);
    struct downlink_host host = {core_backend(links->host.core), links, on_identified};

    memcpy(setup.secret, links->secret, sizeof setup.secret);
    downlink_init(&link->down, &setup, &host, now);
    if (!store_is_leading(links->host.store))
        tunnel_fail(&link->down.tunnel, "this daemon does not lead");
    return link;
}

static void destroy(struct link *link, mono_time now)
{
    if (link->is_uplink) {
        router_remove_uplink(link->links->host.router, &link->up, now);
        uplink_free(&link->up);
    } else {
        downlink_free(&link->down, now);
    }
    LIST_REMOVE(link, in_links);
    free(link);
}

void link_free(struct link *link, mono_time now)
{
    link_end_input(link, now);
    link->is_gone = true;
    if (link->is_uplink || !downlink_has_sessions(&link->down))
        destroy(link, now);
}

void links_free(struct links *links)
{
    for (struct link *link = LIST_FIRST(&links->all), *next; link != NULL; link = next) {
        next = LIST_NEXT(link, in_links);
        destroy(link, core_engine(links->host.core)->now);
    }
}

void link_receive(struct link *link, struct text bytes, mono_time now)
{
    if (link->is_uplink)
        uplink_receive(&link->up, bytes, now);
    else
        downlink_receive(&link->down, bytes, now);
}

void link_end_input(struct link *link, mono_time now)
{
    tunnel_fail(link_tunnel(link), "the other end closed it");
    if (!link->is_uplink)
        downlink_review(&link->down, now);
}

void link_sent(struct link *link, size_t size, mono_time now)
{
    tunnel_sent(link_tunnel(link), size);
    link->offered = 0;
    if (!link->is_uplink)
        downlink_review(&link->down, now);
}

static void review_downlink(struct link *link, mono_time now)
{
    struct downlink *downlink = &link->down;

    downlink->is_held = downlink->is_held && has_predecessor(link->links, downlink);
    downlink_catch_up(downlink, now);
    downlink_review(downlink, now);
}

void links_review(struct links *links, mono_time now)
{
    const struct store *store = links->host.store;
    bool leads = store_is_leading(store) && store_state(store) != STORE_STOPPED;
    size_t synced = 0;

    for (struct link *link = LIST_FIRST(&links->all), *next; link != NULL; link = next) {
        next = LIST_NEXT(link, in_links);
        if (link->is_uplink)
            continue;
        if (leads)
            review_downlink(link, now);
        else
            downlink_close(&link->down, "this daemon does not lead", now);
        synced += link->down.synced && link->down.tunnel.closed == NULL;
        if (link->is_gone && !downlink_has_sessions(&link->down))
            destroy(link, now);
    }
    core_set_synced_fronts(links->host.core, synced);
}

mono_time links_flush(struct links *links, mono_time now)
{
    mono_time next = FOREVER;
    struct link *link;

    LIST_FOREACH (link, &links->all, in_links) {
        struct tunnel *tunnel = link_tunnel(link);

        if (!link->is_uplink && downlink_is_busy(&link->down))
            next = now;
        if (link->is_gone)
            continue;
        next = time_min(next, tunnel_tick(tunnel, now));
        if (tunnel->closed != NULL && !link->has_told_of_end)
            next = now;
        if (buffer_size(&tunnel->out.wire) != link->offered ||
            (tunnel->closed != NULL && !link->has_told_of_end))
            wake(link);
    }
    return next;
}

bool links_have_memory_for(const struct links *links, size_t size)
{
    const struct link *link;

    LIST_FOREACH (link, &links->all, in_links) {
        if (!link->is_uplink && size >= link->down.capacity && link->down.tunnel.closed == NULL)
            return false;
    }
    return true;
}

void links_shed(struct links *links)
{
    struct link *link;

    LIST_FOREACH (link, &links->all, in_links) {
        if (!link->is_uplink && tunnel_backlog(&link->down.tunnel) > SHED_BACKLOG)
            tunnel_fail(&link->down.tunnel, "the standby does not read, and memory is short");
    }
}

bool links_include(const struct links *links, process_id process)
{
    const struct link *link;

    LIST_FOREACH (link, &links->all, in_links) {
        if (is_open_downlink_of(link, process))
            return true;
    }
    return false;
}
