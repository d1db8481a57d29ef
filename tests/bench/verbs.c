/* Every verb and kind of lock, through every framing. */
#include <stdio.h>

#include "bench/bench.h"
#include "support/certificates.h"

#define NAME "job:#########"
#define TEN_BYTES "0123456789"
#define HUNDRED_BYTES                                                                              \
    TEN_BYTES TEN_BYTES TEN_BYTES TEN_BYTES TEN_BYTES TEN_BYTES TEN_BYTES TEN_BYTES TEN_BYTES      \
        TEN_BYTES
#define LONG_NAME HUNDRED_BYTES HUNDRED_BYTES HUNDRED_BYTES HUNDRED_BYTES NAME
#define ACQUIRE "ACQUIRE " NAME
#define RELEASE "RELEASE " NAME " " TOKEN_MARK

static const struct cycle {
    const char *title;
    const char *steps[CYCLE_STEPS_MAX];
} cycles[] = {
    {"plain", {ACQUIRE, RELEASE}},
    {"413-byte name", {"ACQUIRE " LONG_NAME, "RELEASE " LONG_NAME " " TOKEN_MARK}},
    {"id, owner", {ACQUIRE " id=0123456789abcdef######### owner=checkout-7", RELEASE}},
    {"keep, max_hold", {ACQUIRE " keep=1m max_hold=1h", RELEASE}},
    {"shared", {ACQUIRE " shared=yes", RELEASE}},
    {"limit=100", {ACQUIRE " limit=100", RELEASE}},
    {"three names", {ACQUIRE " and=a:######### and=b:#########", RELEASE}},
    {"with RENEW", {ACQUIRE, "RENEW " NAME " " TOKEN_MARK, RELEASE}},
    {"with CHECK", {ACQUIRE, "CHECK " NAME " " TOKEN_MARK, RELEASE}},
    {"with STATUS", {ACQUIRE, "STATUS " NAME, RELEASE}},
    {"with HISTORY", {ACQUIRE, "HISTORY " NAME, RELEASE}},
    {"with LIST", {ACQUIRE, "LIST count=10", RELEASE}},
    {"with STATS", {ACQUIRE, "STATS", RELEASE}},
    {"pin", {ACQUIRE " pin=1h", RELEASE}},
    {"min_hold", {ACQUIRE " min_hold=10ms", RELEASE}},
    {"holding", {ACQUIRE " wait=1s holding=1,2,3", RELEASE}},
    {"RENEW owner", {ACQUIRE, "RENEW " NAME " " TOKEN_MARK " owner=step-2", RELEASE}},
    {"with WATCH", {ACQUIRE, "WATCH " NAME, RELEASE}},
    {"with TOP", {ACQUIRE, "TOP", RELEASE}},
    {"with MEMBERS", {ACQUIRE, "MEMBERS", RELEASE}},
    {"REVOKE now", {ACQUIRE, "REVOKE " NAME " now=yes"}},
};

struct way {
    const char *title;
    const struct picketd *daemon;
    enum dialect dialect;
    bool tls;
};

#define WAYS 5

/* There are many cells, so each gets only a part of a run's time. */
#define RUN_PARTS 12

static void print_table(const struct way *ways, size_t connections, size_t depth, size_t rows)
{
    printf("\nCycles a second, %zu x %zu in flight, syncing every write\n%-16s", connections, depth,
           "");
    for (size_t i = 0; i < WAYS; i++)
        printf(" %9s", ways[i].title);
    for (const struct cycle *cycle = cycles; cycle < cycles + rows; cycle++) {
        struct samples rates[WAYS] = {0};

        for (int turn = 0; turn < settings.rounds * WAYS; turn++) {
            const struct way *way = &ways[turn % WAYS];
            struct load load = plain_cycles(way->daemon, connections, depth);

            memcpy((void *)load.steps, (const void *)cycle->steps, sizeof load.steps);
            load.dialect = way->dialect;
            load.tls = way->tls;
            load.time /= RUN_PARTS;
            samples_add(&rates[turn % WAYS], run_load(&load).rate);
        }
        printf("\n%-16s", cycle->title);
        for (size_t i = 0; i < WAYS; i++)
            printf(" %9.0f", samples_median(&rates[i]));
    }
    printf("\n");
}

void bench_verbs(void)
{
    const struct certificates *certificates = certificates_make();
    const struct identity *server = &certificates->server;
    struct test_redis *redis = test_redis_start(TEST_REDIS_DURABLE);
    struct picketd *plain = picketd_start(NULL, NULL);
    struct picketd *standby = picketd_new(redis->url, NULL);
    struct picketd *audited =
        picketd_start(NULL, formatted("http: 127.0.0.1:%d\nlog: {audit_file: %s}\n", free_port(),
                                      scratch_path("audit")));
    struct picketd *secured = picketd_new(NULL, formatted("tls: {cert_file: %s, key_file: %s}\n",
                                                          server->cert_file, server->key_file));

    secured->tls.ca_file = certificates->ca_file;
    picketd_restart(secured);
    picketd_start(redis->url, NULL);
    picketd_launch(standby);
    AWAIT(json_is_true(json_object_get(picketd_stats(standby), "heir")));

    const struct way ways[WAYS] = {{"lines", plain, PICKET_LINES, false},
                                   {"RESP", plain, PICKET_RESP, false},
                                   {"TLS", secured, PICKET_LINES, true},
                                   {"audited", audited, PICKET_LINES, false},
                                   {"standby", standby, PICKET_LINES, false}};

    print_table(ways, 1, 1, 1);
    print_table(ways, 64, 1, 1);
    print_table(ways, 80, 128, 1);
    print_table(ways, 8, 128, COUNT_OF(cycles));
}
