#include "daemon/orphans.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/log.h"

/* As a shell reports a death by signal. Process 1 cannot die of one that it sends itself. */
#define STATUS_OF_SIGNAL 128

static bool adopts_orphans(void)
{
    int subreaper = 0;

    return getpid() == 1 || (prctl(PR_GET_CHILD_SUBREAPER, &subreaper) == 0 && subreaper != 0);
}

static _Noreturn void reap(pid_t daemon, const sigset_t *signals)
{
    /* A passed socket must close when the daemon closes it. */
    closefrom(STDERR_FILENO + 1);
    for (;;) {
        int number = sigwaitinfo(signals, NULL);
        int status;
        pid_t ended;

        if (number > 0 && number != SIGCHLD)
            (void)kill(daemon, number);
        while ((ended = waitpid(-1, &status, WNOHANG)) > 0)
            if (ended == daemon)
                _exit(WIFEXITED(status) ? WEXITSTATUS(status)
                                        : STATUS_OF_SIGNAL + WTERMSIG(status));
    }
}

/* systemd and Podman name the process that their sockets and their watchdog are for. */
static void inherit(const char *variable, pid_t parent)
{
    const char *value = getenv(variable);
    char pid[sizeof "-2147483648"];

    if (value == NULL || strtol(value, NULL, 10) != parent)
        return;
    (void)snprintf(pid, sizeof pid, "%d", getpid());
    (void)setenv(variable, pid, true);
}

static void become_daemon(pid_t parent)
{
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    /* Otherwise Ctrl-C would reach it twice, and the second cuts a handover short. */
    (void)setsid();
    inherit("LISTEN_PID", parent);
    inherit("WATCHDOG_PID", parent);
}

bool orphans_start_collector(void)
{
    static const int numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGABRT};
    pid_t parent = getpid();
    sigset_t signals;
    sigset_t before;

    if (!adopts_orphans())
        return true;
    (void)sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        (void)sigaddset(&signals, numbers[i]);
    (void)sigprocmask(SIG_BLOCK, &signals, &before);
    /* If it came ignored, the daemon's own status would be thrown away. */
    (void)signal(SIGCHLD, SIG_DFL);

    pid_t daemon = fork();
    if (daemon < 0) {
        log_error("cannot start a process: %s", strerror(errno));
        return false;
    }
    if (daemon > 0)
        reap(daemon, &signals);
    become_daemon(parent);
    (void)sigprocmask(SIG_SETMASK, &before, NULL);
    return true;
}
