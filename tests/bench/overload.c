/* What a bystander suffers while others overload the daemon. Each row has servers of its own. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "bench/bench.h"
#include "support/bystander.h"
#include "support/crowd.h"
#include "support/fleet.h"

#define CAP ((size_t)512 << 20)
#define FLOOD_TIME (3 * SECOND)
#define FILL_TIME (3 * MINUTE)
#define WAITS_EACH 10000
#define BATCH 500
#define ROUND_TRIP (50 * MILLISECOND)

/* For all of a crowd's connections together, which is about 170 MB in the kernel. */
#define UNANSWERED_MAX 5000000

struct scene {
    size_t scale;
    size_t cap;
    struct picketd *daemon;
    struct picketd *entrance; /* where the clients connect */
    bool has_private_redis;
    struct bystander *bystander;
};

static struct picketd *launch_capped(struct scene *scene, const char *redis_url)
{
    struct picketd *daemon = picketd_new(
        redis_url, "lease: {max_ttl: 1h}\n"
                   "limits: {leases: 100000000, waiters: 100000000, connections: 30000}\n");

    daemon->process =
        (struct child_options){.prepare = limit_address_space, .context = &scene->cap};
    picketd_launch(daemon);
    return daemon;
}

static void begin(struct scene *scene, const char *redis_url, bool through_standby)
{
    scene->has_private_redis = redis_url == NULL;
    scene->daemon = scene->entrance = launch_capped(scene, redis_url);
    picketd_await(scene->daemon, "serving");
    if (through_standby)
        await_linked(scene->entrance = launch_capped(scene, redis_url));
    scene->bystander = bystander_start(scene->entrance, "3s");
}

static double peak_megabytes(pid_t pid)
{
    const char *line = strstr(read_whole_file(formatted("/proc/%d/status", pid)), "VmHWM:");

    return line != NULL ? strtod(line + strlen("VmHWM:"), NULL) / 1024 : 0;
}

static void report(struct scene *scene, const char *what)
{
    double peak = peak_megabytes(child_pid(scene->daemon->child)) +
                  (scene->has_private_redis ? peak_megabytes(picketd_redis_pid(scene->daemon)) : 0);
    bool is_alive = bystander_finish(scene->bystander);

    printf("%-52s %6.0f ms  %-5s %5.0f of %zu MB\n", what,
           in_milliseconds(bystander_take_worst(scene->bystander)), is_alive ? "alive" : "DEAD",
           peak, scene->cap >> 20);
    picketd_kill_with_redis(scene->daemon);
    if (scene->entrance != scene->daemon)
        picketd_kill(scene->entrance);
}

static size_t at_most(size_t wanted, size_t possible)
{
    return wanted < possible ? wanted : possible;
}

static const char *connections(size_t wanted)
{
    size_t count = at_most(wanted, crowd_capacity());

    return formatted(count < wanted ? "%zu*" : "%zu", count);
}

/* Returns what to say of connections that the daemon closed. */
static const char *flood(struct scene *scene, struct crowd_options options)
{
    options.port = scene->entrance->port;
    options.connections = at_most(options.connections, crowd_capacity());

    struct crowd *crowd = crowd_start(&options);

    fixture_sleep(FLOOD_TIME);
    crowd_leave(crowd);
    AWAIT(picketd_stat(scene->entrance, "clients") < 10);
    return crowd_count(crowd).closed > 0 ? formatted("; %zu closed", crowd_count(crowd).closed)
                                         : "";
}

static void largest_leases(struct scene *scene)
{
    begin(scene, NULL, false);

    struct crowd *crowd =
        CROWD_START(scene->daemon->port, 8 * scene->scale, largest_acquire("ttl=1h"));

    AWAIT(crowd_count(crowd).limited > 10000);
    crowd_leave(crowd);
    report(scene, formatted("largest leases from %zu connections; %zu fit", 8 * scene->scale,
                            crowd_count(crowd).granted));
}

static void pipeline(struct scene *scene, size_t count, const char *where)
{
    count *= scene->scale;

    const char *closed =
        flood(scene, (struct crowd_options){.connections = count,
                                            .request = "ACQUIRE ######## ttl=1s",
                                            .depth = at_most(2000, UNANSWERED_MAX / count)});

    report(scene, formatted("%s pipelining%s%s", connections(count), where, closed));
}

static void pipelining(struct scene *scene)
{
    begin(scene, NULL, false);
    pipeline(scene, 2500, "");
}

static void pipelining_through_standby(struct scene *scene)
{
    begin(scene, test_redis_start(NULL)->url, true);
    pipeline(scene, 2500, ", on a standby");
}

static void pipelining_far_from_redis(struct scene *scene)
{
    struct proxy *proxy = proxy_start(test_redis_start(NULL)->port);

    begin(scene, formatted("redis://%s", proxy_address(proxy)), false);
    proxy_delay(proxy, PROXY_BOTH, ROUND_TRIP / 2);
    pipeline(scene, 200, ", Redis 50 ms away");
}

static void never_reading(struct scene *scene)
{
    size_t count = 10000 * scene->scale;

    begin(scene, NULL, false);

    const char *closed =
        flood(scene, (struct crowd_options){
                         .connections = count, .request = "HELP", .each = 2000, .deaf = true});

    report(scene, formatted("%s never reading%s", connections(count), closed));
}

/* What ends must first fit, so the cap grows with it, and Redis is elsewhere. */
static void begin_for_ending(struct scene *scene)
{
    scene->cap *= scene->scale;
    begin(scene, test_redis_start(NULL)->url, false);
}

static struct crowd *take_leases(struct scene *scene, const char *request)
{
    size_t count = settings.leases * scene->scale;
    struct crowd *crowd = CROWD_START(scene->daemon->port, 1, request, count);

    AWAIT_WITHIN(FILL_TIME, crowd_count(crowd).answered == count);
    bystander_take_worst(scene->bystander);
    return crowd;
}

static void await_only_the_bystander(struct scene *scene)
{
    AWAIT_WITHIN(FILL_TIME, picketd_stat(scene->daemon, "leases") == 2);
}

static void revoked_readers(struct scene *scene)
{
    begin_for_ending(scene);

    struct crowd *crowd = take_leases(scene, "ACQUIRE book shared=yes ttl=1h");

    say(picketd_connect(scene->daemon), "REVOKE book now=yes");
    await_only_the_bystander(scene);
    report(scene, formatted("REVOKE of %zu readers", crowd_count(crowd).granted));
}

static void kept_leases(struct scene *scene)
{
    begin_for_ending(scene);

    struct crowd *crowd = take_leases(scene, "ACQUIRE ###### ttl=1s keep=1h");

    crowd_leave(crowd);
    await_only_the_bystander(scene);
    report(scene, formatted("a disconnect with %zu kept leases", crowd_count(crowd).granted));
}

static void leaving_waiters(struct scene *scene)
{
    size_t count = settings.leases / 5 * scene->scale;

    begin_for_ending(scene);
    acquire(picketd_connect(scene->daemon), "n0 ttl=1h");

    struct crowd *crowd =
        CROWD_START(scene->daemon->port, count / WAITS_EACH,
                    formatted("@w %s", acquire_of_32_names("wait=forever")), WAITS_EACH);

    AWAIT_WITHIN(FILL_TIME,
                 crowd_count(crowd).answered + (size_t)picketd_stat(scene->daemon, "waiters") >=
                     count / WAITS_EACH * WAITS_EACH);

    int64_t waiters = picketd_stat(scene->daemon, "waiters");

    bystander_take_worst(scene->bystander);
    crowd_leave(crowd);
    AWAIT_WITHIN(FILL_TIME, picketd_stat(scene->daemon, "waiters") <= 1);
    report(scene, formatted("%ld waiters of 32 names leave", (long)waiters));
}

/* Each takes a lock of its own, and then waits for the hot one or for the next one's. */
static void add_holding_waiters(struct picketd *daemon, size_t first, size_t end, bool is_chain)
{
    static token tokens[WAITS_EACH];
    struct wire *wire = picketd_connect(daemon);
    struct buffer batch = {0};

    for (size_t i = first; i < end; i += BATCH) {
        for (size_t j = i; j < i + BATCH; j++)
            buffer_printf(&batch, "ACQUIRE own:%zu ttl=1h\n", j);
        wire_send(wire, buffer_text(&batch));
        buffer_clear(&batch);
        for (size_t j = i; j < i + BATCH; j++)
            tokens[j - first] = reply_token(hear(wire));
    }
    for (size_t i = first; i < end; i++)
        buffer_printf(&batch, "ACQUIRE own:%zu wait=forever holding=%" PRIu64 "\n",
                      is_chain && i > 0 ? i - 1 : SIZE_MAX, tokens[i - first]);
    wire_send(wire, buffer_text(&batch));
    buffer_free(&batch);
}

static void close_cycle(struct scene *scene, bool is_chain)
{
    size_t count = settings.leases / 5 / WAITS_EACH * WAITS_EACH;

    scene->cap *= 2;
    begin_for_ending(scene);

    struct wire *closer = picketd_connect(scene->daemon);
    token hot = acquire(closer, "own:%zu ttl=1h", SIZE_MAX);

    for (size_t first = 0; first < count; first += WAITS_EACH)
        add_holding_waiters(scene->daemon, first, first + WAITS_EACH, is_chain);
    AWAIT(picketd_stat(scene->daemon, "waiters") == (int64_t)count);
    bystander_take_worst(scene->bystander);
    fixture_sleep(FLOOD_TIME);

    mono_time began = fixture_now();

    expect(closer, "BUSY*reason=deadlock", "ACQUIRE own:%zu wait=forever holding=%" PRIu64,
           count - 1, hot);
    report(scene, formatted("%zu %s; cycle broken in %.2f s", count,
                            is_chain ? "in a chain" : "on one lock",
                            in_milliseconds(fixture_now() - began) / 1000));
}

static void long_chain(struct scene *scene)
{
    close_cycle(scene, true);
}

static void hot_lock(struct scene *scene)
{
    close_cycle(scene, false);
}

static void print_heading(const char *title)
{
    printf("\n%-48s %13s  %-5s %s\n", title, "worst RENEW", "job", "peak memory");
}

static void run_row(void (*row)(struct scene *scene), size_t scale)
{
    int status;
    pid_t pid = fork();

    if (pid == 0) {
        row(&(struct scene){.scale = scale, .cap = CAP});
        exit(0);
    }
    if (pid < 0 || waitpid(pid, &status, 0) != pid || status != 0)
        fixture_fail("a row failed");
}

void bench_overload(void)
{
    static void (*const rows[])(struct scene * scene) = {largest_leases,
                                                         pipelining,
                                                         pipelining_through_standby,
                                                         pipelining_far_from_redis,
                                                         never_reading,
                                                         revoked_readers,
                                                         kept_leases,
                                                         leaving_waiters};

    print_heading("overload");
    for (size_t scale = 1; scale <= 10; scale *= 10) {
        for (size_t i = 0; i < COUNT_OF(rows); i++)
            run_row(rows[i], scale);
    }
    printf("* as many as the limits on descriptors and ports allow\n");
}

void bench_deadlocks(void)
{
    print_heading("waiters that hold a lock each");
    run_row(long_chain, 1);
    run_row(hot_lock, 1);
}
