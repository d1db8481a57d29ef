#include "cli/job.h"

#include <sys/wait.h>
#include <unistd.h>

#include "cli/events.h"

void job_signals(sigset_t *signals)
{
    static const int numbers[] = {SIGHUP,  SIGINT,   SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
                                  SIGALRM, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};

    sigemptyset(signals);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(signals, numbers[i]);
}

void job_init(struct job *job, const struct supervisor *supervisor)
{
    *job = (struct job){.supervisor = supervisor, .terminal = terminal_open()};

    /* In a pipeline the terminal stays with the others until the command reaches for it. */
    job->interactive = isatty(STDOUT_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp();
}

static void forward(const struct job *job, int number)
{
    supervisor_order(job->supervisor, &(struct order){.kind = ORDER_SIGNAL, .signal = number});
}

static bool is_ignored(int number)
{
    struct sigaction action;

    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static int ask_to_stop(struct job *job)
{
    forward(job, SIGTSTP);
    job->stop_asked = true;
    return job->exited ? SIGTSTP : 0;
}

/* Another process of the pipeline was stopped, because it reached for the terminal. */
static int neighbour_wants_terminal(struct job *job)
{
    terminal_pass(&job->terminal, job->command, getpgrp());
    if (!terminal_is_with(&job->terminal, getpgrp()))
        return ask_to_stop(job);
    job->interactive = false;
    kill(0, SIGCONT);
    return 0;
}

static void ask_to_end(struct job *job, const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;

    if (is_ignored(number)) { /* as under nohup; the command may have set a handler all the same */
        forward(job, number);
        return;
    }
    job->told_to_end = true;
    job->interrupted |= number == SIGINT && signal->ssi_code == SI_KERNEL;

    /* What a shell leaves in the background ignores the keyboard's signals. */
    forward(job, job->exited && (number == SIGINT || number == SIGQUIT) ? SIGTERM : number);
    forward(job, SIGCONT);
}

int job_signalled(struct job *job, const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;

    switch (number) {
    case SIGTSTP:
        return is_ignored(number) ? 0 : ask_to_stop(job);
    case SIGTTIN:
    case SIGTTOU:
        if (signal->ssi_code == SI_KERNEL)
            return neighbour_wants_terminal(job);
        return 0;
    case SIGCONT:
        if (signal->ssi_pid != (uint32_t)getpid())
            job_resume(job);
        return 0;
    case SIGHUP:
    case SIGINT:
    case SIGQUIT:
    case SIGTERM:
        ask_to_end(job, signal);
        return 0;
    default:
        forward(job, number);
        return 0;
    }
}

int job_stopped(struct job *job, int number)
{
    if (job->stop_asked)
        return SIGTSTP;
    if ((number == SIGTTIN || number == SIGTTOU) && job->terminal.file >= 0) {
        job->interactive = true;
        if (!terminal_is_with(&job->terminal, getpgrp()) &&
            !terminal_is_with(&job->terminal, job->command))
            return number;
        job_resume(job);
        return 0;
    }

    /* Otherwise somebody paused the command alone, and its lease is renewed meanwhile. */
    return terminal_is_with(&job->terminal, job->command) ? SIGTSTP : 0;
}

void job_suspend(struct job *job, int number)
{
    bool had_terminal = terminal_pass(&job->terminal, job->command, getpgrp());
    sigset_t pending;

    /* The terminal signalled the command's group alone, but the shell waits for the whole job. */
    if (number != SIGTSTP || (had_terminal && !job->stop_asked))
        kill(0, number);
    raise_default(number);

    /* A job that no shell controls cannot stop, and will never be given the terminal either. */
    sigpending(&pending);
    if (number != SIGTSTP && !sigismember(&pending, SIGCONT)) {
        forward(job, job->hung_up ? SIGKILL : SIGHUP);
        job->hung_up = true;
    }
}

void job_resume(struct job *job)
{
    if (job->interactive && !job->exited && job->command > 0)
        terminal_pass(&job->terminal, getpgrp(), job->command);
    job->stop_asked = false;
    forward(job, SIGCONT);
}

void job_exited(struct job *job, int status)
{
    bool had_terminal = terminal_pass(&job->terminal, job->command, getpgrp());

    job->exited = true;
    job->status = status;
    job->group_missed_interrupt =
        had_terminal && !job->told_to_end && WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
}

int job_finish(const struct job *job)
{
    if (!WIFSIGNALED(job->status))
        return WEXITSTATUS(job->status);

    /* A loop or a script goes on after Ctrl-C unless it gets the signal, and its child dies of it.
     */
    if (job->group_missed_interrupt)
        kill(0, SIGINT);
    if (WTERMSIG(job->status) == SIGINT && (job->interrupted || job->group_missed_interrupt))
        raise_default(SIGINT);
    return 128 + WTERMSIG(job->status);
}
