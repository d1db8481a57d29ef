#include "daemon/private_redis.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <event2/buffer.h>

#include "base/memory.h"
#include "daemon/private_redis_process.h"
#include "os/address.h"
#include "os/clock.h"
#include "os/log.h"

#define SOCKET_PATH PRIVATE_REDIS_DIRECTORY "/" PRIVATE_REDIS_SOCKET

#define START_PATIENCE (3 * SECOND)
#define STOP_PATIENCE (5 * SECOND)
#define RESTART_DELAY_MIN (10 * MILLISECOND)
#define RESTART_DELAY_MAX SECOND

/* A child that lives this long has started well: what it says from then on is news. */
#define SETTLING_TIME SECOND

#define OUTPUT_READ_MAX 65536
#define OUTPUT_LINE_MAX 512
#define LAST_WORDS_MAX 3

struct private_redis {
    char *path;
    int state_dir;
    struct address socket;
    struct redis_endpoint endpoint;

    pid_t pid; /* 0 between lives */
    mono_time started;
    duration restart_delay;
    bool stopping;
    struct event *child_exited;
    struct event *restart;

    int pipe[2]; /* every life writes to the same one */
    struct event *output_ready;
    struct evbuffer *output;
    char last_words[LAST_WORDS_MAX][OUTPUT_LINE_MAX]; /* a ring of what it said while starting */
    size_t last_word_count;
};

static void take_line(struct private_redis *redis, const char *line)
{
    /* Redis starts a warning with its pid, the time and this mark. */
    const char *mark = strstr(line, " # ");
    const char *message = mark != NULL ? mark + strlen(" # ") : line;
    bool is_news = !redis->stopping && clock_now() - redis->started >= SETTLING_TIME;

    if (message[0] == '\0')
        return;
    log_write(is_news ? LEVEL_WARNING : LEVEL_DEBUG, "the private Redis says: %s", message);
    if (!is_news)
        (void)snprintf(redis->last_words[redis->last_word_count++ % LAST_WORDS_MAX],
                       OUTPUT_LINE_MAX, "%s", message);
}

/* Returns whether there was any. */
static bool read_output(struct private_redis *redis)
{
    int size = evbuffer_read(redis->output, redis->pipe[0], OUTPUT_READ_MAX);
    char *line;

    if (evbuffer_get_length(redis->output) >= OUTPUT_READ_MAX)
        (void)evbuffer_add(redis->output, "\n", 1);
    while ((line = evbuffer_readln(redis->output, NULL, EVBUFFER_EOL_CRLF)) != NULL) {
        take_line(redis, line);
        free(line);
    }
    return size > 0;
}

static void on_output(evutil_socket_t file, short events, void *context)
{
    (void)file;
    (void)events;
    (void)read_output(context);
}

static bool launch(struct private_redis *redis)
{
    char program[PATH_MAX];
    pid_t pid;

    redis->started = clock_now();
    redis->last_word_count = 0;
    if (!redis_process_find(program)) {
        log_error("cannot start the private Redis: there is no redis-server or valkey-server in "
                  "PATH; install one (on Debian and Ubuntu, redis-tools is enough), or name an "
                  "external Redis with --redis");
        return false;
    }
    pid = redis_process_start(program, redis->state_dir, redis->pipe[1]);
    if (pid < 0) {
        log_error("cannot start the private Redis: %s", strerror(errno));
        return false;
    }
    redis->pid = pid;
    log_info("started the private Redis (%s, pid %d) in %s", program, pid, redis->path);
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
    while (read_output(redis))
        continue;
    return true;
}

static void explain_end(const struct private_redis *redis, const siginfo_t *end, const char *next)
{
    size_t count = redis->last_word_count;

    if (end->si_code != CLD_EXITED) {
        log_error("the private Redis was ended by signal %d (%s); %s", end->si_status,
                  strsignal(end->si_status), next);
        return;
    }
    for (size_t i = count > LAST_WORDS_MAX ? count - LAST_WORDS_MAX : 0; i < count; i++)
        log_warning("the private Redis said: %s", redis->last_words[i % LAST_WORDS_MAX]);
    log_error("the private Redis exited with status %d; %s", end->si_status, next);
}

static void schedule_restart(struct private_redis *redis)
{
    duration delay = redis->restart_delay;

    redis->restart_delay = time_min(2 * delay, RESTART_DELAY_MAX);
    (void)evtimer_add(redis->restart, (&(struct timeval){delay / SECOND, delay % SECOND}));
}

static void on_restart(evutil_socket_t file, short events, void *context)
{
    (void)file;
    (void)events;
    if (!launch(context))
        schedule_restart(context);
}

static void on_child_exited(evutil_socket_t signal_number, short events, void *context)
{
    struct private_redis *redis = context;
    siginfo_t end;

    (void)signal_number;
    (void)events;
    if (redis->pid == 0 || !reap(redis, WNOHANG, &end))
        return;
    if (clock_now() - redis->started >= SETTLING_TIME) {
        redis->restart_delay = RESTART_DELAY_MIN;
        redis->last_word_count = 0;
    }
    explain_end(redis, &end, "starting it again");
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

/* A slow start is no failure: the link keeps trying. */
static bool await_start(struct private_redis *redis)
{
    siginfo_t end;

    while (!is_listening(redis)) {
        if (reap(redis, WNOHANG, &end)) {
            explain_end(redis, &end, "it cannot start");
            return false;
        }
        if (clock_now() - redis->started > START_PATIENCE) {
            log_warning("the private Redis is slow to start, or an earlier one still holds %s/lock",
                        redis->path);
            break;
        }
        pause_briefly();
    }
    (void)read_output(redis);
    return true;
}

static bool prepare_files(struct private_redis *redis, const char *state_dir)
{
    char *path = redis->socket.path;

    redis->state_dir = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (redis->state_dir < 0 || pipe2(redis->pipe, O_CLOEXEC) != 0 ||
        evutil_make_socket_nonblocking(redis->pipe[0]) != 0) {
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
    redis->output = evbuffer_new();
    redis->output_ready = event_new(base, redis->pipe[0], EV_READ | EV_PERSIST, on_output, redis);
    redis->child_exited = evsignal_new(base, SIGCHLD, on_child_exited, redis);
    redis->restart = evtimer_new(base, on_restart, redis);
    if (redis->output == NULL || redis->output_ready == NULL || redis->child_exited == NULL ||
        redis->restart == NULL || event_add(redis->output_ready, NULL) != 0 ||
        event_add(redis->child_exited, NULL) != 0)
        out_of_memory();
}

struct private_redis *private_redis_start(struct event_base *base, const char *state_dir)
{
    struct private_redis *redis = must_allocate(sizeof *redis);

    redis->state_dir = redis->pipe[0] = redis->pipe[1] = -1;
    redis->restart_delay = RESTART_DELAY_MIN;
    if (asprintf(&redis->path, "%s/" PRIVATE_REDIS_DIRECTORY, state_dir) < 0)
        out_of_memory();
    if (prepare_files(redis, state_dir)) {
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
    mono_time deadline = clock_now() + STOP_PATIENCE;
    siginfo_t end;

    redis->stopping = true;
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
        event_free(redis->output_ready);
        evbuffer_free(redis->output);
    }
    for (size_t i = 0; i < COUNT_OF(redis->pipe); i++)
        if (redis->pipe[i] >= 0)
            (void)close(redis->pipe[i]);
    if (redis->state_dir >= 0)
        (void)close(redis->state_dir);
    free(redis->path);
    free(redis);
}
