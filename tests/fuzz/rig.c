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
    struct service_policy policy;
    const struct dataset *dataset;
    struct text state_file;
    mono_time now;
    struct answer answers[ANSWERS_MAX];
    size_t asked;
    size_t answered;
    bool checking;
    bool saving;
    bool shares_redis;
    bool stands_by;
    bool has_dialled;
} rig;

static struct answer *next_answer(void)
{
    REQUIRE(rig.asked - rig.answered < ANSWERS_MAX);
    return &rig.answers[rig.asked++ % ANSWERS_MAX];
}

static void call(void *context, const struct store_call *borrowed)
{
    struct store_call copy = *borrowed;

    (void)context;
    copy.writes = run_copy_all(copy.writes, copy.write_count);

    struct call_reply reply = dataset_call(&rig.dataset, &copy, false);

    reply.facts = &facts;
    reply.acks = copy.acks;
    *next_answer() = (struct answer){.reply = reply};
}

static void scan(void *context, uint64_t cursor)
{
    (void)context;
    *next_answer() = (struct answer){.is_page = true, .page = dataset_scan(rig.dataset, cursor, 4)};
}

static void check_topology(void *context)
{
    (void)context;
    rig.checking = true;
}

static wall_time wall_clock(void *context)
{
    (void)context;
    return 10;
}

static void save(void *context, struct text content, bool durable)
{
    (void)context;
    (void)durable;
    REQUIRE(content.size == STATE_FILE_SIZE && !rig.saving);
    rig.state_file = run_copy(content);
    rig.saving = true;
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

static void dial(void *context, const char *address)
{
    (void)context;
    REQUIRE(address[0] != '\0');
    rig.has_dialled = true;
}

static struct service *start(void)
{
    struct service_options options = {
        .store = {.address = rig.stands_by ? "127.0.0.1:7441" : "127.0.0.1:7440",
                  .max_ttl = MINUTE,
                  .switchover_time = rig.shares_redis ? SECOND : 0,
                  .replica_acks = REPLICA_ACKS_AUTO,
                  .private_redis = !rig.shares_redis,
                  .local = true,
                  .state_file = rig.state_file,
                  .random = (uint64_t)rig.now},
        .policy = rig.policy,
        .default_ttl = SECOND,
    };
    const struct service_host host = {
        .store = {{NULL, call, scan, check_topology}, NULL, wall_clock, save, write_log},
        .wake = wake,
        .audit = audit,
        .dial = dial,
    };
    const char *error = NULL;

    memset(options.store.link_secret, RIG_SECRET_BYTE, LINK_SECRET_SIZE);
    rig.answered = rig.asked;
    rig.checking = rig.saving = false;
    rig.service = service_new(&options, &host, &error);
    REQUIRE((rig.service == NULL) == (error != NULL));
    if (rig.service == NULL)
        return NULL;
    service_set_auditing(rig.service, true);
    store_redis_up(service_store(rig.service), rig.now);
    rig_run(MILLISECOND);
    return rig.service;
}

struct service *rig_open(const struct dataset *dataset, struct text state_file,
                         const struct service_policy *policy)
{
    run_begin(1, TRACE_NOTHING, NULL);
    memset(&rig, 0, sizeof rig);
    rig.policy = *policy;
    rig.dataset = dataset;
    rig.state_file = state_file;
    rig.now = SECOND;
    return start();
}

struct service *rig_restart(void)
{
    service_free(rig.service);
    return start();
}

struct service *rig_stand_by(void)
{
    /* A leader on a private Redis takes no links. */
    rig.shares_redis = true;
    rig_restart();
    rig_run(10 * MILLISECOND);
    REQUIRE(store_is_leading(service_store(rig.service)));
    rig.stands_by = true;
    rig.state_file = TEXT("");
    REQUIRE(!store_is_leading(service_store(rig_restart())) && rig.has_dialled);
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

/* Returns false if there was nothing to answer. */
static bool answer_one(void)
{
    struct store *store = service_store(rig.service);

    if (rig.saving) {
        rig.saving = false;
        store_saved(store, true, rig.now);
        return true;
    }
    if (rig.checking) {
        rig.checking = false;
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
