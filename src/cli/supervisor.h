/*
 * The supervisor is the command's parent, and the only process that signals it. It holds the
 * lease's deadline itself, so the command ends in time even if the wrapper hangs, is stopped or is
 * killed.
 *
 *     shell -- wrapper (renews) -- supervisor (a group of its own) -- command (a group of its own)
 *
 * With a TTL of 60 s, counted from the last renewal that succeeded:
 *
 *     0 s        10 s               50 s        59 s     60 s
 *     renewed    renewals fail...   TERM        KILL     the lease can end
 *
 * With --keep there is no TERM, and STOP takes the place of KILL. CONT follows if the server
 * vouches for the lease within the keep time, and otherwise KILL.
 */
#ifndef CLI_SUPERVISOR_H
#define CLI_SUPERVISOR_H

#include <signal.h>

#include "cli/launch.h"

struct schedule {
    mono_time term_at;
    mono_time freeze_at; /* with --keep: the lease may live on, but nobody has said so */
    mono_time kill_at;
};

enum order_kind {
    ORDER_START,
    ORDER_SCHEDULE, /* replaces the schedule; once the end has begun, only brings it forward */
    ORDER_SIGNAL,
};

struct order {
    enum order_kind kind;
    struct schedule schedule;
    struct grant grant; /* START */
    bool foreground;    /* START: the command takes the terminal on standard input */
    int signal;
};

enum notice_kind {
    NOTICE_STARTED,   /* `value` is the command's process id */
    NOTICE_STOPPED,   /* ... the signal that stopped it */
    NOTICE_EXITED,    /* ... its wait status; others of its process tree may live */
    NOTICE_LINGERING, /* and they do */
    NOTICE_FROZEN,    /* `value` is true when the schedule stops it, false when it goes on */
    NOTICE_ENDING,    /* the schedule has run out */
    NOTICE_DONE,      /* the whole process tree is dead, or with --close is let go */
};

struct notice {
    enum notice_kind kind;
    int value;
};

struct supervisor {
    pid_t process; /* also the number of the group that the command starts in */
    int channel;
    struct tripwire tripwire;
};

/* Call it before any thread exists. The command inherits the caller's signal mask. */
bool supervisor_start(struct supervisor *supervisor, const struct options *options);

void supervisor_order(const struct supervisor *supervisor, const struct order *order);

/* Blocks. Returns false if the supervisor has died. */
bool supervisor_hear(const struct supervisor *supervisor, struct notice *notice);

/* Waits for the supervisor to exit. It first kills a command that still runs. */
void supervisor_dismiss(struct supervisor *supervisor);

#endif
