/* A thread that opens a file and appends whole lines to it, one job at a time. It never logs. */
#ifndef DAEMON_APPENDER_H
#define DAEMON_APPENDER_H

#include "base/buffer.h"

struct append_job {
    bool reopen;         /* first switch to `path`; cleared once that is done */
    char *path;          /* or NULL, to close the file after this job */
    struct buffer lines; /* what was written is consumed */
    bool sync;
    int open_error; /* error numbers, or 0 */
    int write_error;
};

struct appender;

/* Opens `path`, unless it is NULL, before it returns. Returns NULL with errno set. */
struct appender *appender_new(const char *path);

/* The job belongs to the thread until appender_await() returns true. */
void appender_start(struct appender *appender, struct append_job *job);

/* Whether no job is running, or the running one ends within `timeout`. */
bool appender_await(struct appender *appender, duration timeout);

/* Only while no job is running. */
void appender_free(struct appender *appender);

#endif
