#include "daemon/private_redis_process.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/files.h"

#define STATUS_CANNOT_RUN 127

/* Debian's redis-tools ships the server as redis-check-rdb; argv[0] tells it what to be. */
static const char *const programs[] = {"redis-server", "valkey-server", "redis-check-rdb",
                                       "valkey-check-rdb"};

/* clang-format off */
static char *const arguments[] = {
    "redis-server",
    "--port", "0",
    "--unixsocket", PRIVATE_REDIS_SOCKET,
    "--unixsocketperm", "600",
    "--appendonly", "yes",
    "--appendfsync", "always",
    "--no-appendfsync-on-rewrite", "no",
    "--auto-aof-rewrite-percentage", "100",
    "--auto-aof-rewrite-min-size", "32mb",
    "--save", "",
    "--maxmemory-policy", "noeviction",
    "--maxclients", "64",
    "--loglevel", "warning",
    NULL,
};
/* clang-format on */

static bool find_in_path(const char *name, char program[PATH_MAX])
{
    const char *path = getenv("PATH");
    struct text rest = text_of(path != NULL ? path : "/usr/local/bin:/usr/bin:/bin");

    while (rest.size > 0) {
        struct text directory = text_cut(&rest, ':');
        char candidate[PATH_MAX];

        (void)snprintf(candidate, sizeof candidate, "%.*s", TEXT_ARGS(directory));
        if (realpath(candidate, program) != NULL &&
            snprintf(candidate, sizeof candidate, "%s/%s", program, name) < PATH_MAX &&
            access(candidate, X_OK) == 0)
            return text_copy(program, PATH_MAX, text_of(candidate));
    }
    return false;
}

bool redis_process_find(char program[PATH_MAX])
{
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        if (find_in_path(programs[i], program))
            return true;
    return false;
}

/* From here on it runs in the child, whose output reaches the daemon's log. */
static void require(bool done, const char *action)
{
    if (done)
        return;
    (void)dprintf(STDERR_FILENO, "cannot %s: %s\n", action, strerror(errno));
    _exit(STATUS_CANNOT_RUN);
}

static void detach(pid_t parent)
{
    sigset_t none;

    /* Every write that Redis acknowledged is on disk, so a kill loses nothing. */
    require(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0, "tie Redis to the daemon");
    if (getppid() != parent)
        _exit(STATUS_CANNOT_RUN);
    require(setsid() > 0, "start a session");
    /* Ignoring a signal first discards one that was meant for the daemon's process group. */
    for (int number = 1; number < NSIG; number++) {
        (void)signal(number, SIG_IGN);
        (void)signal(number, SIG_DFL);
    }
    (void)sigemptyset(&none);
    (void)sigprocmask(SIG_SETMASK, &none, NULL);
}

static void keep_only_output(int output)
{
    int null;

    require(dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0,
            "redirect output");
    null = open("/dev/null", O_RDONLY);
    require(null >= 0 && dup2(null, STDIN_FILENO) >= 0, "open /dev/null");
    closefrom(STDERR_FILENO + 1);
}

/* A POSIX lock stays with this process through exec, and Redis's own forks do not inherit it. */
static void lock_directory(void)
{
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    int file = open("lock", O_RDWR | O_CREAT | O_NOFOLLOW, S_IRUSR | S_IWUSR);

    require(file >= 0 && TEMP_FAILURE_RETRY(fcntl(file, F_SETLKW, &whole)) == 0,
            "lock Redis's directory");
}

/* A rewrite that was killed leaves its file behind, and Redis never removes it. */
static void remove_leftovers(void)
{
    glob_t found;

    if (glob("temp-*.aof", 0, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        (void)unlink(found.gl_pathv[i]);
    globfree(&found);
}

/* NOTIFY_SOCKET, LISTEN_FDS and the like are the daemon's alone. */
static _Noreturn void execute(const char *program)
{
    char *environment[3] = {NULL};
    size_t count = 0;

    for (char **entry = environ; *entry != NULL && count < COUNT_OF(environment) - 1; entry++)
        if (text_starts_with(text_of(*entry), TEXT("PATH=")) ||
            text_starts_with(text_of(*entry), TEXT("LD_LIBRARY_PATH=")))
            environment[count++] = *entry;
    (void)execve(program, arguments, environment);
    require(false, "run the program");
    abort();
}

pid_t redis_process_start(const char *program, int state_dir, int output)
{
    pid_t parent = getpid();
    sigset_t all;
    sigset_t before;
    pid_t pid;

    /* The daemon's handlers must not run in the child: they would signal the daemon's loop. */
    (void)sigfillset(&all);
    (void)sigprocmask(SIG_SETMASK, &all, &before);
    pid = fork();
    if (pid == 0) {
        detach(parent);
        require(fchdir(state_dir) == 0, "enter the state directory");
        keep_only_output(output);
        (void)umask(S_IRWXG | S_IRWXO);
        require(directory_make(PRIVATE_REDIS_DIRECTORY) && chdir(PRIVATE_REDIS_DIRECTORY) == 0,
                "enter Redis's directory");
        lock_directory();
        remove_leftovers();
        execute(program);
    }
    (void)sigprocmask(SIG_SETMASK, &before, NULL);
    return pid;
}
