/*
 * A core's end of a link. It keeps a copy of each of the other front's sessions and jobs, and
 * submits those as a front of its own would.
 *
 * That front has proved that it can read Redis, so it is believed about its clients' users and
 * addresses, and it keeps each client within its limits.
 *
 * When the link ends, its sessions are cut off at once and detached over several passes. The
 * front's next link brings the same sessions again, so that one must be held until they are gone.
 */
#ifndef LINK_DOWNLINK_H
#define LINK_DOWNLINK_H

#include "core/backend.h"
#include "link/tunnel.h"

#define RECENT_ACCOUNTS 32

struct downlink;

struct downlink_host {
    const struct backend *core;
    void *context;

    /* It has learnt `process` and `serial`. This may close any downlink, even this one. */
    void (*identified)(void *context, struct downlink *downlink, mono_time now);
};

struct downlink {
    struct tunnel tunnel;
    struct downlink_host host;
    uint64_t process; /* the front's; zero until it has said */
    uint64_t serial;
    bool synced;
    uint64_t capacity; /* for how large a table its daemon has memory; zero if it is full */
    bool is_held;      /* by its owner: messages after the first are kept for later */
    bool has_unread;   /* whole messages, perhaps */
    bool is_cut_off;

    struct table sessions;
    struct table jobs;
    LIST_HEAD(, remote_session) all;
    LIST_HEAD(, remote_session) congested; /* paused until the tunnel has room again */

    /* So that sessions share them. */
    struct account *recent[RECENT_ACCOUNTS];
    size_t next_recent;
    struct account *account; /* the last that the front has sent */
};

void downlink_init(struct downlink *downlink, const struct tunnel_setup *setup,
                   const struct downlink_host *host, mono_time now);

/* It detaches whatever is left, however long that takes. */
void downlink_free(struct downlink *downlink, mono_time now);

void downlink_receive(struct downlink *downlink, struct text bytes, mono_time now);

/* Acts on room in the tunnel, and on its end. Not from within the core. */
void downlink_review(struct downlink *downlink, mono_time now);

/* Ends the tunnel, and starts to detach its sessions from the core. */
void downlink_close(struct downlink *downlink, const char *why, mono_time now);

/* Takes some of the messages that were kept for later. */
void downlink_catch_up(struct downlink *downlink, mono_time now);

/* Whether downlink_review() or downlink_catch_up() has more to do. */
bool downlink_is_busy(const struct downlink *downlink);

static inline bool downlink_has_sessions(const struct downlink *downlink)
{
    return !LIST_EMPTY(&downlink->all);
}

#endif
