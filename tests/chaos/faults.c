#include "faults.h"

#include <time.h>

#include "worker.h"

#define DOUBLE_FAULT_PERCENT 20
#define TRIES_MAX 100
#define COMPACTION_PATIENCE (6 * SECOND)

enum target {
    THE_LEADER,
    THE_PRIMARY,
    ANY_DAEMON,
    ANY_NODE,
    ANY_SENTINEL,
    ANY_CLIENT,
};

struct fault {
    const char *name;
    enum target target;
    int weight;
    int64_t longest_ms;
    bool (*inflict)(struct member *victim); /* false if it does not apply just now */
    void (*heal)(struct member *victim);
};

static bool kill_process(struct member *victim)
{
    if (victim->role == ROLE_DAEMON)
        picketd_kill(victim->daemon);
    else if (victim->role == ROLE_CLIENT)
        child_kill(victim->client);
    else
        test_redis_kill(victim->redis);
    victim->unresponsive = true;
    return true;
}

static bool kill_and_erase(struct member *victim)
{
    (void)kill_process(victim);
    if (victim->role == ROLE_DAEMON)
        (void)MUST_RUN("rm", "--recursive", victim->daemon->state_dir);
    else /* the snapshot from which a replica was last filled */
        (void)remove(formatted("%s/dump.rdb", victim->redis->directory));
    return true;
}

static bool stop_daemon(struct member *victim)
{
    /* It would wait for a Redis that nobody heals meanwhile. */
    picketd_stop_now(victim->daemon);
    victim->unresponsive = true;
    return true;
}

static bool freeze(struct member *victim)
{
    child_freeze(member_child(victim));
    victim->unresponsive = true;
    return true;
}

static void thaw(struct member *victim)
{
    child_thaw(member_child(victim));
}

static bool shut_out(struct member *victim)
{
    victim->shut_out = true;
    return true;
}

static bool cut_clients(struct member *victim)
{
    proxy_cut(victim->front);
    return true;
}

static bool stall_clients(struct member *victim)
{
    proxy_black_hole(victim->front, (enum proxy_direction)roll(victim->stage->dice, PROXY_REQUESTS,
                                                               PROXY_BOTH + 1));
    return true;
}

static bool cut_standbys(struct member *victim)
{
    proxy_cut(victim->links);
    return true;
}

static bool stall_standbys(struct member *victim)
{
    proxy_black_hole(victim->links, (enum proxy_direction)roll(victim->stage->dice, PROXY_REQUESTS,
                                                               PROXY_BOTH + 1));
    return true;
}

static bool stall_sentinels(struct member *victim)
{
    for (size_t i = 0; i < SENTINEL_COUNT && victim->to_sentinels[i] != NULL; i++)
        proxy_black_hole(victim->to_sentinels[i], PROXY_BOTH);
    return victim->to_sentinels[0] != NULL;
}

static void heal_links(struct member *victim)
{
    proxy_heal(victim->front);
    proxy_heal(victim->links);
    for (size_t i = 0; i < SENTINEL_COUNT && victim->to_sentinels[i] != NULL; i++)
        proxy_heal(victim->to_sentinels[i]);
}

static bool obeys(struct member *victim, const char *command)
{
    const redisReply *reply = test_redis_try(victim->redis, command);

    return reply != NULL && reply->type != REDIS_REPLY_ERROR;
}

static bool flush(struct member *victim)
{
    return obeys(victim, "FLUSHALL");
}

static bool pause_writes(struct member *victim)
{
    return obeys(victim, "CLIENT PAUSE 5000 WRITE");
}

static void unpause(struct member *victim)
{
    (void)obeys(victim, "CLIENT UNPAUSE");
}

/* Neither of these tells the old primary, which goes on taking writes for a while. */
static bool force_sentinel_failover(struct member *victim)
{
    return obeys(victim, "SENTINEL FAILOVER " REPLICA_SET_NAME);
}

static bool force_cluster_failover(struct member *victim)
{
    return victim->stage->cluster != NULL && obeys(victim, "CLUSTER FAILOVER FORCE");
}

/* Nothing remembers the leases then, so only a grace period protects them. */
static bool kill_and_flush(struct member *victim)
{
    struct member *primary = stage_primary(victim->stage);

    if (primary == NULL || primary->fault != NULL)
        return false;
    (void)kill_process(victim);
    (void)flush(primary);
    return true;
}

static bool is_calm(const struct stage *stage)
{
    for (size_t i = 0; i < stage->member_count; i++)
        if (stage->members[i].fault != NULL && stage->members[i].role != ROLE_CLIENT)
            return false;
    return true;
}

/* Nothing is healed meanwhile, so this waits only while nothing else is wrong. */
static bool await_compaction(struct member *leader)
{
    struct member *primary = is_calm(leader->stage) ? stage_primary(leader->stage) : NULL;
    mono_time end = fixture_now() + COMPACTION_PATIENCE;

    if (primary == NULL || !picketd_is(leader->daemon, "serving"))
        return false;
    for (; fixture_now() < end; fixture_sleep(2 * MILLISECOND))
        if (stage_is_compacting(primary))
            return true;
    return false;
}

static size_t interrupted_compactions;

static bool freeze_in_compaction(struct member *victim)
{
    if (!await_compaction(victim))
        return false;
    (void)freeze(victim);

    struct member *primary = stage_primary(victim->stage);

    interrupted_compactions += primary != NULL && stage_is_compacting(primary);
    return true;
}

static bool kill_in_compaction(struct member *victim)
{
    return freeze_in_compaction(victim) && kill_process(victim);
}

static bool stop_in_compaction(struct member *victim)
{
    return await_compaction(victim) && stop_daemon(victim);
}

static bool kill_with_primary(struct member *victim);
static bool kill_with_primary_in_compaction(struct member *victim);
static bool lose_daemons_and_data(struct member *victim);
static bool lose_every_host(struct member *victim);

/* Parts of larger faults. */
static const struct fault erasure = {"erased", ANY_DAEMON, 0, 700, kill_and_erase, member_launch};

static const struct fault faults[] = {
    {"kill the Redis primary", THE_PRIMARY, 3, 5000, kill_process, member_launch},
    {"lose all daemons, their state and the data", THE_LEADER, 2, 700, lose_daemons_and_data,
     member_launch},
    {"lose all daemons and Redis nodes, with their disks", THE_LEADER, 1, 700, lose_every_host,
     member_launch},
    {"recreate the leader without its state", THE_LEADER, 2, 2000, kill_and_erase, member_launch},
    {"recreate a daemon without its state", ANY_DAEMON, 1, 2000, kill_and_erase, member_launch},
    {"kill the leader in a compaction", THE_LEADER, 3, 3000, kill_in_compaction, member_launch},
    {"freeze the leader in a compaction", THE_LEADER, 3, 3000, freeze_in_compaction, thaw},
    {"stop the leader in a compaction", THE_LEADER, 1, 2000, stop_in_compaction, member_launch},
    {"kill the leader and the primary in a compaction", THE_LEADER, 2, 4000,
     kill_with_primary_in_compaction, member_launch},
    {"kill the leader and the primary", THE_LEADER, 2, 5000, kill_with_primary, member_launch},
    {"kill the leader and flush Redis", THE_LEADER, 1, 1000, kill_and_flush, member_launch},
    {"kill the leader", THE_LEADER, 3, 3000, kill_process, member_launch},
    {"restart the leader before a standby takes over", THE_LEADER, 6, 200, kill_process,
     member_launch},
    {"stop the leader", THE_LEADER, 1, 2000, stop_daemon, member_launch},
    {"freeze the leader", THE_LEADER, 3, 4000, freeze, thaw},
    {"kill a daemon", ANY_DAEMON, 1, 3000, kill_process, member_launch},
    {"freeze a daemon", ANY_DAEMON, 1, 4000, freeze, thaw},
    {"freeze the Redis primary", THE_PRIMARY, 2, 5000, freeze, thaw},
    {"flush the Redis primary", THE_PRIMARY, 2, 200, flush, NULL},
    {"delay the primary's writes", THE_PRIMARY, 1, 3000, pause_writes, unpause},
    {"kill a Redis node", ANY_NODE, 1, 3000, kill_process, member_launch},
    {"freeze a Redis node", ANY_NODE, 1, 3000, freeze, thaw},
    {"kill a Sentinel", ANY_SENTINEL, 1, 3000, kill_process, member_launch},
    {"force a Sentinel failover", ANY_SENTINEL, 2, 200, force_sentinel_failover, NULL},
    {"force a Cluster failover", ANY_NODE, 5, 200, force_cluster_failover, NULL},
    {"cut replicas from the primary", THE_PRIMARY, 1, 3000, shut_out, NULL},
    {"cut the leader from Redis", THE_LEADER, 2, 3000, shut_out, NULL},
    {"stall the leader's Sentinels", THE_LEADER, 1, 5000, stall_sentinels, heal_links},
    {"cut standbys from the leader", THE_LEADER, 2, 3000, cut_standbys, heal_links},
    {"stall the standbys' links", THE_LEADER, 2, 4000, stall_standbys, heal_links},
    {"cut clients from a daemon", ANY_DAEMON, 1, 2000, cut_clients, heal_links},
    {"stall a daemon's clients", ANY_DAEMON, 2, 3000, stall_clients, heal_links},
    {"kill a client", ANY_CLIENT, 2, 1000, kill_process, member_launch},
    {"freeze a client", ANY_CLIENT, 3, 5000, freeze, thaw},
};

static size_t counts[COUNT_OF(faults)];

/* On the history's clock, and on that of the daemons' logs. */
static void announce(const struct member *victim, const char *event)
{
    struct timespec wall;
    struct tm parts;
    char stamp[sizeof "2000-01-01T00:00:00"];

    (void)clock_gettime(CLOCK_REALTIME, &wall);
    (void)strftime(stamp, sizeof stamp, "%FT%T", gmtime_r(&wall.tv_sec, &parts));
    (void)fprintf(stderr, "chaos| %s.%03ldZ %.4f %s: %s\n", stamp, wall.tv_nsec / 1000000,
                  (double)picket_now() / SECOND, victim->name, event);
}

static bool strike(struct member *victim, const struct fault *fault)
{
    if (victim == NULL || victim->fault != NULL || !fault->inflict(victim))
        return false;
    victim->fault = fault;
    victim->heal_at =
        fixture_now() + roll(victim->stage->dice, 100, fault->longest_ms) * MILLISECOND;
    announce(victim, fault->name);
    return true;
}

static bool kill_with_primary(struct member *victim)
{
    return strike(stage_primary(victim->stage), &faults[0]) && kill_process(victim);
}

static bool kill_with_primary_in_compaction(struct member *victim)
{
    if (!kill_in_compaction(victim))
        return false;
    (void)strike(stage_primary(victim->stage), &faults[0]);
    return true;
}

static void erase_all(struct member *victim, enum role role)
{
    struct stage *stage = victim->stage;

    for (size_t i = 0; i < stage->member_count; i++)
        if (stage->members[i].role == role && &stage->members[i] != victim)
            (void)strike(&stage->members[i], &erasure);
}

static void erase_daemons(struct member *leader)
{
    struct history *history = leader->stage->history;

    erase_all(leader, ROLE_DAEMON);
    (void)kill_and_erase(leader);
    history->total_losses[history->total_loss_count++] = picket_now();
}

static bool lose_daemons_and_data(struct member *victim)
{
    struct member *primary = is_calm(victim->stage) ? stage_primary(victim->stage) : NULL;

    if (primary == NULL)
        return false;
    erase_daemons(victim);
    (void)flush(primary);
    return true;
}

static bool lose_every_host(struct member *victim)
{
    if (!is_calm(victim->stage))
        return false;
    erase_daemons(victim);
    erase_all(victim, ROLE_NODE);
    return true;
}

static struct member *choose_victim(struct stage *stage, enum target target)
{
    static const enum role roles[] = {[ANY_DAEMON] = ROLE_DAEMON,
                                      [ANY_NODE] = ROLE_NODE,
                                      [ANY_SENTINEL] = ROLE_SENTINEL,
                                      [ANY_CLIENT] = ROLE_CLIENT};
    struct member *chosen = NULL;
    int64_t seen = 0;

    if (target == THE_LEADER || target == THE_PRIMARY)
        return target == THE_LEADER ? stage_leader(stage) : stage_primary(stage);
    for (size_t i = 0; i < stage->member_count; i++)
        if (stage->members[i].role == roles[target] && roll(stage->dice, 0, ++seen) == 0)
            chosen = &stage->members[i];
    return chosen;
}

static size_t choose_fault(struct stage *stage)
{
    size_t chosen = 0;
    int64_t total = 0;

    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        total += faults[i].weight;
        if (roll(stage->dice, 0, total) < faults[i].weight)
            chosen = i;
    }
    return chosen;
}

static bool try_fault(struct stage *stage, size_t index)
{
    bool struck = strike(choose_victim(stage, faults[index].target), &faults[index]);

    counts[index] += struck;
    return struck;
}

void faults_lose_everything(struct stage *stage)
{
    size_t index = 0;

    while (faults[index].inflict != lose_daemons_and_data)
        index++;
    AWAIT(try_fault(stage, index));
}

void faults_inflict(struct stage *stage)
{
    int wanted = roll(stage->dice, 0, 100) < DOUBLE_FAULT_PERCENT ? 2 : 1;

    for (int tries = 0; wanted > 0 && tries < TRIES_MAX; tries++)
        wanted -= try_fault(stage, choose_fault(stage));
    stage_sync_access(stage);
}

void faults_heal(struct stage *stage, mono_time now)
{
    for (struct member *member = stage->members; member < stage->members + stage->member_count;
         member++) {
        if (member->fault == NULL || member->heal_at > now)
            continue;
        if (member->fault->heal != NULL)
            member->fault->heal(member);
        member->fault = NULL;
        member->unresponsive = false;
        member->shut_out = false;
        stage_sync_access(stage);
        announce(member, "healed");
    }
}

void faults_print_counts(FILE *out)
{
    size_t total = 0;

    for (size_t i = 0; i < COUNT_OF(faults); i++)
        total += counts[i];
    (void)fprintf(out, "faults: %zu\n", total);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (counts[i] > 0)
            (void)fprintf(out, "  %4zu  %s\n", counts[i], faults[i].name);
    (void)fprintf(out, "compactions that a leader left unfinished: %zu\n", interrupted_compactions);
}
