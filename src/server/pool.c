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

static void on_event(evutil_socket_t fd, short what, void *context)
{
    struct connection *connection = context;

    (void)fd;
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

bool pool_flush(struct pool *pool, mono_time now)
{
    bool any = pool->woken_count > 0;

    /* One that is woken again meanwhile waits for the next pass. */
    pool->endings = 0;
    for (size_t turns = pool->woken_count; turns > 0 && pool->endings < ENDINGS_PER_PASS; turns--) {
        struct connection *connection = TAILQ_FIRST(&pool->woken);

        if (connection == NULL)
            break;
        connection_unwake(connection);
        assert(TAILQ_FIRST(&pool->woken) != connection);
        serving_flush(connection, now);
    }
    pool->handshake_steps = 0;
    pool->busy_since = FOREVER;
    return close_overdue(pool, now) || any;
}

mono_time pool_next_deadline(const struct pool *pool)
{
    return pool->woken_count > 0 ? 0 : heap_next(&pool->deadlines);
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
    TAILQ_INIT(&pool->woken);
    for (size_t i = 0; i < GROUP_COUNT; i++)
        TAILQ_INIT(&pool->groups[i].members);
}

void pool_close(struct pool *pool)
{
    close_each(pool, true, clock_now());
    heap_free(&pool->deadlines);
}
