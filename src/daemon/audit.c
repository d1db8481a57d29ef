#include "daemon/audit.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/throttle.h"
#include "daemon/appender.h"
#include "os/clock.h"
#include "os/log.h"

#define QUEUE_MAX ((size_t)8 << 20)
#define BATCH_INTERVAL (10 * MILLISECOND)
#define RETRY_INTERVAL (200 * MILLISECOND)
#define CLOSING_TIMEOUT (2 * SECOND)

struct audit {
    struct appender *appender;
    struct append_job job;
    bool job_started;
    uint64_t job_records; /* at most this many are in the job */
    char *path;
    bool reopen_wanted;
    bool failing;
    mono_time look_at;

    struct buffer queue;
    uint64_t queued;
    uint64_t gap; /* records dropped after those in the queue */
    uint64_t dropped;
    struct throttle gap_warnings;
};

static void set_path(char **path, const char *value)
{
    free(*path);
    *path = value != NULL ? must_copy(value) : NULL;
}

struct audit *audit_open(const char *path)
{
    struct appender *appender = appender_new(path);

    if (appender == NULL) {
        log_error("cannot open the audit file %s: %s", path, strerror(errno));
        return NULL;
    }

    struct audit *audit = must_allocate(sizeof *audit);
    audit->appender = appender;
    set_path(&audit->path, path);
    set_path(&audit->job.path, path);
    return audit;
}

void audit_add(struct audit *audit, struct text record)
{
    if (audit->gap == 0 && buffer_size(&audit->queue) + record.size < QUEUE_MAX &&
        buffer_reserve(&audit->queue, record.size + 1) != NULL) {
        buffer_add(&audit->queue, record);
        buffer_add(&audit->queue, TEXT("\n"));
        audit->queued++;
        return;
    }
    if (audit->gap++ == 0 && throttle_once_in(&audit->gap_warnings, THROTTLE_WINDOW, clock_now()))
        log_warning("the audit file has fallen behind: records are being dropped, and a gap "
                    "record will say how many");
    audit->dropped++;
}

void audit_move(struct audit *audit, const char *path)
{
    audit->reopen_wanted = audit->path != NULL || path != NULL;
    set_path(&audit->path, path);
}

void audit_reopen(struct audit *audit)
{
    audit->reopen_wanted = audit->reopen_wanted || audit->path != NULL;
}

static uint64_t count_lines(const struct buffer *buffer)
{
    struct text text = buffer_text(buffer);
    uint64_t count = 0;

    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '\n';
    return count;
}

static void review_job(struct audit *audit)
{
    struct append_job *job = &audit->job;
    int error = job->open_error != 0 ? job->open_error : job->write_error;

    audit->job_started = false;
    if (job->path == NULL && error != 0) {
        uint64_t lost = count_lines(&job->lines);

        log_error("%" PRIu64 " records were not written to the former audit file: %s", lost,
                  strerror(error));
        audit->dropped += lost;
        buffer_clear(&job->lines);
        error = 0;
    } else if (error != 0 && !audit->failing) {
        log_error("cannot %s the audit file %s: %s", job->open_error != 0 ? "open" : "write",
                  job->path, strerror(error));
    } else if (error == 0 && audit->failing) {
        log_info("the audit file works again");
    }
    audit->failing = error != 0;
}

static void close_gap(struct audit *audit)
{
    if (audit->gap == 0)
        return;
    buffer_printf(&audit->queue, "{\"event\":\"gap\",\"dropped\":%" PRIu64 "}\n", audit->gap);
    audit->queued += audit->gap;
    audit->gap = 0;
}

/* Lines that failed go again before any newer ones. */
static void start_job(struct audit *audit)
{
    struct append_job *job = &audit->job;

    if (buffer_size(&job->lines) == 0) {
        struct buffer emptied = job->lines;

        close_gap(audit);
        job->lines = audit->queue;
        audit->job_records = audit->queued;
        audit->queue = emptied;
        audit->queued = 0;
    }
    if (audit->reopen_wanted) {
        set_path(&job->path, audit->path);
        job->reopen = true;
        audit->reopen_wanted = false;
    }
    audit->job_started = true;
    appender_start(audit->appender, job);
}

static bool has_work(const struct audit *audit)
{
    return audit->queued > 0 || audit->gap > 0 || audit->reopen_wanted || audit->failing;
}

mono_time audit_tick(struct audit *audit, mono_time now)
{
    if (!audit->job_started && !has_work(audit))
        return FOREVER;
    if (now < audit->look_at)
        return audit->look_at;
    if (appender_await(audit->appender, 0)) {
        if (audit->job_started)
            review_job(audit);
        if (has_work(audit)) {
            start_job(audit);
        } else {
            buffer_free(&audit->queue);
            buffer_free(&audit->job.lines);
        }
    }
    audit->look_at = now + (audit->failing ? RETRY_INTERVAL : BATCH_INTERVAL);
    return audit->look_at;
}

struct audit_status audit_status(const struct audit *audit)
{
    return (struct audit_status){.dropped = audit->dropped, .failing = audit->failing};
}

/* Returns false if the thread is stuck. One job retries what failed, the next takes the queue. */
static bool drain(struct audit *audit)
{
    for (int job = 0; appender_await(audit->appender, CLOSING_TIMEOUT); job++) {
        if (audit->job_started)
            review_job(audit);
        if (job == 2 || !has_work(audit))
            return true;
        audit->job.sync = true;
        start_job(audit);
    }
    return false;
}

void audit_close(struct audit *audit)
{
    if (audit == NULL)
        return;

    bool idle = drain(audit);
    uint64_t lost = audit->queued + audit->gap;
    if (!idle || buffer_size(&audit->job.lines) > 0)
        lost += audit->job_records;
    if (lost > 0)
        log_error("up to %" PRIu64 " records were not written to the audit file", lost);
    if (!idle)
        return; /* the thread keeps its memory until the exit */
    appender_free(audit->appender);
    buffer_free(&audit->job.lines);
    buffer_free(&audit->queue);
    free(audit->job.path);
    free(audit->path);
    free(audit);
}
