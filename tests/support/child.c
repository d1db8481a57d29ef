#include "support/child.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/internal.h"

#define CANNOT_RUN 127
#define SIGNALLED 128

struct stream {
    const char *path;
    struct buffer content;
};

struct child {
    const char *name;
    pid_t pid;
    bool ended;
    int status;
    struct stream output;
    struct stream errors;
};

static _Noreturn void give_up(const char *what)
{
    dprintf(STDERR_FILENO, "%s: %s\n", what, strerror(errno));
    _exit(CANNOT_RUN);
}

static void redirect(int target, const char *path, int flags)
{
    int fd = open(path, flags);

    if (fd < 0 || dup2(fd, target) < 0)
        give_up(path);
    if (fd != target)
        close(fd);
}

/* A shell's background job, for one, inherits an ignored SIGINT. */
static void reset_signals(void)
{
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);
}

static void drop_privileges(void)
{
    if (geteuid() == 0 &&
        (setgroups(0, NULL) != 0 || setgid(NOBODY_ID) != 0 || setuid(NOBODY_ID) != 0))
        give_up("becoming nobody");
}

static _Noreturn void become(const struct child *child, const struct child_options *options,
                             const char *input_path, bool die_with_parent)
{
    const char *program = options->program != NULL ? options->program : options->argv[0];

    setsid();
    reset_signals();
    redirect(STDIN_FILENO, input_path, O_RDONLY);
    redirect(STDOUT_FILENO, child->output.path, O_WRONLY | O_APPEND);
    redirect(STDERR_FILENO, child->errors.path, O_WRONLY | O_APPEND);
    for (const char *const *entry = options->env; entry != NULL && *entry != NULL; entry++)
        putenv((char *)*entry);
    if (options->directory != NULL && chdir(options->directory) != 0)
        give_up(options->directory);
    if (options->unprivileged)
        drop_privileges();
    if (die_with_parent)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (options->prepare != NULL)
        options->prepare(options->context);
    execvp(program, (char *const *)options->argv);
    give_up(program);
}

static void release_child(void *object)
{
    struct child *child = object;

    if (child_running(child))
        child_kill_tree(child);
    buffer_free(&child->output.content);
    buffer_free(&child->errors.content);
}

struct child *child_start(const struct child_options *options)
{
    static unsigned started;
    struct child *child = fixture_allocate(sizeof *child);
    const char *input_path = "/dev/null";

    child->name = formatted("%03u-%s", __atomic_add_fetch(&started, 1, __ATOMIC_RELAXED),
                            basename(options->argv[0]));
    child->output.path = scratch_file(formatted("%s.out", child->name), "");
    child->errors.path = scratch_file(formatted("%s.err", child->name), "");
    if (options->input != NULL)
        input_path = scratch_file(formatted("%s.in", child->name), options->input);

    /* The death signal follows the forking thread. Other threads' children fall to the supervisor.
     */
    bool on_main_thread = gettid() == getpid();
    child->pid = fork();
    if (child->pid < 0)
        fixture_fail("cannot start %s: %s", child->name, strerror(errno));
    if (child->pid == 0)
        become(child, options, input_path, on_main_thread);
    fixture_defer(release_child, child);
    return child;
}

pid_t child_pid(const struct child *child)
{
    return child->pid;
}

static void refuse_sanitizer_report(struct child *child)
{
    const char *errors = child_errors(child);
    const char *report = strstr(errors, "Sanitizer:");

    if (report == NULL)
        report = strstr(errors, ": runtime error: ");
    if (report == NULL)
        return;
    while (report > errors && report[-1] != '\n')
        report--;
    fixture_fail("%s wrote a sanitizer report:\n%s", child->name, report);
}

bool child_running(struct child *child)
{
    int status;

    if (!child->ended && waitpid(child->pid, &status, WNOHANG) == child->pid) {
        child->ended = true;
        child->status = WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
        refuse_sanitizer_report(child);
    }
    return !child->ended;
}

int child_wait(struct child *child)
{
    for (mono_time start = fixture_now(); child_running(child);)
        if (!fixture_keep_waiting(start, 3 * FIXTURE_PATIENCE))
            fixture_fail("%s does not exit", child->name);
    return child->status;
}

void child_signal(struct child *child, int signal_number)
{
    if (child_running(child))
        kill(child->pid, signal_number);
}

void child_freeze(struct child *child)
{
    if (child_running(child))
        pid_freeze(child->pid);
}

void child_thaw(struct child *child)
{
    child_signal(child, SIGCONT);
}

void child_kill(struct child *child)
{
    child_signal(child, SIGKILL);
    child_wait(child);
}

void child_kill_tree(struct child *child)
{
    if (child_running(child))
        pid_kill_tree(child->pid);
    child_wait(child);
}

const char *child_output(struct child *child)
{
    return load_file(&child->output.content, child->output.path);
}

const char *child_errors(struct child *child)
{
    return load_file(&child->errors.content, child->errors.path);
}

static size_t occurrences(const char *string, const char *part)
{
    size_t count = 0;

    for (; *string != '\0' && (string = strstr(string, part)) != NULL; string++)
        count++;
    return count;
}

size_t child_count(struct child *child, const char *part)
{
    return occurrences(child_output(child), part) + occurrences(child_errors(child), part);
}

void child_await(struct child *child, const char *part)
{
    for (mono_time start = fixture_now();;) {
        bool running = child_running(child);

        if (child_count(child, part) > 0)
            return;
        if (!running)
            fixture_fail("%s exited with %d before it wrote \"%s\"", child->name, child->status,
                         part);
        if (!fixture_keep_waiting(start, FIXTURE_PATIENCE))
            fixture_fail("%s never wrote \"%s\"", child->name, part);
    }
}

struct outcome child_run(const struct child_options *options)
{
    struct child *child = child_start(options);
    int status = child_wait(child);
    struct outcome outcome = {status, child_output(child), child_errors(child)};

    return outcome;
}

const char *child_must_run(const struct child_options *options)
{
    struct outcome outcome = child_run(options);

    if (outcome.status != 0)
        fixture_fail("%s exited with %d: %s%s", options->argv[0], outcome.status, outcome.errors,
                     outcome.output);
    return outcome.output;
}
