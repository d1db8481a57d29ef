/* Timing of expiry, and the cost of connections, waiters, idleness and long use. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench/bench.h"

#define EXPIRY_TTL (50 * MILLISECOND)
#define EXPIRIES 100
#define CROWD 10000
#define IDLE_TIME (10 * SECOND)
#define STEADY_TIME (5 * SECOND)

/* The lease began after its request was sent, so these figures err on the late side. */
void bench_expiry(void)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *holder = picketd_connect(daemon);
    struct wire *waiter = picketd_connect(daemon);
    struct samples lateness = {0};

    for (int i = 0; i < EXPIRIES; i++) {
        mono_time sent = fixture_now();

        acquire(holder, "lock:%d ttl=%.0fms", i, in_milliseconds(EXPIRY_TTL));
        acquire(waiter, "lock:%d wait=5s", i);
        samples_add(&lateness, in_milliseconds(fixture_now() - sent - EXPIRY_TTL));
    }
    printf("\nAn expired lock reaches its waiter: earliest %.2f ms, median %.2f ms, p99 %.2f ms "
           "late\n",
           samples_quantile(&lateness, 0), samples_median(&lateness),
           samples_quantile(&lateness, 0.99));
    if (samples_quantile(&lateness, 0) < 0)
        fixture_fail("a lease ended early");
}

static double hand_off_ms(const struct picketd *daemon, size_t waiters)
{
    struct load load = {.port = daemon->port,
                        .steps = {"ACQUIRE hot wait=forever", "RELEASE hot " TOKEN_MARK},
                        .connections = waiters + 1,
                        .depth = 1,
                        .time = settings.time};

    return 1000 / median_rate(&load);
}

void bench_connections(void)
{
    struct picketd *daemon = picketd_start(NULL, "limits: {connections: 11000}\n");
    pid_t pid = child_pid(daemon->child);
    double before = resident_bytes(pid);
    static struct wire *wires[CROWD];

    for (int i = 0; i < CROWD; i++) {
        wires[i] = picketd_connect(daemon);
        expect(wires[i], "OK", "RELEASE a %llu", (unsigned long long)acquire(wires[i], "a"));
    }
    printf("\n%d idle connections: %.0f bytes each\n", CROWD,
           (resident_bytes(pid) - before) / CROWD);
    for (int i = CROWD; i-- > 0;)
        wire_close(wires[i]);
    printf("A hand-off with 10 waiters: %.3f ms\n", hand_off_ms(daemon, 10));
    printf("A hand-off with %d waiters: %.3f ms\n", CROWD, hand_off_ms(daemon, CROWD));
}

static double files_megabytes(const struct picketd *daemon)
{
    /* A file may vanish in a rewrite while du reads the directory. */
    return strtod(RUN("du", "-sb", daemon->state_dir).output, NULL) / 1e6;
}

void bench_idle(void)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    pid_t ours = child_pid(daemon->child), theirs = picketd_redis_pid(daemon);
    duration ours_before = cpu_time(ours), theirs_before = cpu_time(theirs);

    fixture_sleep(IDLE_TIME);
    printf("\nIdle: picketd uses %.2f%% of a core, its private Redis %.2f%%\n",
           100.0 * (double)(cpu_time(ours) - ours_before) / IDLE_TIME,
           100.0 * (double)(cpu_time(theirs) - theirs_before) / IDLE_TIME);

    struct wire *wire = picketd_connect(daemon);
    token held = acquire(wire, "steady");
    mono_time began = fixture_now();

    ours_before = cpu_time(ours);
    for (mono_time due = began; due < began + STEADY_TIME; due += MILLISECOND) {
        fixture_sleep(time_max(due - fixture_now(), 0));
        expect(wire, "OK", "RENEW steady %llu", (unsigned long long)held);
    }
    printf("At an even 1,000 requests a second, picketd uses %.1f%% of a core\n",
           100.0 * (double)(cpu_time(ours) - ours_before) / (double)(fixture_now() - began));
}

/* Every kind of lock, leases left to expire, contention, and connections that come and go. */
static void churn_once(const struct picketd *daemon)
{
    static const char *const requests[] = {
        "ACQUIRE job:######### id=0123456789-######### owner=churn keep=1m",
        "ACQUIRE job:######### and=other:######### shared=yes",
        "ACQUIRE job:######### limit=3 max_hold=1m",
    };
    struct load load = plain_cycles(daemon, 32, 8);

    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        load.steps[0] = requests[i];
        run_load(&load);
    }
    load.steps[0] = "ACQUIRE job:######### ttl=100ms";
    load.steps[1] = NULL;
    run_load(&load);
    hand_off_ms(daemon, 10);
}

void bench_churn(void)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    mono_time began = fixture_now();

    printf("\nChurn on the private Redis\n%7s %11s %9s %9s\n", "minutes", "picketd MB", "Redis MB",
           "files MB");
    for (int tenth = 1; tenth <= 10; tenth++) {
        while (fixture_now() - began < settings.churn_time * tenth / 10)
            churn_once(daemon);
        printf("%7.0f %11.1f %9.1f %9.1f\n", (double)(fixture_now() - began) / MINUTE,
               resident_bytes(child_pid(daemon->child)) / 1e6,
               resident_bytes(picketd_redis_pid(daemon)) / 1e6, files_megabytes(daemon));
    }
}
