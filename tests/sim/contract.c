/*
 * Holds the simulator's Redis to the real one. Each test runs twice: on the model, and through the
 * real driver and script on a real server. This program stands in for the store.
 */
#include "dataset.h"
#include "redis/driver.h"
#include "run.h"
#include "support/support.h"

#define COUNTER_KEY "picket:{contract}:token"
#define STATE_KEY "picket:{contract}:state"

#define WRITES(...)                                                                                \
    .writes = (const struct text[]){__VA_ARGS__},                                                  \
    .write_count = COUNT_OF(((const struct text[]){__VA_ARGS__}))
#define DELETES(...)                                                                               \
    .deletes = (const struct text[]){__VA_ARGS__},                                                 \
    .delete_count = COUNT_OF(((const struct text[]){__VA_ARGS__}))
#define CALL(subject, ...) (subject)->call(&(struct store_call){.inspect = true, __VA_ARGS__})
#define IS(literal)                                                                                \
    {                                                                                              \
        true, TEXT(literal)                                                                        \
    }

#define assert_text(text, expected) ck_assert_str_eq(string_of(text), expected)

static const char *string_of(struct text text)
{
    return formatted("%.*s", TEXT_ARGS(text));
}

struct subject {
    void (*open)(void);
    struct call_reply (*call)(const struct store_call *call);
    struct scan_reply (*scan)(uint64_t cursor);
    void (*evict)(enum redis_key keys);
    void (*fill)(bool full); /* puts it over its memory limit, or back under */
};

/* The model */

static const struct dataset *dataset;
static bool model_is_full;

static void open_model(void)
{
    dataset = &empty_dataset;
    model_is_full = false;
}

static struct call_reply call_model(const struct store_call *call)
{
    return dataset_call(&dataset, call, model_is_full);
}

static struct scan_reply scan_model(uint64_t cursor)
{
    return dataset_scan(dataset, cursor, 100);
}

static void evict_from_model(enum redis_key keys)
{
    dataset = dataset_replace(dataset, keys, &empty_dataset);
}

static void fill_model(bool full)
{
    model_is_full = full;
}

/* The real thing */

struct store {
    struct test_redis *redis;
    struct event_base *base;
    struct redis_driver *driver;
    bool reported;
    struct call_reply reply;
    struct scan_reply page;
};

static struct store real;

void store_redis_up(struct store *store, mono_time now)
{
    (void)now;
    store->reported = true;
}

void store_redis_down(struct store *store, const char *why, mono_time now)
{
    (void)store;
    (void)now;
    ck_abort_msg("Redis went down: %s", why);
}

void store_called(struct store *store, const struct call_reply *reply, mono_time now)
{
    const struct store_head *head = &reply->head;

    (void)now;
    store->reported = true;
    store->reply = (struct call_reply){
        .applied = reply->applied,
        .full = reply->full,
        .entries = run_copy_all(reply->entries, reply->entry_count),
        .entry_count = reply->entry_count,
        .head = {run_copy(head->counter), run_copy(head->format), run_copy(head->position),
                 run_copy(head->leader), run_copy(head->roster)},
    };
}

void store_scanned(struct store *store, const struct scan_reply *reply, mono_time now)
{
    (void)now;
    store->reported = true;
    store->page = *reply;
    store->page.items = run_copy_all(reply->items, reply->item_count);
}

void store_topology_checked(struct store *store, const struct topology_report *report,
                            mono_time now)
{
    const struct redis_facts *facts = report->facts;

    (void)store;
    (void)facts;
    (void)now;
    ck_abort_msg("nobody asked for a survey");
}

static void await_report(void)
{
    while (!real.reported)
        event_base_loop(real.base, EVLOOP_ONCE);
    real.reported = false;
}

static void close_real(void *unused)
{
    (void)unused;
    redis_driver_free(real.driver);
    event_base_free(real.base);
}

static void open_real(void)
{
    real.redis = test_redis_start(NULL);
    real.base = event_base_new();

    struct redis_endpoint endpoint = {.host = "127.0.0.1", .port = (uint16_t)real.redis->port};

    real.driver = redis_driver_new(real.base, &(struct redis_options){.endpoints = &endpoint,
                                                                      .endpoint_count = 1,
                                                                      .namespace = "contract"});
    fixture_defer(close_real, NULL);
    redis_driver_start(real.driver, &real);
    await_report();
}

static struct call_reply call_real(const struct store_call *call)
{
    struct store_driver driver = redis_driver_for_store(real.driver);

    driver.call(driver.context, call);
    await_report();
    return real.reply;
}

static struct scan_reply scan_real(uint64_t cursor)
{
    struct store_driver driver = redis_driver_for_store(real.driver);

    driver.scan(driver.context, cursor);
    await_report();
    return real.page;
}

static void evict_from_real(enum redis_key keys)
{
    if (keys & KEY_COUNTER)
        test_redis_call(real.redis, "DEL " COUNTER_KEY);
    if (keys & KEY_STATE)
        test_redis_call(real.redis, "DEL " STATE_KEY);
}

static void fill_real(bool full)
{
    test_redis_call(real.redis, "CONFIG SET maxmemory %d", full ? 1 : 0);
}

static const struct subject subjects[] = {
    {open_model, call_model, scan_model, evict_from_model, fill_model},
    {open_real, call_real, scan_real, evict_from_real, fill_real},
};

static const struct subject *open_subject(int index)
{
    subjects[index].open();
    return &subjects[index];
}

/* Everything that a scan returns, as a dataset. */
static const struct dataset *scan_all(const struct subject *subject)
{
    const struct dataset *found = &empty_dataset;
    struct scan_reply page = {0};

    do {
        page = subject->scan(page.cursor);
        found = dataset_write(
            found, &(struct store_call){.writes = page.items, .write_count = page.item_count});
    } while (page.cursor != 0);
    return found;
}

START_TEST(a_read_of_nothing_creates_nothing)
{
    const struct subject *subject = open_subject(_i);
    struct call_reply reply =
        CALL(subject, .position = IS(""), .counter = IS(""), .roster = IS(""));

    ck_assert(reply.applied);
    assert_text(reply.head.counter, "");
    assert_text(reply.head.position, "");
    ck_assert_uint_eq(scan_all(subject)->field_count, 0);
}
END_TEST

START_TEST(the_head_is_as_the_call_left_it)
{
    const struct subject *subject = open_subject(_i);
    struct store_head head =
        CALL(subject, .increment = TOKEN_LIMIT - 3,
             WRITES(TEXT(FIELD_FORMAT), TEXT("1"), TEXT(FIELD_POSITION), TEXT("a\tb"),
                    TEXT(FIELD_LEADER), TEXT("c\nd"), TEXT(FIELD_ROSTER), TEXT("=e")))
            .head;

    assert_text(head.counter, "9007199254740989");
    assert_text(head.format, "1");
    assert_text(head.position, "a\tb");
    assert_text(head.leader, "c\nd");
    assert_text(head.roster, "=e");
    assert_text(CALL(subject, .increment = 1).head.counter, "9007199254740990");
}
END_TEST

START_TEST(any_guard_that_fails_stops_every_write)
{
    const struct subject *subject = open_subject(_i);
    const struct store_call guards[] = {
        {.position = IS("other")}, {.position = IS("")}, {.counter = IS("6")},
        {.counter = IS("")},       {.roster = IS("r")},  {.position = IS("p"), .counter = IS("07")},
    };

    CALL(subject, .increment = 7,
         WRITES(TEXT(FIELD_POSITION), TEXT("p"), TEXT("1"), TEXT("lease")));
    for (size_t i = 0; i < COUNT_OF(guards); i++) {
        struct call_reply reply =
            CALL(subject, .position = guards[i].position, .counter = guards[i].counter,
                 .roster = guards[i].roster, .increment = 1, .wipe = true,
                 WRITES(TEXT(FIELD_POSITION), TEXT("q")), DELETES(TEXT("1")));

        ck_assert(!reply.applied);
        assert_text(reply.head.counter, "7");
        assert_text(reply.head.position, "p");
    }
    assert_text(dataset_get(scan_all(subject), TEXT("1")), "lease");
    ck_assert(CALL(subject, .position = IS("p"), .counter = IS("7"), .roster = IS("")).applied);
}
END_TEST

START_TEST(a_wipe_comes_before_writes_and_deletions_after)
{
    const struct subject *subject = open_subject(_i);

    CALL(subject, WRITES(TEXT("1"), TEXT("old")));

    struct call_reply reply =
        CALL(subject, .wipe = true, WRITES(TEXT("2"), TEXT("new"), TEXT("3"), TEXT("brief")),
             DELETES(TEXT("3"), TEXT("4")));
    const struct dataset *found = scan_all(subject);

    assert_text(reply.head.counter, "0");
    ck_assert_uint_eq(found->field_count, 1);
    assert_text(dataset_get(found, TEXT("2")), "new");
}
END_TEST

START_TEST(an_evicted_key_fails_its_guard_and_spares_the_other)
{
    const struct subject *subject = open_subject(_i);

    CALL(subject, .increment = 5, WRITES(TEXT(FIELD_POSITION), TEXT("p")));
    subject->evict(KEY_COUNTER);
    ck_assert(!CALL(subject, .counter = IS("5"), .increment = 1).applied);
    assert_text(CALL(subject, .position = IS("p"), .increment = 1).head.counter, "1");
    subject->evict(KEY_STATE);
    ck_assert(!CALL(subject, .position = IS("p"), .increment = 1).applied);
    ck_assert(CALL(subject, .counter = IS("1")).applied);
}
END_TEST

static struct text number_text(uint64_t number)
{
    char space[NUMBER_DIGITS_MAX];

    return run_copy(text_from_number(space, number));
}

static void write_many(const struct subject *subject, uint64_t first)
{
    struct text *writes = run_allocate(2 * CALL_CHANGES_MAX * sizeof *writes);

    for (size_t i = 0; i < CALL_CHANGES_MAX; i++)
        writes[2 * i] = writes[2 * i + 1] = number_text(first + i);
    ck_assert(CALL(subject, .writes = writes, .write_count = 2 * CALL_CHANGES_MAX).applied);
}

START_TEST(a_scan_of_many_pages_misses_nothing)
{
    const struct subject *subject = open_subject(_i);
    const size_t total = 4 * CALL_CHANGES_MAX;

    for (uint64_t first = 0; first < total; first += CALL_CHANGES_MAX)
        write_many(subject, first);
    ck_assert_uint_ne(subject->scan(0).cursor, 0);

    const struct dataset *found = scan_all(subject);

    ck_assert_uint_eq(found->field_count, total);
    for (size_t i = 0; i < total; i++)
        ck_assert(text_equal(found->fields[i]->name, found->fields[i]->value));
}
END_TEST

START_TEST(a_scan_returns_only_fields_that_start_with_a_digit)
{
    const struct subject *subject = open_subject(_i);

    CALL(subject, WRITES(TEXT(FIELD_LEADER), TEXT("l"), TEXT(FIELD_ENTRY "1"), TEXT("entry"),
                         TEXT("17"), TEXT("lease")));
    ck_assert_uint_eq(scan_all(subject)->field_count, 1);
    assert_text(dataset_get(scan_all(subject), TEXT("17")), "lease");
}
END_TEST

static void write_log(const struct subject *subject, uint64_t first, size_t entries, size_t size)
{
    struct text *writes = run_allocate(2 * entries * sizeof *writes);

    for (size_t i = 0; i < entries; i++) {
        writes[2 * i] = text_of(formatted(FIELD_ENTRY "%" PRIu64, first + i));
        writes[2 * i + 1] = text_of(formatted("%*" PRIu64, (int)size, first + i));
    }
    ck_assert(CALL(subject, .writes = writes, .write_count = 2 * entries).applied);
}

START_TEST(a_read_of_the_log_stops_at_a_gap_or_a_limit)
{
    const struct subject *subject = open_subject(_i);

    write_log(subject, 1, 3, 1);
    write_log(subject, 5, READ_ENTRIES_MAX, 1);
    write_log(subject, 5 + READ_ENTRIES_MAX, 1, 1);
    write_log(subject, 5000, 4, READ_BYTES / 2);

    struct call_reply reply = CALL(subject, .position = IS("other"), .read_from = 2);

    ck_assert_uint_eq(reply.entry_count, 2);
    assert_text(reply.entries[1], "3");
    ck_assert_uint_eq(CALL(subject, .read_from = 4).entry_count, 0);
    ck_assert_uint_eq(CALL(subject, .read_from = 5).entry_count, READ_ENTRIES_MAX);
    ck_assert_uint_eq(CALL(subject, .read_from = 5000).entry_count, 2);
}
END_TEST

START_TEST(a_full_redis_refuses_only_calls_that_need_room)
{
    const struct subject *subject = open_subject(_i);

    CALL(subject, .increment = 1, WRITES(TEXT(FIELD_POSITION), TEXT("p")));
    subject->fill(true);

    struct call_reply refused =
        CALL(subject, .needs_room = true, .increment = 1, WRITES(TEXT(FIELD_POSITION), TEXT("q")));
    struct call_reply taken = CALL(subject, .position = IS("p"), .counter = IS("1"), .increment = 1,
                                   WRITES(TEXT(FIELD_POSITION), TEXT("r")));

    ck_assert(refused.full && !refused.applied);
    ck_assert(taken.full && taken.applied);
    assert_text(taken.head.counter, "2");
    assert_text(taken.head.position, "r");
    ck_assert(!CALL(subject, .position = IS("p"), .increment = 1).full);
    subject->fill(false);
    ck_assert(CALL(subject, .needs_room = true, .increment = 1).applied);
}
END_TEST

static struct text random_field(void)
{
    static const char *const names[] = {
        FIELD_FORMAT, FIELD_POSITION,  FIELD_LEADER,   FIELD_ROSTER, "1", "2",
        "3",          FIELD_ENTRY "1", FIELD_ENTRY "2"};

    return text_of(names[random_below(COUNT_OF(names))]);
}

static struct guard random_guard(struct text present)
{
    return (struct guard){one_in(2), !one_in(4) ? present : one_in(2) ? TEXT("") : TEXT("1")};
}

static struct store_call random_call(void)
{
    struct store_head head = dataset_head(dataset);
    struct text *texts = run_allocate(8 * sizeof *texts);
    struct store_call call = {.writes = texts, .deletes = texts + 6};

    call.position = random_guard(head.position);
    call.counter = random_guard(head.counter);
    call.roster = random_guard(head.roster);
    call.increment = random_below(3);
    call.wipe = one_in(10);
    call.inspect = one_in(2);
    call.needs_room = one_in(2);
    call.read_from = call.inspect ? random_below(3) : 0;
    call.write_count = 2 * (size_t)random_below(4);
    call.delete_count = random_below(3);
    for (size_t i = 0; i < 8; i++)
        texts[i] = i < 6 && i % 2 == 1 ? number_text(random_below(4)) : random_field();
    return call;
}

static const char *spell_head(struct store_head head)
{
    return formatted("%.*s|%.*s|%.*s|%.*s|%.*s", TEXT_ARGS(head.counter), TEXT_ARGS(head.format),
                     TEXT_ARGS(head.position), TEXT_ARGS(head.leader), TEXT_ARGS(head.roster));
}

START_TEST(random_calls_get_the_same_answers)
{
    const struct subject *model = open_subject(0);
    const struct subject *server = open_subject(1);

    run_begin(1, TRACE_NOTHING, NULL);
    for (int i = 0; i < 500; i++) {
        struct store_call call = random_call();
        struct call_reply expected = model->call(&call);
        struct call_reply reply = server->call(&call);

        ck_assert_int_eq(reply.applied, expected.applied);
        ck_assert_int_eq(reply.full, expected.full);
        ck_assert_uint_eq(reply.entry_count, expected.entry_count);
        for (size_t j = 0; j < reply.entry_count; j++)
            ck_assert(text_equal(reply.entries[j], expected.entries[j]));
        if (call.inspect)
            ck_assert_str_eq(spell_head(reply.head), spell_head(expected.head));
        if (!one_in(10))
            continue;

        const struct dataset *found = scan_all(server);
        const struct dataset *wanted = scan_all(model);
        enum redis_key keys = (enum redis_key)random_below(KEY_BOTH + 1);
        bool full = one_in(3);

        ck_assert_uint_eq(found->field_count, wanted->field_count);
        for (size_t j = 0; j < found->field_count; j++)
            ck_assert(text_equal(found->fields[j]->value, wanted->fields[j]->value));
        model->evict(keys);
        server->evict(keys);
        model->fill(full);
        server->fill(full);
    }
}
END_TEST

Suite *test_suite(void)
{
    const TTest *const on_both[] = {
        a_read_of_nothing_creates_nothing,
        the_head_is_as_the_call_left_it,
        any_guard_that_fails_stops_every_write,
        a_wipe_comes_before_writes_and_deletions_after,
        an_evicted_key_fails_its_guard_and_spares_the_other,
        a_scan_of_many_pages_misses_nothing,
        a_scan_returns_only_fields_that_start_with_a_digit,
        a_read_of_the_log_stops_at_a_gap_or_a_limit,
        a_full_redis_refuses_only_calls_that_need_room,
    };
    Suite *suite = SUITE_OF("contract", random_calls_get_the_same_answers);

    for (size_t i = 0; i < COUNT_OF(on_both); i++)
        suite_add_loop(suite, on_both[i], COUNT_OF(subjects));
    return suite;
}
