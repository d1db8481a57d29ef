/* A front's end of a link: a backend that stands for the leader's core. */
#ifndef LINK_UPLINK_H
#define LINK_UPLINK_H

#include "core/backend.h"
#include "link/tunnel.h"

struct uplink {
    struct tunnel tunnel;
    struct backend backend;
    struct table jobs;
    struct account *account; /* the last that it has sent */
    bool has_synced;
    size_t capacity; /* these two as last sent */
    bool is_full;
};

/* `serial` rises with each link of `process`. Close the tunnel before detaching any session. */
void uplink_init(struct uplink *uplink, const struct tunnel_setup *setup, uint64_t process,
                 uint64_t serial, mono_time now);

/* Close or detach every session first. */
void uplink_free(struct uplink *uplink);

void uplink_receive(struct uplink *uplink, struct text bytes, mono_time now);

/* Tells the core that it has been sent every request that was open before this link, once. */
void uplink_report_synced(struct uplink *uplink);

/* Tells it how large a table this daemon has memory for, and if that is used up, if either is news.
 */
void uplink_report_memory(struct uplink *uplink, size_t capacity, bool is_full);

#endif
