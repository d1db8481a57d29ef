#include "cli/shell_job.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/events.h"

/* How often to look whether a command that has the terminal has changed its group. */
#define FOLLOW_PAUSE_MIN MILLISECOND
#define FOLLOW_PAUSE_MAX (250 * MILLISECOND)

void shell_job_signals(sigset_t *signals)
{
    static const int numbers[] = {SIGHUP,  SIGINT,   SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
                                  SIGALRM, SIGABRT,  SIGPWR,  SIGIO,   SIGURG,  SIGVTALRM,
                                  SIGPROF, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};

    sigemptyset(signals);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(signals, numbers[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(signals, number);
}

void shell_job_init(struct shell_job *job, const struct supervisor *supervisor)
{
    *job = (struct shell_job){
        .supervisor = supervisor, .terminal = terminal_open(), .started_at = picket_now()};
    sigemptyset(&job->received);

    /* In a pipeline the terminal stays with the others until the command reaches for it. */
    job->interactive = isatty(STDOUT_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp();
}

static pid_t first_group(const struct shell_job *job)
{
    return job->supervisor->process;
}

static bool command_has_terminal(const struct shell_job *job)
{
    return terminal_is_with(&job->terminal, first_group(job)) ||
           terminal_is_with(&job->terminal, job->command);
}

/* Returns false if the command did not have it. */
static bool take_terminal(const struct shell_job *job)
{
    return terminal_pass(&job->terminal, first_group(job), getpgrp()) ||
           terminal_pass(&job->terminal, job->command, getpgrp());
}

/* A command in another session cannot have it. The wrapper then passes Ctrl-C on. */
static void give_terminal(struct shell_job *job)
{
    pid_t group = getpgid(job->command);

    if (getsid(job->command) != getsid(0)) {
        job->interactive = false;
        terminal_pass(&job->terminal, first_group(job), getpgrp());
    } else if (!terminal_pass(&job->terminal, getpgrp(), group)) {
        terminal_pass(&job->terminal, first_group(job), group);
    }
}

static void forward(const struct shell_job *job, int number)
{
    supervisor_order(job->supervisor, &(struct order){.kind = ORDER_SIGNAL, .signal = number});
}

static bool is_ignored(int number)
{
    struct sigaction action;

    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static int ask_to_stop(struct shell_job *job)
{
    forward(job, SIGTSTP);
    job->stop_asked = true;
    return job->exited ? SIGTSTP : 0;
}

/* Another process of the pipeline was stopped, because it reached for the terminal. */
static int neighbour_wants_terminal(struct shell_job *job)
{
    take_terminal(job);
    if (!terminal_is_with(&job->terminal, getpgrp()))
        return ask_to_stop(job);
    job->interactive = false;
    kill(0, SIGCONT);
    return 0;
}

static void ask_to_end(struct shell_job *job, int number)
{
    if (is_ignored(number)) { /* as under nohup; the command may have set a handler all the same */
        forward(job, number);
        return;
    }
    job->told_to_end = true;

    /* What a shell leaves in the background ignores the keyboard's signals. */
    forward(job, job->exited && (number == SIGINT || number == SIGQUIT) ? SIGTERM : number);
    forward(job, SIGCONT);
}

int shell_job_signalled(struct shell_job *job, const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;

    sigaddset(&job->received, number);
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
            shell_job_resume(job);
        return 0;
    case SIGHUP:
    case SIGINT:
    case SIGQUIT:
    case SIGTERM:
        ask_to_end(job, number);
        return 0;
    default:
        forward(job, number);
        return 0;
    }
}

int shell_job_stopped(struct shell_job *job, int number)
{
    if (job->stop_asked)
        return SIGTSTP;
    if ((number == SIGTTIN || number == SIGTTOU) && job->terminal.file >= 0) {
        job->interactive = true;
        if (!terminal_is_with(&job->terminal, getpgrp()) && !command_has_terminal(job))
            return number;
        shell_job_resume(job);
        return 0;
    }

    /* Otherwise somebody paused the command alone, and its lease is renewed meanwhile. */
    return command_has_terminal(job) ? SIGTSTP : 0;
}

void shell_job_suspend(struct shell_job *job, int number)
{
    bool had_terminal = take_terminal(job);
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

void shell_job_resume(struct shell_job *job)
{
    if (job->interactive && !job->exited && job->command > 0)
        give_terminal(job);
    job->stop_asked = false;
    forward(job, SIGCONT);
}

mono_time shell_job_follow(struct shell_job *job)
{
    mono_time now = picket_now();

    if (!job->interactive || job->exited || job->command == 0)
        return FOREVER;
    pid_t group = getpgid(job->command);

    /* It may have been stopped meanwhile, for reaching for the terminal. */
    if (group > 0 && group != first_group(job) &&
        terminal_is_with(&job->terminal, first_group(job)))
        shell_job_resume(job);
    return now + time_min(FOLLOW_PAUSE_MIN + (now - job->started_at) / 4, FOLLOW_PAUSE_MAX);
}

void shell_job_exited(struct shell_job *job, int status)
{
    bool had_terminal = take_terminal(job);

    job->exited = true;
    job->status = status;
    job->group_missed_interrupt =
        had_terminal && !job->told_to_end && WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
}

int shell_job_finish(const struct shell_job *job, bool shares_any_death)
{
    if (!WIFSIGNALED(job->status))
        return WEXITSTATUS(job->status);
    int number = WTERMSIG(job->status);

    /* After Ctrl-C, a loop or a script goes on unless it gets the signal and its child dies. */
    if (job->group_missed_interrupt)
        kill(0, SIGINT);
    if (shares_any_death || job->group_missed_interrupt || sigismember(&job->received, number)) {
        prctl(PR_SET_DUMPABLE, 0); /* its core would replace the command's */
        raise_default(number);
    }
    return 128 + number;
}
