/*
 * Child processes. Each has a session and process group of its own, writes its output to scratch
 * files, and is killed when the test ends. A sanitizer report from one fails the test.
 */
#ifndef SUPPORT_CHILD_H
#define SUPPORT_CHILD_H

#include <signal.h>
#include <sys/types.h>

#include "support/fixture.h"

#define ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The user and the group of an unprivileged child. */
#define NOBODY_ID 65534

struct child_options {
    const char *const *argv;
    const char *program;    /* looked up in PATH; default: argv[0] */
    const char *const *env; /* "NAME=value" sets and "NAME" unsets; the rest is inherited */
    const char *input;      /* standard input; default: empty */
    const char *directory;
    bool unprivileged;              /* run as "nobody" if the test runs as root */
    void (*prepare)(void *context); /* runs just before exec: limits, a terminal, passed sockets */
    void *context;
};

struct child;

struct child *child_start(const struct child_options *options);
#define CHILD_START(...) child_start(&(struct child_options){.argv = ARGS(__VA_ARGS__)})

pid_t child_pid(const struct child *child);
bool child_running(struct child *child);

/* Returns the exit status as a shell does: 128 + the signal's number for a death by signal. */
int child_wait(struct child *child);

void child_signal(struct child *child, int signal_number);

/* These return once the process has stopped, or is dead. */
void child_freeze(struct child *child);
void child_thaw(struct child *child);
void child_kill(struct child *child);

/* Kills the child and all its descendants, none of which sees another die. */
void child_kill_tree(struct child *child);

/* All that it has written so far. Valid until the next call about the same stream. */
const char *child_output(struct child *child);
const char *child_errors(struct child *child);

/* Counts `part` in both streams. */
size_t child_count(struct child *child, const char *part);

/* Waits for `part` in either stream. Fails at once if the child exits without it. */
void child_await(struct child *child, const char *part);

struct outcome {
    int status;
    const char *output;
    const char *errors;
};

struct outcome child_run(const struct child_options *options);
#define RUN(...) child_run(&(struct child_options){.argv = ARGS(__VA_ARGS__)})

/* Returns the output of a command that must exit with 0. */
const char *child_must_run(const struct child_options *options);
#define MUST_RUN(...) child_must_run(&(struct child_options){.argv = ARGS(__VA_ARGS__)})

/* For processes that a child started. A zombie is not alive. */
bool pid_is_alive(pid_t pid);

/* Stores the living children of `parent`, and returns how many it stored. */
size_t pid_children(pid_t parent, pid_t *children, size_t capacity);

#endif
