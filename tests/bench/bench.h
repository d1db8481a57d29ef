/* The parts of the benchmark, and what they share. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include "bench/load.h"
#include "support/picketd.h"
#include "support/test_redis.h"

struct settings {
    duration time; /* of one run */
    int rounds;
    size_t leases; /* "a million" */
    duration churn_time;
};

extern struct settings settings;

void bench_synced(void);
void bench_unsynced(void);
void bench_replicated(void);
void bench_distant(void);
void bench_expiry(void);
void bench_leases(void);
void bench_connections(void);
void bench_standbys(void);
void bench_idle(void);
void bench_churn(void);
void bench_overload(void);
void bench_deadlocks(void);
void bench_verbs(void);
void bench_library(void);
void bench_command(void);

/* A blocking socket on loopback, without Nagle's delay. */
int connect_to(int port);

/* Acquire and release, with a new name each cycle. */
struct load plain_cycles(const struct picketd *daemon, size_t connections, size_t depth);

/* The median rate of settings.rounds runs. */
double median_rate(const struct load *load);

/* Takes `count` leases named order:000000 and so on. */
void fill_table(const struct picketd *daemon, size_t count, const char *options);

double resident_bytes(pid_t pid);
duration cpu_time(pid_t pid);

/* Each returns NULL if that server or its client is not installed. */
struct etcd *etcd_start(void);
struct child *zookeeper_start(int port);

pid_t etcd_pid(const struct etcd *etcd);
struct measure etcd_run(struct etcd *etcd, size_t callers, bool one_lock, duration time);
struct measure zookeeper_run(int port, size_t clients, bool one_lock, duration time);

#endif
