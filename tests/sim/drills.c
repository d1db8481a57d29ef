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

    if (one_in(2))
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
    fault_restore_in_place();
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

static duration step_wall_clock(void)
{
    fault_step_wall_clock();
    return 0;
}

const struct drill drills[DRILL_COUNT] = {
    {"leader stopped", 2, 1, stop_leader, MILLISECONDS(200)},
    {"leader killed", 2, 1, kill_leader, MILLISECONDS(1300)},
    {"leader frozen", 2, 1, freeze_leader, MILLISECONDS(1300)},
    {"leader cut off", 2, 1, cut_off_leader, MILLISECONDS(1300)},
    {"leader killed and restarted", 1, 0, restart_leader, MILLISECONDS(100)},
    {"Redis unreachable or full", 1, 1, make_redis_unusable, MILLISECONDS(1500)},
    {"Redis flushed, or a key evicted", 1, 0, lose_keys, MILLISECONDS(1500)},
    {"Redis's keys restored", 1, 0, restore_keys, MILLISECONDS(1500)},
    {"Redis killed and restarted", 1, 0, restart_redis, MILLISECONDS(1500)},
    {"Redis restarted empty or from a backup", 1, 0, restart_redis_with_less, MILLISECONDS(1500)},
    {"primary killed, any replica promoted", 1, 2, lose_primary, MILLISECONDS(1500)},
    {"any replica promoted over a live primary", 1, 2, fail_over, MILLISECONDS(1500)},
    {"leader and primary killed together", 2, 3, lose_leader_and_primary, MILLISECONDS(1500)},
    {"wall clock stepped", 1, 0, step_wall_clock, 0},
};
