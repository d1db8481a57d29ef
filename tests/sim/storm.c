#include "storm.h"

#include "actors.h"
#include "faults.h"
#include "operator.h"
#include "plots.h"

#define LONGEST_FAULT (8 * SECOND)
#define STEPS_MAX 5
#define KINDS_MAX 8

enum need {
    NEEDS_NOTHING,
    NEEDS_NETWORK,
    NEEDS_ONE_REDIS,
    NEEDS_STANDBY,
    NEEDS_REPLICAS,
    NEEDS_MAJORITY,
};

struct step {
    void (*inject)(void);
    duration longest_pause; /* before the next step */
};

/* One fault, or a sequence of several that belong together. */
struct kind {
    enum need need;
    struct step steps[STEPS_MAX + 1];
};

static struct {
    bool private_redis;
    void (*over)(void *context);
    const struct kind *kinds[KINDS_MAX];
    unsigned kind_count;
    unsigned remaining;
    const struct step *step; /* NULL between kinds */
    struct timer timer;
    bool lies_in_wait;
} storm;

static duration random_length(void)
{
    return one_in(2) ? random_scale(MILLISECOND, LONGEST_FAULT)
                     : random_between(SECOND, LONGEST_FAULT);
}

static duration long_length(void)
{
    return random_between(2 * SECOND, 3 * LONGEST_FAULT / 2);
}

static duration random_downtime(void)
{
    return one_in(6) ? FOREVER : random_length();
}

static host_set random_hosts(void)
{
    return (host_set)random_bits() & ALL_HOSTS;
}

static struct node *random_node(void)
{
    return one_in(2) ? named_primary() : node_at(random_below(node_count()));
}

static void hit_daemon(void (*fault)(struct daemon *, duration), duration length)
{
    fault(random_daemon(), length);
}

static void hit_node(void (*fault)(struct node *, duration), duration length)
{
    fault(random_node(), length);
}

static void isolate(struct daemon *daemon, duration length)
{
    fault_cut(1U << daemon->index, one_in(4) ? random_hosts() : ALL_HOSTS, length);
}

static void freeze(struct daemon *daemon, duration length)
{
    fault_freeze(daemon, length);
}

static void kill_daemon(void)
{
    hit_daemon(fault_kill, random_downtime());
}

static void stop_daemon(void)
{
    hit_daemon(fault_stop, random_downtime());
}

static void freeze_daemon(void)
{
    hit_daemon(freeze, random_length());
}

static void isolate_daemon(void)
{
    hit_daemon(isolate, random_length());
}

static void crash_host(void)
{
    hit_daemon(fault_crash_host, random_length());
}

static void lose_state_directory(void)
{
    hit_daemon(fault_lose_state, random_length());
}

static void start_from_copy(void)
{
    hit_daemon(fault_start_from_copy, random_scale(MILLISECOND, 2 * SECOND));
}

static void trouble_disk(void)
{
    void (*fault)(struct daemon *, duration) = one_in(2) ? fault_fail_disk : fault_slow_disk;

    hit_daemon(fault, random_length());
}

static void signal_again(void)
{
    for (unsigned i = 0; i < daemon_count(); i++)
        if (daemon_at(i)->stopping)
            fault_stop(daemon_at(i), random_length());
}

static void burst(void)
{
    if (one_in(4))
        actors_burst(likely_leader(), 400, 400 * MILLISECOND);
}

static void kill_every_daemon(void)
{
    for (unsigned i = 0; i < daemon_count(); i++)
        fault_kill(daemon_at(i), random_length());
}

static void stop_every_daemon(void)
{
    for (unsigned i = 0; i < daemon_count(); i++)
        fault_stop(daemon_at(i), random_between(SECOND, 4 * SECOND));
}

static void split_network(void)
{
    host_set side = random_hosts();
    host_set others = one_in(2) ? ~side : random_hosts();

    fault_cut(side, others, random_length());
}

static void kill_redis(void)
{
    hit_node(fault_kill_redis, random_length());
}

static void stop_redis(void)
{
    hit_node(fault_stop_redis, random_length());
}

static void slow_redis(void)
{
    hit_node(fault_slow_redis, random_length());
}

static void kill_primary(void)
{
    fault_kill_redis(named_primary(), random_length());
}

static void refuse_writes(void)
{
    fault_refuse_writes(named_primary(), random_length());
}

static void exhaust_memory(void)
{
    void (*fault)(struct node *, duration) = one_in(2) ? fault_fill_redis : fault_squeeze_redis;

    fault(named_primary(), random_length());
}

static void drop_connections(void)
{
    fault_drop_connections(random_node());
}

static void promote(void)
{
    fault_promote(one_in(2) ? best_replica() : random_replica());
}

static void flush(void)
{
    fault_evict(KEY_BOTH);
}

static void evict(void)
{
    fault_evict(one_in(2) ? KEY_COUNTER : KEY_STATE);
}

static void restore_in_place(void)
{
    fault_restore_in_place(random_backup());
}

static void restart_with_less(void)
{
    fault_restart_from(one_in(3) ? &empty_dataset : random_backup());
}

static void give_order(void)
{
    (one_in(2) ? operator_resume : operator_init)();
}

/* The steps of sequences */

static void lose_data(void)
{
    static void (*const ways[])(void) = {flush, evict, restore_in_place, restart_with_less,
                                         restart_with_less};

    if (best_replica() != NULL && one_in(2))
        promote();
    else
        ways[random_below(COUNT_OF(ways))]();
}

static void stall_leader(void)
{
    struct daemon *leader = likely_leader();
    duration length = random_between(SECOND, 6 * SECOND);

    (one_in(2) ? freeze : isolate)(leader, length);
}

static void lose_leader(void)
{
    static void (*const ways[])(struct daemon *, duration) = {fault_kill, fault_crash_host, freeze,
                                                              isolate};
    struct daemon *leader = likely_leader();
    duration length = long_length();

    ways[random_below(COUNT_OF(ways))](leader, length);
}

static struct daemon *random_standby(void)
{
    unsigned leader = likely_leader()->index;

    return daemon_at((leader + 1 + random_below(daemon_count() - 1)) % daemon_count());
}

static void trouble_wires(void)
{
    struct daemon *daemon = random_daemon();
    enum wire_trouble trouble = (enum wire_trouble)random_below(WIRE_TROUBLE_COUNT);

    fault_trouble_wires(daemon, trouble, random_length());
}

static void slow_wires(void)
{
    fault_trouble_wires(likely_leader(), WIRE_SLOW, random_between(SECOND, 4 * SECOND));
}

static void reset_wires(void)
{
    fault_reset_wires(daemon_at(random_below(daemon_count())));
}

static void lose_standby(void)
{
    static void (*const ways[])(struct daemon *, duration) = {fault_kill, fault_crash_host,
                                                              fault_stop, freeze};
    struct daemon *standby = random_standby();
    duration length = random_length();

    ways[random_below(COUNT_OF(ways))](standby, length);
}

/* A standby becomes a daemon that nobody has heard of, or comes back with another max_ttl. */
static void perhaps_replace_standby(void)
{
    struct daemon *standby = random_standby();

    if (standby->service == NULL || one_in(2))
        (one_in(2) ? fault_lose_state : fault_kill)(standby, MILLISECOND);
}

/* The standbys fall behind, and some replicas with them. */
static void strand_standbys(void)
{
    host_set leading = 1U << likely_leader()->index | 1U << node_host(named_primary());
    host_set stranded = (random_hosts() | ((1U << DAEMONS_MAX) - 1)) & ~leading;

    fault_cut(stranded, leading, one_in(2) ? long_length() : random_between(SECOND, 4 * SECOND));
}

/* The leader and the primary lose sight of the authority, and perhaps of everybody else. */
static void strand_leader(void)
{
    host_set side = random_hosts() & ~((1U << DAEMONS_MAX) - 1) & ~(1U << HOST_AUTHORITY);

    side &= random_hosts();
    side |= 1U << likely_leader()->index | 1U << node_host(named_primary());

    host_set others = one_in(2) ? ~side : 1U << HOST_AUTHORITY;

    fault_cut(side, others, long_length());
}

static void cut_from_primary(host_set hosts, duration length)
{
    host_set primary = 1U << node_host(named_primary());
    host_set spared = primary | 1U << likely_leader()->index | 1U << HOST_AUTHORITY;

    fault_cut(hosts & ~spared, primary, length);
}

static void strand_replicas(void)
{
    host_set stranded = random_hosts();

    cut_from_primary(stranded, random_between(70 * SECOND, 100 * SECOND));
}

static void strand_all_but_the_leader(void)
{
    cut_from_primary(ALL_HOSTS, random_between(10 * SECOND, 16 * SECOND));
}

static void restart_leader(void)
{
    struct daemon *leader = likely_leader();

    (one_in(4) ? fault_lose_state : fault_kill)(leader, 10 * MILLISECOND);
}

static void lose_everything(void)
{
    for (unsigned i = 0; i < daemon_count(); i++)
        (one_in(2) ? fault_lose_state : fault_kill)(daemon_at(i), 10 * MILLISECOND);
    flush();
}

/* They leave the roster, and so come back as strangers. */
static void stop_standbys(void)
{
    const struct daemon *leader = likely_leader();

    for (unsigned i = 0; i < daemon_count(); i++)
        if (daemon_at(i) != leader)
            fault_stop(daemon_at(i), long_length());
}

static const struct kind faults[] = {
    {NEEDS_NOTHING, {{kill_daemon, 0}}},
    {NEEDS_NOTHING, {{kill_every_daemon, 0}}},
    {NEEDS_NOTHING, {{stop_daemon, 0}}},
    {NEEDS_NOTHING, {{freeze_daemon, 0}}},
    {NEEDS_NOTHING, {{crash_host, 0}}},
    {NEEDS_NOTHING, {{lose_state_directory, 0}}},
    {NEEDS_NOTHING, {{fault_take_backup, 3 * SECOND}, {start_from_copy, 0}}},
    {NEEDS_ONE_REDIS, {{fault_move, 0}}},
    {NEEDS_NOTHING, {{trouble_disk, 0}}},
    {NEEDS_NOTHING, {{burst, 0}}},
    {NEEDS_NOTHING, {{exhaust_memory, 0}}},
    {NEEDS_NOTHING, {{fault_damage_log, 0}}},
    {NEEDS_NOTHING, {{fault_step_wall_clock, 0}}},
    {NEEDS_NETWORK, {{isolate_daemon, 0}}},
    {NEEDS_NETWORK, {{split_network, 0}}},
    {NEEDS_NOTHING, {{fault_trouble_driver, 0}}},
    {NEEDS_STANDBY, {{trouble_wires, 0}}},
    {NEEDS_STANDBY, {{reset_wires, 0}}},
    {NEEDS_STANDBY, {{lose_standby, 0}}},
    {NEEDS_NOTHING, {{kill_redis, 0}}},
    {NEEDS_NOTHING, {{stop_redis, 0}}},
    {NEEDS_NOTHING, {{slow_redis, 0}}},
    {NEEDS_NOTHING, {{refuse_writes, 0}}},
    {NEEDS_NOTHING, {{drop_connections, 0}}},
    {NEEDS_REPLICAS, {{promote, 0}}},
    {NEEDS_REPLICAS, {{kill_primary, 2 * SECOND}, {promote, 0}}},
    {NEEDS_NOTHING, {{flush, 0}}},
    {NEEDS_NOTHING, {{evict, 0}}},
    {NEEDS_NOTHING, {{restore_in_place, 0}}},
    {NEEDS_NOTHING, {{restart_with_less, 0}}},
    {NEEDS_NOTHING, {{give_order, 0}}},
};

static const struct kind sequences[] = {
    {NEEDS_STANDBY, {{slow_wires, SECOND}, {reset_wires, SECOND}, {reset_wires, 0}}},
    {NEEDS_STANDBY, {{trouble_wires, SECOND}, {lose_leader, 0}}},
    {NEEDS_NOTHING, {{kill_primary, SECOND}, {stop_daemon, 2 * SECOND}, {signal_again, 0}}},
    {NEEDS_NOTHING, {{fault_take_backup, 3 * SECOND}, {fault_revert_everything, 0}}},
    {NEEDS_NOTHING, {{lose_everything, 3 * SECOND}, {give_order, 0}}},
    {NEEDS_NOTHING, {{lose_everything, 5 * SECOND}, {lose_data, 0}}},
    {NEEDS_NOTHING, {{stop_every_daemon, SECOND}, {stop_redis, 0}}},
    {NEEDS_NOTHING, {{kill_every_daemon, MILLISECOND}, {lose_data, 0}}},
    {NEEDS_REPLICAS, {{kill_daemon, MILLISECOND}, {kill_primary, SECOND}, {promote, 0}}},
    {NEEDS_REPLICAS, {{strand_leader, SECOND}, {promote, 0}}},
    {NEEDS_STANDBY,
     {{perhaps_replace_standby, SECOND}, {lose_leader, MILLISECOND}, {lose_data, 0}}},
    {NEEDS_STANDBY, {{strand_standbys, 3 * SECOND}, {lose_leader, MILLISECOND}, {lose_data, 0}}},
    {NEEDS_STANDBY,
     {{perhaps_replace_standby, 100 * MILLISECOND},
      {stall_leader, 4 * SECOND},
      {lose_data, 100 * MILLISECOND},
      {lose_leader, 0}}},
    {NEEDS_STANDBY,
     {{stop_standbys, SECOND},
      {stall_leader, 0},
      {perhaps_replace_standby, 4 * SECOND},
      {lose_data, 50 * MILLISECOND},
      {lose_leader, 0}}},
    {NEEDS_MAJORITY,
     {{strand_all_but_the_leader, MILLISECOND},
      {restart_leader, MILLISECOND},
      {restart_with_less, 15 * SECOND},
      {lose_leader, MILLISECOND},
      {promote, 0}}},
};

/* Rare, since it takes minutes: long enough for nodes to be dropped from the record. */
static const struct kind slow_sequences[] = {
    {NEEDS_REPLICAS, {{strand_replicas, 100 * SECOND}, {lose_leader, MILLISECOND}, {lose_data, 0}}},
};

static bool is_met(enum need need)
{
    switch (need) {
    case NEEDS_NETWORK:
        return !storm.private_redis;
    case NEEDS_ONE_REDIS:
        return !storm.private_redis && node_count() == 1;
    case NEEDS_STANDBY:
        return daemon_count() > 1;
    case NEEDS_REPLICAS:
        return node_count() > 1;
    case NEEDS_MAJORITY:
        return node_count() > 2;
    default:
        return true;
    }
}

static void choose_kinds(const struct kind *kinds, size_t kind_count, unsigned wanted)
{
    while (wanted > 0) {
        const struct kind *kind = &kinds[random_below(kind_count)];

        if (is_met(kind->need)) {
            storm.kinds[storm.kind_count++] = kind;
            wanted--;
        }
    }
}

static void plan_next_kind(void)
{
    duration pause = one_in(3) ? random_scale(1, 300 * MILLISECOND) : random_between(0, 3 * SECOND);

    storm.step = NULL;
    storm.remaining--;
    storm.lies_in_wait = storm.remaining > 0 && one_in(3);
    timer_set(&storm.timer, run.now + pause);
}

static void take_step(void *context)
{
    if (storm.remaining == 0 && plot_is_over() && faults_have_passed()) {
        storm.over(context);
        return;
    }
    if (storm.remaining == 0) {
        timer_set(&storm.timer, run.now + 100 * MILLISECOND);
        return;
    }
    if (storm.step == NULL)
        storm.step = storm.kinds[random_below(storm.kind_count)]->steps;

    const struct step *step = storm.step++;

    storm.lies_in_wait = false;
    count(TALLY_FAULTS);
    step->inject();
    if (storm.step->inject != NULL)
        timer_set(&storm.timer, run.now + random_between(0, step->longest_pause));
    else
        plan_next_kind();
}

void storm_notice_write(const struct daemon *daemon, const struct store_call *call)
{
    bool is_delicate =
        daemon_state(daemon) != STORE_SERVING || call->wipe || call->delete_count > 0;

    plot_notice_write();
    if (!storm.lies_in_wait || !(is_delicate && one_in(3)))
        return;
    storm.lies_in_wait = false;
    timer_set(&storm.timer, run.now + random_between(0, 6 * network_delay()));
}

void storm_begin(enum storm_force force, bool private_redis, void (*over)(void *context))
{
    memset(&storm, 0, sizeof storm);
    if (force == STORM_NONE)
        return;
    storm.private_redis = private_redis;
    storm.over = over;

    /* A few kinds at a time meet each other, and themselves, more often than all at once do. */
    if (force != STORM_FULL) {
        choose_kinds(faults, COUNT_OF(faults), 3);
        storm.remaining = force == STORM_LIGHT ? 1 + random_below(5) : 0;
    } else if (is_met(NEEDS_MAJORITY) && one_in(100)) {
        choose_kinds(slow_sequences, COUNT_OF(slow_sequences), 1);
        storm.remaining = 1;
    } else if (one_in(2)) {
        choose_kinds(sequences, COUNT_OF(sequences), 2);
        choose_kinds(faults, COUNT_OF(faults), random_below(3));
        storm.remaining = 1 + random_below(4);
    } else {
        choose_kinds(faults, COUNT_OF(faults), 2 + random_below(KINDS_MAX - 2));
        choose_kinds(sequences, COUNT_OF(sequences), random_below(2));
        storm.remaining = (unsigned)random_scale(2, 20) - 1;
    }
    timer_init(&storm.timer, take_step, NULL);
    timer_set(&storm.timer, random_between(one_in(8) ? 0 : 2 * SECOND, 4 * SECOND));
}
