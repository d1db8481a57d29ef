/*
 * Measures what each fault costs a client, with 10,000 leases held, and checks that all of them
 * survive, or where the fault costs a grace period, that one can be kept. Each run has fresh
 * processes. An argument picks the rows whose text contains it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/holder.h"
#include "support/ledger.h"
#include "support/proxy.h"
#include "support/replica_set.h"
#include "support/stored.h"
#include "support/test_cluster.h"

#define LEASES 10000
#define RUNS 3

static struct test_redis *redis;
static struct replica_set *set;
static struct test_cluster *cluster;
static struct proxy *proxy;
static struct picketd *leader;
static struct picketd *standby;
static struct ledger *ledger;

/* The time from `since` until the daemon grants a lock. Then it must still know every lease. */
static duration until_served(struct picketd *daemon, mono_time since)
{
    await_reply(daemon, "OK", "ACQUIRE probe shared=yes");

    duration time = fixture_now() - since;
    ledger_verify(ledger, daemon);
    return time;
}

static void start_daemons(const char *leader_url, const char *standby_url, const char *yaml)
{
    leader = picketd_start_exposed(leader_url, yaml);
    standby = heir_start(standby_url, yaml);
    ledger = ledger_new(leader, LEASES);

    /* A fault may come anywhere between two heartbeats or topology checks. */
    fixture_sleep(200 * MILLISECOND + fixture_now() % SECOND);
}

static void on_one_redis(void)
{
    redis = test_redis_start(NULL);
    start_daemons(redis->url, redis->url, NULL);
}

static void on_the_private_redis(void)
{
    leader = picketd_start_exposed(NULL, NULL);
    ledger = ledger_new(leader, LEASES);
}

static void with_leader_behind_proxy(void)
{
    redis = test_redis_start(NULL);
    proxy = proxy_start(redis->port);
    start_daemons(formatted("redis://%s", proxy_address(proxy)), redis->url, NULL);
}

static void behind_a_name(void)
{
    set = replica_set_start(1, 0, NULL);
    proxy = proxy_start(set->nodes[0]->port);

    const char *url = formatted("redis://localhost:%d", proxy_port(proxy));
    start_daemons(url, url, NULL);
}

static void under_sentinel(void)
{
    set = replica_set_start(2, 3, NULL);
    start_daemons(NULL, NULL, set->yaml);
    await_nodes_on_record(set->nodes[0], set->nodes + 1, 2);
}

static void in_a_cluster(void)
{
    cluster = test_cluster_start(2, NULL);
    start_daemons(NULL, NULL, cluster->yaml);
}

static duration signal_leader(int signal_number)
{
    mono_time start = fixture_now();

    child_signal(leader->child, signal_number);
    return until_served(standby, start);
}

static duration stop_leader(void)
{
    return signal_leader(SIGTERM);
}

static duration kill_leader(void)
{
    return signal_leader(SIGKILL);
}

static duration freeze_leader(void)
{
    return signal_leader(SIGSTOP);
}

static duration cut_leader_off(void)
{
    proxy_black_hole(proxy, PROXY_BOTH);

    duration time = until_served(standby, fixture_now());
    proxy_heal(proxy);
    return time;
}

static duration restart_leader(void)
{
    mono_time start = fixture_now();

    picketd_kill(leader);
    picketd_launch(leader);
    return until_served(leader, start);
}

static duration until_refused(void)
{
    mono_time start = fixture_now();

    expect(picketd_connect(leader), "ERR UNAVAILABLE", "ACQUIRE refused");
    return fixture_now() - start;
}

static duration freeze_redis(void)
{
    child_freeze(redis->child);

    duration time = until_refused();
    child_thaw(redis->child);
    return time;
}

static duration kill_redis(void)
{
    test_redis_kill(redis);
    return until_refused();
}

static duration fill_redis(void)
{
    test_redis_call(redis, "CONFIG SET maxmemory 1");
    return until_refused();
}

static duration demote_redis(void)
{
    test_redis_call(redis, "REPLICAOF 127.0.0.1 %d", free_port());
    return until_refused();
}

static duration after_command(const char *command)
{
    test_redis_call(redis, command);
    return until_served(leader, fixture_now());
}

static duration thaw_redis(void)
{
    freeze_redis();
    return until_served(leader, fixture_now());
}

static duration relieve_redis(void)
{
    fill_redis();
    return after_command("CONFIG SET maxmemory 0");
}

static duration promote_redis(void)
{
    demote_redis();
    return after_command("REPLICAOF NO ONE");
}

static duration flush_redis(void)
{
    return after_command("FLUSHALL");
}

static duration evict_key(void)
{
    return after_command("DEL picket:{default}:token");
}

static duration restart_redis(void)
{
    test_redis_restart(redis);
    return until_served(leader, fixture_now());
}

static duration bring_redis_back_empty(void)
{
    kill_redis();
    test_redis_launch(redis);
    return until_served(leader, fixture_now());
}

static duration restore_backup(void)
{
    test_redis_save(redis);
    ledger_verify(ledger, leader);
    return restart_redis();
}

static duration flush_after_standby_died(void)
{
    picketd_kill(standby);
    AWAIT(stored_heirs(redis) == 0);
    return flush_redis();
}

static duration stop_leader_while_redis_is_dead(void)
{
    kill_redis();
    child_signal(leader->child, SIGTERM);
    child_await(leader->child, "stopping");
    test_redis_launch(redis);
    return until_served(standby, fixture_now());
}

/* A daemon with an empty state directory takes the place of all. Returns when it was started. */
static mono_time replace_daemons(bool with_data)
{
    if (standby != NULL)
        picketd_kill(standby);
    picketd_kill_with_redis(leader);
    if (with_data && redis != NULL)
        test_redis_restart(redis);
    leader = picketd_new_exposed(redis != NULL ? redis->url : NULL, NULL);

    mono_time start = fixture_now();
    picketd_launch(leader);
    picketd_await(leader, "grace");
    return start;
}

static duration until_renewed_by_a_newcomer(void)
{
    struct holder holder = holder_take(leader, "stock", "ttl=60s");
    mono_time start = replace_daemons(false);

    holder_renew(&holder, leader, "OK");
    return fixture_now() - start;
}

static duration until_reclaimed(void)
{
    struct holder holder = holder_take(leader, "stock", "ttl=60s");
    mono_time start = replace_daemons(true);

    holder_reclaim(&holder, leader, "OK");
    return fixture_now() - start;
}

static duration until_grace_is_announced_to_end(void)
{
    mono_time start = replace_daemons(true);
    duration left = picketd_stat(leader, "grace_ms") * MILLISECOND;

    return fixture_now() - start + left;
}

/* The old primary still takes writes, so only a grant that reaches the new one counts. */
static duration until_served_by(struct test_redis *primary)
{
    mono_time start = fixture_now();

    AWAIT((int64_t)reply_token(await_reply(leader, "OK", "ACQUIRE probe shared=yes")) <=
              test_redis_number(primary, "GET picket:{default}:token") &&
          strstr(test_redis_text(primary, "HGET picket:{default}:state leader"),
                 test_redis_info(primary, "master_replid")));
    return until_served(leader, start);
}

static duration move_name(void)
{
    test_redis_call(set->nodes[1], "REPLICAOF NO ONE");
    proxy_retarget(proxy, set->nodes[1]->port);
    return until_served_by(set->nodes[1]);
}

/* With three nodes on record, a primary may serve only once it has a replica. */
static struct test_redis *await_majority(struct test_redis *primary)
{
    AWAIT(strstr(test_redis_text(primary, "INFO replication"), "state=online"));
    return primary;
}

static duration force_failover(void)
{
    return until_served_by(await_majority(replica_set_fail_over(set)));
}

static duration lose_primary(struct picketd *survivor)
{
    test_redis_kill(set->nodes[0]);
    await_majority(replica_set_await_new_primary(set, set->nodes[0]));
    return until_served(survivor, fixture_now());
}

static duration kill_primary(void)
{
    return lose_primary(leader);
}

static duration kill_leader_and_primary(void)
{
    picketd_kill(leader);
    return lose_primary(standby);
}

static duration kill_cluster_primary(void)
{
    test_redis_kill(cluster->nodes[0]);
    AWAIT((redis = test_cluster_owner(cluster, "default")) != NULL);
    await_majority(redis);
    return until_served(leader, fixture_now());
}

static duration move_slot(void)
{
    slot_move(&(struct slot_move){"default", cluster->nodes[0], cluster->nodes[1]});
    return until_served(leader, fixture_now());
}

static const struct row {
    const char *text;
    int limit_ms;
    void (*set_up)(void);
    duration (*measure)(void);
} rows[] = {
    {"leader stopped: a standby serves", 200, on_one_redis, stop_leader},
    {"leader killed: a standby serves", 1300, on_one_redis, kill_leader},
    {"leader frozen: a standby serves", 1300, on_one_redis, freeze_leader},
    {"leader cut off: a standby serves", 1300, with_leader_behind_proxy, cut_leader_off},
    {"leader killed and restarted: it serves", 200, on_one_redis, restart_leader},
    {"Redis dead: UNAVAILABLE", 2000, on_one_redis, kill_redis},
    {"Redis frozen: UNAVAILABLE", 2000, on_one_redis, freeze_redis},
    {"Redis full: UNAVAILABLE", 2000, on_one_redis, fill_redis},
    {"Redis read-only: UNAVAILABLE", 2000, on_one_redis, demote_redis},
    {"Redis thawed: service", 1500, on_one_redis, thaw_redis},
    {"Redis no longer full: service", 1500, on_one_redis, relieve_redis},
    {"Redis writable again: service", 1500, on_one_redis, promote_redis},
    {"Redis restarted empty at once: service", 1500, on_one_redis, restart_redis},
    {"Redis back empty after 2 s: service", 1500, on_one_redis, bring_redis_back_empty},
    {"Redis flushed: service", 1500, on_one_redis, flush_redis},
    {"Redis evicted a key: service", 1500, on_one_redis, evict_key},
    {"Redis restored from a backup: service", 1500, on_one_redis, restore_backup},
    {"host name moved: service", 1500, behind_a_name, move_name},
    {"Sentinel, forced failover: service", 1500, under_sentinel, force_failover},
    {"Sentinel, primary killed: service", 1500, under_sentinel, kill_primary},
    {"Sentinel, leader and primary killed: service", 1500, under_sentinel, kill_leader_and_primary},
    {"Cluster, primary killed: service", 1500, in_a_cluster, kill_cluster_primary},
    {"Cluster, slot moved: service", 1500, in_a_cluster, move_slot},
    {"Redis flushed after a standby died: service", 1500, on_one_redis, flush_after_standby_died},
    {"Redis back after the leader's SIGTERM: service", 1500, on_one_redis,
     stop_leader_while_redis_is_dead},
    {"all daemons recreated: RENEW is answered", 5500, on_one_redis, until_renewed_by_a_newcomer},
    {"everything lost: RECLAIM is answered", 4500, on_one_redis, until_reclaimed},
    {"everything lost: grace is announced to end", 67500, on_one_redis,
     until_grace_is_announced_to_end},
    {"private Redis lost: RECLAIM is answered", 500, on_the_private_redis, until_reclaimed},
};

/* In a process of its own, whose exit stops the servers. */
static duration run_once(const struct row *row)
{
    duration time;
    int channel[2];
    int status;

    fflush(NULL);
    if (pipe(channel) != 0)
        fixture_fail("cannot make a pipe");

    pid_t pid = fork();
    if (pid == 0) {
        row->set_up();
        time = row->measure();
        exit(write(channel[1], &time, sizeof time) != sizeof time);
    }
    if (waitpid(pid, &status, 0) != pid || status != 0 ||
        read(channel[0], &time, sizeof time) != sizeof time)
        fixture_fail("%s: failed", row->text);
    close(channel[0]);
    close(channel[1]);
    return time;
}

static bool report(const struct row *row)
{
    duration worst = 0;

    printf("%-46s %6d ", row->text, row->limit_ms);
    for (int run = 0; run < RUNS; run++) {
        duration time = run_once(row);

        worst = time_max(worst, time);
        printf(" %6d", (int)(time / MILLISECOND));
    }

    bool met = worst <= row->limit_ms * MILLISECOND;
    printf("  %s\n", met ? "met" : "MISSED");
    return met;
}

int main(int argc, char **argv)
{
    bool met = true;

    fixture_supervise();
    printf("Milliseconds, with %d leases and one standby. After a fault of Redis, they count from\n"
           "the moment that there is a primary which may serve; after a loss of all daemons, from\n"
           "the start of a new one.\n\n%-46s %6s    runs\n",
           LEASES, "fault", "limit");
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (argc < 2 || strstr(rows[i].text, argv[1]) != NULL)
            met &= report(&rows[i]);
    return met ? EXIT_SUCCESS : EXIT_FAILURE;
}
