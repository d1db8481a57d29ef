/* One thread polls every socket. It and the functions that tests call share one lock. */
#include "support/proxy.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/memory.h"
#include "support/internal.h"

#define TUNNELS_MAX 256
#define READ_SIZE 65536
#define DIRECTIONS 2 /* index 0 is requests, 1 is replies */

/* Bytes on their way. An empty packet is the end of the stream. */
struct packet {
    STAILQ_ENTRY(packet) link;
    mono_time due;
    size_t size;
    size_t sent;
    char data[];
};

struct flow {
    int from;
    int to;
    bool read_all;
    bool sent_all;
    STAILQ_HEAD(, packet) packets;
};

struct tunnel {
    bool open;
    struct flow flows[DIRECTIONS];
};

struct proxy {
    int port;
    const char *address;
    int listener;
    int wake_up;
    pthread_t thread;
    pthread_mutex_t lock;
    bool stopping;
    int target_port;
    bool cut;
    bool blocked[DIRECTIONS];
    duration delay[DIRECTIONS];
    size_t accepted;
    struct tunnel tunnels[TUNNELS_MAX];
};

static bool includes(enum proxy_direction direction, size_t index)
{
    return (direction & (index == 0 ? PROXY_REQUESTS : PROXY_REPLIES)) != 0;
}

static void drop_first_packet(struct flow *flow)
{
    struct packet *packet = STAILQ_FIRST(&flow->packets);

    STAILQ_REMOVE_HEAD(&flow->packets, link);
    free(packet);
}

static void close_tunnel(struct tunnel *tunnel)
{
    for (size_t i = 0; tunnel->open && i < DIRECTIONS; i++) {
        struct flow *flow = &tunnel->flows[i];

        /* A process that the test forked may hold a copy of the socket. */
        shutdown(flow->from, SHUT_RDWR);
        close(flow->from);
        while (!STAILQ_EMPTY(&flow->packets))
            drop_first_packet(flow);
    }
    tunnel->open = false;
}

static void close_tunnels(struct proxy *proxy)
{
    for (size_t i = 0; i < TUNNELS_MAX; i++)
        close_tunnel(&proxy->tunnels[i]);
}

static void open_flow(struct flow *flow, int from, int to)
{
    *flow = (struct flow){.from = from, .to = to};
    STAILQ_INIT(&flow->packets);
    setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static void open_tunnel(struct proxy *proxy, int client)
{
    struct sockaddr_in address = loopback_address(proxy->target_port);
    struct tunnel *tunnel = proxy->tunnels;
    int target = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (target < 0)
        fixture_fail("the proxy cannot make a socket: %s", strerror(errno));
    while (tunnel->open)
        if (++tunnel == proxy->tunnels + TUNNELS_MAX)
            fixture_fail("the proxy has too many connections");
    tunnel->open = true;
    open_flow(&tunnel->flows[0], client, target);
    open_flow(&tunnel->flows[1], target, client);
    if (proxy->cut ||
        (connect(target, (struct sockaddr *)&address, sizeof address) != 0 && errno != EINPROGRESS))
        close_tunnel(tunnel);
}

static void receive(struct flow *flow, mono_time due)
{
    char chunk[READ_SIZE];
    ssize_t received = flow->read_all ? 0 : recv(flow->from, chunk, sizeof chunk, 0);

    if (flow->read_all || (received < 0 && errno == EAGAIN))
        return;

    size_t size = received > 0 ? (size_t)received : 0;
    struct packet *packet = must_allocate(sizeof *packet + size);
    packet->due = due;
    packet->size = size;
    memcpy(packet->data, chunk, size);
    STAILQ_INSERT_TAIL(&flow->packets, packet, link);
    flow->read_all = size == 0;
}

/* Bytes for a peer that has gone are dropped; the opposite flow passes its close on. */
static void deliver(struct flow *flow, mono_time now)
{
    struct packet *packet;

    while ((packet = STAILQ_FIRST(&flow->packets)) != NULL && packet->due <= now) {
        size_t left = packet->size - packet->sent;
        ssize_t sent = send(flow->to, packet->data + packet->sent, left, MSG_NOSIGNAL);

        if (sent < 0 && errno == EAGAIN)
            return;
        if (packet->size == 0) {
            shutdown(flow->to, SHUT_WR);
            flow->sent_all = true;
        }
        packet->sent += sent < 0 ? left : (size_t)sent;
        if (packet->sent == packet->size)
            drop_first_packet(flow);
    }
}

struct watch_list {
    struct pollfd fds[2 + DIRECTIONS * TUNNELS_MAX];
    nfds_t count;
    mono_time wake_at;
};

static void watch(struct watch_list *list, int fd)
{
    list->fds[list->count++] = (struct pollfd){.fd = fd, .events = POLLIN};
}

/* A packet that is overdue has met a full socket, which is tried again soon. */
static mono_time next_delivery(const struct flow *flow)
{
    const struct packet *packet = STAILQ_FIRST(&flow->packets);
    mono_time now = fixture_now();

    return packet->due > now - MILLISECOND ? packet->due : now + MILLISECOND;
}

static void serve_tunnel(const struct proxy *proxy, struct tunnel *tunnel, struct watch_list *list)
{
    for (size_t i = 0; i < DIRECTIONS; i++) {
        struct flow *flow = &tunnel->flows[i];

        receive(flow, fixture_now() + proxy->delay[i]);
        if (!proxy->blocked[i])
            deliver(flow, fixture_now());
        if (!proxy->blocked[i] && !STAILQ_EMPTY(&flow->packets))
            list->wake_at = time_min(list->wake_at, next_delivery(flow));
        if (!flow->read_all)
            watch(list, flow->from);
    }
    if (tunnel->flows[0].sent_all && tunnel->flows[1].sent_all)
        close_tunnel(tunnel);
}

static void serve_once(struct proxy *proxy, struct watch_list *list)
{
    int client;

    eventfd_read(proxy->wake_up, &(eventfd_t){0});
    while ((client = accept4(proxy->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0) {
        proxy->accepted++;
        open_tunnel(proxy, client);
    }
    list->count = 0;
    list->wake_at = FOREVER;
    watch(list, proxy->wake_up);
    watch(list, proxy->listener);
    for (size_t i = 0; i < TUNNELS_MAX; i++)
        if (proxy->tunnels[i].open)
            serve_tunnel(proxy, &proxy->tunnels[i], list);
}

static void *serve(void *object)
{
    struct proxy *proxy = object;
    struct watch_list list;

    pthread_mutex_lock(&proxy->lock);
    while (!proxy->stopping) {
        serve_once(proxy, &list);
        pthread_mutex_unlock(&proxy->lock);

        duration wait = time_max(time_min(list.wake_at - fixture_now(), HOUR), 0);

        ppoll(list.fds, list.count, &(struct timespec){wait / SECOND, wait % SECOND * 1000}, NULL);
        pthread_mutex_lock(&proxy->lock);
    }
    pthread_mutex_unlock(&proxy->lock);
    return NULL;
}

static void begin_change(struct proxy *proxy)
{
    pthread_mutex_lock(&proxy->lock);
}

static void end_change(struct proxy *proxy)
{
    eventfd_write(proxy->wake_up, 1);
    pthread_mutex_unlock(&proxy->lock);
}

static void stop(void *object)
{
    struct proxy *proxy = object;

    begin_change(proxy);
    proxy->stopping = true;
    close_tunnels(proxy);
    end_change(proxy);
    pthread_join(proxy->thread, NULL);
    close(proxy->listener);
    close(proxy->wake_up);
}

struct proxy *proxy_start(int target_port)
{
    struct proxy *proxy = fixture_allocate(sizeof *proxy);

    proxy->port = free_port();
    proxy->address = formatted("127.0.0.1:%d", proxy->port);
    proxy->target_port = target_port;
    proxy->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    proxy->wake_up = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_mutex_init(&proxy->lock, NULL);

    struct sockaddr_in address = loopback_address(proxy->port);
    if (proxy->listener < 0 || proxy->wake_up < 0 ||
        bind(proxy->listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(proxy->listener, SOMAXCONN) != 0 ||
        pthread_create(&proxy->thread, NULL, serve, proxy) != 0)
        fixture_fail("cannot start the proxy: %s", strerror(errno));
    fixture_defer(stop, proxy);
    return proxy;
}

int proxy_port(const struct proxy *proxy)
{
    return proxy->port;
}

const char *proxy_address(const struct proxy *proxy)
{
    return proxy->address;
}

void proxy_retarget(struct proxy *proxy, int target_port)
{
    begin_change(proxy);
    proxy->target_port = target_port;
    end_change(proxy);
}

void proxy_disconnect(struct proxy *proxy)
{
    begin_change(proxy);
    close_tunnels(proxy);
    end_change(proxy);
}

void proxy_cut(struct proxy *proxy)
{
    begin_change(proxy);
    proxy->cut = true;
    close_tunnels(proxy);
    end_change(proxy);
}

void proxy_black_hole(struct proxy *proxy, enum proxy_direction direction)
{
    begin_change(proxy);
    for (size_t i = 0; i < DIRECTIONS; i++)
        proxy->blocked[i] |= includes(direction, i);
    end_change(proxy);
}

void proxy_delay(struct proxy *proxy, enum proxy_direction direction, duration delay)
{
    begin_change(proxy);
    for (size_t i = 0; i < DIRECTIONS; i++)
        if (includes(direction, i))
            proxy->delay[i] = delay;
    end_change(proxy);
}

void proxy_heal(struct proxy *proxy)
{
    begin_change(proxy);
    proxy->cut = false;
    for (size_t i = 0; i < DIRECTIONS; i++) {
        proxy->blocked[i] = false;
        proxy->delay[i] = 0;
    }
    end_change(proxy);
}

static size_t bytes_in(const struct flow *flow)
{
    const struct packet *packet;
    size_t size = 0;

    STAILQ_FOREACH (packet, &flow->packets, link)
        size += packet->size - packet->sent;
    return size;
}

size_t proxy_held(struct proxy *proxy, enum proxy_direction direction)
{
    size_t held = 0;

    pthread_mutex_lock(&proxy->lock);
    for (size_t tunnel = 0; tunnel < TUNNELS_MAX; tunnel++)
        for (size_t i = 0; i < DIRECTIONS; i++)
            if (includes(direction, i))
                held += bytes_in(&proxy->tunnels[tunnel].flows[i]);
    pthread_mutex_unlock(&proxy->lock);
    return held;
}

size_t proxy_accepted(struct proxy *proxy)
{
    pthread_mutex_lock(&proxy->lock);
    size_t accepted = proxy->accepted;
    pthread_mutex_unlock(&proxy->lock);
    return accepted;
}
