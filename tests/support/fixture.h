/*
 * What all fixtures share. None of them needs Check, so the chaos run and the benchmark use them
 * too. A fixture never returns an error: it calls fixture_fail(). Whatever it returns is freed, or
 * stopped, when the process exits. One thread at a time may use each object.
 */
#ifndef SUPPORT_FIXTURE_H
#define SUPPORT_FIXTURE_H

#include "base/text.h"

#define FORMAT_AT(position) __attribute__((format(printf, position, (position) + 1)))

/* How long any wait lasts before it fails. Generous, so that a loaded machine passes. */
#define FIXTURE_PATIENCE (30 * SECOND)

/*
 * Call first in main(). The program goes on in a child process. However that ends, the parent kills
 * every descendant that is left, shows the logs of failures and removes the scratch directories.
 */
void fixture_supervise(void);

/* Every failure comes here. It prints and exits with 1, unless `report` ends the process first. */
_Noreturn void fixture_fail(const char *format, ...) FORMAT_AT(1);
void fixture_on_failure(void (*report)(const char *message));

/* Calls `release(object)` when this process exits without a failure, newest first. */
void fixture_defer(void (*release)(void *), void *object);

/* Like sprintf, into memory that lasts until exit. */
char *formatted(const char *format, ...) FORMAT_AT(1) __attribute__((returns_nonnull));

/* The absolute path of a product of this build, such as "picket". */
const char *built_path(const char *name);

/* A path in this process's own directory, which is short enough for a unix socket. */
const char *scratch_path(const char *name);

/* Makes a new, empty directory whose name starts with `prefix`. */
const char *scratch_directory(const char *prefix);

/* Writes or replaces a file there, for its owner only, and returns its path. */
const char *scratch_file(const char *name, const char *content);

void write_whole_file(const char *path, const char *content);

/* A missing file reads as empty. */
const char *read_whole_file(const char *path);

/*
 * A loopback port that no other test gets while this process lives, even when nothing listens on
 * it. The port 10,000 above it, which Redis Cluster uses, is free as well.
 */
int free_port(void);

mono_time fixture_now(void);

/* For time that must pass, such as a TTL. For anything else, use AWAIT. */
void fixture_sleep(duration time);

/* Polls until `condition` holds, and fails if it does not in time. */
#define AWAIT(condition) AWAIT_WITHIN(FIXTURE_PATIENCE, condition)
#define AWAIT_WITHIN(limit, condition)                                                             \
    for (mono_time await_start_ = fixture_now(); !(condition);)                                    \
        if (!fixture_keep_waiting(await_start_, limit))                                            \
    fixture_fail("%s:%d: waited in vain for %s", __FILE__, __LINE__, #condition)

/* Sleeps for one polling interval. Returns false instead once `limit` has passed since `start`. */
bool fixture_keep_waiting(mono_time start, duration limit);

#endif
