#include "core/status.h"

#include "base/memory.h"
#include "core/json_out.h"

#define REPORT_SIZE_MAX ((size_t)128 * 1024)
#define REPORT_BYTES_PER_WORK 64

/* Other reports wait for a client that is behind with reading. Thousands of watches cannot. */
#define BRIEF_REPORT_SIZE_MAX 4096

struct report report_start(struct engine *engine, const struct job *job, lease_time now)
{
    buffer_clear(&engine->report);
    out_begin(&engine->report);
    return (struct report){.reader = job->session->account,
                           .locks = engine->locks,
                           .now = now,
                           .out = &engine->report,
                           .size_max = session_has_room(job->session) ? REPORT_SIZE_MAX
                                                                      : BRIEF_REPORT_SIZE_MAX};
}

size_t report_finish(const struct report *report, struct job *job)
{
    out_end_object(report->out);
    result_reset(&job->result, RESULT_REPORT);
    buffer_add(&job->result.text, buffer_text(report->out));
    if (report->out->failed || job->result.text.failed)
        out_of_memory();
    return buffer_size(report->out) / REPORT_BYTES_PER_WORK;
}

/* As a string, so that clients treat it as opaque. */
void report_add_cursor(const struct report *report, table_cursor cursor)
{
    char space[NUMBER_DIGITS_MAX];

    out_word(report->out, "cursor", text_from_number(space, cursor));
}

bool report_is_full(const struct report *report)
{
    return buffer_size(report->out) >= report->size_max;
}

bool is_overdue(const struct report *report, const struct lease *lease)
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
    for (size_t i = 0; i < count && (i == overdue || !report_is_full(report)); i++) {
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

void describe_lock(const struct report *report, struct text name, const struct lock *lock,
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

size_t answer_watch(struct engine *engine, struct job *job, const struct lock *lock, lease_time now)
{
    struct report report = report_start(engine, job, now);
    char space[NUMBER_DIGITS_MAX];

    describe_lock(&report, job->request.names, lock, STATUS_LEASES_MAX);
    out_word(report.out, "version", text_from_number(space, lock_version(lock)));
    return report_finish(&report, job);
}
