/* Picket beside the Redis recipe, etcd and ZooKeeper, taking turns on the same machine. */
#include <stdio.h>

#include "bench/bench.h"
#include "support/proxy.h"

/* The leanest fenced lock on Redis: a refused attempt writes nothing. */
#define RECIPE_ACQUIRE                                                                             \
    "if redis.call('set',KEYS[1],ARGV[1],'nx','px',ARGV[2]) then "                                 \
    "return redis.call('incr',KEYS[2]) end return 0"
#define RECIPE_RELEASE(also)                                                                       \
    "if redis.call('get',KEYS[1])~=ARGV[1] then return 0 end " also                                \
    "return redis.call('del',KEYS[1])"

#define JVM_WARM_UP (15 * SECOND)

static const struct shape {
    const char *name;
    size_t connections;
    size_t depth;
    bool one_lock;
    bool on_etcd;
    bool on_zookeeper;
} shapes[] = {
    {"1 client", 1, 1, .on_etcd = true, .on_zookeeper = true},
    {"64 clients", 64, 1, .on_etcd = true, .on_zookeeper = true},
    {"1,000 clients", 1000, 1, .on_etcd = true},
    {"64 on 1 connection", 1, 64, .on_etcd = true},
    {"8 x 128 in flight", 8, 128, .one_lock = false},
    {"64 on one lock", 64, 1, .one_lock = true, .on_etcd = true, .on_zookeeper = true},
};

struct setup {
    const char *title;
    struct test_redis *redis;
    bool waits_for_replica;
    duration distance; /* a round trip between any two hosts */
    struct etcd *etcd;
    struct child *zookeeper;
    int zookeeper_port;
};

struct target {
    pid_t servers[2];
    duration used_before;
    struct samples rate, p50, p99, fairness;
    struct samples cpu;   /* the servers' microseconds for each cycle */
    struct samples ratio; /* of Picket's rate to this one's, round by round */
};

static duration used_by(const struct target *target)
{
    return cpu_time(target->servers[0]) +
           (target->servers[1] != 0 ? cpu_time(target->servers[1]) : 0);
}

static void begin_turn(struct target *target)
{
    target->used_before = used_by(target);
}

static void end_turn(struct target *target, struct measure measure, double picket_rate)
{
    samples_add(&target->cpu, (double)(used_by(target) - target->used_before) / measure.cycles);
    samples_add(&target->rate, measure.rate);
    samples_add(&target->p50, measure.p50_ms);
    samples_add(&target->p99, measure.p99_ms);
    samples_add(&target->fairness, measure.fairness);
    samples_add(&target->ratio, picket_rate / measure.rate);
}

static void print_row(const char *shape, const char *name, const struct target *target)
{
    if (target->rate.count == 0)
        return;
    printf("%-18s %-10s %9.0f %6.0f%%", shape, name, samples_median(&target->rate),
           samples_spread(&target->rate));
    if (samples_median(&target->p50) > 0)
        printf(" %8.2f %8.2f", samples_median(&target->p50), samples_median(&target->p99));
    else
        printf("%18s", "");
    printf(" %9.2f %8.1f", samples_median(&target->fairness), samples_median(&target->cpu));
    if (shape[0] == '\0')
        printf(" %8.2fx", samples_median(&target->ratio));
    printf("\n");
}

static struct load picket_load(const struct picketd *daemon, const struct shape *shape)
{
    struct load load = plain_cycles(daemon, shape->connections, shape->depth);

    if (shape->one_lock) {
        load.steps[0] = "ACQUIRE hot ttl=30s wait=30s";
        load.steps[1] = "RELEASE hot " TOKEN_MARK;
    }
    return load;
}

static struct load recipe_load(struct test_redis *redis, const struct shape *shape, bool waits)
{
    const char *name = shape->one_lock ? "hot" : "job:#########";
    const char *acquiring = test_redis_text(redis, "SCRIPT LOAD %s", RECIPE_ACQUIRE);
    const char *releasing = test_redis_text(
        redis, "SCRIPT LOAD %s",
        shape->one_lock ? RECIPE_RELEASE("redis.call('publish','freed','') ") : RECIPE_RELEASE(""));

    return (struct load){
        .port = redis->port,
        .dialect = REDIS_RECIPE,
        .steps = {formatted("EVALSHA %s 2 %s counter ######### 30000", acquiring, name),
                  formatted("EVALSHA %s 1 %s #########", releasing, name)},
        .wake_channel = shape->one_lock ? "freed" : NULL,
        .waits_for_replica = waits,
        .connections = shape->connections,
        .depth = shape->depth,
        .time = settings.time};
}

static void compare_shape(const struct setup *setup, const struct picketd *daemon,
                          const struct shape *shape)
{
    struct load ours = picket_load(daemon, shape);
    struct load theirs = recipe_load(setup->redis, shape, setup->waits_for_replica);
    size_t callers = shape->connections * shape->depth;
    pid_t redis = child_pid(setup->redis->child);
    struct target picket = {.servers = {child_pid(daemon->child), redis}};
    struct target recipe = {.servers = {redis}}, etcd = {0}, zookeeper = {0};

    ours.distance = theirs.distance = setup->distance;
    for (int round = 0; round < settings.rounds; round++) {
        begin_turn(&picket);

        struct measure measure = run_load(&ours);

        end_turn(&picket, measure, measure.rate);
        begin_turn(&recipe);
        end_turn(&recipe, run_load(&theirs), measure.rate);
        if (setup->etcd != NULL && shape->on_etcd) {
            etcd.servers[0] = etcd_pid(setup->etcd);
            begin_turn(&etcd);
            end_turn(&etcd, etcd_run(setup->etcd, callers, shape->one_lock, settings.time),
                     measure.rate);
        }
        if (setup->zookeeper != NULL && shape->on_zookeeper) {
            zookeeper.servers[0] = child_pid(setup->zookeeper);
            begin_turn(&zookeeper);
            end_turn(&zookeeper,
                     zookeeper_run(setup->zookeeper_port, callers, shape->one_lock, settings.time),
                     measure.rate);
        }
    }
    print_row(shape->name, "Picket", &picket);
    print_row("", "recipe", &recipe);
    print_row("", "etcd", &etcd);
    print_row("", "ZooKeeper", &zookeeper);
}

static void compare(const struct setup *setup)
{
    const char *url = setup->redis->url;

    if (setup->distance > 0) {
        struct proxy *proxy = proxy_start(setup->redis->port);

        proxy_delay(proxy, PROXY_REQUESTS, setup->distance);
        url = formatted("redis://%s", proxy_address(proxy));
    }

    struct picketd *daemon = picketd_start(url, NULL);

    printf("\n%s\n%-29s %9s %7s %8s %8s %9s %8s %9s\n", setup->title, "", "cycles/s", "spread",
           "p50 ms", "p99 ms", "fairness", "CPU us", "Picket is");
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        compare_shape(setup, daemon, &shapes[i]);
}

void bench_synced(void)
{
    struct setup setup = {"Syncing every write", test_redis_start(TEST_REDIS_DURABLE),
                          .etcd = etcd_start(), .zookeeper_port = free_port()};

    setup.zookeeper = zookeeper_start(setup.zookeeper_port);
    if (setup.zookeeper != NULL)
        zookeeper_run(setup.zookeeper_port, 64, false, JVM_WARM_UP);

    /* It also opens the sessions. */
    if (setup.etcd != NULL)
        etcd_run(setup.etcd, 1000, false, settings.time);
    compare(&setup);
}

void bench_unsynced(void)
{
    compare(&(struct setup){.title = "No persistence", test_redis_start(NULL)});
}

void bench_distant(void)
{
    compare(&(struct setup){"Syncing every write, with a millisecond between the hosts",
                            test_redis_start(TEST_REDIS_DURABLE), .distance = MILLISECOND});
}

void bench_replicated(void)
{
    struct test_redis *primary = test_redis_start("repl-diskless-sync-delay 0\n");

    for (int i = 0; i < 2; i++) {
        test_redis_start(formatted("replicaof 127.0.0.1 %d\n", primary->port));
        AWAIT(strstr(test_redis_info(primary, formatted("slave%d", i)), "state=online") != NULL);
    }
    compare(&(struct setup){"Two replicas, waiting for one", primary, .waits_for_replica = true});
}
