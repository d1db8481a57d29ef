#include "support/crowd.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/limits.h"
#include "support/internal.h"

#define CHUNK_SIZE 65536
#define EVENTS_MAX 256
#define DEAF_RECEIVE_BUFFER 4096
#define SPARE_DESCRIPTORS 400

/* Fewer than the ephemeral ports of a default Linux. */
#define PORTS_MAX 27000

struct member {
    int fd;
    size_t sent_bytes;
    size_t answered;
    size_t start_size;
    char start[16]; /* of the reply that is being read */
};

struct crowd {
    struct crowd_options options;
    struct text request;
    struct member *members;
    int poller;
    pthread_t thread;
    bool has_left;
    atomic_bool leaving;
    atomic_size_t sent, granted, limited, answered, closed;
    char chunk[2 * CHUNK_SIZE];
};

static void spell(const struct crowd *crowd, char *out, uint64_t number)
{
    const char *end = out + crowd->request.size;

    memcpy(out, crowd->request.data, crowd->request.size);
    while ((out = memchr(out, '#', (size_t)(end - out))) != NULL) {
        uint64_t rest = number;

        for (; *out == '#'; rest /= 36)
            *out++ = "0123456789abcdefghijklmnopqrstuvwxyz"[rest % 36];
    }
}

static size_t requests_allowed(const struct crowd_options *options, const struct member *member)
{
    size_t by_depth = options->depth > 0 ? member->answered + options->depth : SIZE_MAX;

    return options->each > 0 && options->each < by_depth ? options->each : by_depth;
}

/* Returns whether the socket may take more. */
static bool send_chunk(struct crowd *crowd, struct member *member)
{
    size_t size = crowd->request.size;
    size_t first = member->sent_bytes / size;
    size_t offset = member->sent_bytes % size;
    size_t filled = 0;

    for (size_t i = first; i < requests_allowed(&crowd->options, member) && filled < CHUNK_SIZE;
         i++, filled += size)
        spell(crowd, crowd->chunk + filled,
              i * crowd->options.connections + (size_t)(member - crowd->members));
    if (filled == 0)
        return false;

    ssize_t sent =
        send(member->fd, crowd->chunk + offset, filled - offset, MSG_DONTWAIT | MSG_NOSIGNAL);

    if (sent <= 0)
        return false;
    member->sent_bytes += (size_t)sent;
    crowd->sent += member->sent_bytes / size - first;
    return (size_t)sent == filled - offset;
}

static void count_reply(struct crowd *crowd, struct member *member)
{
    struct text reply = {member->start, member->start_size};

    if (text_starts_with(reply, TEXT("@")))
        text_cut(&reply, ' ');
    crowd->granted += text_starts_with(reply, TEXT("OK"));
    crowd->limited += text_starts_with(reply, TEXT("ERR LIMIT"));
    crowd->answered++;
    member->answered++;
    member->start_size = 0;
}

static void receive_all(struct crowd *crowd, struct member *member)
{
    for (ssize_t size = CHUNK_SIZE; size == CHUNK_SIZE;) {
        size = recv(member->fd, crowd->chunk, CHUNK_SIZE, MSG_DONTWAIT);
        for (ssize_t i = 0; i < size; i++) {
            if (crowd->chunk[i] == '\n')
                count_reply(crowd, member);
            else if (member->start_size < sizeof member->start)
                member->start[member->start_size++] = crowd->chunk[i];
        }
    }
}

static void *run(void *context)
{
    struct crowd *crowd = context;
    struct epoll_event events[EVENTS_MAX];

    /* It stands for other hosts, so it should not take this one's processors from the daemon. */
    (void)setpriority(PRIO_PROCESS, (id_t)gettid(), 10);
    while (!crowd->leaving) {
        int count = epoll_wait(crowd->poller, events, EVENTS_MAX, 10);

        for (int i = 0; i < count; i++) {
            struct member *member = events[i].data.ptr;

            if (!crowd->options.deaf)
                receive_all(crowd, member);
            if (events[i].events & (EPOLLRDHUP | EPOLLHUP)) {
                epoll_ctl(crowd->poller, EPOLL_CTL_DEL, member->fd, NULL);
                crowd->closed++;
            }
            while (!crowd->leaving && send_chunk(crowd, member))
                continue;
        }
    }
    return NULL;
}

static void join(struct crowd *crowd, struct member *member)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)crowd->options.port),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, {.ptr = member}};
    int fd = member->fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    /* Closing with a reset leaves no port in TIME_WAIT for the next crowd to miss. */
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (crowd->options.deaf)
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){DEAF_RECEIVE_BUFFER}, sizeof(int));
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        epoll_ctl(crowd->poller, EPOLL_CTL_ADD, fd, &event) != 0)
        fixture_fail("a crowd cannot connect to port %d: %s", crowd->options.port, strerror(errno));
}

static void leave_at_exit(void *crowd)
{
    crowd_leave(crowd);
}

struct crowd *crowd_start(const struct crowd_options *options)
{
    struct crowd *crowd = fixture_allocate(sizeof *crowd);

    crowd->options = *options;
    crowd->request = text_of(formatted("%s\n", options->request));
    crowd->members = fixture_allocate(options->connections * sizeof *crowd->members);
    crowd->poller = epoll_create1(EPOLL_CLOEXEC);
    if (options->connections > crowd_capacity())
        fixture_fail("%zu connections need more descriptors: see ulimit -n", options->connections);
    for (size_t i = 0; i < options->connections; i++)
        join(crowd, &crowd->members[i]);
    if (pthread_create(&crowd->thread, NULL, run, crowd) != 0)
        fixture_fail("cannot start a crowd's thread");
    fixture_defer(leave_at_exit, crowd);
    return crowd;
}

struct crowd_count crowd_count(struct crowd *crowd)
{
    return (struct crowd_count){crowd->sent, crowd->granted, crowd->limited, crowd->answered,
                                crowd->closed};
}

void crowd_leave(struct crowd *crowd)
{
    if (crowd->has_left)
        return;
    crowd->has_left = crowd->leaving = true;
    pthread_join(crowd->thread, NULL);
    close(crowd->poller);
    for (size_t i = 0; i < crowd->options.connections; i++)
        close(crowd->members[i].fd);
}

size_t crowd_capacity(void)
{
    struct rlimit files = {0};

    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    return files.rlim_max < PORTS_MAX + SPARE_DESCRIPTORS ? files.rlim_max - SPARE_DESCRIPTORS
                                                          : PORTS_MAX;
}

const char *largest_acquire(const char *options)
{
    const char *request = "ACQUIRE";

    for (int i = 0; i < LEASE_NAMES_MAX; i++)
        request =
            formatted("%s %s########:%0*d", request, i > 0 ? "and=" : "", LOCK_NAME_MAX - 9, i);
    return formatted("%s %s", request, options);
}

const char *acquire_of_32_names(const char *options)
{
    const char *request = "ACQUIRE n0";

    for (int i = 1; i < LEASE_NAMES_MAX; i++)
        request = formatted("%s and=n%d", request, i);
    return formatted("%s %s", request, options);
}
