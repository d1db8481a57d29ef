/* A large table: its memory, its speed, its recovery, and the pauses that it causes. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/bench.h"

#define LONG_TTL "ttl=1h"

struct watched {
    struct picketd *daemon;
    int http_port;
};

static struct watched prepare_watched(const struct test_redis *redis)
{
    int port = free_port();
    const char *yaml =
        formatted("http: 127.0.0.1:%d\nlease: {max_ttl: 1h}\nlimits: {leases: %zu}\n", port,
                  2 * settings.leases);

    return (struct watched){picketd_new(redis->url, yaml), port};
}

static struct watched start_watched(const struct test_redis *redis)
{
    struct watched watched = prepare_watched(redis);

    picketd_restart(watched.daemon);
    return watched;
}

static double metric(struct watched watched, const char *name)
{
    struct wire *wire = wire_connect(formatted("127.0.0.1:%d", watched.http_port));

    wire_send(wire, TEXT("GET /metrics HTTP/1.0\r\n\r\n"));

    const char *line = strstr(wire_receive_all(wire), formatted("\npicket_%s ", name));

    if (line == NULL)
        fixture_fail("no metric %s", name);
    return strtod(strchr(line, ' '), NULL);
}

/* The daemon's longest pass is counted from its start, so each row includes those before it. */
static void print_step(const char *what, mono_time began, struct watched watched)
{
    double seconds = in_milliseconds(fixture_now() - began) / 1000;

    printf("%-38s %6.2f s   longest pass so far %.1f ms\n", what, seconds,
           1000 * metric(watched, "loop_longest_pass_seconds"));
}

static void require_leases(struct picketd *daemon)
{
    if (picketd_stat(daemon, "leases") != (int64_t)settings.leases)
        fixture_fail("leases were lost");
}

static void compare_with_empty(struct watched full)
{
    struct test_redis *redis = test_redis_start(TEST_REDIS_DURABLE);
    struct picketd *empty = picketd_start(redis->url, NULL);
    struct load on_full = plain_cycles(full.daemon, 8, 128);
    struct load on_empty = plain_cycles(empty, 8, 128);
    int64_t compactions = picketd_stat(full.daemon, "compactions");
    double full_rates = 0, empty_rates = 0;

    /* A median of a few rounds could leave out the cost of compaction. */
    for (int round = 0;
         round < settings.rounds || picketd_stat(full.daemon, "compactions") == compactions;
         round++) {
        full_rates += run_load(&on_full).rate;
        empty_rates += run_load(&on_empty).rate;
    }
    printf("%-38s %6.0f %%\n", "throughput, of an empty table's", 100 * full_rates / empty_rates);
    picketd_stop(empty);
    test_redis_stop(redis);
}

static void time_command(struct watched watched, const char *command)
{
    mono_time began = fixture_now();

    MUST_RUN("sh", "-c", "\"$0\" $1 --server \"$2\" >/dev/null", built_path("picket"), command,
             watched.daemon->address);
    print_step(formatted("picket %s", command), began, watched);
}

static void time_rewrite(struct watched watched, struct test_redis *redis)
{
    mono_time began = fixture_now();

    test_redis_call(redis, "FLUSHALL ASYNC");
    AWAIT(picketd_stat(watched.daemon, "repairs") > 0 &&
          strstr(test_redis_text(redis, "HGET picket:{default}:state position"), "incomplete") ==
              NULL);
    print_step("rewrite after FLUSHALL", began, watched);
}

/* A large table takes longer to load than the fixtures wait. */
#define LOAD_TIME (5 * MINUTE)

static void print_memory(const char *what, struct watched watched, double before,
                         struct test_redis *redis)
{
    printf("%-38s %6.0f bytes in the daemon, %.0f in Redis\n", what,
           (resident_bytes(child_pid(watched.daemon->child)) - before) / (double)settings.leases,
           strtod(test_redis_info(redis, "used_memory"), NULL) / (double)settings.leases);
}

/* Fills the log until the next compaction is near, which is when it takes longest to load. */
static void lengthen_log(struct picketd *daemon)
{
    struct load cycles = plain_cycles(daemon, 8, 128);
    int64_t compactions = picketd_stat(daemon, "compactions");
    int64_t longest = 0;

    cycles.time = 100 * MILLISECOND;
    while (picketd_stat(daemon, "compactions") == compactions) {
        run_load(&cycles);
        longest = time_max(longest, picketd_stat(daemon, "log_bytes"));
    }
    fixture_sleep(SECOND);

    int64_t shortest = picketd_stat(daemon, "log_bytes");
    printf("%-38s %6.0f to %.0f bytes a lease\n", "the log, under load",
           (double)shortest / (double)settings.leases, (double)longest / (double)settings.leases);
    while (picketd_stat(daemon, "log_bytes") < longest - shortest * 5 / 4)
        run_load(&cycles);
}

static void time_restart(struct watched watched, const char *what)
{
    picketd_kill(watched.daemon);

    mono_time began = fixture_now();

    picketd_launch(watched.daemon);
    AWAIT_WITHIN(LOAD_TIME, picketd_is(watched.daemon, "serving"));
    print_step(what, began, watched);
    require_leases(watched.daemon);
}

static void await_heir(struct picketd *daemon)
{
    AWAIT_WITHIN(LOAD_TIME, json_is_true(json_object_get(picketd_stats(daemon), "heir")));
}

static void time_takeover(struct watched leader, struct watched standby, bool frozen)
{
    struct wire *wire = picketd_connect(leader.daemon);
    token ended = acquire(wire, "ended-before");

    await_heir(standby.daemon);
    expect(wire, "OK", "RELEASE ended-before %" PRIu64, ended);

    mono_time began = fixture_now();

    if (frozen)
        child_freeze(leader.daemon->child);
    else
        child_signal(leader.daemon->child, SIGTERM);
    picketd_await(standby.daemon, "serving");
    print_step(frozen ? "takeover from a frozen leader" : "takeover after a clean stop", began,
               standby);
    require_leases(standby.daemon);
    expect(picketd_connect(standby.daemon), formatted("OK*%" PRIu64, ended),
           "HISTORY ended-before");
    if (frozen)
        child_thaw(leader.daemon->child);
    else
        picketd_wait(leader.daemon);
}

static void time_recovery(struct watched first, struct test_redis *redis, double idle_bytes)
{
    struct watched second = prepare_watched(redis);

    time_restart(first, "restart after kill -9");
    print_memory("each lease, after that", first, idle_bytes, redis);
    lengthen_log(first.daemon);
    print_step("through a compaction", fixture_now(), first);
    time_restart(first, "restart with the longest log");
    print_memory("each lease, after that", first, idle_bytes, redis);
    picketd_launch(second.daemon);
    time_takeover(first, second, true);
    time_takeover(second, first, false);
    picketd_stop(first.daemon);
}

static void time_mass_expiry(duration ttl)
{
    struct watched watched = start_watched(test_redis_start(TEST_REDIS_DURABLE));
    pid_t pid = child_pid(watched.daemon->child);

    /* The leases are granted over seconds, so the daemon is held until all of them are due. */
    fill_table(watched.daemon, settings.leases, formatted("ttl=%.0fms", in_milliseconds(ttl)));
    require_leases(watched.daemon);
    fixture_sleep(50 * MILLISECOND);
    child_freeze(watched.daemon->child);
    fixture_sleep(ttl);
    child_thaw(watched.daemon->child);

    mono_time began = fixture_now();

    AWAIT(picketd_stat(watched.daemon, "leases") == 0);
    print_step("all expire together", began, watched);
    fixture_sleep(2 * SECOND);
    printf("%-38s %6.1f MB\n", "resident afterwards", resident_bytes(pid) / 1e6);
}

void bench_leases(void)
{
    struct test_redis *redis = test_redis_start(TEST_REDIS_DURABLE);
    struct watched watched = start_watched(redis);
    pid_t pid = child_pid(watched.daemon->child);
    double before = resident_bytes(pid);
    mono_time began = fixture_now();

    printf("\n%zu leases, syncing every write\n", settings.leases);
    fill_table(watched.daemon, settings.leases, LONG_TTL);

    duration fill_time = fixture_now() - began;

    print_step("fill", began, watched);
    print_memory("each lease", watched, before, redis);
    compare_with_empty(watched);
    if (settings.leases <= 1000000) {
        time_command(watched, "list");
        time_command(watched, "list --names");
        time_command(watched, "list --json");
        time_command(watched, "top");
    }
    time_rewrite(watched, redis);
    time_recovery(watched, redis, before);
    test_redis_kill(redis);
    time_mass_expiry(2 * fill_time + SECOND);
}
