/*
 * The parent of a whole test program. As a subreaper it inherits every orphan, so nothing that the
 * program started can outlive it. A process that passes removes its own scratch directory; any that
 * is left belongs to a failure, and holds the logs worth showing.
 */
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/child.h"
#include "support/internal.h"

#define LOG_LINES_SHOWN 40
#define LOGS_SHOWN 24

static pid_t program;

static void stop_program(int signal_number)
{
    (void)signal_number;
    kill(program, SIGKILL);
}

static int wait_for_program(void)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    struct sigaction action = {.sa_handler = stop_program, .sa_flags = SA_RESTART};
    int status = 0;

    for (size_t i = 0; i < COUNT_OF(endings); i++)
        sigaction(endings[i], &action, NULL);
    while (wait(&status) != program)
        continue;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        signal(endings[i], SIG_IGN);
    if (WIFSIGNALED(status))
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, strsignal(WTERMSIG(status)));
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

static void kill_orphans(void)
{
    pid_t orphan;

    while (waitpid(-1, NULL, WNOHANG) >= 0)
        if (pid_children(getpid(), &orphan, 1) > 0)
            pid_kill_tree(orphan);
}

static void show_end_of(const char *path)
{
    const char *log = read_whole_file(path);
    const char *start = log + strlen(log);

    for (int lines = 0; start > log; start--)
        if (start[-1] == '\n' && ++lines > LOG_LINES_SHOWN)
            break;
    if (*start != '\0')
        fprintf(stderr, "--- %s\n%.8000s\n", path + strlen(scratch_root()) + 1, start);
}

static void show_logs(void)
{
    glob_t logs = {0};

    glob(formatted("%s/*/*.{out,err}", scratch_root()), GLOB_BRACE, NULL, &logs);
    for (size_t i = 0; i < logs.gl_pathc && i < LOGS_SHOWN; i++)
        show_end_of(logs.gl_pathv[i]);
    globfree(&logs);
}

static void clean_up(int status)
{
    kill_orphans();
    if (status != 0)
        show_logs();
    if (status != 0 && getenv("PICKET_TEST_KEEP") != NULL)
        fprintf(stderr, "The files of failed tests are in %s\n", scratch_root());
    else
        remove_tree(scratch_root());
}

void fixture_supervise(void)
{
    scratch_root();
    fflush(NULL);
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 || (program = fork()) < 0)
        fixture_fail("cannot start the test program: %s", strerror(errno));
    if (program == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return;
    }

    int status = wait_for_program();
    clean_up(status);
    _exit(status);
}
