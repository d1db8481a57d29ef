#include "support/fixture.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"
#include "support/internal.h"

/* These and the ports 10,000 above lie below the range that the kernel gives to connections. */
#define FIRST_PORT 12000
#define PORT_COUNT 10000

struct deferred {
    struct deferred *older;
    pid_t owner; /* a forked process inherits the list, but not the duty */
    void (*release)(void *);
    void *object;
};

static void (*report_failure)(const char *message);
static pthread_mutex_t deferred_lock = PTHREAD_MUTEX_INITIALIZER;
static struct deferred *newest;

void fixture_on_failure(void (*report)(const char *message))
{
    report_failure = report;
}

void fixture_fail(const char *format, ...)
{
    char *message;

    FORMAT_REST(message, format);
    fflush(NULL);
    if (report_failure != NULL)
        report_failure(message);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
    _exit(EXIT_FAILURE);
}

static void release_deferred(void)
{
    while (newest != NULL && newest->owner == getpid()) {
        struct deferred *entry = newest;

        newest = entry->older;
        entry->release(entry->object);
        free(entry);
    }
}

void fixture_defer(void (*release)(void *), void *object)
{
    struct deferred *entry = must_allocate(sizeof *entry);

    pthread_mutex_lock(&deferred_lock);
    if (newest == NULL)
        atexit(release_deferred);
    *entry = (struct deferred){newest, getpid(), release, object};
    newest = entry;
    pthread_mutex_unlock(&deferred_lock);
}

/* Kept apart from the deferred list, since an older object's release may still use a newer text. */
void *fixture_allocate(size_t size)
{
    static struct block {
        struct block *older;
        max_align_t content[];
    } * blocks;
    struct block *block = must_allocate(sizeof *block + size);

    block->older = __atomic_exchange_n(&blocks, block, __ATOMIC_RELAXED);
    return block->content;
}

char *format_arguments(const char *format, va_list arguments)
{
    char *string;

    if (vasprintf(&string, format, arguments) < 0)
        out_of_memory();
    return string;
}

char *formatted(const char *format, ...)
{
    char *string;

    FORMAT_REST(string, format);
    size_t size = strlen(string) + 1;
    char *kept = memcpy(fixture_allocate(size), string, size);
    free(string);
    return kept;
}

const char *string_in(struct buffer *buffer)
{
    char *end = buffer_reserve(buffer, 1);

    if (end == NULL || buffer->failed)
        out_of_memory();
    *end = '\0';
    return buffer_text(buffer).data;
}

const char *built_path(const char *name)
{
    return formatted("%s/%s", BUILD_DIRECTORY, name);
}

struct sockaddr_in loopback_address(int port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

bool await_readable(int fd, duration limit)
{
    struct pollfd watch = {.fd = fd, .events = POLLIN};
    int milliseconds = (int)((time_min(time_max(limit, 0), HOUR) + MILLISECOND - 1) / MILLISECOND);
    int ready;

    while ((ready = poll(&watch, 1, milliseconds)) < 0 && errno == EINTR)
        continue;
    return ready > 0;
}

/* Returns a socket bound to the address, or -1. */
static int bound_socket(const struct sockaddr *address, socklen_t size)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd >= 0 && bind(fd, address, size) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static bool port_is_unused(int port)
{
    struct sockaddr_in address = loopback_address(port);
    int fd = bound_socket((struct sockaddr *)&address, sizeof address);

    return fd >= 0 && close(fd) == 0;
}

/* An abstract socket's name is a claim that all users see and that ends with its process. */
static bool claim_port(int port)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};

    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "picket-test-port-%d", port);
    int claim = bound_socket((struct sockaddr *)&name, sizeof name);
    if (claim < 0)
        return false;
    if (port_is_unused(port) && port_is_unused(port + PORT_COUNT))
        return true;
    close(claim);
    return false;
}

int free_port(void)
{
    int start = (int)(fixture_now() % PORT_COUNT);

    for (int i = 0; i < PORT_COUNT; i++) {
        int port = FIRST_PORT + (start + i) % PORT_COUNT;

        if (claim_port(port))
            return port;
    }
    fixture_fail("no free port: %s", strerror(errno));
}

mono_time fixture_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

void fixture_sleep(duration time)
{
    struct timespec left = {time / SECOND, time % SECOND * 1000};

    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

bool fixture_keep_waiting(mono_time start, duration limit)
{
    duration waited = fixture_now() - start;

    if (waited > limit)
        return false;
    /* Short waits end promptly, and long ones cost little. */
    fixture_sleep(time_min(MILLISECOND + waited / 4, 25 * MILLISECOND));
    return true;
}
