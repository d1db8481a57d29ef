/*
 * Where the next connection goes, and how soon: through the configured nodes and those that a
 * cluster told of, in turn, following redirections. It pauses once all have failed: briefly
 * in an outage, whose end must be noticed at once, and ever longer if they will not do.
 */
#ifndef DISCOVERY_SEARCH_H
#define DISCOVERY_SEARCH_H

#include "discovery/cluster_view.h"

#define RETRY_TIME (100 * MILLISECOND)

struct search {
    struct endpoint target;
    bool asking; /* the keys are at the target, but their slot is not yet */

    const struct endpoint *urls;
    size_t url_count;
    struct endpoint neighbours[CLUSTER_NEIGHBOURS_MAX];
    size_t neighbour_count;
    bool redirected; /* another node named the target */
    size_t cursor;   /* among the URLs, then the neighbours */
    size_t misses;   /* candidates that have failed since the last pause */
    unsigned hops;   /* redirections since the last pause */
    mono_time last_failure;
    duration backoff; /* the last pause, while every failure is of a kind that lasts */
};

struct retry {
    mono_time at;
    bool promising; /* there is a redirection to follow, or a candidate that has not failed yet */
};

/* `urls` must outlive it. With none, the caller sets each target itself. */
void search_init(struct search *search, const struct endpoint *urls, size_t count);

/* Sets the target for the next attempt. */
void search_choose(struct search *search);

bool search_target_is_configured(const struct search *search);
void search_succeeded(struct search *search);

/* `error` is Redis's error reply, or empty. `was_up`: the attempt had succeeded, and now ends. */
struct retry search_failed(struct search *search, const char *error, bool was_up, mono_time now);

/* Takes in what the target believes of its cluster. */
void search_learn(struct search *search, const struct cluster_view *view);

#endif
