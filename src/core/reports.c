/* The verbs that answer in JSON. Each does a bounded amount of work, however large the table. */
#include <ctype.h>

#include "core/command.h"
#include "core/json_out.h"
#include "core/status.h"
#include "protocol/names.h"

#define LIST_LEASES_MAX 8
#define HISTORY_LEASES_MAX 100

static struct report start_report(const struct command *command)
{
    return report_start(command->engine, command->job, command->now);
}

/* `work` is what it cost besides its text. */
static void finish_report(struct command *command, const struct report *report, size_t work)
{
    command->cost += work + report_finish(report, command->job);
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
    const struct request *request = command->request;
    struct locks *locks = command->engine->locks;
    const struct lock *lock = locks_find(locks, command->names[0], command->now);

    if (!request->has_version || request->version != lock_version(lock) || !wants_to_wait(command))
        command->cost += answer_watch(command->engine, command->job, lock, command->now);
    else if (!refuse_excess_wait(command))
        start_waiting(command, locks_watch_name(locks, command->names[0], time_to_wait(command),
                                                command->job, command->now));
}

struct page {
    struct report report;
    struct text prefix;
    struct text part; /* in lower case */
    size_t count;
    size_t buckets;
};

static struct text in_lower_case(char space[LOCK_NAME_MAX], struct text text)
{
    for (size_t i = 0; i < text.size; i++)
        space[i] = (char)tolower((unsigned char)text.data[i]);
    return (struct text){space, text.size};
}

static bool contains(struct text name, struct text part)
{
    char space[LOCK_NAME_MAX];

    return part.size == 0 ||
           memmem(in_lower_case(space, name).data, name.size, part.data, part.size) != NULL;
}

static void list_lock(void *context, const struct lock *lock)
{
    struct page *page = context;
    struct text name = lock_name(lock);
    const struct lease *holder;

    if (!text_starts_with(name, page->prefix) || !contains(name, page->part) ||
        !account_allows(page->report.reader, name))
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

    while (page->buckets++ < SCAN_BUCKETS_MAX && !report_is_full(&page->report)) {
        if (page->buckets % TABLE_BATCH == 1 && most - page->count >= TABLE_BATCH / 2)
            locks_prefetch(command->engine->locks, cursor);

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
    char space[LOCK_NAME_MAX];
    struct page page = {.report = start_report(command),
                        .prefix = command->request->prefix,
                        .part = in_lower_case(space, command->request->contains)};

    out_array(page.report.out, "locks");

    table_cursor cursor = fill_page(&page, command);

    out_end_array(page.report.out);
    report_add_cursor(&page.report, cursor);
    finish_report(command, &page.report, page.buckets / BUCKETS_PER_WORK);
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
    return ++past->count < HISTORY_LEASES_MAX && !report_is_full(&past->report);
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
