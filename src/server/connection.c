#include "server/connection.h"

#include <stdlib.h>

#include "base/memory.h"
#include "os/clock.h"
#include "os/log.h"

/* Past this many, reporting them all again in every pass costs more than two system calls each. */
#define PUT_OFF_UNMUTED_MAX 256

#define PLAIN_CONNECTION_SIZE 2048
#define TLS_CONNECTION_SIZE 65536

bool connections_lack_memory(const struct pool *pool, bool with_tls, size_t newcomers)
{
    size_t count = pool->groups[GROUP_CLIENTS].count + newcomers;
    size_t size = with_tls ? TLS_CONNECTION_SIZE : PLAIN_CONNECTION_SIZE;

    return !service_affords_connections(pool->service, count * size);
}

mono_time connection_read_clock(struct pool *pool)
{
    mono_time now = clock_now();

    pool->busy_since = time_min(pool->busy_since, now);
    pool->read_at = now;
    return now;
}

void connection_wake(struct connection *connection)
{
    struct connection_list *woken = &connection->pool->woken[connection->lane];

    if (connection->woken)
        return;
    connection->woken = true;
    connection->woken_lane = connection->lane;
    woken->count++;
    TAILQ_INSERT_TAIL(&woken->members, connection, in_woken);
}

void connection_unwake(struct connection *connection)
{
    struct connection_list *woken = &connection->pool->woken[connection->woken_lane];

    if (!connection->woken)
        return;
    connection->woken = false;
    woken->count--;
    TAILQ_REMOVE(&woken->members, connection, in_woken);
}

void connection_put_off(struct connection *connection, short events, enum lane lane)
{
    struct connection_list *put_off = &connection->pool->put_off[lane];

    connection->put_off = events;
    connection->put_off_lane = lane;
    TAILQ_INSERT_TAIL(&put_off->members, connection, in_put_off);
    connection->is_muted = ++put_off->count > PUT_OFF_UNMUTED_MAX && lane == LANE_BULKY &&
                           (connection->watched & EV_ET) == 0;
    if (connection->is_muted)
        (void)event_del(&connection->event);
}

static void forget_put_off(struct connection *connection)
{
    struct connection_list *put_off = &connection->pool->put_off[connection->put_off_lane];

    if (connection->put_off == 0)
        return;
    connection->put_off = 0;
    put_off->count--;
    TAILQ_REMOVE(&put_off->members, connection, in_put_off);
}

short connection_take_up(struct connection *connection)
{
    short events = connection->put_off;

    forget_put_off(connection);
    if (!connection->is_muted || event_add(&connection->event, NULL) == 0)
        return events;
    connection_destroy(connection, connection_read_clock(connection->pool));
    return 0;
}

void connection_free_client(struct connection *connection, mono_time now)
{
    connection->pool->endings++;
    if (connection->client != NULL)
        client_free(connection->client, now);
    connection->client = NULL;
    connection_unwake(connection);
}

struct connection *connection_oldest(const struct pool *pool, enum group group)
{
    return TAILQ_FIRST(&pool->groups[group].members);
}

static void join_group(struct connection *connection, enum group group)
{
    connection->group = group;
    connection->pool->groups[group].count++;
    TAILQ_INSERT_TAIL(&connection->pool->groups[group].members, connection, in_group);
}

static void leave_group(struct connection *connection)
{
    struct connection_list *group = &connection->pool->groups[connection->group];

    group->count--;
    TAILQ_REMOVE(&group->members, connection, in_group);
}

void connection_change_group(struct connection *connection, enum group group)
{
    leave_group(connection);
    join_group(connection, group);
}

struct connection *connection_new(struct pool *pool, int fd, enum group group)
{
    struct connection *connection = must_allocate(sizeof *connection);

    connection->pool = pool;
    connection->transport.fd = fd;
    join_group(connection, group);
    return connection;
}

void connection_enter_phase(struct connection *connection, enum phase phase, mono_time now)
{
    struct pool *pool = connection->pool;

    if (connection->phase == PHASE_OPENING && connection->group == GROUP_EXCESS) {
        pool->refused++;
        if (connection->lacks_memory &&
            throttle_once_in(&pool->limit_warnings, THROTTLE_WINDOW, now))
            log_warning("refused %s: there is no memory for another connection (limits.memory)",
                        connection->peer);
        else if (throttle_once_in(&pool->limit_warnings, THROTTLE_WINDOW, now))
            log_warning("refused %s: all %zu connections are in use (limits.connections)",
                        connection->peer, pool->limit);
    }
    connection->phase = phase;
    connection->undecided = false;
}

void connection_destroy(struct connection *connection, mono_time now)
{
    struct pool *pool = connection->pool;

    connection_enter_phase(connection, PHASE_LINGERING, now);
    connection_free_client(connection, now);
    if (connection->watched != 0)
        (void)event_del(&connection->event);
    forget_put_off(connection);
    transport_close(&connection->transport);
    heap_remove(&pool->deadlines, &connection->deadline);
    leave_group(connection);
    free(connection->peer);
    free(connection);
}

bool connection_watch(struct connection *connection, short events, mono_time now)
{
    if (events == connection->watched)
        return true;
    if (connection->watched != 0)
        (void)event_del(&connection->event);
    connection->watched = events;
    (void)event_assign(&connection->event, connection->pool->base, connection->transport.fd,
                       (short)(events | EV_PERSIST), connection->pool->on_event, connection);
    if (event_add(&connection->event, NULL) == 0)
        return true;
    connection_destroy(connection, now);
    return false;
}

void connection_close_by(struct connection *connection, mono_time at)
{
    if (connection->deadline.place == 0 || at < connection->deadline.at)
        heap_set(&connection->pool->deadlines, &connection->deadline, at);
}

void connection_linger(struct connection *connection, mono_time now)
{
    connection_free_client(connection, now);
    transport_end_output(&connection->transport);
    if (connection->input_ended) {
        connection_destroy(connection, now);
        return;
    }
    connection_enter_phase(connection, PHASE_LINGERING, now);
    connection_close_by(connection, now + FAREWELL_TIME);
    connection_watch(connection, EV_READ, now);
}

void connection_discard_input(struct connection *connection)
{
    struct pool *pool = connection->pool;
    size_t size;
    enum transport_result result =
        transport_read(&connection->transport, pool->input, sizeof pool->input, &size);

    if (result == TRANSPORT_ENDED || result == TRANSPORT_BROKEN)
        connection_destroy(connection, connection_read_clock(pool));
}
