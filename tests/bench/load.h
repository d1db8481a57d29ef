/*
 * The load generator: one thread, one epoll loop and prebuilt requests, the same for every target.
 * A worker repeats a cycle of requests, awaiting and checking each reply.
 */
#ifndef BENCH_LOAD_H
#define BENCH_LOAD_H

#include "bench/tally.h"

#define CYCLE_STEPS_MAX 3

/* In a request, a run of '#' becomes the cycle's number, and this becomes its token. */
#define TOKEN_MARK "????????????????"

enum dialect {
    PICKET_LINES,
    PICKET_RESP,
    REDIS_RECIPE,
};

struct load {
    int port;
    enum dialect dialect;
    bool tls;
    const char *steps[CYCLE_STEPS_MAX]; /* the first acquires; words are separated by blanks */
    const char *wake_channel;           /* the recipe: where contenders hear of a release */
    bool waits_for_replica;             /* the recipe: WAIT follows each batch of requests */
    size_t connections;
    size_t depth;      /* workers on each connection */
    duration distance; /* added to each round trip, by holding requests back */
    duration time;     /* no cycle starts after this long */
    uint64_t count;    /* or after this many, if not zero; numbering then starts at zero */
};

struct measure run_load(const struct load *load);

#endif
