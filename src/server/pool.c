#include "server/pool.h"

#include <assert.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "os/clock.h"
#include "server/admission.h"
#include "server/serving.h"

/* How often a hurried connection is asked whether its last replies have arrived. */
#define DELIVERY_CHECK_INTERVAL (5 * MILLISECOND)

/* Ending a TCP connection costs several times what a reply does, so a crowd must take turns. */
#define ENDINGS_PER_PASS 128

/* For events as they come; and in each lane, for those that were put off and again for writes. */
#define EVENT_TIME (2 * MILLISECOND)
static const duration lane_times[LANE_TOTAL] = {2 * MILLISECOND, MILLISECOND};

#define WRITES_BETWEEN_CLOCKS 16

static void handle_event(struct connection *connection, short what)
{
    if (connection->phase == PHASE_OPENING &&
        !admission_examine(connection, connection_read_clock(connection->pool)))
        return;
    switch (connection->phase) {
    case PHASE_OPENING:
        break;
    case PHASE_HANDSHAKE:
        admission_shake_hands(connection, connection_read_clock(connection->pool));
        break;
    case PHASE_SERVING:
        serving_handle_event(connection, what);
        break;
    case PHASE_LINGERING:
        connection_discard_input(connection);
        break;
    }
}

static bool has_any(const struct connection_list lanes[LANE_TOTAL])
{
    return lanes[LANE_BRIEF].count > 0 || lanes[LANE_BULKY].count > 0;
}

static enum lane lane_for_event(const struct connection *connection)
{
    if (connection->paused || connection->phase == PHASE_HANDSHAKE ||
        connection->phase == PHASE_LINGERING)
        return LANE_BULKY;

    size_t size = transport_unread(&connection->transport);

    return size > 0 && size <= BRIEF_SIZE ? LANE_BRIEF : LANE_BULKY;
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
    struct connection *connection = context;
    struct pool *pool = connection->pool;
    bool has_time = !has_any(pool->put_off) && pool->read_at - pool->busy_since < EVENT_TIME;

    (void)fd;
    if (connection->put_off != 0)
        connection->put_off = (short)(connection->put_off | what);
    else if (has_time || connection_is_link(connection))
        handle_event(connection, what);
    else
        connection_put_off(connection, what, lane_for_event(connection));
}

static void take_up(struct pool *pool, enum lane lane)
{
    mono_time until = connection_read_clock(pool) + lane_times[lane];

    do {
        struct connection *connection = TAILQ_FIRST(&pool->put_off[lane].members);
        short events = connection_take_up(connection);

        if (events != 0)
            handle_event(connection, events);
    } while (pool->put_off[lane].count > 0 && connection_read_clock(pool) < until);
}

void pool_catch_up(struct pool *pool)
{
    for (enum lane lane = LANE_BRIEF; lane < LANE_TOTAL; lane++) {
        if (pool->put_off[lane].count > 0)
            take_up(pool, lane);
    }
}

static bool is_unserved(const struct connection *connection)
{
    return connection->client == NULL && connection->phase != PHASE_LINGERING;
}

/* Once the peer's kernel has every reply, a reset does no more harm than the exit that follows. */
static bool is_delivered(const struct connection *connection)
{
    int unacknowledged = 0;

    return connection->phase == PHASE_LINGERING &&
           (ioctl(connection->transport.fd, SIOCOUTQ, &unacknowledged) != 0 || unacknowledged <= 1);
}

static bool close_overdue(struct pool *pool, mono_time now)
{
    struct deadline *due;
    bool any = false;

    pool->endings = 0;
    while (pool->endings < ENDINGS_PER_PASS && (due = heap_due(&pool->deadlines, now)) != NULL) {
        struct connection *connection = CONTAINER_OF(due, struct connection, deadline);

        if (is_unserved(connection))
            admission_time_out(connection, now);
        else
            connection_destroy(connection, now);
        any = true;
    }
    return any;
}

/* Returns the time, roughly. One that is woken again meanwhile waits for the next pass. */
static mono_time flush_lane(struct pool *pool, enum lane lane, mono_time now)
{
    struct connection_list *woken = &pool->woken[lane];
    mono_time until = now + lane_times[lane];

    for (size_t done = 1, turns = woken->count; done <= turns && woken->count > 0 && now < until;
         done++) {
        struct connection *connection = TAILQ_FIRST(&woken->members);

        /* Redis has a commit to work on, and may be waiting for this core. */
        if (turns > 1 && done % WRITES_BETWEEN_CLOCKS == 1)
            yield_briefly(&pool->yielder, now);
        pool->endings = 0;
        connection_unwake(connection);
        assert(TAILQ_FIRST(&woken->members) != connection);
        serving_flush(connection, now);

        /* One ending can cancel thousands of waits. */
        if (pool->endings > 0 || done % WRITES_BETWEEN_CLOCKS == 0)
            now = clock_now();
    }
    return now;
}

bool pool_flush(struct pool *pool, mono_time now)
{
    bool any = has_any(pool->woken);

    now = flush_lane(pool, LANE_BULKY, flush_lane(pool, LANE_BRIEF, now));
    pool->handshake_steps = 0;
    pool->busy_since = FOREVER;
    return close_overdue(pool, now) || any;
}

mono_time pool_next_deadline(const struct pool *pool)
{
    return has_any(pool->woken) || has_any(pool->put_off) ? 0 : heap_next(&pool->deadlines);
}

/* With `all` false, spares those that the service has or that are still owed something. */
static void close_each(struct pool *pool, bool all, mono_time now)
{
    for (size_t i = 0; i < GROUP_COUNT; i++) {
        struct connection *next;

        for (struct connection *each = connection_oldest(pool, i); each != NULL; each = next) {
            next = TAILQ_NEXT(each, in_group);
            if (all || is_unserved(each) || is_delivered(each))
                connection_destroy(each, now);
        }
    }
}

mono_time pool_hurry(struct pool *pool, mono_time now)
{
    close_each(pool, false, now);
    return now + DELIVERY_CHECK_INTERVAL;
}

void pool_init(struct pool *pool, struct event_base *base, struct service *service)
{
    *pool = (struct pool){
        .base = base, .on_event = on_event, .service = service, .busy_since = FOREVER};
    for (size_t i = 0; i < LANE_TOTAL; i++) {
        TAILQ_INIT(&pool->woken[i].members);
        TAILQ_INIT(&pool->put_off[i].members);
    }
    for (size_t i = 0; i < GROUP_COUNT; i++)
        TAILQ_INIT(&pool->groups[i].members);
}

void pool_close(struct pool *pool)
{
    close_each(pool, true, clock_now());
    heap_free(&pool->deadlines);
}
