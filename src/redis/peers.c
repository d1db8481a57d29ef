#include "redis/peers.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/memory.h"
#include "os/clock.h"
#include "redis/connection.h"
#include "redis/info.h"

#define ROUND_TIME (100 * MILLISECOND)

struct peer {
    LIST_ENTRY(peer) entry;
    struct peers *group;
    struct connection connection;
    struct address address;
    unsigned questions; /* for the next round */

    uint64_t round; /* in which it was last asked */
    mono_time asked_at;
    bool owes_answer;
    bool late;
    bool answered;
    struct peer_answer answer;
    struct peer_answer partial;
};

struct peers {
    const struct dialer *dialer;
    void (*finished)(void *context);
    void *context;
    LIST_HEAD(, peer) members;
    struct event *timer;
    bool running;
    uint64_t round;
    unsigned slot;
};

static struct peer *peer_of(struct connection *connection)
{
    return CONTAINER_OF(connection, struct peer, connection);
}

static void on_round_over(evutil_socket_t fd, short what, void *context)
{
    struct peers *peers = context;
    struct peer *peer;

    (void)fd;
    (void)what;
    LIST_FOREACH (peer, &peers->members, entry)
        if (peer->owes_answer)
            peer->late = true;
    peers_cancel(peers);
    peers->finished(peers->context);
}

static void finish_if_all_heard(struct peers *peers)
{
    struct peer *peer;

    LIST_FOREACH (peer, &peers->members, entry)
        if (peer->owes_answer && !peer->late)
            return;
    if (peers->running)
        event_active(peers->timer, EV_TIMEOUT, 0);
}

static void settle(struct peer *peer, bool answered)
{
    peer->answered = answered;

    /* A failover closes idle connections, and that is just when the next answer matters. */
    if (peer->owes_answer)
        peer->late = clock_now() - peer->asked_at > ROUND_TIME;
    peer->owes_answer = false;
    finish_if_all_heard(peer->group);
}

static void on_failed(struct connection *connection, const char *why, const char *error)
{
    (void)why;
    (void)error;
    settle(peer_of(connection), false);
}

static void finish_reply(struct peer *peer)
{
    if (!connection_is_idle(&peer->connection))
        return;
    peer->answer = peer->partial;
    peer->answer.fresh = peer->round == peer->group->round;
    settle(peer, true);
}

static void on_server(struct connection *connection, const redisReply *reply)
{
    info_read_server(reply_text(reply), &peer_of(connection)->partial.node);
}

static void on_replication(struct connection *connection, const redisReply *reply)
{
    struct peer *peer = peer_of(connection);

    info_read_replication(reply_text(reply), &peer->partial.node);
    peer->partial.is_primary = info_is_primary(reply_text(reply));
}

static void on_stats(struct connection *connection, const redisReply *reply)
{
    info_read_stats(reply_text(reply), &peer_of(connection)->partial.node);
    finish_reply(peer_of(connection));
}

static void on_nodes(struct connection *connection, const redisReply *reply)
{
    struct peer *peer = peer_of(connection);
    struct cluster_view view;

    cluster_read(&view, reply_text(reply), peer->group->slot);
    peer->partial.owner = view.owner;
    finish_reply(peer);
}

static void ask(struct peer *peer)
{
    struct connection *connection = &peer->connection;

    peer->round = peer->group->round;
    peer->asked_at = clock_now();
    peer->owes_answer = true;
    peer->partial = (struct peer_answer){0};
    if (!connection_is_open(connection))
        connection_open(connection, &peer->address);
    if (peer->questions & ASK_INFO) {
        connection_ask(connection, REDIS_REPLY_STRING, on_server, "INFO server");
        connection_ask(connection, REDIS_REPLY_STRING, on_replication, "INFO replication");
        connection_ask(connection, REDIS_REPLY_STRING, on_stats, "INFO stats");
    }
    if (peer->questions & ASK_SLOT_OWNER)
        connection_ask(connection, REDIS_REPLY_STRING, on_nodes, "CLUSTER NODES");
    connection_flush(connection);
}

static void dismiss_unwanted(struct peers *peers, bool all)
{
    for (struct peer *peer = LIST_FIRST(&peers->members), *next; peer != NULL; peer = next) {
        next = LIST_NEXT(peer, entry);
        if (all || peer->questions == 0) {
            LIST_REMOVE(peer, entry);
            connection_free(&peer->connection);
            free(peer);
        }
    }
}

void peers_ask(struct peers *peers, unsigned slot)
{
    struct peer *peer;

    dismiss_unwanted(peers, false);
    peers->running = true;
    peers->round++;
    peers->slot = slot;
    LIST_FOREACH (peer, &peers->members, entry) {
        peer->answer.fresh = false;
        if (!peer->owes_answer)
            ask(peer);
        peer->questions = 0;
    }
    timer_start(peers->timer, ROUND_TIME);
    finish_if_all_heard(peers);
}

void peers_cancel(struct peers *peers)
{
    peers->running = false;
    (void)event_del(peers->timer);
}

static struct peer *find(struct peers *peers, const struct address *address)
{
    struct peer *peer;

    LIST_FOREACH (peer, &peers->members, entry)
        if (address_equal(&peer->address, address))
            break;
    return peer;
}

void peers_include(struct peers *peers, const struct address *address, enum peer_question question)
{
    struct peer *peer = find(peers, address);

    if (peer == NULL) {
        peer = must_allocate(sizeof *peer);
        peer->group = peers;
        peer->address = *address;
        connection_init(&peer->connection, peers->dialer, on_failed);
        LIST_INSERT_HEAD(&peers->members, peer, entry);
    }
    peer->questions |= question;
}

const struct peer_answer *peers_answer(struct peers *peers, const struct address *address)
{
    const struct peer *peer = find(peers, address);

    return peer != NULL && peer->answered ? &peer->answer : NULL;
}

struct peers *peers_new(const struct dialer *dialer, void (*finished)(void *context), void *context)
{
    struct peers *peers = must_allocate(sizeof *peers);

    peers->dialer = dialer;
    peers->finished = finished;
    peers->context = context;
    peers->timer = dialer_event(dialer, -1, 0, on_round_over, peers);
    return peers;
}

void peers_free(struct peers *peers)
{
    dismiss_unwanted(peers, true);
    event_free(peers->timer);
    free(peers);
}
