#include "discovery/sentinels.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "discovery/sentinel_group.h"

/* From the end of down-after-milliseconds until locks are served: election, promotion and proof. */
#define FAILOVER_TIME (5 * SECOND)

struct sentinels {
    struct strategy strategy;
    struct sentinel_group group;
    duration default_ttl;
    bool warned_of_timing;
    bool warned_of_acl;
};

static struct sentinels *sentinels_of(struct strategy *strategy)
{
    return CONTAINER_OF(strategy, struct sentinels, strategy);
}

/* A holder renews every sixth of its TTL, and needs about as long to stop in good order. */
static duration outage_survived(duration ttl)
{
    return ttl * 2 / 3;
}

/* Zero while their timing is unknown. */
static duration least_ttl(const struct sentinel_group *group)
{
    return group->down_after > 0 ? (group->down_after + FAILOVER_TIME) * 3 / 2 : 0;
}

static void warn_of_timing(const struct sentinels *sentinels)
{
    const struct discovery_host *host = sentinels->group.host;
    duration outage = sentinels->group.down_after + FAILOVER_TIME;
    duration survived = outage_survived(sentinels->default_ttl);
    char alternative[100] = "";
    char message[REASON_MAX];

    if (survived - FAILOVER_TIME >= SECOND)
        (void)snprintf(alternative, sizeof alternative,
                       ", or lower down-after-milliseconds to %" PRId64,
                       (survived - FAILOVER_TIME) / SECOND * 1000);
    (void)snprintf(message, sizeof message,
                   "holders will lose their locks in a failover: with down-after-milliseconds at "
                   "%" PRId64 " the Sentinels need about %" PRId64
                   "s, and a lease of the default TTL rides out %" PRId64
                   "s; raise lease.default_ttl and lease.max_ttl to at least %" PRId64 "s%s",
                   sentinels->group.down_after / MILLISECOND, (outage + SECOND - 1) / SECOND,
                   survived / SECOND, (least_ttl(&sentinels->group) + SECOND - 1) / SECOND,
                   alternative);
    host->warn(host->context, message);
}

static mono_time poll(struct strategy *strategy, mono_time now)
{
    struct sentinels *sentinels = sentinels_of(strategy);
    struct sentinel_group *group = &sentinels->group;

    if (!sentinels->warned_of_timing && sentinels->default_ttl > 0 &&
        sentinels->default_ttl < least_ttl(group)) {
        sentinels->warned_of_timing = true;
        warn_of_timing(sentinels);
    }
    if (!sentinels->warned_of_acl && group->refused) {
        sentinels->warned_of_acl = true;
        group->host->warn(group->host->context,
                          "a Sentinel will not say who the others are, so redis.sentinels must "
                          "list them all, or a lock can get two holders; to have that checked, "
                          "allow its user " SENTINEL_PERMISSIONS);
    }
    return sentinel_group_poll(group, now);
}

static enum location locate(struct strategy *strategy, const struct endpoint **primary)
{
    const struct sentinel_group *group = &sentinels_of(strategy)->group;
    enum location location = LOCATION_UNKNOWN;

    for (size_t i = 0; i < group->count; i++) {
        const struct sentinel *sentinel = group->members[i];

        if (sentinel->probe.state == PROBE_NEW)
            location = LOCATION_PENDING;
        *primary = &sentinel->vote;
        if (sentinel->probe.state == PROBE_ANSWERING &&
            sentinel_group_elects(group, *primary, false))
            return LOCATION_FOUND;
    }
    return location;
}

static void explain(struct strategy *strategy, char why[REASON_MAX])
{
    const struct sentinel_group *group = &sentinels_of(strategy)->group;
    const char *cause = "they disagree, as they do during a failover";
    const char *hint = "";
    char problem[PROBLEM_MAX];

    for (size_t i = 0; i < group->count; i++) {
        const struct sentinel *sentinel = group->members[i];

        if (sentinel->probe.state == PROBE_SILENT) {
            cause = probe_problem(&sentinel->probe, problem);
            if (!sentinel->listed)
                hint = " (if it is gone for good, run SENTINEL RESET on the others, and restart "
                       "picketd)";
            break;
        }
    }
    (void)snprintf(why, REASON_MAX,
                   "no majority of the Sentinels (%zu of %zu) names one primary; %s%s",
                   group->size / 2 + 1, group->size, cause, hint);
}

static void begin(struct strategy *strategy, const struct check *check)
{
    sentinel_group_ask(&sentinels_of(strategy)->group, check->began_at);
}

/* One that was silent already gets only a moment, so that silence does not slow every check. */
static bool awaits_answers(const struct sentinel_group *group, struct check *check, mono_time now)
{
    for (size_t i = 0; i < group->count; i++) {
        const struct probe *probe = &group->members[i]->probe;

        if (!probe->fresh && probe->state != PROBE_SILENT)
            return true;
        if (!probe->fresh && now < check->began_at + ROUND_TIME) {
            check->judge_at = check->began_at + ROUND_TIME;
            return true;
        }
    }
    return false;
}

/* A vote stands when its Sentinel falls silent, unless it is older than this connection. */
static const struct sentinel *find_dissenter(const struct sentinel_group *group,
                                             const struct check *check)
{
    for (size_t i = 0; i < group->count; i++) {
        const struct sentinel *sentinel = group->members[i];

        if (sentinel->voted_at >= check->connected_at &&
            !endpoint_equal(&sentinel->vote, check->target))
            return sentinel;
    }
    return NULL;
}

static struct sentinel_facts describe(const struct sentinel_group *group)
{
    size_t silent = 0;

    for (size_t i = 0; i < group->count; i++)
        silent += group->members[i]->probe.state == PROBE_SILENT;
    return (struct sentinel_facts){.count = group->size,
                                   .answering = group->size > silent ? group->size - silent : 0,
                                   .withhold = group->refused,
                                   .down_after = group->down_after,
                                   .least_ttl = least_ttl(group)};
}

static enum check_result judge(struct strategy *strategy, struct check *check, mono_time now)
{
    const struct sentinel_group *group = &sentinels_of(strategy)->group;
    const struct sentinel *dissenter;
    char addresses[2][ADDRESS_TEXT_MAX];

    check->facts.named_nodes = group->nodes;
    check->facts.sentinels = describe(group);
    if (sentinel_group_elects(group, check->target, true))
        return CHECK_CONFIRMED;
    if (awaits_answers(group, check, now))
        return CHECK_PENDING;
    dissenter = find_dissenter(group, check);
    if (dissenter != NULL)
        return check_conclude(check, CHECK_CONTRADICTED, "the Sentinel at %s names %s instead",
                              endpoint_format(&dissenter->probe.endpoint, addresses[0]),
                              endpoint_format(&dissenter->vote, addresses[1]));
    explain(strategy, check->why);

    /* Without the number of nodes, nobody can tell whether commits reach a majority of them. */
    return group->nodes > 0 ? CHECK_UNCONTESTED : CHECK_UNCONFIRMED;
}

static void free_sentinels(struct strategy *strategy)
{
    sentinel_group_free(&sentinels_of(strategy)->group);
    free(sentinels_of(strategy));
}

struct strategy *sentinel_strategy(const struct discovery_host *host, const struct endpoint *listed,
                                   size_t count, duration default_ttl)
{
    struct sentinels *sentinels = must_allocate(sizeof *sentinels);

    sentinels->strategy = (struct strategy){.kind = REDIS_SENTINELS,
                                            .begin = begin,
                                            .judge = judge,
                                            .poll = poll,
                                            .locate = locate,
                                            .explain = explain,
                                            .free = free_sentinels};
    sentinels->default_ttl = default_ttl;
    sentinel_group_init(&sentinels->group, host, listed, count);
    return &sentinels->strategy;
}
