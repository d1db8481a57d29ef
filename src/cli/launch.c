#include "cli/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/display.h"

bool tripwire_open(struct tripwire *tripwire)
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, tripwire->pairs[0]) == 0 &&
           socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, tripwire->pairs[1]) == 0;
}

static void arm(const int pair[2], pid_t group)
{
    for (int end = 0; end < 2; end++) {
        fcntl(pair[end], F_SETOWN, -group);
        fcntl(pair[end], F_SETSIG, SIGKILL);
        fcntl(pair[end], F_SETFL, O_ASYNC);
    }
}

void tripwire_disarm(const struct tripwire *tripwire)
{
    for (int i = 0; i < 4; i++)
        fcntl(tripwire->pairs[i / 2][i % 2], F_SETFL, 0);
}

/* A process can only join a group that exists, so a child founds one and exits. */
static bool move_to_new_group(void)
{
    pid_t founder = fork();
    siginfo_t ending;

    if (founder == 0)
        _exit(setpgid(0, 0));
    if (founder < 0)
        return false;
    waitid(P_PID, (id_t)founder, &ending, WEXITED | WNOWAIT);
    bool has_moved = setpgid(0, founder) == 0;

    waitpid(founder, NULL, 0);
    return has_moved;
}

pid_t launch_fork(const struct tripwire *tripwire)
{
    int gate[2];
    char go;

    if (pipe2(gate, O_CLOEXEC) != 0)
        return -1;
    pid_t command = fork();

    if (command == 0) {
        /* Until the supervisor has left, a signal to this group would hit it too. */
        close(gate[1]);
        if (read(gate[0], &go, 1) != 1)
            _exit(EXIT_SYSTEM);
        arm(tripwire->pairs[0], getpgrp());
        arm(tripwire->pairs[1], getpid());
    } else {
        if (command > 0 && !(move_to_new_group() && write(gate[1], "", 1) == 1))
            command = -1;
        close(gate[1]);
    }
    close(gate[0]);
    return command;
}

void close_standard_streams(void)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    if (nothing < 0)
        return;
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    close(nothing);
}

void become_command(const struct options *options, struct grant grant)
{
    holdings_export(options, grant);
    execvp(options->program[0], options->program);
    int cause = errno;

    complain("cannot run %s: %s", options->program[0],
             cause == ENOENT ? "command not found" : strerror(cause));
    _exit(cause == ENOENT ? 127 : 126);
}
