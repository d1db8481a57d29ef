/*
 * All the Sentinels that exist, and what each last said.
 *
 * The configuration may list only some, so each is asked who the others are. They are told apart
 * by their ids, since one Sentinel can have both a name and an address. The group grows on the word
 * of any member. It shrinks only on the word of a majority, so a Sentinel that is cut off, and has
 * forgotten the others, cannot make itself one.
 *
 * A Sentinel whose ACL refuses those questions still votes if it is listed. If all refuse, the
 * listed ones have to stand for the group.
 */
#ifndef DISCOVERY_SENTINEL_GROUP_H
#define DISCOVERY_SENTINEL_GROUP_H

#include "discovery/probe.h"

#define SENTINELS_MAX (ENDPOINTS_MAX + OTHER_SENTINELS_MAX + 1)

struct sentinel {
    struct probe probe;
    struct sentinel_group *group;
    bool listed;
    char id[REDIS_ID_SIZE]; /* empty for a listed one that has never told */

    struct endpoint vote; /* its last, even if it is silent now */
    mono_time voted_at;

    mono_time mentioned_at; /* when another last named it as a member */
    mono_time described_at; /* when it last told of the group */
    mono_time describe_at;  /* when to ask it again */
    size_t nodes;           /* as it told then */
};

struct sentinel_group {
    struct sentinel *members[SENTINELS_MAX]; /* the listed ones first */
    size_t count;
    size_t size; /* how many Sentinels there are: what a majority is counted over */

    /* What they have told. Both are zero until one does. */
    size_t nodes;
    duration down_after;
    bool refused; /* a listed one would not tell */

    const struct discovery_host *host;
    mono_time poll_at;
};

void sentinel_group_init(struct sentinel_group *group, const struct discovery_host *host,
                         const struct endpoint *listed, size_t count);
void sentinel_group_free(struct sentinel_group *group);

/* Asks those that are due. Returns when to call it next. */
mono_time sentinel_group_poll(struct sentinel_group *group, mono_time now);

/* Starts a round, and asks them all. */
void sentinel_group_ask(struct sentinel_group *group, mono_time now);

/* Whether more than half of the group name `primary` now; if `only_fresh`, in this round. */
bool sentinel_group_elects(const struct sentinel_group *group, const struct endpoint *primary,
                           bool only_fresh);

#endif
