/* etcd's concurrency.Mutex, through the Go worker of the libraries' benchmark. */
#include <stdlib.h>
#include <unistd.h>

#include "bench/bench.h"

struct etcd {
    struct child *server;
    struct wire *worker;
};

struct etcd *etcd_start(void)
{
    static struct etcd etcd;
    const char *worker = built_path("tests/sdk/bench/worker-etcd");
    const char *program = getenv("ETCD") != NULL ? getenv("ETCD") : "etcd";
    const char *address = formatted("127.0.0.1:%d", free_port());
    const char *url = formatted("http://%s", address);
    const char *peer = formatted("http://127.0.0.1:%d", free_port());
    struct child *child;

    if (access(worker, X_OK) != 0)
        return NULL;
    etcd.server = CHILD_START(program, "--data-dir", scratch_directory("etcd"),
                              "--listen-client-urls", url, "--advertise-client-urls", url,
                              "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
                              "--initial-cluster", formatted("default=%s", peer));
    child_await(etcd.server, "ready to serve client requests");
    etcd.worker = wire_to_child((struct child_options){.argv = ARGS(worker, address)}, &child);
    return &etcd;
}

pid_t etcd_pid(const struct etcd *etcd)
{
    return child_pid(etcd->server);
}

/* The worker answers with each caller's cycles. */
struct measure etcd_run(struct etcd *etcd, size_t callers, bool one_lock, duration time)
{
    mono_time began = fixture_now();
    const char *counts = ask(etcd->worker, "%zu %d %.0f", callers, one_lock, in_milliseconds(time));
    double seconds = (double)(fixture_now() - began) / (double)SECOND;
    struct measure measure = {0};
    double fewest = (double)UINT32_MAX;

    for (size_t i = 0; i < callers; i++) {
        char *rest;
        double cycles = strtod(counts, &rest);

        counts = rest;
        measure.cycles += cycles;
        fewest = cycles < fewest ? cycles : fewest;
    }
    measure.rate = measure.cycles / seconds;
    measure.fairness = fewest * (double)callers / measure.cycles;
    return measure;
}
