/*
 * Each launch checks the log, and mends what it can see. If Redis still blames its log, each
 * failure takes one more step, from the harmless to the costly: try again, try the other servers
 * that are installed, salvage what can be read, start empty. The last two cost the store its trust
 * in Redis. A failure that the host has caused takes no step: it is explained once, and waited out.
 */
#include "private_redis/private_redis.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"
#include "os/address.h"
#include "os/clock.h"
#include "os/log.h"
#include "private_redis/output.h"
#include "private_redis/process.h"
#include "private_redis/upkeep.h"

#define SOCKET_PATH PRIVATE_REDIS_DIRECTORY "/" PRIVATE_REDIS_SOCKET

#define START_TIMEOUT (3 * SECOND)
#define STOP_TIMEOUT (5 * SECOND)
#define RESTART_DELAY_MIN (10 * MILLISECOND)
#define RESTART_DELAY_MAX SECOND

struct private_redis {
    char *path;
    int state_dir;
    struct address socket;
    struct redis_endpoint endpoint;
    struct redis_output *output;
    struct upkeep *upkeep;

    pid_t pid; /* 0 between lives */
    mono_time started;
    bool has_hung;
    duration restart_delay;
    struct event *child_exited;
    struct event *restart;

    /* These start afresh once a Redis has loaded its log. */
    bool has_retried;
    bool was_killed;      /* the last one, by somebody else */
    enum mending tried;   /* the furthest that mending has gone */
    enum mending mending; /* for the next launch */
    int last_failure;     /* what was last explained; zero for nothing */

    size_t server; /* which of those in PATH */
};

static const char *const cures[] = {
    [BLAMES_ACCESS] = "the daemon's user may not use its files, as after a run as root: give them "
                      "to that user, with chown -R",
    [BLAMES_DISK] = "its disk is full, read-only or failing: free some space, or repair it",
    [BLAMES_FILE_LIMIT] = "too many files are open: raise ulimit -n, or the host's fs.file-max",
    [BLAMES_MEMORY] = "it seems short of memory: free some, or raise the daemon's limit (its "
                      "cgroup's, or ulimit -v)",
};

static enum log_level unless_explained(const struct private_redis *redis, enum log_level level)
{
    return redis->last_failure == 0 ? level : LEVEL_DEBUG;
}

static bool launch(struct private_redis *redis)
{
    struct redis_launch launch = {.mending = redis->mending};
    enum log_level level = unless_explained(redis, LEVEL_ERROR);

    if (!redis_process_find(redis->server, launch.program)) {
        log_write(level, "cannot start the private Redis: there is no redis-server or "
                         "valkey-server in PATH; install one (on Debian and Ubuntu, redis-tools "
                         "is enough), or name an external Redis with --redis");
        redis->server = 0;
        return false;
    }
    launch.disk_is_full = upkeep_begin(redis->upkeep);
    redis->started = clock_now();
    redis->has_hung = false;

    pid_t pid = redis_process_start(&launch, redis->state_dir, redis_output_begin(redis->output));

    if (pid < 0) {
        log_write(level, "cannot start the private Redis: %s", strerror(errno));
        upkeep_end(redis->upkeep);
        return false;
    }
    redis->pid = pid;
    log_write(unless_explained(redis, LEVEL_INFO), "started the private Redis (%s, pid %d) in %s",
              launch.program, pid, redis->path);
    return true;
}

/* Returns false if the child still runs. With `options` 0, it waits. */
static bool reap(struct private_redis *redis, int options, siginfo_t *end)
{
    *end = (siginfo_t){0};
    if (TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)redis->pid, end, WEXITED | WNOWAIT | options)) ==
        0) {
        if (end->si_pid == 0)
            return false;
        /* A rewrite may still run in its group. Until the wait below, that id cannot be reused. */
        (void)kill(-redis->pid, SIGKILL);
        (void)waitpid(redis->pid, NULL, 0);
    }
    redis->pid = 0;
    upkeep_end(redis->upkeep);
    redis_output_drain(redis->output);
    return true;
}

static void explain_end(const struct private_redis *redis, const siginfo_t *end, const char *next)
{
    enum log_level level = unless_explained(redis, LEVEL_ERROR);

    if (end->si_code == CLD_EXITED ? end->si_status != 0 : end->si_status != SIGKILL)
        redis_output_recall(redis->output, unless_explained(redis, LEVEL_WARNING));
    if (end->si_code == CLD_EXITED)
        log_write(level, "the private Redis exited with status %d; %s", end->si_status, next);
    else
        log_write(level, "the private Redis was ended by signal %d (%s); %s", end->si_status,
                  strsignal(end->si_status), next);
}

/* Why a Redis ended before it had loaded its log. */
static enum blame find_blame(struct private_redis *redis, const siginfo_t *end)
{
    enum blame blame = redis_output_blame(redis->output);
    bool was_killed_before = redis->was_killed;

    /* When memory runs out the kernel kills without a word, but once could be anybody. */
    redis->was_killed = end->si_code == CLD_KILLED && end->si_status == SIGKILL && !redis->has_hung;
    if (redis->was_killed)
        return was_killed_before ? BLAMES_MEMORY : BLAMES_NOTHING;

    bool gave_up = end->si_code == CLD_EXITED ? end->si_status == EXIT_FAILURE : !redis->has_hung;

    return blame != BLAMES_LOG || gave_up ? blame : BLAMES_NOTHING;
}

/* Takes the next step for a log that does not load. Returns false if none is left. */
static bool mend_further(struct private_redis *redis)
{
    char program[PATH_MAX];

    if (redis->tried == MEND_BY_STARTING_EMPTY)
        return false;
    if (!redis->has_retried) {
        redis->has_retried = true;
        return true;
    }
    if (redis->tried == MEND_AS_NEEDED && redis_process_find(redis->server + 1, program)) {
        redis->server++;
        return true;
    }
    redis->mending = ++redis->tried;
    if (redis->tried == MEND_BY_SALVAGE)
        redis->server = 0;
    return true;
}

/* One cause can end Redis in several ways: its crash report may itself crash. */
static int identify_failure(enum blame blame, const siginfo_t *end)
{
    return blame > BLAMES_LOG ? (int)blame << 2 * CHAR_BIT
                              : end->si_code << CHAR_BIT | end->si_status;
}

/* Decides what the next launch does, and says so unless this failure is like the last. */
static void take_end(struct private_redis *redis, const siginfo_t *end)
{
    bool had_loaded = upkeep_has_loaded(redis->upkeep);
    enum blame blame = had_loaded ? BLAMES_NOTHING : find_blame(redis, end);
    int failure = identify_failure(blame, end);
    bool never_ran = end->si_code == CLD_EXITED && end->si_status == STATUS_CANNOT_RUN;
    bool has_settled = had_loaded && clock_now() - redis->started >= SETTLING_TIME;

    if (!never_ran || blame <= BLAMES_LOG)
        redis->mending = MEND_AS_NEEDED;

    bool mends = blame == BLAMES_LOG && mend_further(redis);

    if (mends || has_settled)
        redis->restart_delay = RESTART_DELAY_MIN;
    if (has_settled || failure != redis->last_failure)
        redis->last_failure = 0;
    explain_end(redis, end, mends ? "mending its log" : "starting it again");
    if (blame > BLAMES_LOG)
        log_write(unless_explained(redis, LEVEL_ERROR),
                  "the private Redis in %s cannot start, because %s. Its data is left alone, and "
                  "the daemon keeps trying",
                  redis->path, cures[blame]);

    bool may_last = blame != BLAMES_NOTHING || (end->si_code == CLD_EXITED && end->si_status != 0);

    redis->last_failure = may_last ? failure : 0;
}

static void on_loaded(void *context)
{
    struct private_redis *redis = context;

    redis->has_retried = false;
    redis->was_killed = false;
    redis->tried = MEND_AS_NEEDED;
    redis_output_settle(redis->output);
}

static void on_hung(void *context, duration silence)
{
    struct private_redis *redis = context;

    log_error("the private Redis has not answered for %d s; killing it", (int)(silence / SECOND));
    redis->has_hung = true;
    (void)kill(redis->pid, SIGKILL);
}

static void schedule_restart(struct private_redis *redis)
{
    duration delay = redis->restart_delay;

    redis->restart_delay = time_min(2 * delay, RESTART_DELAY_MAX);
    (void)evtimer_add(redis->restart, (&(struct timeval){delay / SECOND, delay % SECOND}));
}

static void on_restart(evutil_socket_t file, short events, void *context)
{
    struct private_redis *redis = context;

    (void)file;
    (void)events;
    if (launch(redis))
        return;
    redis->last_failure = -1;
    schedule_restart(redis);
}

static void on_child_exited(evutil_socket_t signal_number, short events, void *context)
{
    struct private_redis *redis = context;
    siginfo_t end;

    (void)signal_number;
    (void)events;
    if (redis->pid == 0 || !reap(redis, WNOHANG, &end))
        return;
    take_end(redis, &end);
    schedule_restart(redis);
}

static void pause_briefly(void)
{
    (void)nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static bool is_listening(const struct private_redis *redis)
{
    struct sockaddr_storage address;
    socklen_t size = address_to_socket(&redis->socket, &address);
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool listening = probe >= 0 && connect(probe, (struct sockaddr *)&address, size) == 0;

    if (probe >= 0)
        (void)close(probe);
    return listening;
}

/* Returns whether a Redis that has ended at once may yet start. */
static bool take_early_end(struct private_redis *redis, const siginfo_t *end)
{
    bool was_killed = end->si_code == CLD_KILLED && end->si_status == SIGKILL;

    if (redis_output_blame(redis->output) == BLAMES_NOTHING && !was_killed) {
        explain_end(redis, end, "it cannot start");
        return false;
    }
    take_end(redis, end);
    schedule_restart(redis);
    return true;
}

/* A slow start is no failure: the driver keeps trying. */
static bool await_start(struct private_redis *redis)
{
    siginfo_t end;

    while (!is_listening(redis)) {
        if (reap(redis, WNOHANG, &end))
            return take_early_end(redis, &end);
        if (clock_now() - redis->started > START_TIMEOUT) {
            log_warning("the private Redis is slow to start, or an earlier one still holds %s/lock",
                        redis->path);
            break;
        }
        pause_briefly();
    }
    redis_output_drain(redis->output);
    return true;
}

static bool prepare_files(struct private_redis *redis, struct event_base *base,
                          const char *state_dir)
{
    char *path = redis->socket.path;

    redis->state_dir = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (redis->state_dir >= 0)
        redis->output = redis_output_new(base, redis->path);
    if (redis->output == NULL) {
        log_error("cannot prepare the private Redis in %s: %s", state_dir, strerror(errno));
        return false;
    }
    /* Redis binds a relative name. For us, the open directory has a short path, however deep. */
    if (snprintf(path, sizeof redis->socket.path, "%s/" SOCKET_PATH, state_dir) > ADDRESS_PATH_MAX)
        (void)snprintf(path, sizeof redis->socket.path, "/proc/self/fd/%d/" SOCKET_PATH,
                       redis->state_dir);
    redis->socket.is_unix = true;
    redis->endpoint = (struct redis_endpoint){.host = "", .path = path};

    /* So that we cannot reach a predecessor that is not quite dead. */
    (void)unlinkat(redis->state_dir, SOCKET_PATH, 0);
    return true;
}

static void prepare_events(struct private_redis *redis, struct event_base *base)
{
    const struct upkeep_host host = {.context = redis, .loaded = on_loaded, .hung = on_hung};

    redis->upkeep = upkeep_new(base, redis->state_dir, &redis->socket, &host);
    redis->child_exited = evsignal_new(base, SIGCHLD, on_child_exited, redis);
    redis->restart = evtimer_new(base, on_restart, redis);
    if (redis->child_exited == NULL || redis->restart == NULL ||
        event_add(redis->child_exited, NULL) != 0)
        out_of_memory();
}

struct private_redis *private_redis_start(struct event_base *base, const char *state_dir)
{
    struct private_redis *redis = must_allocate(sizeof *redis);

    redis->restart_delay = RESTART_DELAY_MIN;
    if (asprintf(&redis->path, "%s/" PRIVATE_REDIS_DIRECTORY, state_dir) < 0)
        out_of_memory();
    if (prepare_files(redis, base, state_dir)) {
        prepare_events(redis, base);
        if (launch(redis) && await_start(redis))
            return redis;
    }
    private_redis_stop(redis);
    return NULL;
}

const struct redis_endpoint *private_redis_endpoint(const struct private_redis *redis)
{
    return &redis->endpoint;
}

static void end_child(struct private_redis *redis)
{
    mono_time deadline = clock_now() + STOP_TIMEOUT;
    siginfo_t end;

    redis_output_mute(redis->output);
    (void)kill(redis->pid, SIGTERM);
    (void)kill(redis->pid, SIGCONT);
    while (!reap(redis, WNOHANG, &end)) {
        if (clock_now() > deadline) {
            log_warning("the private Redis does not stop; killing it");
            (void)kill(redis->pid, SIGKILL);
            (void)reap(redis, 0, &end);
            return;
        }
        pause_briefly();
    }
}

void private_redis_stop(struct private_redis *redis)
{
    if (redis == NULL)
        return;
    if (redis->pid != 0)
        end_child(redis);
    if (redis->output != NULL) {
        event_free(redis->restart);
        event_free(redis->child_exited);
        upkeep_free(redis->upkeep);
        redis_output_free(redis->output);
    }
    if (redis->state_dir >= 0)
        (void)close(redis->state_dir);
    free(redis->path);
    free(redis);
}
