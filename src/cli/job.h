/*
 * Makes the command, which has a process group of its own, act as part of the job that the shell
 * started. It gets the job's signals, the two stop and continue together, and the terminal goes to
 * whichever of the two groups reaches for it, so that a pager in the same pipeline works too.
 */
#ifndef CLI_JOB_H
#define CLI_JOB_H

#include <sys/signalfd.h>

#include "cli/supervisor.h"
#include "cli/terminal.h"

struct job {
    const struct supervisor *supervisor;
    struct terminal terminal;
    mono_time started_at;
    pid_t command;    /* once it has started */
    bool exited;      /* though its process tree may live */
    int status;       /* then, as from wait() */
    bool interactive; /* it gets the terminal whenever the job is in the foreground */
    bool stop_asked;  /* the wrapper was told to stop, and waits for the command to stop first */
    bool hung_up;
    sigset_t received;
    bool told_to_end;            /* by a signal that ends a process */
    bool group_missed_interrupt; /* Ctrl-C came while the command had the terminal */
};

/* The signals that the wrapper blocks and brings to job_signalled(). */
void job_signals(sigset_t *signals);

void job_init(struct job *job, const struct supervisor *supervisor);

/* These two return a signal with which the wrapper should now call job_suspend(), or 0. */
int job_signalled(struct job *job, const struct signalfd_siginfo *signal);
int job_stopped(struct job *job, int number);

/* Stops the wrapper, and returns when it is continued. The command waits for job_resume(). */
void job_suspend(struct job *job, int number);
void job_resume(struct job *job);

/*
 * Moves the terminal after a command that has left its group, as timeout(1) and setsid(1) do. No
 * signal tells of that, so this returns when to call it again.
 */
mono_time job_follow(struct job *job);

void job_exited(struct job *job, int status);

/*
 * Returns the command's status as a shell gives it. If the command died of a signal that was meant
 * for the job, or of any with `shares_any_death`, this process dies of it too.
 */
int job_finish(const struct job *job, bool shares_any_death);

#endif
