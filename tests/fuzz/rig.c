#include "rig.h"

#include <jansson.h>

#include "fuzz.h"
#include "sim/run.h"

#define ANSWERS_MAX 16

struct answer {
    bool is_page;
    struct call_reply reply;
    struct scan_reply page;
};

static const struct redis_facts facts = {
    .primary = {.address = "private", .run_id = "run", .replid = "history"}};

static struct {
    struct service *service;
    const struct dataset *dataset;
    mono_time now;
    struct answer answers[ANSWERS_MAX];
    size_t asked;
    size_t answered;
    bool surveying;
} rig;

static struct answer *next_answer(void)
{
    REQUIRE(rig.asked - rig.answered < ANSWERS_MAX);
    return &rig.answers[rig.asked++ % ANSWERS_MAX];
}

static void call(void *context, const struct store_call *borrowed)
{
    struct store_call copy = *borrowed;
    bool applied = dataset_admits(rig.dataset, &copy);

    (void)context;
    copy.writes = run_copy_all(copy.writes, copy.write_count);
    if (applied && call_writes(&copy))
        rig.dataset = dataset_write(rig.dataset, &copy);
    *next_answer() = (struct answer){.reply = {.applied = applied,
                                               .head = dataset_head(rig.dataset),
                                               .facts = &facts,
                                               .acks = copy.acks}};
}

static void scan(void *context, uint64_t cursor)
{
    (void)context;
    *next_answer() = (struct answer){.is_page = true, .page = dataset_scan(rig.dataset, cursor, 4)};
}

static void survey(void *context)
{
    (void)context;
    rig.surveying = true;
}

static wall_time wall_clock(void *context)
{
    (void)context;
    return 0;
}

static bool save(void *context, struct text witness, bool durable)
{
    (void)context;
    (void)durable;
    REQUIRE(witness.size == WITNESS_SIZE);
    return true;
}

static void write_log(void *context, enum log_level level, const char *message)
{
    (void)context;
    (void)level;
    REQUIRE(message[0] != '\0');
}

static void wake(void *context, void *handle)
{
    (void)context;
    (void)handle;
}

static void audit(void *context, struct text record)
{
    json_t *parsed = json_loadb(record.data, record.size, JSON_ALLOW_NUL, NULL);

    (void)context;
    REQUIRE(json_is_object(parsed));
    json_decref(parsed);
}

struct service *rig_open(const struct dataset *dataset, struct text witness,
                         const struct service_policy *policy)
{
    const struct service_options options = {
        .store = {.address = "127.0.0.1:7440",
                  .max_ttl = MINUTE,
                  .replica_acks = REPLICA_ACKS_AUTO,
                  .private_redis = true,
                  .witness = witness,
                  .random = 1},
        .policy = *policy,
        .default_ttl = SECOND,
    };
    const struct service_host host = {
        .store = {{NULL, call, scan, survey}, NULL, wall_clock, save, write_log},
        .wake = wake,
        .audit = audit,
    };
    const char *error = NULL;

    run_begin(1, TRACE_NOTHING, NULL);
    memset(&rig, 0, sizeof rig);
    rig.dataset = dataset;
    rig.now = SECOND;
    rig.service = service_new(&options, &host, &error);
    REQUIRE((rig.service == NULL) == (error != NULL));
    if (rig.service == NULL)
        return NULL;
    service_set_auditing(rig.service, true);
    store_link_up(service_store(rig.service), rig.now);
    rig_run(MILLISECOND);
    return rig.service;
}

void rig_close(void)
{
    if (rig.service != NULL)
        service_free(rig.service);
    run_end();
}

mono_time rig_now(void)
{
    return rig.now;
}

const struct dataset *rig_dataset(void)
{
    return rig.dataset;
}

/* Returns false if there was nothing to answer. */
static bool answer_one(void)
{
    struct store *store = service_store(rig.service);

    if (rig.surveying) {
        rig.surveying = false;
        store_topology_checked(store, &(struct topology_report){PRIMARY_CONFIRMED, &facts, NULL},
                               rig.now);
        return true;
    }
    if (rig.answered == rig.asked)
        return false;

    struct answer answer = rig.answers[rig.answered++ % ANSWERS_MAX];

    if (answer.is_page)
        store_scanned(store, &answer.page, rig.now);
    else
        store_called(store, &answer.reply, rig.now);
    return true;
}

void rig_run(duration time)
{
    mono_time end = rig.now + time;

    while (rig.now < end) {
        mono_time next = service_tick(rig.service, rig.now);

        rig.now = answer_one() ? rig.now + 10 : time_min(time_max(next, rig.now + 10), end);
    }
}
