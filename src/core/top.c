/* TOP: the oldest holders, and the locks that are most fought over. */
#include "core/command.h"
#include "core/json_out.h"
#include "core/status.h"

#define TOP_ROWS_MAX 20

/* What one request may do, in buckets. Most locks are too young to need a closer look. */
#define EFFORT_MAX 16384
#define EFFORT_OF_A_LOOK 3

/* The oldest holders met so far, oldest first. */
struct ranking {
    struct report report;
    size_t effort;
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

static void rank_lock(void *context, const struct lock *lock, lease_time since)
{
    struct ranking *ranking = context;
    const struct lease *holder;
    size_t place = ranking->count;

    ranking->effort += EFFORT_OF_A_LOOK;
    (void)lock_holders(lock, &holder, 1);
    while (place > 0 && since < ranking->ranks[place - 1].since)
        place--;
    if (place == TOP_ROWS_MAX || is_overdue(&ranking->report, holder) ||
        !is_first_name(holder, lock_name(lock), ranking->report.reader))
        return;
    if (ranking->count < TOP_ROWS_MAX)
        ranking->count++;
    memmove(&ranking->ranks[place + 1], &ranking->ranks[place],
            (ranking->count - 1 - place) * sizeof(struct rank));
    ranking->ranks[place] = (struct rank){since, holder, lock};
}

static table_cursor add_longest(const struct command *command, const struct report *report)
{
    struct ranking ranking = {.report = *report};
    table_cursor cursor = command->request->cursor;

    do {
        lease_time before =
            ranking.count == TOP_ROWS_MAX ? ranking.ranks[TOP_ROWS_MAX - 1].since : FOREVER;

        cursor = locks_scan_older(command->engine->locks, cursor, before, rank_lock, &ranking);
        ranking.effort += TABLE_BATCH;
    } while (cursor != 0 && ranking.effort < EFFORT_MAX);

    out_array(report->out, "longest");
    for (size_t i = 0; i < ranking.count && !report_is_full(report); i++) {
        out_object(report->out, NULL);
        describe_holder(report, ranking.ranks[i].holder);
        out_text(report->out, "name", lock_name(ranking.ranks[i].lock));
        out_number(report->out, "waiters", lock_waiter_count(ranking.ranks[i].lock));
        out_end_object(report->out);
    }
    out_end_array(report->out);
    return cursor;
}

/* The locks whose first waiter has waited longest, the longest first. */
struct queues {
    const struct account *reader;
    size_t count;
    struct {
        const struct lock *lock;
        lease_time since;
    } rows[TOP_ROWS_MAX];
};

static void rank_queue(void *context, const struct lock *lock, lease_time since)
{
    struct queues *queues = context;
    size_t place = queues->count;

    while (place > 0 && since < queues->rows[place - 1].since)
        place--;

    /* Of a request's several names, only those that somebody holds are in the way. */
    if (place == TOP_ROWS_MAX || lock_holder_count(lock) == 0 ||
        !account_allows(queues->reader, lock_name(lock)))
        return;
    if (queues->count < TOP_ROWS_MAX)
        queues->count++;
    memmove(&queues->rows[place + 1], &queues->rows[place],
            (queues->count - 1 - place) * sizeof queues->rows[0]);
    queues->rows[place].lock = lock;
    queues->rows[place].since = since;
}

static bool has_queue_of(const struct queues *queues, struct text name)
{
    for (size_t i = 0; i < queues->count; i++) {
        if (text_equal(lock_name(queues->rows[i].lock), name))
            return true;
    }
    return false;
}

static void open_contended(struct buffer *out, struct contended contended, size_t waiters)
{
    out_object(out, NULL);
    out_text(out, "name", contended.name);
    out_number(out, "conflicts", contended.conflicts);
    out_number(out, "waiters", waiters);
}

static void add_contended(const struct command *command, struct buffer *out)
{
    struct engine *engine = command->engine;
    struct contended names[CONTENTION_SLOTS];
    size_t count = contention_rank(engine->contention, names, engine->now);
    struct queues queues = {.reader = command->session->account};

    locks_scan_queues(engine->locks, SCAN_BUCKETS_MAX, rank_queue, &queues);
    out_array(out, "contended");
    for (size_t i = 0; i < queues.count; i++) {
        struct text name = lock_name(queues.rows[i].lock);

        open_contended(out, (struct contended){name, contention_of(engine->contention, name)},
                       lock_waiter_count(queues.rows[i].lock));
        out_number(out, "waited_ms", whole_milliseconds(command->now - queues.rows[i].since));
        out_end_object(out);
    }
    for (size_t i = 0, rows = queues.count; i < count && rows < TOP_ROWS_MAX; i++) {
        if (!account_allows(queues.reader, names[i].name) || has_queue_of(&queues, names[i].name))
            continue;
        open_contended(out, names[i], locks_queue_length(engine->locks, names[i].name));
        out_end_object(out);
        rows++;
    }
    out_end_array(out);
}

void command_top(struct command *command)
{
    struct report report = report_start(command->engine, command->job, command->now);
    table_cursor cursor = add_longest(command, &report);

    add_contended(command, report.out);
    report_add_cursor(&report, cursor);
    command->cost += SCAN_BUCKETS_MAX / BUCKETS_PER_WORK + report_finish(&report, command->job);
}
