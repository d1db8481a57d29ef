#include "private_redis/process.h"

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
#include "private_redis/aof.h"
#include "private_redis/aof_parts.h"

#define SERVERS_MAX 8

/* Debian's redis-tools ships the server as redis-check-rdb; argv[0] tells it what to be. */
static const char *const programs[] = {"redis-server", "valkey-server", "redis-check-rdb",
                                       "valkey-check-rdb"};

/*
 * A log of plain commands loads in any server. Redis must not cut a log short by itself, since it
 * takes damage to a length, anywhere, for the end of the file.
 */
/* clang-format off */
static char *const arguments[] = {
    "redis-server",
    "--port", "0",
    "--unixsocket", PRIVATE_REDIS_SOCKET,
    "--unixsocketperm", "600",
    "--appendonly", "yes",
    "--appendfsync", "always",
    "--no-appendfsync-on-rewrite", "no",
    "--aof-use-rdb-preamble", "no",
    "--aof-load-truncated", "no",
    "--auto-aof-rewrite-percentage", "100",
    "--auto-aof-rewrite-min-size", "32mb",
    "--save", "",
    "--maxmemory-policy", "noeviction",
    "--maxclients", "64",
    "--loglevel", "warning",
    "--user", "default", "on", "nopass", "~*", "+@all", /* execute() adds one more rule */
};
/* clang-format on */

static bool find_in(struct text directory, const char *name, char program[PATH_MAX],
                    struct stat *file)
{
    char candidate[PATH_MAX];

    (void)snprintf(candidate, sizeof candidate, "%.*s", TEXT_ARGS(directory));
    return realpath(candidate, program) != NULL &&
           snprintf(candidate, sizeof candidate, "%s/%s", program, name) < PATH_MAX &&
           access(candidate, X_OK) == 0 && stat(candidate, file) == 0 &&
           text_copy(program, PATH_MAX, text_of(candidate));
}

/* One server has several names. */
static bool is_new(const struct stat *files, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (files[i].st_dev == files[index].st_dev && files[i].st_ino == files[index].st_ino)
            return false;
    return true;
}

bool redis_process_find(size_t index, char program[PATH_MAX])
{
    const char *path = getenv("PATH");
    struct stat files[SERVERS_MAX];
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(programs) && index < SERVERS_MAX; i++) {
        struct text rest = text_of(path != NULL ? path : "/usr/local/bin:/usr/bin:/bin");

        while (rest.size > 0)
            if (find_in(text_cut(&rest, ':'), programs[i], program, &files[count]) &&
                is_new(files, count) && count++ == index)
                return true;
    }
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
    require(dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0,
            "redirect output");
    closefrom(STDERR_FILENO + 1);
    (void)close(STDIN_FILENO);
    require(open("/dev/null", O_RDONLY) == STDIN_FILENO, "open /dev/null");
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

/* See disk.h. Redis can run without it. */
static void prepare_reserve(bool disk_is_full)
{
    int file = open(PRIVATE_REDIS_RESERVE,
                    O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | (disk_is_full ? O_TRUNC : 0),
                    S_IRUSR | S_IWUSR);

    if (file >= 0 && !disk_is_full)
        (void)posix_fallocate(file, 0, RESERVE_MIN);
}

static void mend_log(enum mending mending)
{
    if (mending == MEND_AS_NEEDED)
        require(aof_check(), "check the log");
    else
        require(aof_salvage(mending == MEND_BY_SALVAGE), "set the log aside");
}

/* NOTIFY_SOCKET, LISTEN_FDS and the like are the daemon's alone. */
static _Noreturn void execute(const struct redis_launch *launch)
{
    char *words[COUNT_OF(arguments) + 4] = {NULL};
    char *environment[3] = {NULL};
    size_t count = 0;

    for (char **entry = environ; *entry != NULL && count < COUNT_OF(environment) - 1; entry++)
        if (text_starts_with(text_of(*entry), TEXT("PATH=")) ||
            text_starts_with(text_of(*entry), TEXT("LD_LIBRARY_PATH=")))
            environment[count++] = *entry;
    memcpy((void *)words, arguments, sizeof arguments);
    words[COUNT_OF(arguments)] = launch->disk_is_full ? "-eval" : "+eval";

    /* Redis 6 would overlook the directory and start empty. This makes it fail instead. */
    if (access(LOG_DIRECTORY, F_OK) == 0) {
        words[COUNT_OF(arguments) + 1] = "--appenddirname";
        words[COUNT_OF(arguments) + 2] = LOG_DIRECTORY;
    }
    (void)execve(launch->program, words, environment);
    require(false, "run the program");
    abort();
}

pid_t redis_process_start(const struct redis_launch *launch, int state_dir, int output)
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
        prepare_reserve(launch->disk_is_full);
        mend_log(launch->mending);
        execute(launch);
    }
    (void)sigprocmask(SIG_SETMASK, &before, NULL);
    return pid;
}
