/* libpicket beside a raw socket, and `picket run` beside flock(1). */
#include <picket.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/bench.h"

#define THREADS_MAX 64
#define COMMAND_RUNS 200

struct caller {
    pthread_t thread;
    size_t index;
    struct picket *client;
    struct tally *tally;
    mono_time ends;
};

static void *call_until_the_end(void *context)
{
    const struct caller *caller = context;
    mono_time began = fixture_now();

    for (unsigned long cycle = 0; began < caller->ends; cycle++) {
        struct picket_lock *lock;
        char name[40];

        (void)snprintf(name, sizeof name, "job:%02zu%07lu", caller->index, cycle);
        if (picket_acquire(caller->client, name, NULL, &lock) != PICKET_OK ||
            picket_release(lock, 0) != PICKET_OK)
            fixture_fail("libpicket: %s", picket_last_failure()->message);

        mono_time now = fixture_now();

        tally_cycle(caller->tally, caller->index, now - began);
        began = now;
    }
    return NULL;
}

static double library_rate(struct picket *client, size_t threads)
{
    struct caller callers[THREADS_MAX];
    struct tally *tally = tally_start(threads);
    mono_time ends = fixture_now() + settings.time;

    for (size_t i = 0; i < threads; i++) {
        callers[i] = (struct caller){.index = i, .client = client, .tally = tally, .ends = ends};
        if (pthread_create(&callers[i].thread, NULL, call_until_the_end, &callers[i]) != 0)
            fixture_fail("cannot start a thread");
    }
    for (size_t i = 0; i < threads; i++)
        pthread_join(callers[i].thread, NULL);
    return tally_finish(tally).rate;
}

static void compare_library(const struct picketd *daemon, struct picket *client, size_t threads)
{
    struct load raw = plain_cycles(daemon, threads, 1);
    struct samples rates = {0}, shares = {0};

    for (int round = 0; round < 2 * settings.rounds; round++) {
        double rate = library_rate(client, threads);

        samples_add(&rates, rate);
        samples_add(&shares, 100 * rate / run_load(&raw).rate);
    }
    printf("libpicket, %2zu on one connection: %6.0f cycles/s, %.0f%% of as many raw sockets\n",
           threads, samples_median(&rates), samples_median(&shares));
}

void bench_library(void)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct picket *client;

    if (picket_open(&(struct picket_options){.servers = daemon->address}, &client) != PICKET_OK)
        fixture_fail("libpicket: %s", picket_last_failure()->message);
    printf("\n");
    compare_library(daemon, client, 1);
    compare_library(daemon, client, THREADS_MAX);
    picket_close(client);
}

static double command_ms(const char *const *argv)
{
    mono_time began = fixture_now();
    pid_t pid;
    int status;

    if (posix_spawnp(&pid, argv[0], NULL, NULL, (char *const *)argv, environ) != 0 ||
        waitpid(pid, &status, 0) != pid || status != 0)
        fixture_fail("%s failed", argv[0]);
    return in_milliseconds(fixture_now() - began);
}

void bench_command(void)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    const char *picket = built_path("picket");
    const char *file = scratch_path("flock");
    struct samples ours = {0}, theirs = {0};

    for (int i = 0; i < COMMAND_RUNS; i++) {
        samples_add(&ours, command_ms(ARGS(picket, "run", "--server", daemon->address, "job", "--",
                                           "true")));
        samples_add(&theirs, command_ms(ARGS("flock", file, "true")));
    }
    printf("\npicket run NAME -- true: %.2f ms; flock FILE true: %.2f ms (medians)\n",
           samples_median(&ours), samples_median(&theirs));
}
