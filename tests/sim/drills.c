#include "drills.h"

#include "faults.h"

#define MILLISECONDS(number) ((number)*MILLISECOND)

static duration stop_leader(void)
{
    fault_stop(likely_leader(), FOREVER);
    return 0;
}

static duration kill_leader(void)
{
    fault_kill(likely_leader(), FOREVER);
    return 0;
}

static duration freeze_leader(void)
{
    fault_freeze(likely_leader(), random_between(2 * SECOND, 4 * SECOND));
    return 0;
}

static duration cut_off_leader(void)
{
    fault_cut(1U << likely_leader()->index, ALL_HOSTS, random_between(2 * SECOND, 4 * SECOND));
    return 0;
}

static duration restart_leader(void)
{
    fault_kill(likely_leader(), 0);
    return 0;
}

static duration make_redis_unusable(void)
{
    duration length = random_between(MILLISECONDS(1300), 4 * SECOND);

    if (one_in(3))
        fault_fill_redis(named_primary(), length);
    else if (one_in(2))
        fault_refuse_writes(named_primary(), length);
    else
        fault_cut((1U << DAEMONS_MAX) - 1, 1U << node_host(named_primary()), length);
    return length;
}

static duration lose_keys(void)
{
    fault_evict((enum redis_key)(1 + random_below(KEY_BOTH)));
    return 0;
}

static duration restore_keys(void)
{
    fault_restore_in_place(random_backup());
    return 0;
}

static duration restart_redis(void)
{
    fault_kill_redis(named_primary(), MILLISECONDS(100));
    return MILLISECONDS(100);
}

static duration restart_redis_with_less(void)
{
    fault_restart_from(one_in(2) ? &empty_dataset : random_backup());
    return MILLISECONDS(100);
}

static duration lose_primary(void)
{
    fault_kill_redis(named_primary(), FOREVER);
    fault_promote(random_replica());
    return 0;
}

static duration fail_over(void)
{
    fault_promote(random_replica());
    return 0;
}

static duration lose_leader_and_primary(void)
{
    fault_kill(likely_leader(), FOREVER);
    fault_kill_redis(named_primary(), FOREVER);
    fault_promote(best_replica());
    return 0;
}

static struct daemon *any_daemon(void)
{
    return daemon_at(random_below(daemon_count()));
}

static void lose_primary_later(void *context)
{
    (void)context;
    lose_primary();
}

static duration kill_daemon_then_fail_over(void)
{
    fault_kill(any_daemon(), FOREVER);
    after(5 * SECOND, lose_primary_later, NULL);
    return 5 * SECOND;
}

static void stop_any_daemon(void *context)
{
    (void)context;
    fault_stop(any_daemon(), FOREVER);
}

static void promote_later(void *context)
{
    (void)context;
    fault_promote(random_replica());
}

static duration stop_daemon_during_failover(void)
{
    duration length = random_between(SECOND, 4 * SECOND);

    fault_kill_redis(named_primary(), FOREVER);
    after(random_between(0, length), stop_any_daemon, NULL);
    after(length, promote_later, NULL);
    return length;
}

static duration stop_leader_with_slow_disks(void)
{
    for (host i = 0; i < daemon_count(); i++) {
        fault_slow_disk(daemon_at(i), 10 * SECOND);
        daemon_at(i)->disk.slow_time = MILLISECONDS(1100);
    }
    return stop_leader();
}

static duration damage_log(void)
{
    fault_damage_log();
    return 0;
}

static duration lose_leader_and_data(void)
{
    fault_kill(likely_leader(), MILLISECONDS(100));
    fault_evict(KEY_BOTH);
    return MILLISECONDS(100);
}

static duration lose_everything(void)
{
    for (host i = 0; i < daemon_count(); i++)
        fault_lose_state(daemon_at(i), MILLISECONDS(100));
    fault_restart_from(&empty_dataset);
    return MILLISECONDS(100);
}

static duration fail_leaders_disk(void)
{
    fault_fail_disk(likely_leader(), 2 * SECOND);
    return 2 * SECOND;
}

static duration step_wall_clock(void)
{
    fault_step_wall_clock();
    return 0;
}

const struct drill drills[DRILL_COUNT] = {
    {"leader stopped", 2, 1, stop_leader, MILLISECONDS(200), false},
    {"leader killed", 2, 1, kill_leader, MILLISECONDS(1300), false},
    {"leader frozen", 2, 1, freeze_leader, MILLISECONDS(1300), false},
    {"leader cut off", 2, 1, cut_off_leader, MILLISECONDS(1300), false},
    {"leader killed and restarted", 1, 0, restart_leader, MILLISECONDS(100), false},
    {"Redis unreachable or full", 1, 1, make_redis_unusable, MILLISECONDS(1500), false},
    {"Redis flushed, or a key evicted", 1, 0, lose_keys, MILLISECONDS(1500), false},
    {"Redis's keys restored", 1, 0, restore_keys, MILLISECONDS(1500), false},
    {"Redis killed and restarted", 1, 0, restart_redis, MILLISECONDS(1500), false},
    {"Redis restarted empty or from a backup", 1, 0, restart_redis_with_less, MILLISECONDS(1500),
     false},
    {"primary killed, any replica promoted", 1, 2, lose_primary, MILLISECONDS(1500), false},
    {"any replica promoted over a live primary", 1, 2, fail_over, MILLISECONDS(1500), false},
    {"leader and primary killed together", 2, 3, lose_leader_and_primary, MILLISECONDS(1500),
     false},
    {"a daemon killed, and a failover 5 s later", 2, 2, kill_daemon_then_fail_over,
     MILLISECONDS(1500), false},
    {"a daemon stopped during a failover", 2, 2, stop_daemon_during_failover, MILLISECONDS(1500),
     false},
    {"leader stopped, and each save takes 1.1 s", 2, 1, stop_leader_with_slow_disks, 5 * SECOND,
     false},
    {"an entry of the log damaged", 1, 0, damage_log, MILLISECONDS(1500), false},
    {"the leader's disk fails", 1, 0, fail_leaders_disk, 0, false},
    {"wall clock stepped", 1, 0, step_wall_clock, 0, false},
    {"leader and Redis's data lost: grace", 1, 0, lose_leader_and_data, 3 * SECOND, true},
    {"state directories lost too: grace", 1, 0, lose_everything, 3 * SECOND, true},
};
