#include "support/picketd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/internal.h"

#define ARGUMENTS_MAX 32
#define FIRST_PASSED_FD 3
#define SECOND_SIGNAL_AFTER (300 * MILLISECOND)

static bool has_setting(const char *yaml, const char *key)
{
    return strstr(formatted("\n%s", yaml), formatted("\n%s:", key)) != NULL;
}

static const char *with_default(const char *yaml, const char *key, const char *value)
{
    return has_setting(yaml, key) ? yaml : formatted("%s\n%s: %s", yaml, key, value);
}

void picketd_configure(struct picketd *daemon, const char *yaml)
{
    const char *config = yaml != NULL ? yaml : "";

    config = with_default(config, "listen", daemon->address);
    config = with_default(config, "state_dir", daemon->state_dir);
    if (daemon->exposed) {
        config = with_default(config, "advertise", daemon->address);
        config = with_default(config, "allow_anonymous", "true");
        if (daemon->redis_url == NULL)
            config = with_default(config, "redis", "{private: true}");
    }
    write_whole_file(daemon->config_file, formatted("%s\n", config));
}

struct picketd *picketd_new(const char *redis_url, const char *yaml)
{
    struct picketd *daemon = fixture_allocate(sizeof *daemon);

    daemon->port = free_port();
    daemon->address = formatted("127.0.0.1:%d", daemon->port);
    daemon->state_dir = scratch_directory("state");
    daemon->config_file = scratch_path(formatted("picketd-%d.yaml", daemon->port));
    daemon->redis_url = redis_url;
    picketd_configure(daemon, yaml);
    return daemon;
}

struct picketd *picketd_new_exposed(const char *redis_url, const char *yaml)
{
    struct picketd *daemon = picketd_new(redis_url, yaml);

    daemon->exposed = true;
    picketd_configure(daemon, yaml);
    return daemon;
}

static void must_be_running(struct picketd *daemon)
{
    if (!child_running(daemon->child))
        fixture_fail("picketd at %s exited with %d:\n%s", daemon->address,
                     child_wait(daemon->child), child_errors(daemon->child));
}

/* A test may also end the daemon through its child, or tell it to stop and not wait. */
static void stop_if_watched(void *object)
{
    struct picketd *daemon = object;

    if (!daemon->watched)
        return;
    if (child_running(daemon->child))
        picketd_stop_now(daemon);
    else if (child_wait(daemon->child) != 0 && child_wait(daemon->child) != 128 + SIGKILL)
        must_be_running(daemon);
}

static int wildcard_socket(int port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof address) != 0 || listen(fd, SOMAXCONN) != 0)
        fixture_fail("cannot listen on port %d: %s", port, strerror(errno));
    return fd;
}

struct passed_socket {
    int fd;
    const struct child_options *process;
};

static void pass_socket(void *context)
{
    static char count[] = "LISTEN_FDS=1", owner[sizeof "LISTEN_PID=2147483647"];
    const struct passed_socket *passed = context;

    if (passed->process->prepare != NULL)
        passed->process->prepare(passed->process->context);
    dup2(passed->fd, FIRST_PASSED_FD);
    fcntl(FIRST_PASSED_FD, F_SETFD, 0);
    snprintf(owner, sizeof owner, "LISTEN_PID=%d", getpid());
    putenv(count);
    putenv(owner);
}

static struct child *start_with_socket(const struct picketd *daemon, struct child_options options)
{
    struct passed_socket passed = {wildcard_socket(daemon->port), &daemon->process};

    options.prepare = pass_socket;
    options.context = &passed;

    struct child *child = child_start(&options);
    close(passed.fd);
    return child;
}

void picketd_spawn(struct picketd *daemon)
{
    const char *program = daemon->program != NULL ? daemon->program : built_path("picketd");
    const char *argv[ARGUMENTS_MAX + 1] = {program, "-c", daemon->config_file};
    size_t count = 3;
    struct child_options options = daemon->process;

    if (daemon->redis_url != NULL) {
        argv[count++] = "--redis";
        argv[count++] = daemon->redis_url;
    }
    for (const char *const *more = daemon->arguments; more != NULL && *more != NULL; more++) {
        if (count == ARGUMENTS_MAX)
            fixture_fail("too many arguments for picketd");
        argv[count++] = *more;
    }
    options.argv = argv;
    daemon->child = daemon->exposed ? start_with_socket(daemon, options) : child_start(&options);
    daemon->watched = true;
    fixture_defer(stop_if_watched, daemon);
}

static bool is_listening(struct picketd *daemon)
{
    must_be_running(daemon);
    /* A passed socket takes connections before the daemon runs. */
    if (daemon->exposed)
        return picketd_stats(daemon) != NULL;

    struct wire *probe = wire_try_connect(daemon->address, NULL);
    if (probe != NULL)
        wire_close(probe);
    return probe != NULL;
}

void picketd_launch(struct picketd *daemon)
{
    picketd_spawn(daemon);
    AWAIT(is_listening(daemon));
}

struct picketd *picketd_start(const char *redis_url, const char *yaml)
{
    struct picketd *daemon = picketd_new(redis_url, yaml);

    picketd_restart(daemon);
    return daemon;
}

void picketd_init(struct picketd *daemon)
{
    for (mono_time start = fixture_now(); !picketd_is(daemon, "serving");) {
        must_be_running(daemon);
        if (picketd_is(daemon, "grace")) {
            struct wire *wire = picketd_connect(daemon);

            expect(wire, "OK", "INIT");
            wire_close(wire);
        }
        if (!fixture_keep_waiting(start, FIXTURE_PATIENCE))
            fixture_fail("picketd at %s never led", daemon->address);
    }
}

struct picketd *picketd_start_exposed(const char *redis_url, const char *yaml)
{
    struct picketd *daemon = picketd_new_exposed(redis_url, yaml);

    picketd_launch(daemon);
    picketd_init(daemon);
    return daemon;
}

int picketd_wait(struct picketd *daemon)
{
    daemon->watched = false;
    return child_wait(daemon->child);
}

void picketd_stop(struct picketd *daemon)
{
    /* In this order: a SIGCONT during the exit can cancel the stop that LeakSanitizer waits for. */
    child_thaw(daemon->child);
    child_signal(daemon->child, SIGTERM);
    if (picketd_wait(daemon) != 0)
        must_be_running(daemon);
}

void picketd_stop_now(struct picketd *daemon)
{
    mono_time start = fixture_now();

    child_thaw(daemon->child);
    child_signal(daemon->child, SIGTERM);
    while (child_running(daemon->child) && fixture_keep_waiting(start, SECOND_SIGNAL_AFTER))
        continue;
    /* Another signal, since two of one kind count as one while the first is pending. */
    child_signal(daemon->child, SIGINT);
    if (picketd_wait(daemon) != 0)
        must_be_running(daemon);
}

void picketd_kill(struct picketd *daemon)
{
    must_be_running(daemon);
    child_signal(daemon->child, SIGKILL);
    picketd_wait(daemon);
}

void picketd_kill_with_redis(struct picketd *daemon)
{
    must_be_running(daemon);
    child_kill_tree(daemon->child);
    picketd_wait(daemon);
}

void picketd_restart(struct picketd *daemon)
{
    if (daemon->watched && child_running(daemon->child))
        picketd_kill(daemon);
    stop_if_watched(daemon);
    picketd_launch(daemon);
    picketd_await(daemon, "serving");
}

pid_t picketd_redis_pid(struct picketd *daemon)
{
    pid_t redis = 0;

    AWAIT(pid_children(child_pid(daemon->child), &redis, 1) == 1);
    return redis;
}

struct wire *picketd_connect(struct picketd *daemon)
{
    struct wire *wire = wire_try_connect(daemon->address, &daemon->tls);

    if (wire == NULL)
        fixture_fail("cannot connect to picketd at %s", daemon->address);
    if (daemon->user != NULL)
        expect(wire, "OK", "AUTH %s \"%s\"", daemon->user, daemon->secret);
    return wire;
}

/* A daemon that stops closes its connections, so a missing reply is no failure. */
static const char *try_asking(struct wire *wire, const char *request)
{
    return wire_request(wire, request) ? wire_receive(wire, FIXTURE_PATIENCE) : NULL;
}

json_t *picketd_stats(struct picketd *daemon)
{
    struct wire *wire = wire_try_connect(daemon->address, &daemon->tls);

    json_decref(daemon->stats);
    daemon->stats = NULL;
    if (wire == NULL)
        return NULL;
    if (daemon->user != NULL)
        try_asking(wire, formatted("AUTH %s \"%s\"", daemon->user, daemon->secret));

    const char *reply = try_asking(wire, "STATS");
    if (reply != NULL && reply_matches(reply, "ERR AUTH"))
        fixture_fail("set the fixture's user and secret: %s", reply);
    if (reply != NULL && reply_matches(reply, "OK"))
        daemon->stats = json_incref(wire_keep_json(wire, reply));
    wire_close(wire);
    return daemon->stats;
}

int64_t picketd_stat(struct picketd *daemon, const char *key)
{
    AWAIT(picketd_stats(daemon) != NULL);

    json_t *value = json_object_get(daemon->stats, key);
    if (!json_is_integer(value))
        fixture_fail("STATS has no number \"%s\"", key);
    return json_integer_value(value);
}

bool picketd_flag(struct picketd *daemon, const char *key)
{
    const json_t *value = json_object_get(picketd_stats(daemon), key);

    return json_is_true(value);
}

static bool field_is(const json_t *stats, const char *key, const char *expected)
{
    const char *value = json_string_value(json_object_get(stats, key));

    return value != NULL && strcmp(value, expected) == 0;
}

bool picketd_is(struct picketd *daemon, const char *state)
{
    const json_t *stats = picketd_stats(daemon);

    return field_is(stats, "state", state) || field_is(stats, "role", state);
}

void picketd_await(struct picketd *daemon, const char *state)
{
    for (mono_time start = fixture_now(); !picketd_is(daemon, state);) {
        must_be_running(daemon);
        if (!fixture_keep_waiting(start, FIXTURE_PATIENCE))
            fixture_fail("picketd at %s never became %s: %s", daemon->address, state,
                         daemon->stats != NULL ? json_dumps(daemon->stats, 0) : "no STATS");
    }
}
