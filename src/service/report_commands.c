/* The verbs that answer in JSON. Each does a bounded amount of work, however large the table. */
#include "service/answer.h"
#include "service/commands.h"
#include "service/describe.h"
#include "service/state.h"

/* A report takes no further lease once it has about this size. */
#define REPORT_SIZE_MAX ((size_t)128 * 1024)
#define REPORT_BYTES_PER_WORK 16

/* The keys and counts of one lock. */
#define LOCK_JSON_SIZE 72

#define SCAN_BUCKETS_MAX 4096
#define STATUS_LEASES_MAX 100
#define LIST_LEASES_MAX 8
#define HISTORY_LEASES_MAX 100
#define TOP_ROWS_MAX 20

static struct report start_report(const struct request *request)
{
    return (struct report){.reader = request->client->account, .now = request->now};
}

static bool is_full(const struct report *report)
{
    return report->size >= REPORT_SIZE_MAX;
}

/* A scan may meet a lease just before the reaper does. */
static bool is_overdue(const struct lease *lease, lease_time now)
{
    return lease_token(lease) != 0 && lease_remaining(lease, now) <= 0;
}

/* Returns how many of the leases turned out to be overdue. */
static size_t add_leases(struct report *report, json_t *object, const char *key,
                         const struct lease *const *leases, size_t count)
{
    json_t *array = json_array();
    size_t overdue = 0;

    for (size_t i = 0; i < count && (i == overdue || !is_full(report)); i++) {
        if (is_overdue(leases[i], report->now))
            overdue++;
        else if (lease_token(leases[i]) != 0)
            json_array_append_new(array, describe_holder(report, leases[i]));
        else
            json_array_append_new(array, describe_waiter(report, leases[i]));
    }
    json_object_set_new_nocheck(object, key, array);
    return overdue;
}

/* `lock` is NULL for a free name. */
static json_t *describe_lock(struct report *report, struct text name, const struct lock *lock,
                             size_t most)
{
    const struct lease *leases[STATUS_LEASES_MAX];
    json_t *object = json_object();

    describe_text(object, "name", name);
    report->size += LOCK_JSON_SIZE + name.size;

    size_t count = lock != NULL ? lock_holders(lock, leases, most) : 0;
    size_t overdue = add_leases(report, object, "holders", leases, count);

    count = lock != NULL ? lock_waiters(lock, leases, most) : 0;
    add_leases(report, object, "waiters", leases, count);
    describe_number(object, "holder_count", lock != NULL ? lock_holder_count(lock) - overdue : 0);
    describe_number(object, "waiter_count", lock != NULL ? lock_waiter_count(lock) : 0);
    return object;
}

void command_status(struct request *request)
{
    struct report report = start_report(request);
    struct text name = request->names[0];
    const struct lock *lock = locks_find(request->service->locks, name, request->now);

    answer_json(request->reply, describe_lock(&report, name, lock, STATUS_LEASES_MAX));
    client_charge(request->client, report.size / REPORT_BYTES_PER_WORK);
}

/* As a string, so that clients treat it as opaque. */
static void add_cursor(json_t *object, table_cursor cursor)
{
    char space[NUMBER_DIGITS_MAX];

    describe_text(object, "cursor", text_from_number(space, cursor));
}

struct page {
    struct report report;
    struct text prefix;
    json_t *locks;
};

static void list_lock(void *context, const struct lock *lock)
{
    struct page *page = context;
    struct text name = lock_name(lock);
    const struct lease *holder;

    if (!text_starts_with(name, page->prefix) || !account_allows(page->report.reader, name))
        return;
    if (lock_waiter_count(lock) == 0 && lock_holder_count(lock) == 1 &&
        lock_holders(lock, &holder, 1) == 1 && is_overdue(holder, page->report.now))
        return;
    json_array_append_new(page->locks, describe_lock(&page->report, name, lock, LIST_LEASES_MAX));
}

/* A cursor can only point between buckets, so one that overfills the page is left for the next. */
static table_cursor fill_page(struct page *page, const struct request *request)
{
    uint64_t most = request->count > 0 ? request->count : UINT64_MAX;
    table_cursor cursor = request->cursor;

    for (size_t i = 0; i < SCAN_BUCKETS_MAX && !is_full(&page->report); i++) {
        size_t before = json_array_size(page->locks);
        table_cursor next = locks_scan(request->service->locks, cursor, list_lock, page);

        if (json_array_size(page->locks) > most && before > 0) {
            while (json_array_size(page->locks) > before)
                json_array_remove(page->locks, before);
            break;
        }
        cursor = next;
        if (cursor == 0 || json_array_size(page->locks) > most)
            break;
    }
    return cursor;
}

void command_list(struct request *request)
{
    struct page page = {start_report(request), request->prefix, json_array()};
    json_t *object = json_object();

    json_object_set_new_nocheck(object, "locks", page.locks);
    add_cursor(object, fill_page(&page, request));
    answer_json(request->reply, object);
    client_charge(request->client, TURN_WORK);
}

/* The oldest holders met so far, oldest first. */
struct ranking {
    struct report report;
    size_t count;
    struct rank {
        lease_time since;
        const struct lease *holder;
        const struct lock *lock;
    } ranks[TOP_ROWS_MAX];
};

/* A lease with several names is ranked once, under the first that the reader may see. */
static bool is_first_name(const struct lease *lease, struct text name, const struct account *reader)
{
    for (size_t i = 0; i < lease_name_count(lease); i++) {
        if (account_allows(reader, lease_name(lease, i)))
            return text_equal(lease_name(lease, i), name);
    }
    return false;
}

static void rank_lock(void *context, const struct lock *lock)
{
    struct ranking *ranking = context;
    const struct lease *holder;
    struct lease_view view;
    size_t place = ranking->count;

    if (lock_holders(lock, &holder, 1) == 0)
        return;
    lease_describe(holder, &view);
    while (place > 0 && view.since < ranking->ranks[place - 1].since)
        place--;
    if (place == TOP_ROWS_MAX || is_overdue(holder, ranking->report.now) ||
        !is_first_name(holder, lock_name(lock), ranking->report.reader))
        return;
    if (ranking->count < TOP_ROWS_MAX)
        ranking->count++;
    memmove(&ranking->ranks[place + 1], &ranking->ranks[place],
            (ranking->count - 1 - place) * sizeof(struct rank));
    ranking->ranks[place] = (struct rank){view.since, holder, lock};
}

static json_t *describe_longest(const struct request *request, table_cursor *cursor)
{
    struct ranking ranking = {.report = start_report(request)};
    json_t *rows = json_array();
    size_t buckets = 0;

    do
        *cursor = locks_scan(request->service->locks, *cursor, rank_lock, &ranking);
    while (*cursor != 0 && ++buckets < SCAN_BUCKETS_MAX);

    for (size_t i = 0; i < ranking.count && !is_full(&ranking.report); i++) {
        json_t *row = describe_holder(&ranking.report, ranking.ranks[i].holder);

        describe_text(row, "name", lock_name(ranking.ranks[i].lock));
        describe_number(row, "waiters", lock_waiter_count(ranking.ranks[i].lock));
        json_array_append_new(rows, row);
    }
    return rows;
}

static json_t *describe_contended(const struct request *request)
{
    struct service *service = request->service;
    struct contended names[CONTENTION_SLOTS];
    size_t count = contention_rank(service->contention, names, service->now);
    json_t *rows = json_array();

    for (size_t i = 0; i < count && json_array_size(rows) < TOP_ROWS_MAX; i++) {
        if (!account_allows(request->client->account, names[i].name))
            continue;

        const struct lock *lock = locks_find(service->locks, names[i].name, request->now);
        json_t *row = json_object();

        describe_text(row, "name", names[i].name);
        describe_number(row, "conflicts", names[i].conflicts);
        describe_number(row, "waiters", lock != NULL ? lock_waiter_count(lock) : 0);
        json_array_append_new(rows, row);
    }
    return rows;
}

void command_top(struct request *request)
{
    json_t *object = json_object();
    table_cursor cursor = request->cursor;

    json_object_set_new_nocheck(object, "longest", describe_longest(request, &cursor));
    json_object_set_new_nocheck(object, "contended", describe_contended(request));
    add_cursor(object, cursor);
    answer_json(request->reply, object);
    client_charge(request->client, TURN_WORK);
}

struct past {
    struct report report;
    json_t *leases;
};

static bool list_past_lease(void *context, const struct past_lease *lease)
{
    struct past *past = context;

    json_array_append_new(past->leases, describe_past_lease(&past->report, lease));
    return json_array_size(past->leases) < HISTORY_LEASES_MAX && !is_full(&past->report);
}

void command_history(struct request *request)
{
    struct past past = {start_report(request), json_array()};
    json_t *object = json_object();

    /* This ends the name's overdue leases, which belong here. */
    locks_find(request->service->locks, request->names[0], request->now);
    history_visit(request->service->history, request->names[0], list_past_lease, &past);
    describe_text(object, "name", request->names[0]);
    json_object_set_new_nocheck(object, "leases", past.leases);
    answer_json(request->reply, object);
    client_charge(request->client, TURN_WORK);
}

static void add_store_status(json_t *object, const struct store_status *status)
{
    describe_text(object, "role", status->leading ? TEXT("leader") : TEXT("standby"));
    describe_text(object, "state", text_of(store_state_name(status->state)));
    if (status->state == STORE_STANDBY)
        describe_text(object, "leader", text_of(status->leader));
    if (status->state == STORE_GRACE)
        describe_number(object, "grace_ms", whole_milliseconds(status->grace_left));
    if ((status->state == STORE_WAITING || status->failed) && status->problem != NULL)
        describe_text(object, "problem", text_of(status->problem));
}

void command_stats(struct request *request)
{
    const struct service *service = request->service;
    const struct metrics *metrics = &service->metrics;
    json_t *object = json_object();
    struct store_status status;

    store_status(service->store, &status, service->now);

    const struct {
        const char *key;
        uint64_t value;
    } numbers[] = {
        {"leases", locks_lease_count(service->locks)},
        {"waiters", locks_waiter_count(service->locks)},
        {"clients", service->client_count},
        {"uptime_ms", whole_milliseconds(service->now - service->started)},
        {"default_ttl_ms", whole_milliseconds(service->default_ttl)},
        {"max_ttl_ms", whole_milliseconds(service->max_ttl)},
        {"epoch", status.epoch},
        {"last_token", status.last_token},
        {"acquires", metrics->acquires},
        {"grants", metrics->grants},
        {"failures", metrics->failures},
        {"timeouts", metrics->timeouts},
        {"renewals", metrics->renewals},
        {"releases", metrics->endings[LEASE_RELEASED]},
        {"lost", metrics_lost(metrics)},
        {"commits", status.commits},
        {"takeovers", status.takeovers},
        {"repairs", status.repairs},
        {"grace_periods", status.grace_periods},
    };

    add_store_status(object, &status);
    describe_text(object, "version", TEXT(PICKET_VERSION));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        describe_number(object, numbers[i].key, numbers[i].value);
    answer_json(request->reply, object);
    client_charge(request->client, COUNT_OF(numbers));
}
