#include "discovery/sentinel_group.h"

#include <stdlib.h>

#include "base/memory.h"

/* Votes are asked for often, to follow a failover at once. The group seldom changes. */
#define POLL_TIME (200 * MILLISECOND)
#define DESCRIBE_TIME SECOND

/* Long enough for every member that answers to have mentioned all that it knows. */
#define FORGET_TIME (5 * SECOND)

static bool is_answering(const struct sentinel *sentinel)
{
    return sentinel->probe.state == PROBE_ANSWERING;
}

static bool is_same(const struct sentinel *a, const struct sentinel *b)
{
    return a->id[0] != '\0' && strcmp(a->id, b->id) == 0;
}

/* A set of members, in which a Sentinel that has two addresses counts once. */
struct tally {
    const struct sentinel *members[SENTINELS_MAX];
    size_t count;
};

static void tally_add(struct tally *tally, const struct sentinel *sentinel)
{
    for (size_t i = 0; i < tally->count; i++)
        if (is_same(tally->members[i], sentinel))
            return;
    tally->members[tally->count++] = sentinel;
}

static bool is_majority(const struct sentinel_group *group, const struct tally *tally)
{
    return 2 * tally->count > group->size;
}

/* A listed member without an id may be one that the others have named, so it cannot be added. */
static void count_members(struct sentinel_group *group)
{
    struct tally listed;
    struct tally identified;

    listed.count = identified.count = 0;
    for (size_t i = 0; i < group->count; i++) {
        if (group->members[i]->listed)
            tally_add(&listed, group->members[i]);
        if (group->members[i]->id[0] != '\0')
            tally_add(&identified, group->members[i]);
    }
    group->size = listed.count > identified.count ? listed.count : identified.count;
}

bool sentinel_group_elects(const struct sentinel_group *group, const struct endpoint *primary,
                           bool only_fresh)
{
    struct tally votes;

    votes.count = 0;
    for (size_t i = 0; i < group->count; i++) {
        const struct sentinel *sentinel = group->members[i];

        if (is_answering(sentinel) && (sentinel->probe.fresh || !only_fresh) &&
            endpoint_equal(&sentinel->vote, primary))
            tally_add(&votes, sentinel);
    }
    return is_majority(group, &votes);
}

static bool majority_described_after(const struct sentinel_group *group, mono_time time)
{
    struct tally described;

    described.count = 0;
    for (size_t i = 0; i < group->count; i++)
        if (group->members[i]->described_at > time)
            tally_add(&described, group->members[i]);
    return is_majority(group, &described);
}

/* Like the group, the number of nodes falls only on the word of a majority. */
static void count_nodes(struct sentinel_group *group, mono_time now)
{
    if (majority_described_after(group, now - FORGET_TIME))
        group->nodes = 0;
    for (size_t i = 0; i < group->count; i++) {
        const struct sentinel *sentinel = group->members[i];

        if (sentinel->described_at > now - FORGET_TIME && sentinel->nodes > group->nodes)
            group->nodes = sentinel->nodes;
    }
}

static void ask(struct sentinel *sentinel, mono_time now)
{
    /* No vote counts before its Sentinel has had the chance to tell how many there are. */
    bool describe = !is_answering(sentinel) || now >= sentinel->describe_at;

    probe_ask(&sentinel->probe, describe ? ASK_VOTE | ASK_GROUP : ASK_VOTE, now);
}

static void on_heard(struct probe *probe, const struct answer *answer, mono_time now);

static struct sentinel *add_member(struct sentinel_group *group, const struct endpoint *endpoint)
{
    struct sentinel *sentinel = must_allocate(sizeof *sentinel);

    sentinel->probe.host = group->host;
    sentinel->probe.endpoint = *endpoint;
    sentinel->probe.is_sentinel = true;
    sentinel->probe.heard = on_heard;
    sentinel->group = group;
    sentinel->voted_at = sentinel->mentioned_at = sentinel->described_at = -FOREVER;
    group->members[group->count++] = sentinel;
    return sentinel;
}

static void remove_member(struct sentinel_group *group, size_t index)
{
    probe_hang_up(&group->members[index]->probe);
    free(group->members[index]);
    group->members[index] = group->members[--group->count];
}

static void learn(struct sentinel_group *group, const struct other_sentinel *other, mono_time now)
{
    struct sentinel *sentinel = NULL;

    for (size_t i = 0; i < group->count && sentinel == NULL; i++)
        if (strcmp(group->members[i]->id, other->id) == 0)
            sentinel = group->members[i];
    if (sentinel == NULL && group->count == SENTINELS_MAX)
        return;
    if (sentinel == NULL) {
        sentinel = add_member(group, &other->endpoint);
        memcpy(sentinel->id, other->id, sizeof sentinel->id);
        ask(sentinel, now);
    } else if (!sentinel->listed && sentinel->probe.state == PROBE_SILENT &&
               !endpoint_equal(&sentinel->probe.endpoint, &other->endpoint)) {
        probe_hang_up(&sentinel->probe);
        sentinel->probe.endpoint = other->endpoint;
    }
    sentinel->mentioned_at = now;
}

static bool is_listed(const struct sentinel_group *group, const struct sentinel *sentinel)
{
    for (size_t i = 0; i < group->count && group->members[i]->listed; i++)
        if (is_same(group->members[i], sentinel))
            return true;
    return false;
}

static bool is_gone(const struct sentinel_group *group, const struct sentinel *sentinel)
{
    return sentinel->probe.state == PROBE_SILENT &&
           majority_described_after(group, sentinel->mentioned_at + FORGET_TIME);
}

static void drop_surplus_members(struct sentinel_group *group)
{
    for (size_t i = group->count; !group->members[--i]->listed;) {
        if (is_listed(group, group->members[i]) || is_gone(group, group->members[i])) {
            remove_member(group, i);
            count_members(group);
        }
    }
}

static void take_description(struct sentinel *sentinel, const struct sentinel_view *view,
                             mono_time now)
{
    struct sentinel_group *group = sentinel->group;

    sentinel->describe_at = now + DESCRIBE_TIME;
    if (view->refused) {
        group->refused = true;
        return;
    }
    memcpy(sentinel->id, view->own_id, sizeof sentinel->id);
    sentinel->described_at = now;
    sentinel->nodes = view->nodes;
    group->down_after = view->down_after;
    for (size_t i = 0; i < view->other_count; i++)
        learn(group, &view->others[i], now);
    count_members(group);
    count_nodes(group, now);
}

/* Its address may have passed to a Sentinel of another group, where the same name is in use. */
static const char *identity_fault(const struct sentinel *sentinel, const struct sentinel_view *view)
{
    if (sentinel->listed)
        return NULL;
    if (view->refused)
        return refusal_cure("NOPERM", true);
    return strcmp(sentinel->id, view->own_id) != 0 ? "another Sentinel has taken its address"
                                                   : NULL;
}

static void on_heard(struct probe *probe, const struct answer *answer, mono_time now)
{
    struct sentinel *sentinel = CONTAINER_OF(probe, struct sentinel, probe);

    if (answer == NULL)
        return;
    if (answer->questions & ASK_GROUP) {
        const char *fault = identity_fault(sentinel, &answer->group);

        if (fault != NULL) {
            probe_failed(probe, fault, now);
            return;
        }
        take_description(sentinel, &answer->group, now);
    }
    sentinel->vote = answer->vote;
    sentinel->voted_at = now;
    if (!probe->fresh)
        ask(sentinel, now);
}

static void ask_all(struct sentinel_group *group, mono_time now)
{
    drop_surplus_members(group);
    for (size_t i = 0; i < group->count; i++)
        ask(group->members[i], now);
    group->poll_at = now + POLL_TIME;
}

mono_time sentinel_group_poll(struct sentinel_group *group, mono_time now)
{
    if (now >= group->poll_at)
        ask_all(group, now);
    return group->poll_at;
}

void sentinel_group_ask(struct sentinel_group *group, mono_time now)
{
    for (size_t i = 0; i < group->count; i++)
        probe_begin_round(&group->members[i]->probe);
    ask_all(group, now);
}

void sentinel_group_init(struct sentinel_group *group, const struct discovery_host *host,
                         const struct endpoint *listed, size_t count)
{
    *group = (struct sentinel_group){.size = count, .host = host, .poll_at = -FOREVER};
    for (size_t i = 0; i < count; i++)
        add_member(group, &listed[i])->listed = true;
}

void sentinel_group_free(struct sentinel_group *group)
{
    while (group->count > 0)
        remove_member(group, group->count - 1);
}
