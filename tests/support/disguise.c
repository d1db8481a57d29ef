#include "support/disguise.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static void apply(const struct edit *edit, char *data, size_t size)
{
    static unsigned times;
    size_t length = strlen(edit->bytes);
    char *end = data + size;

    for (char *at = data;
         (at = memmem(at, (size_t)(end - at), edit->mark, strlen(edit->mark))) != NULL &&
         length <= (size_t)(end - at);
         at += length) {
        times++;
        for (size_t i = 0; i < length; i++)
            at[i] = edit->bytes[i] == '?' ? (char)('g' + times % 19) : edit->bytes[i];
    }
}

/* The messages that matter are short, so one read has the whole of each. */
static _Noreturn void relay(int client, int redis_port, const struct edit *edits)
{
    struct sockaddr_in address = loopback(redis_port);
    struct pollfd ends[] = {{client, POLLIN, 0}, {socket(AF_INET, SOCK_STREAM, 0), POLLIN, 0}};
    static char data[65536];

    if (connect(ends[1].fd, (struct sockaddr *)&address, sizeof address) != 0)
        _exit(0);
    while (poll(ends, COUNT_OF(ends), -1) > 0) {
        size_t from = ends[0].revents != 0 ? 0 : 1;
        ssize_t size = read(ends[from].fd, data, sizeof data);

        for (const struct edit *edit = edits; size > 0 && edit->mark != NULL; edit++)
            apply(edit, data, (size_t)size);
        if (size <= 0 || send(ends[1 - from].fd, data, (size_t)size, MSG_NOSIGNAL) != size)
            break;
    }
    _exit(0);
}

const char *disguise_start(int redis_port, const struct edit *edits)
{
    const int on = 1;
    int port = free_port();
    struct sockaddr_in address = loopback(port);
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 16) != 0)
        fixture_fail("cannot listen on port %d", port);
    if (fork() == 0) {
        (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
        (void)signal(SIGCHLD, SIG_IGN);
        for (int client; (client = accept(listener, NULL, NULL)) >= 0; (void)close(client))
            if (fork() == 0)
                relay(client, redis_port, edits);
        _exit(0);
    }
    (void)close(listener);
    return formatted("redis://127.0.0.1:%d", port);
}
