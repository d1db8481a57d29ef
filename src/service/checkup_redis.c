/* DOCTOR's checks of Redis and its Sentinels. */
#include <inttypes.h>
#include <stdio.h>

#include "service/checkup.h"

#define NEARLY_FULL_PERCENT 80
#define SENTINELS_WANTED 3
#define MEGABYTE 1e6

#define JOINT_LOSS "If the leader and Redis's primary die together, there is a grace period."

static void check_memory(struct checkup *checkup)
{
    const struct redis_facts *redis = checkup->redis;
    bool is_private = redis->kind == REDIS_PRIVATE;
    const char *cure = is_private ? "Free some space on the state directory's disk."
                                  : "Raise Redis's maxmemory, or move other data off it.";

    if (redis->max_memory == 0)
        return;
    if (redis->evicts)
        checkup_find(checkup, RISK, "eviction",
                     "Set maxmemory-policy to noeviction or a volatile-* policy.",
                     "Redis evicts any key at its maxmemory, Picket's too. If the leader dies just "
                     "then, there is a grace period.");
    if (checkup->setup.room_used_percent >= NEARLY_FULL_PERCENT)
        checkup_find(checkup, RISK, "memory", cure,
                     "The leases have nearly or wholly used up the room that %s leaves them. "
                     "Beyond it, new ones are refused.",
                     is_private ? "the disk" : "Redis's maxmemory");
    else if (redis->used_memory >= redis->max_memory / 100 * NEARLY_FULL_PERCENT)
        checkup_find(checkup, RISK, "memory", cure,
                     "Redis is nearly full, with %.1f of %.1f MB. At its limit it %s.",
                     (double)redis->used_memory / MEGABYTE, (double)redis->max_memory / MEGABYTE,
                     redis->evicts ? "evicts keys" : "takes no new lease");
}

static int64_t seconds_up(duration time)
{
    return (time + SECOND - 1) / SECOND;
}

static void check_sentinel_timing(struct checkup *checkup)
{
    const struct sentinel_facts *sentinels = &checkup->redis->sentinels;
    duration ttl = checkup->setup.profile.default_ttl;
    char cure[160];

    if (ttl >= sentinels->least_ttl)
        return;
    (void)snprintf(cure, sizeof cure,
                   "Lower down-after-milliseconds, or raise lease.default_ttl and lease.max_ttl to "
                   "at least %" PRId64 "s.",
                   seconds_up(sentinels->least_ttl));
    checkup_find(checkup, RISK, "sentinels", cure,
                 "With down-after-milliseconds at %" PRId64 ", a failover takes longer than a "
                 "holder with the default TTL of %" PRId64 "s can ride out.",
                 sentinels->down_after / MILLISECOND, seconds_up(ttl));
}

static void check_sentinels(struct checkup *checkup)
{
    const struct sentinel_facts *sentinels = &checkup->redis->sentinels;

    check_sentinel_timing(checkup);
    if (sentinels->withhold)
        checkup_find(checkup, RISK, "sentinels",
                     "Give picketd's Sentinel user the rules in redis.acl.",
                     "A Sentinel will not say who the others are, or how it is timed. If "
                     "redis.sentinels leaves one out, a lock can get two holders.");
    if (sentinels->answering < sentinels->count)
        checkup_find(checkup, RISK, "sentinels",
                     "Bring the others back; if they are gone for good, run SENTINEL RESET.",
                     "Only %zu of the %zu Sentinels answer. Without a majority of them, no "
                     "failover happens.",
                     sentinels->answering, sentinels->count);
    else if (sentinels->count < SENTINELS_WANTED)
        checkup_find(checkup, RISK, "sentinels", "Run three Sentinels, on different hosts.",
                     "With fewer than three Sentinels, no failover happens once one is lost.");
}

static size_t count_unidentified(const struct redis_facts *redis)
{
    size_t count = redis->unlisted_replicas;

    for (size_t i = 0; i < redis->replica_count; i++)
        count += redis->replicas[i].online && redis->replicas[i].run_id[0] == '\0';
    return count;
}

/* Three nodes spare a grace period only if the daemons can count them, and tell them apart. */
static void check_majority(struct checkup *checkup)
{
    const struct redis_facts *redis = checkup->redis;
    size_t unidentified = count_unidentified(redis);

    if (checkup->setup.options->replica_acks != REPLICA_ACKS_AUTO)
        checkup_find(checkup, RISK, "replicas", "Set redis.replica_acks to auto.",
                     "With a fixed redis.replica_acks, nothing proves that a failover kept every "
                     "write. " JOINT_LOSS);
    else if (redis->replicas_share_address)
        checkup_find(
            checkup, RISK, "replicas", "Give each replica its own replica-announce-ip.",
            "Several replicas show one address, so they cannot be told apart. " JOINT_LOSS);
    else if (unidentified > 0)
        checkup_find(checkup, RISK, "replicas",
                     "Let the daemons reach the replicas at the addresses in INFO replication, "
                     "with the primary's password.",
                     "%zu of Redis's replicas did not answer this daemon in time. " JOINT_LOSS,
                     unidentified);
}

static void check_replicas(struct checkup *checkup)
{
    const struct redis_facts *redis = checkup->redis;
    size_t nodes = 1 + online_replicas(redis);

    if (nodes < checkup->setup.known_nodes)
        checkup_find(checkup, RISK, "replicas", "Bring the missing replicas back, or remove them.",
                     "Only %zu of Redis's %zu nodes are in step. Losing another can stop grants or "
                     "cost a grace period.",
                     nodes, checkup->setup.known_nodes);
    else if (nodes >= VOTERS_FOR_MAJORITY)
        check_majority(checkup);
    else if (nodes > 1)
        checkup_find(checkup, RISK, "replicas", "Add a second replica.",
                     "Redis has only one replica, so commits cannot wait for it. " JOINT_LOSS);
    else if (!redis->synced)
        checkup_find(checkup, RISK, "replicas",
                     "Add two replicas; or set appendonly yes and appendfsync always, and allow "
                     "CONFIG GET.",
                     "Redis has no replica, and is not known to sync every write. " JOINT_LOSS);
    else
        checkup_find(checkup, NOTE, "replicas", "To outlast that, add two replicas and Sentinels.",
                     "Redis syncs every write, so a crash costs no lease. It has no replica, so "
                     "nothing is served while its host is down.");
}

void checkup_redis(struct checkup *checkup)
{
    const struct redis_facts *redis = checkup->redis;

    if (redis == NULL) {
        checkup_find(checkup, RISK, "redis",
                     "Mend that, and run the doctor again for the other checks.",
                     "This daemon cannot serve locks: %s.", checkup->status.problem);
        return;
    }
    check_memory(checkup);
    if (redis->kind == REDIS_SENTINELS)
        check_sentinels(checkup);
    if (redis->kind != REDIS_PRIVATE)
        check_replicas(checkup);
    checkup_certificate(checkup, redis->certificate_ends, "Redis's certificate",
                        "Renew it on every node and Sentinel.");
}
