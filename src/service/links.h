/* The connections between daemons: a standby's to the leader, and the leader's from its standbys.
 */
#ifndef SERVICE_LINKS_H
#define SERVICE_LINKS_H

#include "link/downlink.h"
#include "service/router.h"

struct links_host {
    struct router *router;
    struct core *core;
    struct store *store;
    void *context;
    void (*wake)(void *context, void *handle);
};

struct links {
    struct links_host host;
    unsigned char secret[LINK_SECRET_SIZE]; /* this process's own */
    uint64_t serial;
    LIST_HEAD(, link) all;
};

struct link *links_add_uplink(struct links *links, void *handle, mono_time now);
struct link *links_add_downlink(struct links *links, void *handle, mono_time now);

/* Its connection is gone. A downlink with many sessions stays until links_review() has ended them.
 */
void link_free(struct link *link, mono_time now);

/* Frees those. */
void links_free(struct links *links);

struct tunnel *link_tunnel(struct link *link);
void link_receive(struct link *link, struct text bytes, mono_time now);
void link_end_input(struct link *link, mono_time now);
void link_sent(struct link *link, size_t size, mono_time now);

/* Ends the downlinks if this daemon does not lead. Call it before the core delivers results. */
void links_review(struct links *links, mono_time now);

/* Seals what has been added to each. Returns when it next has work. */
mono_time links_flush(struct links *links, mono_time now);

/* Whether every standby has memory for a table of this size. Their own copies lag behind. */
bool links_have_memory_for(const struct links *links, size_t size);

/* Ends the downlinks whose standbys are far behind with reading. Those link again. */
void links_shed(struct links *links);

/* Whether that process's front has a downlink here. */
bool links_include(const struct links *links, process_id process);

#endif
