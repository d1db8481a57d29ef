#include "world.h"

#include "actors.h"
#include "connections.h"
#include "faults.h"
#include "storm.h"
#include "truth.h"

#define LOOK_INTERVAL (100 * MILLISECOND)

/* The fields of the state hash that are not leases. */
#define HEAD_FIELDS 4

/* After the last fault: late calls, a takeover and a proof, then the longest grace period. */
#define SERVICE_LIMIT (20 * SECOND)

/* For each actor's last lock, and then for the abandoned leases to end. */
#define WIND_DOWN_LIMIT (150 * SECOND)

static const struct layout {
    const char *name;
    unsigned nodes;
    bool private_redis;
} layouts[] = {
    {"a private Redis", 1, true},    {"a single Redis", 1, false},
    {"one Redis replica", 2, false}, {"one Redis replica", 2, false},
    {"three Redis nodes", 3, false}, {"three Redis nodes", 3, false},
    {"five Redis nodes", 5, false},
};

static const char *const persistence_names[] = {
    [PERSIST_NOTHING] = "saves nothing",
    [PERSIST_SNAPSHOTS] = "saves snapshots",
    [PERSIST_EVERY_SECOND] = "syncs every second",
    [PERSIST_EVERY_WRITE] = "syncs every write",
};

static struct {
    const struct drill *drill;
    bool is_stormy;
    true_time drill_began;
    true_time calm_since;
    duration recovery;
} world;

static void watch_wind_down(void *context)
{
    bool is_empty = named_primary()->data->field_count == HEAD_FIELDS;

    if (actors_finished() && is_empty)
        run_stop();
    else if (run.now - world.calm_since < WIND_DOWN_LIMIT)
        after(LOOK_INTERVAL, watch_wind_down, context);
    else if (actors_finished())
        violation("G3", "leases are left in Redis");
    else
        violation("G4", "a client never got its lock");
}

static void await_service(void *context)
{
    if (truth_last_service() > world.calm_since + SECOND) {
        TRACE("service is back; each client takes one last lock");
        actors_wind_down();
        watch_wind_down(context);
    } else if (run.now - world.calm_since < SERVICE_LIMIT) {
        after(LOOK_INTERVAL, await_service, context);
    } else {
        violation("liveness", "service did not return after the last fault");
    }
}

static void calm_down(void *context)
{
    bool any_running = false;

    for (unsigned i = 0; i < daemon_count(); i++)
        any_running |= daemon_at(i)->service != NULL;
    if (!any_running)
        daemon_start(daemon_at(random_below(daemon_count())));
    for (unsigned i = 0; i < daemon_count(); i++) {
        if (daemon_at(i)->stopping) {
            after(LOOK_INTERVAL, calm_down, context);
            return;
        }
    }
    TRACE("the faults are over");
    world.calm_since = run.now;
    await_service(context);
}

static void judge_drill(void *context)
{
    bool interrupted = truth_last_start() >= world.drill_began;

    world.recovery = time_max(truth_last_start() - world.calm_since, 0);
    if (world.drill->limit == 0 ? interrupted
                                : world.recovery > world.drill->limit ||
                                      run.now - truth_last_service() > 300 * MILLISECOND)
        violation("fault table", "%s: service was not back in time", world.drill->name);
    calm_down(context);
}

static void begin_drill(void *context)
{
    world.drill_began = run.now;
    world.calm_since = run.now + world.drill->inject();
    count(TALLY_FAULTS);
    after(world.calm_since - run.now + 1900 * MILLISECOND, judge_drill, context);
}

static void take_snapshot(void *context)
{
    struct node *node = node_at(random_below(node_count()));

    if (node->up)
        node_snapshot(node);
    after(random_between(0, 2 * SECOND), take_snapshot, context);
}

static const struct layout *choose_topology(void)
{
    unsigned least = world.drill != NULL ? world.drill->least_nodes : 0;

    for (;;) {
        const struct layout *layout = &layouts[random_below(COUNT_OF(layouts))];

        if ((layout->private_redis ? 0 : layout->nodes) >= least)
            return layout;
    }
}

static struct redis_setup choose_redis(const struct layout *layout)
{
    struct redis_setup setup = {.node_count = layout->nodes, .changed = daemons_nudge};

    setup.persistence = (enum persistence)random_below(COUNT_OF(persistence_names));
    setup.shows_config = !one_in(4);
    setup.reconfiguration = world.drill != NULL || one_in(2) ? 100 * MILLISECOND : 8 * SECOND;
    if (layout->private_redis) {
        setup.persistence = PERSIST_EVERY_WRITE;
        setup.shows_config = true;
    }
    return setup;
}

static struct daemon_setup choose_daemons(const struct layout *layout)
{
    unsigned least = world.drill != NULL ? world.drill->least_daemons : 1;
    struct daemon_setup setup = {1, layout->private_redis, REPLICA_ACKS_AUTO};

    if (!layout->private_redis)
        setup.count = one_in(5) ? least : 2 + random_below(DAEMONS_MAX - 1);
    if (world.drill == NULL && one_in(10))
        setup.replica_acks = (int)random_below(layout->nodes);
    return setup;
}

static void start_if_idle(void *context)
{
    struct daemon *daemon = context;

    if (daemon->service == NULL)
        daemon_start(daemon);
}

static void launch_daemons(bool varies_max_ttl)
{
    duration max_ttl = random_max_ttl();
    duration skew = one_in(2) ? 0 : random_scale(MILLISECOND, 100 * SECOND);

    for (unsigned i = 0; i < daemon_count(); i++) {
        struct daemon *daemon = daemon_at(i);
        bool is_late = i > 0 && world.is_stormy && one_in(4);

        daemon->max_ttl = varies_max_ttl ? random_max_ttl() : max_ttl;
        daemon->wall_offset = random_between(-skew, skew);
        after(random_between(0, is_late ? 12 * SECOND : 300 * MILLISECOND), start_if_idle, daemon);
    }
}

static void launch_actors(bool calm)
{
    struct workload workload = {.actors = 2 + random_below(4)};

    workload.names = 1 + random_below(4);
    workload.pace = random_between(200 * MILLISECOND, SECOND);
    workload.opposite_orders = one_in(calm ? 2 : 10);
    workload.revocations = one_in(4);
    workload.hoard = one_in(400) ? 1500 : 0;
    if (workload.opposite_orders)
        workload.names = 2 + random_below(3);
    else
        workload.clinginess = random_below(5);
    if (calm || one_in(10))
        workload.pace /= 5;
    actors_begin(&workload);
}

static void build(void)
{
    unsigned roll = random_below(100);
    bool calm = roll < 3;

    memset(&world, 0, sizeof world);
    if (!calm && roll < 15)
        world.drill = &drills[random_below(DRILL_COUNT)];

    const struct layout *layout = choose_topology();
    struct redis_setup redis = choose_redis(layout);
    struct daemon_setup daemons = choose_daemons(layout);
    duration latency = random_scale(50, world.drill != NULL ? MILLISECOND : 20 * MILLISECOND);
    struct fault_setup faults = {
        .private_redis = layout->private_redis,
        .syncs_every_write = redis.persistence == PERSIST_EVERY_WRITE && redis.shows_config,
    };

    TRACE("%u daemons and %s, which %s; latency %.6f s", daemons.count, layout->name,
          persistence_names[redis.persistence], SECONDS(latency));
    faults.varies_max_ttl = one_in(3);
    world.is_stormy = !calm && world.drill == NULL;
    if (calm)
        after(5 * SECOND, calm_down, NULL);
    else if (world.drill != NULL)
        after(random_between(3 * SECOND, 4 * SECOND), begin_drill, NULL);
    truth_begin();
    history_begin();
    connections_begin();
    network_begin(latency);
    daemons_begin(&daemons);
    nodes_begin(&redis);
    launch_daemons(faults.varies_max_ttl);
    launch_actors(calm);
    faults_begin(&faults);
    storm_begin(world.is_stormy, layout->private_redis, calm_down);
    if (redis.persistence == PERSIST_SNAPSHOTS)
        take_snapshot(NULL);
}

struct result simulate(uint64_t seed, enum trace_level level, FILE *trace)
{
    run_begin(seed, level, trace);
    build();
    run_timers();
    if (!world.is_stormy && truth_last_grace() >= 0)
        violation("fault table", "%s: there was a grace period",
                  world.drill != NULL ? world.drill->name : "no fault");
    run.trace_level = TRACE_NOTHING;
    daemons_end();
    run_end();

    struct result result = {run.broken_rule, run.failure,    run.now,
                            world.drill,     world.recovery, {0}};

    memcpy(result.tallies, run.tallies, sizeof result.tallies);
    return result;
}
