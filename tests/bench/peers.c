/* Picket beside the Redis recipe and ZooKeeper, taking turns on the same machine. */
#include <stdio.h>

#include "bench/bench.h"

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
    bool on_zookeeper;
} shapes[] = {
    {"1 client", 1, 1, false, true},          {"64 clients", 64, 1, false, true},
    {"1,000 clients", 1000, 1, false, false}, {"8 x 128 in flight", 8, 128, false, false},
    {"64 on one lock", 64, 1, true, true},
};

struct results {
    struct samples rate, p50, p99, fairness;
    struct samples ratio; /* of Picket's rate to this one's, round by round */
};

static void record(struct results *results, struct measure measure, double picket_rate)
{
    samples_add(&results->rate, measure.rate);
    samples_add(&results->p50, measure.p50_ms);
    samples_add(&results->p99, measure.p99_ms);
    samples_add(&results->fairness, measure.fairness);
    samples_add(&results->ratio, picket_rate / measure.rate);
}

static void print_row(const char *shape, const char *target, const struct results *results)
{
    printf("%-18s %-10s %9.0f %6.0f%% %8.2f %8.2f %9.2f", shape, target,
           samples_median(&results->rate), samples_spread(&results->rate),
           samples_median(&results->p50), samples_median(&results->p99),
           samples_median(&results->fairness));
    if (shape[0] == '\0')
        printf(" %8.2fx", samples_median(&results->ratio));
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

static void compare(const char *title, struct test_redis *redis, bool waits, int zookeeper_port)
{
    struct picketd *daemon = picketd_start(redis->url, NULL);

    printf("\n%s\n%-29s %9s %7s %8s %8s %9s %9s\n", title, "", "cycles/s", "spread", "p50 ms",
           "p99 ms", "fairness", "Picket is");
    for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
        struct load ours = picket_load(daemon, shape);
        struct load theirs = recipe_load(redis, shape, waits);
        struct results picket = {0}, recipe = {0}, zookeeper = {0};

        for (int round = 0; round < settings.rounds; round++) {
            struct measure measure = run_load(&ours);

            record(&picket, measure, measure.rate);
            record(&recipe, run_load(&theirs), measure.rate);
            if (zookeeper_port != 0 && shape->on_zookeeper)
                record(&zookeeper,
                       zookeeper_run(zookeeper_port, shape->connections, shape->one_lock,
                                     settings.time),
                       measure.rate);
        }
        print_row(shape->name, "Picket", &picket);
        print_row("", "recipe", &recipe);
        if (zookeeper.rate.count > 0)
            print_row("", "ZooKeeper", &zookeeper);
    }
}

void bench_synced(void)
{
    int zookeeper_port = zookeeper_start();

    if (zookeeper_port != 0)
        zookeeper_run(zookeeper_port, 64, false, JVM_WARM_UP);
    compare("Syncing every write", test_redis_start(TEST_REDIS_DURABLE), false, zookeeper_port);
}

void bench_unsynced(void)
{
    compare("No persistence", test_redis_start(NULL), false, 0);
}

void bench_replicated(void)
{
    struct test_redis *primary = test_redis_start("repl-diskless-sync-delay 0\n");

    for (int i = 0; i < 2; i++) {
        test_redis_start(formatted("replicaof 127.0.0.1 %d\n", primary->port));
        AWAIT(strstr(test_redis_info(primary, formatted("slave%d", i)), "state=online") != NULL);
    }
    compare("Two replicas, waiting for one", primary, true, 0);
}
