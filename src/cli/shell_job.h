/*
 * Makes the command, which has a process group of its own, act as part of the job that the shell
 * started. It gets the job's signals, the two stop and continue together, and the terminal goes to
 * whichever of the two groups reaches for it, so that a pager in the same pipeline works too.
 */
#ifndef CLI_SHELL_JOB_H
#define CLI_SHELL_JOB_H

#include <sys/signalfd.h>

#include "cli/supervisor.h"
#include "cli/terminal.h"

struct shell_job {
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

/* The signals that the wrapper blocks and brings to shell_job_signalled(). */
void shell_job_signals(sigset_t *signals);

void shell_job_init(struct shell_job *job, const struct supervisor *supervisor);

/* These two return a signal with which the wrapper should now call shell_job_suspend(), or 0. */
int shell_job_signalled(struct shell_job *job, const struct signalfd_siginfo *signal);
int shell_job_stopped(struct shell_job *job, int number);

/* Stops the wrapper, and returns when it is continued. The command waits for shell_job_resume(). */
void shell_job_suspend(struct shell_job *job, int number);
void shell_job_resume(struct shell_job *job);

/*
 * Moves the terminal after a command that has left its group, as timeout(1) and setsid(1) do. No
 * signal tells of that, so this returns when to call it again.
 */
mono_time shell_job_follow(struct shell_job *job);

void shell_job_exited(struct shell_job *job, int status);

/*
 * Returns the command's status as a shell gives it. If the command died of a signal that was meant
 * for the job, or of any with `shares_any_death`, this process dies of it too.
 */
int shell_job_finish(const struct shell_job *job, bool shares_any_death);

#endif
