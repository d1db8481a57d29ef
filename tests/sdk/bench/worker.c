/* The benchmark's worker for libpicket. See bench.py. */
#include <err.h>
#include <picket.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CALLERS_MAX 64

static struct picket *client;
static long hot;
static double ends;

static struct caller {
    pthread_t thread;
    long cycles;
} callers[CALLERS_MAX];

static double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void *call(void *context)
{
    const struct picket_acquire_options options = {.ttl_ms = 30000, .wait_ms = PICKET_FOREVER};
    struct caller *caller = context;

    for (caller->cycles = 0; seconds() < ends; caller->cycles++) {
        struct picket_lock *lock;
        char name[64];

        (void)snprintf(name, sizeof name, "job:%td:%ld", caller - callers, caller->cycles);
        if (picket_acquire(client, hot ? "hot" : name, &options, &lock) != PICKET_OK ||
            picket_release(lock, 0) != PICKET_OK)
            errx(1, "%s", picket_last_failure()->message);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    char line[64], *rest;

    if (picket_open(&(struct picket_options){.servers = argv[argc - 1]}, &client) != PICKET_OK)
        errx(1, "%s", picket_last_failure()->message);
    while (fgets(line, sizeof line, stdin) != NULL) {
        long count = strtol(line, &rest, 10);

        hot = strtol(rest, &rest, 10);
        ends = seconds() + strtod(rest, NULL) / 1000;
        for (long i = 0; i < count; i++)
            if (i == CALLERS_MAX || pthread_create(&callers[i].thread, NULL, call, &callers[i]))
                errx(1, "cannot start a thread");
        for (long i = 0; i < count; i++)
            pthread_join(callers[i].thread, NULL);
        for (long i = 0; i < count; i++)
            printf(" %ld", callers[i].cycles);
        printf("\n");
        (void)fflush(stdout);
    }
    picket_close(client);
    return 0;
}
