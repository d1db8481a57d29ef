/* The verbs that answer in JSON. Each does a bounded amount of work, however large the table. */
#include "base/memory.h"
#include "core/command.h"
#include "core/describe.h"
#include "core/json_out.h"
#include "protocol/names.h"

/* A report takes no further lease once it has about this size. */
#define REPORT_SIZE_MAX ((size_t)128 * 1024)
#define REPORT_BYTES_PER_WORK 64

#define SCAN_BUCKETS_MAX 4096
#define BUCKETS_PER_WORK 4
#define STATUS_LEASES_MAX 100
#define LIST_LEASES_MAX 8
#define HISTORY_LEASES_MAX 100
#define TOP_ROWS_MAX 20

/* Opens the reply's object. */
static struct report start_report(const struct command *command)
{
    struct buffer *out = &command->engine->report;

    buffer_clear(out);
    out_begin(out);
    return (struct report){.reader = command->session->account,
                           .locks = command->engine->locks,
                           .now = command->now,
                           .out = out};
}

/* `work` is what it cost besides its text. */
static void finish_report(struct command *command, const struct report *report, size_t work)
{
    out_end_object(report->out);
    result_reset(command->result, RESULT_REPORT);
    buffer_add(&command->result->text, buffer_text(report->out));
    if (report->out->failed || command->result->text.failed)
        out_of_memory();
    command->cost += work + buffer_size(report->out) / REPORT_BYTES_PER_WORK;
}

static bool is_full(const struct report *report)
{
    return buffer_size(report->out) >= REPORT_SIZE_MAX;
}

/* A scan may meet a lease just before the reaper does. */
static bool is_overdue(const struct report *report, const struct lease *lease)
{
    return lease_token(lease) != 0 &&
           locks_standing(report->locks, lease, report->now) == STANDING_OVER;
}

/* Returns how many of the leases turned out to be overdue. */
static size_t add_leases(const struct report *report, const char *key,
                         const struct lease *const *leases, size_t count)
{
    size_t overdue = 0;

    out_array(report->out, key);
    for (size_t i = 0; i < count && (i == overdue || !is_full(report)); i++) {
        if (is_overdue(report, leases[i])) {
            overdue++;
            continue;
        }
        out_object(report->out, NULL);
        if (lease_token(leases[i]) != 0)
            describe_holder(report, leases[i]);
        else
            describe_waiter(report, leases[i]);
        out_end_object(report->out);
    }
    out_end_array(report->out);
    return overdue;
}

/* `lock` is NULL for a free name. */
static void describe_lock(const struct report *report, struct text name, const struct lock *lock,
                          size_t most)
{
    const struct lease *leases[STATUS_LEASES_MAX];

    out_text(report->out, "name", name);

    size_t count = lock != NULL ? lock_holders(lock, leases, most) : 0;
    size_t overdue = add_leases(report, "holders", leases, count);

    count = lock != NULL ? lock_waiters(lock, leases, most) : 0;
    add_leases(report, "waiters", leases, count);
    out_number(report->out, "holder_count", lock != NULL ? lock_holder_count(lock) - overdue : 0);
    out_number(report->out, "waiter_count", lock != NULL ? lock_waiter_count(lock) : 0);
}

void command_status(struct command *command)
{
    struct text name = command->names[0];
    const struct lock *lock = locks_find(command->engine->locks, name, command->now);
    struct report report = start_report(command);

    describe_lock(&report, name, lock, STATUS_LEASES_MAX);
    finish_report(command, &report, 0);
}

void command_watch(struct command *command)
{
    command_status(command);
}

/* As a string, so that clients treat it as opaque. */
static void add_cursor(const struct report *report, table_cursor cursor)
{
    char space[NUMBER_DIGITS_MAX];

    out_word(report->out, "cursor", text_from_number(space, cursor));
}

struct page {
    struct report report;
    struct text prefix;
    size_t count;
    size_t buckets;
};

static void list_lock(void *context, const struct lock *lock)
{
    struct page *page = context;
    struct text name = lock_name(lock);
    const struct lease *holder;

    if (!text_starts_with(name, page->prefix) || !account_allows(page->report.reader, name))
        return;
    if (lock_waiter_count(lock) == 0 && lock_holder_count(lock) == 1 &&
        lock_holders(lock, &holder, 1) == 1 && is_overdue(&page->report, holder))
        return;
    out_object(page->report.out, NULL);
    describe_lock(&page->report, name, lock, LIST_LEASES_MAX);
    out_end_object(page->report.out);
    page->count++;
}

/* A cursor can only point between buckets, so one that overfills the page is left for the next. */
static table_cursor fill_page(struct page *page, const struct command *command)
{
    uint64_t most = command->request->count > 0 ? command->request->count : UINT64_MAX;
    table_cursor cursor = command->request->cursor;
    struct buffer *out = page->report.out;

    while (page->buckets++ < SCAN_BUCKETS_MAX && !is_full(&page->report)) {
        size_t count_before = page->count;
        size_t size_before = buffer_size(out);
        table_cursor next = locks_scan(command->engine->locks, cursor, list_lock, page);

        if (page->count > most && count_before > 0) {
            out->end = out->start + size_before;
            break;
        }
        cursor = next;
        if (cursor == 0 || page->count > most)
            break;
    }
    return cursor;
}

void command_list(struct command *command)
{
    struct page page = {.report = start_report(command), .prefix = command->request->prefix};

    out_array(page.report.out, "locks");

    table_cursor cursor = fill_page(&page, command);

    out_end_array(page.report.out);
    add_cursor(&page.report, cursor);
    finish_report(command, &page.report, page.buckets / BUCKETS_PER_WORK);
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
    if (place == TOP_ROWS_MAX || is_overdue(&ranking->report, holder) ||
        !is_first_name(holder, lock_name(lock), ranking->report.reader))
        return;
    if (ranking->count < TOP_ROWS_MAX)
        ranking->count++;
    memmove(&ranking->ranks[place + 1], &ranking->ranks[place],
            (ranking->count - 1 - place) * sizeof(struct rank));
    ranking->ranks[place] = (struct rank){view.since, holder, lock};
}

static table_cursor add_longest(const struct command *command, const struct report *report)
{
    struct ranking ranking = {.report = *report};
    table_cursor cursor = command->request->cursor;
    size_t buckets = 0;

    do
        cursor = locks_scan(command->engine->locks, cursor, rank_lock, &ranking);
    while (cursor != 0 && ++buckets < SCAN_BUCKETS_MAX);

    out_array(report->out, "longest");
    for (size_t i = 0; i < ranking.count && !is_full(report); i++) {
        out_object(report->out, NULL);
        describe_holder(report, ranking.ranks[i].holder);
        out_text(report->out, "name", lock_name(ranking.ranks[i].lock));
        out_number(report->out, "waiters", lock_waiter_count(ranking.ranks[i].lock));
        out_end_object(report->out);
    }
    out_end_array(report->out);
    return cursor;
}

static void add_contended(const struct command *command, struct buffer *out)
{
    struct engine *engine = command->engine;
    struct contended names[CONTENTION_SLOTS];
    size_t count = contention_rank(engine->contention, names, engine->now);

    out_array(out, "contended");
    for (size_t i = 0, rows = 0; i < count && rows < TOP_ROWS_MAX; i++) {
        if (!account_allows(command->session->account, names[i].name))
            continue;

        const struct lock *lock = locks_find(engine->locks, names[i].name, command->now);

        out_object(out, NULL);
        out_text(out, "name", names[i].name);
        out_number(out, "conflicts", names[i].conflicts);
        out_number(out, "waiters", lock != NULL ? lock_waiter_count(lock) : 0);
        out_end_object(out);
        rows++;
    }
    out_end_array(out);
}

void command_top(struct command *command)
{
    struct report report = start_report(command);
    table_cursor cursor = add_longest(command, &report);

    add_contended(command, report.out);
    add_cursor(&report, cursor);
    finish_report(command, &report, SCAN_BUCKETS_MAX / BUCKETS_PER_WORK);
}

struct past {
    struct report report;
    size_t count;
};

static bool list_past_lease(void *context, const struct past_lease *lease)
{
    struct past *past = context;

    out_object(past->report.out, NULL);
    describe_past_lease(&past->report, lease);
    out_end_object(past->report.out);
    return ++past->count < HISTORY_LEASES_MAX && !is_full(&past->report);
}

void command_history(struct command *command)
{
    struct past past = {.report = start_report(command)};

    past.report.now = command->engine->now;

    /* This ends the name's overdue leases, which belong here. */
    locks_find(command->engine->locks, command->names[0], command->now);
    out_text(past.report.out, "name", command->names[0]);
    out_array(past.report.out, "leases");

    size_t looked_at =
        history_visit(command->engine->history, command->names[0], list_past_lease, &past);

    out_end_array(past.report.out);
    finish_report(command, &past.report, looked_at / BUCKETS_PER_WORK);
}

static void describe_member(struct buffer *out, const char *address, const char *version,
                            duration uptime)
{
    out_object(out, NULL);
    out_text(out, "address", text_of(address));
    out_text(out, "version", text_of(version));
    out_number(out, "uptime_ms", whole_milliseconds(uptime));
}

void command_members(struct command *command)
{
    const struct engine *engine = command->engine;
    const struct leader_record *leader = store_leader(engine->store);
    const struct roster *roster = store_roster(engine->store);
    struct report report = start_report(command);
    struct buffer *out = report.out;

    out_array(out, "members");
    describe_member(out, leader->address, PICKET_VERSION, engine->now - engine->started);
    out_word(out, "role", TEXT("leader"));
    out_object(out, "stats");
    engine->host.add_stats(engine->host.report_context, out, engine->now);
    out_end_object(out);
    out_end_object(out);
    for (size_t i = 0; i < roster->count; i++) {
        const struct member *member = &roster->members[i];

        if (member->leaving || label_fault(text_of(member->address)) != NULL ||
            label_fault(text_of(member->version)) != NULL)
            continue;
        describe_member(out, member->address, member->version, member->uptime);
        out_word(out, "role", TEXT("standby"));
        out_bool(out, "heir", member->current && heir_list_has(&leader->heirs, member->daemon));
        out_bool(out, "linked",
                 engine->host.is_linked(engine->host.report_context, member->process));
        out_end_object(out);
    }
    out_end_array(out);
    finish_report(command, &report, 0);
}
