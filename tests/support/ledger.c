#include "support/ledger.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"
#include "support/internal.h"

#define BATCH 200
#define LOAD_BATCH 16
#define LOAD_PAUSE (2 * MILLISECOND)

/* Under load, this share of the leases is kept and the others are released. */
#define KEEP_ONE_IN 4

enum fate {
    FATE_UNKNOWN,
    FATE_HELD,
    FATE_RELEASED,
};

/* Its lock's name is made from its place in the ledger. */
struct entry {
    enum fate fate;
    token token;
};

struct ledger {
    unsigned id;
    struct entry *entries;
    size_t count;
    token last_token;
    atomic_size_t granted;

    struct wire *wire;
    struct picketd *daemons[2];
    size_t current;
    pthread_t thread;
    atomic_bool loading;
};

static void hang_up(struct ledger *ledger)
{
    if (ledger->wire != NULL)
        wire_close(ledger->wire);
    ledger->wire = NULL;
}

static void use_daemons(struct ledger *ledger, struct picketd *first, struct picketd *second)
{
    hang_up(ledger);
    ledger->daemons[0] = first;
    ledger->daemons[1] = second != NULL ? second : first;
}

/* Sends the requests and frees them. A failure shows in next_reply(). */
static void send_requests(struct ledger *ledger, struct buffer *requests)
{
    if (ledger->wire == NULL)
        ledger->wire = wire_try_connect(ledger->daemons[ledger->current++ % 2]->address, NULL);
    if (ledger->wire != NULL)
        wire_send(ledger->wire, buffer_text(requests));
    buffer_free(requests);
}

/* The next reply, which must match; or NULL, from here to the batch's end, if it cannot serve. */
static const char *next_reply(struct ledger *ledger, const char *pattern, size_t index)
{
    const char *reply = ledger->wire != NULL ? wire_receive(ledger->wire, FIXTURE_PATIENCE) : NULL;

    if (reply == NULL || reply_matches(reply, "ERR UNAVAILABLE") ||
        reply_matches(reply, "ERR NOTLEADER") || reply_matches(reply, "ERR LIMIT*memory")) {
        hang_up(ledger);
        return NULL;
    }
    if (!reply_matches(reply, pattern))
        fixture_fail("lease %zu of %zu (token %" PRIu64 "): expected %s, got %s", index,
                     ledger->count, ledger->entries[index].token, pattern, reply);
    return reply;
}

static void record_grant(struct ledger *ledger, size_t index, token granted)
{
    if (granted <= ledger->last_token)
        fixture_fail("token %" PRIu64 " came after %" PRIu64, granted, ledger->last_token);
    ledger->last_token = granted;
    ledger->entries[index] = (struct entry){FATE_HELD, granted};
    ledger->granted++;
}

static void acquire_some(struct ledger *ledger, size_t count)
{
    struct buffer requests = {0};
    size_t first = ledger->count;

    ledger->count += count;
    ledger->entries = must_resize(ledger->entries, ledger->count, sizeof *ledger->entries);
    for (size_t i = first; i < ledger->count; i++) {
        ledger->entries[i] = (struct entry){FATE_UNKNOWN, 0};
        buffer_printf(&requests, "ACQUIRE ledger%u:%zu ttl=60s\n", ledger->id, i);
    }
    send_requests(ledger, &requests);
    for (size_t i = first; i < ledger->count; i++) {
        const char *reply = next_reply(ledger, "OK", i);

        if (reply != NULL)
            record_grant(ledger, i, reply_token(reply));
    }
}

static bool is_to_release(const struct ledger *ledger, size_t index)
{
    return ledger->entries[index].fate == FATE_HELD && index % KEEP_ONE_IN != 0;
}

static void release_most(struct ledger *ledger, size_t first)
{
    struct buffer requests = {0};

    for (size_t i = first; i < ledger->count; i++)
        if (is_to_release(ledger, i))
            buffer_printf(&requests, "RELEASE ledger%u:%zu %" PRIu64 "\n", ledger->id, i,
                          ledger->entries[i].token);
    send_requests(ledger, &requests);
    for (size_t i = first; i < ledger->count; i++)
        if (is_to_release(ledger, i))
            ledger->entries[i].fate = next_reply(ledger, "OK", i) ? FATE_RELEASED : FATE_UNKNOWN;
}

static void take(struct ledger *ledger, size_t count)
{
    size_t goal = ledger->granted + count;

    for (mono_time start = fixture_now(); ledger->granted < goal;) {
        size_t missing = goal - ledger->granted;

        acquire_some(ledger, missing < BATCH ? missing : BATCH);
        if (ledger->wire == NULL && !fixture_keep_waiting(start, FIXTURE_PATIENCE))
            fixture_fail("picketd at %s grants nothing", ledger->daemons[0]->address);
    }
}

static void release_ledger(void *object)
{
    struct ledger *ledger = object;

    free(ledger->entries);
}

struct ledger *ledger_new(struct picketd *daemon, size_t count)
{
    static unsigned made;
    struct ledger *ledger = fixture_allocate(sizeof *ledger);

    ledger->id = made++;
    fixture_defer(release_ledger, ledger);
    use_daemons(ledger, daemon, NULL);
    take(ledger, count);
    return ledger;
}

/* Returns false if the daemon could not answer them all. */
static bool verify_some(struct ledger *ledger, size_t first)
{
    size_t end = first + BATCH < ledger->count ? first + BATCH : ledger->count;
    struct buffer requests = {0};

    for (size_t i = first; i < end; i++) {
        if (ledger->entries[i].fate != FATE_UNKNOWN)
            buffer_printf(&requests, "CHECK ledger%u:%zu %" PRIu64 "\n", ledger->id, i,
                          ledger->entries[i].token);
        if (ledger->entries[i].fate == FATE_HELD)
            buffer_printf(&requests, "ACQUIRE ledger%u:%zu\n", ledger->id, i);
    }
    send_requests(ledger, &requests);
    for (size_t i = first; i < end; i++) {
        if (ledger->entries[i].fate != FATE_UNKNOWN)
            next_reply(ledger, ledger->entries[i].fate == FATE_HELD ? "OK" : "LOST", i);
        if (ledger->entries[i].fate == FATE_HELD)
            next_reply(ledger, "BUSY", i);
    }
    return ledger->wire != NULL;
}

void ledger_verify(struct ledger *ledger, struct picketd *daemon)
{
    use_daemons(ledger, daemon, NULL);
    take(ledger, 1);
    for (size_t first = 0; first < ledger->count; first += BATCH)
        AWAIT(verify_some(ledger, first));
}

static void *run_load(void *context)
{
    struct ledger *ledger = context;

    while (ledger->loading) {
        size_t first = ledger->count;

        acquire_some(ledger, LOAD_BATCH);
        if (ledger->wire != NULL)
            release_most(ledger, first);
        fixture_sleep(LOAD_PAUSE);
    }
    return NULL;
}

void ledger_await_progress(struct ledger *ledger)
{
    size_t goal = ledger->granted + BATCH;

    AWAIT(ledger->granted >= goal);
}

void ledger_start_load(struct ledger *ledger, struct picketd *first, struct picketd *second)
{
    use_daemons(ledger, first, second);
    ledger->loading = true;
    if (pthread_create(&ledger->thread, NULL, run_load, ledger) != 0)
        fixture_fail("cannot start a thread");
    ledger_await_progress(ledger);
}

void ledger_finish_load(struct ledger *ledger, struct picketd *daemon)
{
    ledger_await_progress(ledger);
    ledger->loading = false;
    pthread_join(ledger->thread, NULL);
    ledger_verify(ledger, daemon);
}

const char *ask_once(struct picketd *daemon, const char *request)
{
    struct wire *wire = picketd_connect(daemon);
    const char *heard = wire_request(wire, request) ? wire_receive(wire, FIXTURE_PATIENCE) : NULL;
    const char *reply = formatted("%s", heard != NULL ? heard : "no reply");

    wire_close(wire);
    return reply;
}

const char *await_reply(struct picketd *daemon, const char *pattern, const char *request)
{
    for (mono_time start = fixture_now();;) {
        const char *reply = ask_once(daemon, request);

        if (reply_matches(reply, pattern))
            return reply;
        if (!fixture_keep_waiting(start, FIXTURE_PATIENCE))
            fixture_fail("%s: waited in vain for \"%s\"; last came \"%s\"", request, pattern,
                         reply);
    }
}

void await_standby(struct picketd *daemon)
{
    AWAIT(picketd_stats(daemon) != NULL && json_object_get(daemon->stats, "leader") != NULL);
}

struct picketd *standby_start(const char *redis_url, const char *yaml)
{
    struct picketd *daemon = picketd_new(redis_url, yaml);

    picketd_launch(daemon);
    await_standby(daemon);
    return daemon;
}

void await_heir(struct picketd *daemon)
{
    AWAIT(picketd_flag(daemon, "heir"));
}

struct picketd *heir_start(const char *redis_url, const char *yaml)
{
    struct picketd *daemon = picketd_new_exposed(redis_url, yaml);

    picketd_launch(daemon);
    await_heir(daemon);
    return daemon;
}
