/*
 * ZooKeeper's lock recipe on its single-threaded C client. The parent, the numbered child and the
 * listing go out together, so an uncontended acquire costs one round trip, as on the other targets.
 */
#include "bench/bench.h"

#if __has_include(<zookeeper/zookeeper.h>)

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zookeeper/zookeeper.h>

#define SERVER_JAR "/usr/share/java/zookeeper.jar"
#define CLIENTS_MAX 64
#define PATH_SIZE 80

static struct client {
    zhandle_t *handle;
    char parent[PATH_SIZE / 2];
    char node[PATH_SIZE];
    mono_time began;
} clients[CLIENTS_MAX];

static struct {
    bool one_lock;
    size_t active;
    mono_time ends;
    struct tally *tally;
    unsigned long next_number;
} run;

static void require_ok(int code)
{
    if (code != ZOK)
        fixture_fail("ZooKeeper: %s", zerror(code));
}

static struct client *client_of(const void *context)
{
    return &clients[(const struct client *)context - clients];
}

static void begin_cycle(struct client *client);
static void list_contenders(struct client *client);

static void on_released(int code, const void *context)
{
    struct client *client = client_of(context);

    require_ok(code);
    tally_cycle(run.tally, (size_t)(client - clients), fixture_now() - client->began);
    begin_cycle(client);
}

static void on_predecessor_gone(zhandle_t *handle, int type, int state, const char *path,
                                void *context)
{
    (void)handle, (void)state, (void)path;
    if (type == ZOO_DELETED_EVENT)
        list_contenders(context);
}

static void on_watch_set(int code, const char *value, int size, const struct Stat *stat,
                         const void *context)
{
    (void)value, (void)size, (void)stat;
    if (code == ZNONODE)
        list_contenders(client_of(context));
    else
        require_ok(code);
}

static void on_listed(int code, const struct String_vector *children, const void *context)
{
    struct client *client = client_of(context);
    const char *own = strrchr(client->node, '/') + 1;
    const char *predecessor = "";
    char path[PATH_SIZE];

    require_ok(code);
    for (int i = 0; i < children->count; i++) {
        if (strcmp(children->data[i], own) < 0 && strcmp(children->data[i], predecessor) > 0)
            predecessor = children->data[i];
    }
    if (predecessor[0] == '\0') {
        require_ok(zoo_adelete(client->handle, client->node, -1, on_released, client));
        return;
    }
    (void)snprintf(path, sizeof path, "%s/%s", client->parent, predecessor);
    require_ok(zoo_awget(client->handle, path, on_predecessor_gone, client, on_watch_set, client));
}

static void list_contenders(struct client *client)
{
    require_ok(zoo_aget_children(client->handle, client->parent, 0, on_listed, client));
}

static void on_created(int code, const char *path, const void *context)
{
    require_ok(code);
    if (context != NULL)
        text_copy(client_of(context)->node, PATH_SIZE, text_of(path));
}

static void create_parent(struct client *client)
{
    (void)snprintf(client->parent, sizeof client->parent, "/job:%09lu", run.next_number++);
    require_ok(zoo_acreate(client->handle, client->parent, NULL, -1, &ZOO_OPEN_ACL_UNSAFE, 0,
                           on_created, NULL));
}

static void begin_cycle(struct client *client)
{
    char path[PATH_SIZE];

    client->began = fixture_now();
    if (client->began >= run.ends) {
        run.active--;
        return;
    }
    if (!run.one_lock)
        create_parent(client);
    (void)snprintf(path, sizeof path, "%s/lock-", client->parent);
    require_ok(zoo_acreate(client->handle, path, NULL, -1, &ZOO_OPEN_ACL_UNSAFE,
                           ZOO_EPHEMERAL | ZOO_SEQUENCE, on_created, client));
    list_contenders(client);
}

static void turn(size_t count)
{
    struct pollfd sockets[CLIENTS_MAX];

    for (size_t i = 0; i < count; i++) {
        int interest;

        require_ok(
            zookeeper_interest(clients[i].handle, &sockets[i].fd, &interest, &(struct timeval){0}));
        sockets[i].events = (interest & ZOOKEEPER_WRITE) != 0 ? POLLIN | POLLOUT : POLLIN;
    }
    poll(sockets, count, 100);
    for (size_t i = 0; i < count; i++) {
        int ready = ((sockets[i].revents & POLLIN) != 0 ? ZOOKEEPER_READ : 0) |
                    ((sockets[i].revents & POLLOUT) != 0 ? ZOOKEEPER_WRITE : 0);

        if (ready != 0)
            zookeeper_process(clients[i].handle, ready);
    }
}

static void open_clients(int port, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        clients[i].handle =
            zookeeper_init(formatted("127.0.0.1:%d", port), NULL, 30000, NULL, NULL, 0);
        while (zoo_state(clients[i].handle) != ZOO_CONNECTED_STATE)
            turn(i + 1);
    }
}

struct measure zookeeper_run(int port, size_t count, bool one_lock, duration time)
{
    open_clients(port, count);
    if (one_lock) {
        create_parent(&clients[0]);
        for (int i = 0; i < 2; i++)
            turn(count);
    }
    run.one_lock = one_lock;
    run.active = count;
    run.ends = fixture_now() + time;
    run.tally = tally_start(count);
    for (size_t i = 0; i < count; i++) {
        memmove(clients[i].parent, clients[0].parent, sizeof clients[i].parent);
        begin_cycle(&clients[i]);
    }
    while (run.active > 0)
        turn(count);

    struct measure measure = tally_finish(run.tally);

    for (size_t i = 0; i < count; i++)
        zookeeper_close(clients[i].handle);
    return measure;
}

static bool is_serving(const char *address)
{
    struct wire *wire = wire_try_connect(address, NULL);
    const char *reply = wire != NULL ? (say(wire, "srvr"), wire_receive(wire, SECOND)) : NULL;

    return reply != NULL && strstr(reply, "version") != NULL;
}

struct child *zookeeper_start(int port)
{
    if (access(SERVER_JAR, R_OK) != 0)
        return NULL;

    const char *file =
        scratch_file("zoo.cfg", formatted("dataDir=%s\nclientPort=%d\nclientPortAddress=127.0.0.1\n"
                                          "maxClientCnxns=0\nadmin.enableServer=false\n",
                                          scratch_directory("zookeeper"), port));

    struct child *server = CHILD_START("java", "-cp", SERVER_JAR,
                                       "org.apache.zookeeper.server.ZooKeeperServerMain", file);

    zoo_set_debug_level(ZOO_LOG_LEVEL_ERROR);
    AWAIT(is_serving(formatted("127.0.0.1:%d", port)));
    return server;
}

#else

struct child *zookeeper_start(int port)
{
    (void)port;
    return NULL;
}

struct measure zookeeper_run(int port, size_t count, bool one_lock, duration time)
{
    (void)port, (void)count, (void)one_lock, (void)time;
    fixture_fail("built without ZooKeeper's client");
}

#endif
