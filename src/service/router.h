/*
 * Decides which core the front's requests go to, and keeps a standby's link to the leader.
 *
 * They go over a link only once the process that Redis names as the leader has proved itself at its
 * other end. At all other times they go to this daemon's own core, which serves them if it leads
 * and otherwise has them wait. Each change sends every open request afresh.
 */
#ifndef SERVICE_ROUTER_H
#define SERVICE_ROUTER_H

#include "core/core.h"
#include "front/front.h"
#include "link/uplink.h"

struct router_host {
    const struct store_host *log;
    void *context;
    void (*dial)(void *context, const char *address);
};

struct router {
    struct router_host host;
    struct front *front;
    struct core *core;
    struct store *store;
    bool leading; /* as of the last look */
    bool stopped;

    process_id leader;        /* the one that it links to, or zero */
    mono_time unlinked_since; /* from that one */
    struct uplink *uplink;    /* it may have yet to prove itself */
    bool linked;              /* the front's requests go to `uplink` */

    bool dialling;
    bool uses_spare;
    bool just_lost; /* the next dial is the first since a link ended */
    bool has_warned;
    mono_time next_dial; /* or, while dialling, when to give up */
    char failure[200];
};

/* Follows the store. Call it before the core delivers results. Returns when it next has work. */
mono_time router_tick(struct router *router, mono_time now);

/* The secret for the connection that it has dialled. Returns false if it has given that up. */
bool router_take_connection(struct router *router, unsigned char secret[LINK_SECRET_SIZE]);
void router_add_uplink(struct router *router, struct uplink *uplink);

/* Call it before any uplink is freed. */
void router_remove_uplink(struct router *router, const struct uplink *uplink, mono_time now);

void router_dial_failed(struct router *router, bool refused, const char *why, mono_time now);

/* Dials no more, and ends its link once the front has no use for it. */
void router_stop(struct router *router);

#endif
