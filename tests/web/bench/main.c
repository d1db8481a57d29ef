/*
 * Two parts. "rate": 64 callers take and release locks, each on one connection and one request at a
 * time, over lines and over HTTP in turn. "page": with a million leases, a bystander renews while
 * the page's heaviest requests follow each other without the rests that the page takes.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/buffer.h"
#include "bench/tally.h"
#include "support/picketd.h"
#include "support/test_redis.h"

#define CALLERS 64
#define ROUNDS 5
#define ROUND_TIME SECOND
#define LEASES 1000000
#define BATCH 1000
#define WATCH_TIME (2 * SECOND)
#define READ_SIZE 65536

struct target {
    struct picketd *daemon;
    const char *web;
};

struct caller {
    int socket;
    bool speaks_http;
    struct buffer reply;
    unsigned cycle;
    token held;
};

static struct target start_target(const char *redis_settings)
{
    const char *web = formatted("127.0.0.1:%d", free_port());
    const char *yaml =
        formatted("web: %s\nlease: {max_ttl: 1h}\nlimits: {leases: %d}\n", web, 2 * LEASES);

    return (struct target){picketd_start(test_redis_start(redis_settings)->url, yaml), web};
}

static struct caller new_caller(struct target target, bool speaks_http)
{
    struct wire *wire = wire_connect(speaks_http ? target.web : target.daemon->address);

    return (struct caller){.socket = wire_socket(wire), .speaks_http = speaks_http};
}

static void send_all(const struct caller *caller, const char *bytes, int size)
{
    if (send(caller->socket, bytes, (size_t)size, MSG_NOSIGNAL) != size)
        fixture_fail("cannot send");
}

/* With the headers that curl sends. */
static void post(const struct caller *caller, const char *verb, const char *body)
{
    char request[512];

    send_all(caller, request,
             snprintf(request, sizeof request,
                      "POST /v1/%s HTTP/1.1\r\nHost: 127.0.0.1:7442\r\nUser-Agent: curl/7.88.1\r\n"
                      "Accept: */*\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n"
                      "\r\n%s",
                      verb, strlen(body), body));
}

/* Returns the reply, which must be a success, once it is whole; until then NULL. */
static const char *read_reply(struct caller *caller)
{
    struct buffer *reply = &caller->reply;
    ssize_t size = recv(caller->socket, buffer_reserve(reply, READ_SIZE), READ_SIZE - 1, 0);

    if (size <= 0)
        fixture_fail("the daemon hung up");
    reply->end += (size_t)size;
    reply->data[reply->end] = '\0';
    if (reply->end < 2 || reply->data[reply->end - 1] != '\n' ||
        reply->data[reply->end - 2] == '\r')
        return NULL;
    if (!text_starts_with(buffer_text(reply), text_of(caller->speaks_http ? "HTTP/1.1 200" : "OK")))
        fixture_fail("refused: %s", reply->data);
    buffer_clear(reply);
    return reply->data;
}

static void ask_next(const struct caller *caller)
{
    char text[128];
    int id = caller->socket;

    if (caller->speaks_http && caller->held == 0)
        sprintf(text, "{\"name\": \"job:%d:%u\", \"ttl\": \"30s\"}", id, caller->cycle);
    else if (caller->speaks_http)
        sprintf(text, "{\"name\": \"job:%d:%u\", \"token\": %" PRIu64 "}", id, caller->cycle,
                caller->held);
    else if (caller->held == 0)
        sprintf(text, "ACQUIRE job:%d:%u ttl=30s\n", id, caller->cycle);
    else
        sprintf(text, "RELEASE job:%d:%u %" PRIu64 "\n", id, caller->cycle, caller->held);
    if (caller->speaks_http)
        post(caller, caller->held == 0 ? "acquire" : "release", text);
    else
        send_all(caller, text, (int)strlen(text));
}

static duration cpu_time(const struct picketd *daemon)
{
    clockid_t clock;
    struct timespec used;

    if (clock_getcpuclockid(child_pid(daemon->child), &clock) != 0 ||
        clock_gettime(clock, &used) != 0)
        fixture_fail("cannot read the daemon's CPU time");
    return used.tv_sec * SECOND + used.tv_nsec / 1000;
}

/* Returns how many cycles of acquire and release they made. */
static double run_cycles(struct caller callers[CALLERS])
{
    int epoll = epoll_create1(0);
    mono_time end = fixture_now() + ROUND_TIME;
    struct epoll_event events[CALLERS];
    double cycles = 0;

    for (size_t i = 0; i < CALLERS; i++) {
        epoll_ctl(epoll, EPOLL_CTL_ADD, callers[i].socket,
                  &(struct epoll_event){EPOLLIN, {.ptr = &callers[i]}});
        ask_next(&callers[i]);
    }
    for (size_t active = CALLERS; active > 0;) {
        for (int i = epoll_wait(epoll, events, CALLERS, -1); i-- > 0;) {
            struct caller *caller = events[i].data.ptr;
            const char *reply = read_reply(caller);

            if (reply == NULL)
                continue;
            if (caller->held == 0) {
                const char *digits =
                    caller->speaks_http ? strstr(reply, "{\"token\":") + 9 : reply + 3;

                caller->held = strtoull(digits, NULL, 10);
            } else {
                caller->held = 0;
                caller->cycle++;
                cycles++;
            }
            if (caller->held != 0 || fixture_now() < end)
                ask_next(caller);
            else
                active--;
        }
    }
    close(epoll);
    return cycles;
}

static void compare_rates(const char *title, const char *redis_settings)
{
    static struct caller callers[2][CALLERS];
    struct target target = start_target(redis_settings);
    struct samples rates[2] = {0}, costs[2] = {0};

    for (size_t i = 0; i < CALLERS; i++) {
        callers[0][i] = new_caller(target, false);
        callers[1][i] = new_caller(target, true);
    }
    for (int round = 0; round < 2 * ROUNDS; round++) {
        duration cpu_before = cpu_time(target.daemon);
        mono_time start = fixture_now();
        double cycles = run_cycles(callers[round % 2]);

        samples_add(&rates[round % 2], cycles * SECOND / (double)(fixture_now() - start));
        samples_add(&costs[round % 2], (double)(cpu_time(target.daemon) - cpu_before) / cycles);
    }
    printf("%s, %d callers: HTTP has %.0f %% of the line protocol's rate\n", title, CALLERS,
           100 * samples_median(&rates[1]) / samples_median(&rates[0]));
    for (int i = 0; i < 2; i++)
        printf("  %-6s %7.0f cycles/s (+-%.0f %%), %5.1f us of the daemon's CPU each\n",
               i == 0 ? "lines" : "HTTP", samples_median(&rates[i]), samples_spread(&rates[i]),
               samples_median(&costs[i]));
}

static void fill_table(struct wire *wire)
{
    struct buffer batch = {0};

    for (int first = 0; first < LEASES; first += BATCH) {
        buffer_clear(&batch);
        for (int i = first; i < first + BATCH; i++)
            buffer_printf(&batch, "ACQUIRE order:%06d ttl=1h owner=checkout-%d\n", i, i % 50);
        wire_send(wire, buffer_text(&batch));
        for (int i = 0; i < BATCH; i++)
            expect_reply(wire, "OK");
    }
    buffer_free(&batch);
}

struct visitor {
    struct caller caller;
    const char *verb;
    const char *fields; /* each with a comma after it */
    bool follows_cursor;
    atomic_bool is_told_to_stop;
    duration last_walk;
    unsigned requests;
};

static void *visit(void *context)
{
    struct visitor *visitor = context;

    while (!visitor->is_told_to_stop) {
        mono_time start = fixture_now();
        unsigned long cursor = 0;

        do {
            char body[128];
            const char *reply;

            sprintf(body, "{%s\"cursor\": \"%lu\"}", visitor->fields, cursor);
            post(&visitor->caller, visitor->verb, body);
            visitor->requests++;
            while ((reply = read_reply(&visitor->caller)) == NULL)
                continue;
            cursor = strtoul(strstr(reply, "\"cursor\":\"") + 10, NULL, 10);
        } while (cursor != 0 && visitor->follows_cursor);
        visitor->last_walk = fixture_now() - start;
    }
    return NULL;
}

/* `visitor` may be NULL. */
static void watch_renewals(const char *title, struct picketd *daemon, struct visitor *visitor)
{
    struct wire *bystander = picketd_connect(daemon);
    duration cpu_before = cpu_time(daemon);
    token held = acquire(bystander, "bystander ttl=1m");
    struct tally *tally = tally_start(1);
    duration worst = 0;
    pthread_t thread;

    if (visitor != NULL && pthread_create(&thread, NULL, visit, visitor) != 0)
        fixture_fail("cannot start a thread");
    for (mono_time end = fixture_now() + WATCH_TIME, start; (start = fixture_now()) < end;) {
        expect(bystander, "OK", "RENEW bystander %" PRIu64, held);

        duration took = fixture_now() - start;

        tally_cycle(tally, 0, took);
        worst = time_max(worst, took);
        fixture_sleep(MILLISECOND);
    }

    struct measure renewals = tally_finish(tally);

    printf("  %-30s %6.2f %6.2f %6.2f", title, renewals.p50_ms, renewals.p99_ms,
           in_milliseconds(worst));
    if (visitor != NULL) {
        visitor->is_told_to_stop = true;
        pthread_join(thread, NULL);
        printf(" %10.1f %14.2f", in_milliseconds(visitor->last_walk),
               in_milliseconds(cpu_time(daemon) - cpu_before) / visitor->requests);
    }
    printf("\n");
    expect(bystander, "OK", "RELEASE bystander %" PRIu64, held);
}

static void measure_page(void)
{
    struct target target = start_target(NULL);

    fill_table(picketd_connect(target.daemon));
    fixture_sleep(2 * SECOND); /* for a resize or a compaction to end */
    printf("A renewal among %d leases, in ms\n  %-30s %6s %6s %6s %10s %14s\n", LEASES,
           "while the page", "median", "p99", "worst", "page waits", "CPU a request");
    watch_renewals("is closed", target.daemon, NULL);
    watch_renewals("lists 100 locks", target.daemon,
                   &(struct visitor){new_caller(target, true), "list", "\"count\": 100, ",
                                     .follows_cursor = false});
    watch_renewals("searches every name", target.daemon,
                   &(struct visitor){new_caller(target, true), "list",
                                     "\"count\": 100, \"contains\": \"88231\", ",
                                     .follows_cursor = true});
    watch_renewals("finds the oldest holders", target.daemon,
                   &(struct visitor){new_caller(target, true), "top", "", .follows_cursor = true});
}

int main(int argc, char **argv)
{
    const char *part = argc > 1 ? argv[1] : "";

    fixture_supervise();
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc > 2 || (argc == 2 && strcmp(part, "rate") != 0 && strcmp(part, "page") != 0))
        fixture_fail("usage: bench [rate|page]");
    if (strcmp(part, "page") != 0) {
        compare_rates("Redis syncs every write", TEST_REDIS_DURABLE);
        compare_rates("Redis does not sync", NULL);
    }
    if (strcmp(part, "rate") != 0)
        measure_page();
    return 0;
}
