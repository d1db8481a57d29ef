/* Three daemons: what it costs to go through a standby, and to lose the leader behind it. */
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/bench.h"
#include "support/fleet.h"

#define CLIENTS 64
#define FAULT_ROUNDS 3
#define FAULT_AFTER (200 * MILLISECOND)
#define CROWD 25000

static struct fleet *start_fleet(const char *redis_settings)
{
    return fleet_start(&(struct fleet_options){.redis_settings = redis_settings});
}

static void stop_fleet(struct fleet *fleet)
{
    for (size_t i = 0; i < FLEET_SIZE; i++)
        picketd_kill(fleet->daemons[i]);
    test_redis_kill(fleet->redis);
}

static void compare_rates(struct fleet *fleet, const char *what)
{
    struct load direct = plain_cycles(fleet->daemons[0], CLIENTS, 1);
    struct load relayed = plain_cycles(fleet->daemons[1], CLIENTS, 1);
    struct samples direct_rates = {0}, relayed_rates = {0}, shares = {0};

    for (int round = 0; round < settings.rounds; round++) {
        double direct_rate = run_load(&direct).rate, relayed_rate = run_load(&relayed).rate;

        samples_add(&direct_rates, direct_rate);
        samples_add(&relayed_rates, relayed_rate);
        samples_add(&shares, 100 * relayed_rate / direct_rate);
    }
    printf("%-22s %6.0f cycles/s direct, %6.0f through a standby: %.0f%%\n", what,
           samples_median(&direct_rates), samples_median(&relayed_rates), samples_median(&shares));
}

struct blow {
    struct picketd *leader;
    enum daemon_fault fault;
};

static void *strike_soon(void *context)
{
    const struct blow *blow = context;

    fixture_sleep(FAULT_AFTER);
    strike(blow->leader, blow->fault);
    return NULL;
}

/* The load fails at any error or closed connection, and ends only when every cycle is complete. */
static double longest_request_ms(struct fleet *fleet, enum daemon_fault fault, size_t round)
{
    struct blow blow = {fleet_leader(fleet, NULL), fault};
    size_t index = 0;
    pthread_t thread;

    while (fleet->daemons[index] != blow.leader)
        index++;

    /* Either standby may be the one that takes over, so they take turns. */
    struct load load =
        plain_cycles(fleet->daemons[(index + 1 + round % 2) % FLEET_SIZE], CLIENTS, 1);

    load.time = 3 * FAULT_AFTER;
    if (pthread_create(&thread, NULL, strike_soon, &blow) != 0)
        fixture_fail("cannot start a thread");

    double longest = run_load(&load).longest_request_ms;

    pthread_join(thread, NULL);
    if (picketd_stat(fleet_leader(fleet, blow.leader), "leases") != 0)
        fixture_fail("a takeover left a lease behind");
    revive(blow.leader, fault);
    for (size_t i = 0; i < FLEET_SIZE; i++)
        if (fleet->daemons[i] != fleet_leader(fleet, NULL))
            await_linked(fleet->daemons[i]);
    return longest;
}

static void time_takeovers(struct fleet *fleet)
{
    static const char *const names[DAEMON_FAULT_COUNT] = {
        [DAEMON_STOPPED] = "stopped", [DAEMON_KILLED] = "killed", [DAEMON_FROZEN] = "frozen"};

    for (int fault = 0; fault < DAEMON_FAULT_COUNT; fault++) {
        struct samples longest = {0};

        for (size_t round = 0; round < FAULT_ROUNDS; round++)
            samples_add(&longest, longest_request_ms(fleet, fault, round));
        printf("The leader is %-8s the longest request takes %.0f ms (%.0f to %.0f in %d runs)\n",
               names[fault], samples_median(&longest), samples_quantile(&longest, 0),
               samples_quantile(&longest, 1), FAULT_ROUNDS);
    }
}

/*
 * Each connection takes a lock that only `keep` holds for long. A process may not have files enough
 * for the whole crowd, so each daemon's share has a process of its own, which then waits.
 */
static _Noreturn void hold_connections(struct picketd *daemon, size_t first, size_t count)
{
    static struct wire *wires[CROWD];

    for (size_t i = first; i < first + count; i++) {
        wires[i] = picketd_connect(daemon);
        say(wires[i], "ACQUIRE crowd:%zu ttl=1s keep=10m", i);
    }
    for (size_t i = first; i < first + count; i++)
        expect_reply(wires[i], "OK");
    for (;;)
        pause();
}

static void hold_crowd(struct fleet *fleet)
{
    pid_t holders[FLEET_SIZE];
    double before[FLEET_SIZE];
    struct picketd *leader = fleet->daemons[0];

    for (size_t i = 0; i < FLEET_SIZE; i++)
        before[i] = resident_bytes(child_pid(fleet->daemons[i]->child));
    for (size_t i = 0; i < FLEET_SIZE; i++) {
        size_t first = CROWD * i / FLEET_SIZE, end = CROWD * (i + 1) / FLEET_SIZE;

        if ((holders[i] = fork()) < 0)
            fixture_fail("cannot start a process");
        if (holders[i] == 0)
            hold_connections(fleet->daemons[i], first, end - first);
        AWAIT(picketd_stat(leader, "leases") == (int64_t)end);
    }

    struct load load = plain_cycles(fleet->daemons[1], CLIENTS, 1);

    load.time = 1500 * MILLISECOND;

    double rate = run_load(&load).rate;

    if (picketd_stat(leader, "leases") != CROWD)
        fixture_fail("some of the crowd lost their locks");
    printf("%d connections, each keeping a lock: %.0f cycles/s through a standby beside them\n",
           CROWD, rate);
    for (size_t i = 0; i < FLEET_SIZE; i++) {
        struct picketd *daemon = fleet->daemons[i];

        printf("  %-8s %5lld connections, %.1f MB more\n", i == 0 ? "leader" : "standby",
               (long long)picketd_stat(daemon, "clients"),
               (resident_bytes(child_pid(daemon->child)) - before[i]) / 1e6);
        kill(holders[i], SIGKILL);
        waitpid(holders[i], NULL, 0);
    }
}

void bench_standbys(void)
{
    struct fleet *fleet = start_fleet(TEST_REDIS_DURABLE);

    printf("\nThree daemons, %d clients\n", CLIENTS);
    compare_rates(fleet, "Syncing every write:");
    stop_fleet(fleet);

    fleet = start_fleet(NULL);
    compare_rates(fleet, "Without syncing:");
    time_takeovers(fleet);
    stop_fleet(fleet);

    hold_crowd(start_fleet(NULL));
}
