#include "world.h"

#include <inttypes.h>

#include "actors.h"
#include "auditor.h"
#include "checks.h"
#include "connections.h"
#include "excuses.h"
#include "faults.h"
#include "followers.h"
#include "nesters.h"
#include "operator.h"
#include "storm.h"
#include "tenant.h"
#include "truth.h"
#include "wires.h"
#include "witnesses.h"

#define LOOK_INTERVAL (100 * MILLISECOND)

/* What Redis may hold once every lease has ended. */
#define IDLE_BYTES 8192

/* Long enough for a job that renews every sixth of it to outlast the start of a grace period. */
#define JOB_TTL LONGEST_TTL

/* After the last fault: late calls, a takeover and a proof, then the longest grace period. */
#define SERVICE_LIMIT (25 * SECOND)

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
    const struct plot *plot;
    bool is_stormy;
    true_time drill_began;
    true_time calm_since;
    true_time grace_allowed_until;
    duration recovery;
} world;

static bool table_is_empty(void)
{
    for (host i = 0; i < daemon_count(); i++)
        if (daemon_state(daemon_at(i)) == STORE_SERVING)
            return service_population(daemon_at(i)->service) == 0;
    return false;
}

static void watch_wind_down(void *context)
{
    if (actors_finished() && nesters_finished() && table_is_empty() &&
        named_primary()->data->bytes < IDLE_BYTES)
        run_stop();
    else if (run.now - world.calm_since < WIND_DOWN_LIMIT)
        after(LOOK_INTERVAL, watch_wind_down, context);
    else if (!actors_finished() || !nesters_finished())
        violation("G4", "a client never got its lock");
    else if (!table_is_empty())
        violation("G3", "some leases never end");
    else
        violation("log", "%" PRIu64 " bytes are left in Redis", named_primary()->data->bytes);
}

static void await_service(void *context)
{
    if (truth_last_service() > world.calm_since + SECOND) {
        TRACE("service is back; each client takes one last lock");
        actors_wind_down();
        nesters_wind_down();
        auditor_finish();
        followers_finish();
        tenant_finish();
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

static duration grace_of_drill(void)
{
    return world.drill->costs_grace ? JOB_TTL + 2 * daemons_switchover_time() : 0;
}

static void judge_drill(void *context)
{
    const struct drill *drill = world.drill;
    bool interrupted = truth_last_start() >= world.drill_began;

    world.recovery = time_max(truth_last_start() - world.calm_since - grace_of_drill(), 0);
    if (drill->limit == 0
            ? interrupted
            : world.recovery > drill->limit || run.now - truth_last_service() > 300 * MILLISECOND)
        violation("fault table", "%s: service was not back in time", drill->name);
    if (drill->costs_grace && !actors_job_survives())
        violation("fault table", "%s: the job lost its lock", drill->name);
    world.grace_allowed_until = drill->costs_grace ? run.now : world.grace_allowed_until;
    calm_down(context);
}

static void begin_drill(void *context)
{
    world.drill_began = run.now;
    world.calm_since = run.now + world.drill->inject();
    count(TALLY_FAULTS);
    after(world.calm_since - run.now + grace_of_drill() +
              time_max(world.drill->limit, 1500 * MILLISECOND) + 400 * MILLISECOND,
          judge_drill, context);
}

static void prepare_drill(void *context)
{
    if (world.drill < drills + TAKEOVER_DRILL_COUNT) {
        checks_expect_takeover(likely_leader());
        witnesses_begin();
    }
    after(WITNESSES_LEAD_TIME, begin_drill, context);
}

/* A run without a storm waits for the first start to be over. */
static void await_first_service(void *context)
{
    if (truth_last_service() < 0) {
        if (run.now > SERVICE_LIMIT)
            violation("liveness", "the first start never ended");
        after(LOOK_INTERVAL, await_first_service, context);
        return;
    }
    world.grace_allowed_until = run.now;
    if (world.drill != NULL)
        after(random_between(1500 * MILLISECOND, 3 * SECOND), prepare_drill, context);
    else
        after(4 * SECOND, calm_down, context);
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
    unsigned most = NODES_MAX;

    if (world.plot != NULL) {
        least = world.plot->least_nodes;
        most = world.plot->most_nodes;
    }
    for (;;) {
        const struct layout *layout = &layouts[random_below(COUNT_OF(layouts))];
        unsigned nodes = layout->private_redis ? 0 : layout->nodes;

        if (nodes >= least && nodes <= most)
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

static bool has_job(void)
{
    return world.drill != NULL && world.drill->costs_grace;
}

static struct daemon_setup choose_daemons(const struct layout *layout)
{
    unsigned least = world.drill != NULL ? world.drill->least_daemons : 1;
    struct daemon_setup setup = {
        .count = 1, .private_redis = layout->private_redis, .replica_acks = REPLICA_ACKS_AUTO};

    if (!layout->private_redis)
        setup.count = one_in(5) ? least : 2 + random_below(DAEMONS_MAX - 1);
    if (!layout->private_redis && world.plot != NULL)
        setup.count = (unsigned)random_between(world.plot->least_daemons, world.plot->most_daemons);
    if (!layout->private_redis)
        setup.switchover_time = one_in(4) && !has_job() ? 3 * SECOND : SECOND;
    if (setup.switchover_time > SECOND && world.drill == NULL && one_in(4))
        setup.switchover_time += 2 * SECOND; /* for which a host name may be cached */
    setup.local = layout->nodes == 1 && !has_job() && one_in(4);
    setup.has_users = one_in(6);
    setup.drift = world.drill == NULL && one_in(4) ? random_scale(10, 10000) : 0;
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
    duration max_ttl = has_job() ? JOB_TTL : random_max_ttl();
    duration skew = has_job() || one_in(2) ? 0 : random_scale(MILLISECOND, 100 * SECOND);

    for (unsigned i = 0; i < daemon_count(); i++) {
        struct daemon *daemon = daemon_at(i);
        bool is_late = i > 0 && world.is_stormy && world.plot == NULL && one_in(4);

        daemon->max_ttl = varies_max_ttl ? random_max_ttl() : max_ttl;
        daemon_step_wall_clock(daemon, random_between(-skew, skew));
        after(random_between(0, is_late ? 12 * SECOND : 300 * MILLISECOND), start_if_idle, daemon);
    }
}

static void launch_clients(bool calm)
{
    struct workload workload = {.actors = 2 + random_below(4)};

    workload.names = 1 + random_below(4);
    workload.pace = random_between(200 * MILLISECOND, SECOND);
    workload.opposite_orders = one_in(calm ? 2 : 10);
    workload.revocations = one_in(4);
    workload.job = has_job() || one_in(4);
    workload.hoard = one_in(400) ? 1500 : 0;
    if (workload.opposite_orders)
        workload.names = 2 + random_below(3);
    else
        workload.clinginess = random_below(5);
    workload.diligence = workload.opposite_orders ? 0 : random_below(5);
    if (calm || one_in(10))
        workload.pace /= 5;
    workload.reserves = one_in(3);
    actors_begin(&workload);
    auditor_begin(world.plot != NULL || one_in(3), workload.reserves);
    followers_begin(one_in(4) ? 1 + random_below(2) : 0, workload.names + 1);
    nesters_begin(one_in(4) ? 2 + random_below(NESTERS_MAX - 1) : 0);
    tenant_begin(daemons_have_users());
}

static enum storm_force choose_force(void)
{
    if (world.plot != NULL)
        return one_in(2) ? STORM_STILL : STORM_LIGHT;
    return world.is_stormy ? STORM_FULL : STORM_NONE;
}

static void build(const struct plot *plot)
{
    unsigned roll = random_below(100);
    bool calm = plot == NULL && roll < 3;

    memset(&world, 0, sizeof world);
    if (plot != NULL || roll >= 70)
        world.plot = plot != NULL ? plot : plot_random();
    else if (!calm && roll < 15)
        world.drill = &drills[random_below(DRILL_COUNT)];
    else if (!calm && roll < 21)
        world.drill = &drills[random_below(TAKEOVER_DRILL_COUNT)];

    const struct layout *layout = choose_topology();
    struct redis_setup redis = choose_redis(layout);
    struct daemon_setup daemons = choose_daemons(layout);
    struct authority_setup authority = {layout->private_redis, world.drill != NULL,
                                        time_max(daemons.switchover_time - 3 * SECOND, 0)};
    duration latency = random_scale(50, world.drill != NULL ? MILLISECOND : 20 * MILLISECOND);
    struct fault_setup faults = {
        .private_redis = layout->private_redis,
        .syncs_every_write = redis.persistence == PERSIST_EVERY_WRITE && redis.shows_config,
        .least_max_ttl =
            world.drill != NULL || (world.plot != NULL && !one_in(4)) ? DRILL_MAX_TTL : 0,
    };

    TRACE("%u daemons and %s, which %s; latency %.6f s", daemons.count, layout->name,
          persistence_names[redis.persistence], SECONDS(latency));
    if (world.plot != NULL)
        TRACE("the plot is %s", world.plot->name);
    faults.varies_max_ttl = !has_job() && one_in(3);
    world.is_stormy = !calm && world.drill == NULL;
    truth_begin();
    excuses_begin();
    checks_begin();
    history_begin();
    connections_begin();
    network_begin(latency);
    wires_begin();
    daemons_begin(&daemons);
    nodes_begin(&redis);
    authority_begin(&authority);
    faults_begin(&faults);
    launch_daemons(faults.varies_max_ttl);
    launch_clients(calm);
    plot_begin(world.plot);
    storm_begin(choose_force(), layout->private_redis, calm_down);
    if (!world.is_stormy || !one_in(20))
        operator_attend_first_start();
    if (!world.is_stormy)
        await_first_service(NULL);
    if (redis.persistence == PERSIST_SNAPSHOTS)
        take_snapshot(NULL);
}

struct result simulate(uint64_t seed, const struct plot *plot, enum trace_level level, FILE *trace)
{
    run_begin(seed, level, trace);
    build(plot);
    run_timers();
    if (!world.is_stormy && truth_last_grace() > world.grace_allowed_until)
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
