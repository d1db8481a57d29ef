/* The benchmark. picket-performance(7) describes its method. */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "bench/bench.h"

struct settings settings;

static const struct part {
    const char *name;
    void (*run)(void);
    bool by_default;
} parts[] = {
    {"synced", bench_synced, true},
    {"unsynced", bench_unsynced, true},
    {"replicated", bench_replicated, true},
    {"distant", bench_distant, true},
    {"expiry", bench_expiry, true},
    {"leases", bench_leases, true},
    {"connections", bench_connections, true},
    {"standbys", bench_standbys, true},
    {"idle", bench_idle, true},
    {"overload", bench_overload, true},
    {"deadlocks", bench_deadlocks, true},
    {"verbs", bench_verbs, true},
    {"library", bench_library, true},
    {"command", bench_command, true},
    {"churn", bench_churn, false},
};

int connect_to(int port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        fixture_fail("cannot connect to port %d: %s", port, strerror(errno));
    return fd;
}

struct load plain_cycles(const struct picketd *daemon, size_t connections, size_t depth)
{
    return (struct load){
        .port = daemon->port,
        .steps = {"ACQUIRE job:######### ttl=30s", "RELEASE job:######### " TOKEN_MARK},
        .connections = connections,
        .depth = depth,
        .time = settings.time};
}

double median_rate(const struct load *load)
{
    struct samples rates = {0};

    for (int round = 0; round < settings.rounds; round++)
        samples_add(&rates, run_load(load).rate);
    return samples_median(&rates);
}

void fill_table(const struct picketd *daemon, size_t count, const char *options)
{
    const char *number = count > 1000000 ? "########" : "######";

    run_load(&(struct load){.port = daemon->port,
                            .steps = {formatted("ACQUIRE order:%s %s", number, options)},
                            .connections = 8,
                            .depth = 128,
                            .count = count});
}

double resident_bytes(pid_t pid)
{
    const char *pages = strchr(read_whole_file(formatted("/proc/%d/statm", pid)), ' ');

    if (pages == NULL)
        fixture_fail("process %d is gone", pid);
    return strtod(pages, NULL) * (double)sysconf(_SC_PAGESIZE);
}

duration cpu_time(pid_t pid)
{
    clockid_t clock;
    struct timespec used;

    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        fixture_fail("cannot read the CPU time of process %d", pid);
    return used.tv_sec * SECOND + used.tv_nsec / 1000;
}

static int64_t setting(const char *variable, int64_t fallback)
{
    const char *text = getenv(variable);
    uint64_t value;

    if (text == NULL)
        return fallback;
    if (!text_to_number(text_of(text), &value) || value == 0 || value > INT32_MAX)
        fixture_fail("%s must be a positive whole number", variable);
    return (int64_t)value;
}

/* In a process of its own, so that its servers stop before the next part starts. */
static void run_part(const struct part *part)
{
    int status;
    pid_t pid = fork();

    if (pid == 0) {
        part->run();
        exit(0);
    }
    if (pid < 0 || waitpid(pid, &status, 0) != pid || status != 0)
        fixture_fail("the part \"%s\" failed", part->name);
}

static const struct part *find_part(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (strcmp(parts[i].name, name) == 0)
            return &parts[i];
    }
    fixture_fail("there is no part \"%s\"; picket-performance(7) lists them", name);
}

int main(int argc, char **argv)
{
    struct rlimit files;

    fixture_supervise();
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    settings = (struct settings){.time = setting("BENCH_RUN_MS", 1000) * MILLISECOND,
                                 .rounds = (int)setting("BENCH_ROUNDS", 5),
                                 .leases = (size_t)setting("BENCH_LEASES", 1000000),
                                 .churn_time = setting("BENCH_CHURN_MINUTES", 20) * MINUTE};
    for (int i = 1; i < argc; i++)
        run_part(find_part(argv[i]));
    for (size_t i = 0; argc == 1 && i < COUNT_OF(parts); i++) {
        if (parts[i].by_default)
            run_part(&parts[i]);
    }
    return 0;
}
