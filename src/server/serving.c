#include "server/serving.h"

/* A link carries many clients' requests, so one event may read it this often. */
#define LINK_READS 16

/* OpenSSL keeps a whole record's buffer for a part of one, which the service cannot count. */
static bool is_unaffordable(const struct connection *connection)
{
    return connection->transport.tls != NULL &&
           connections_lack_memory(connection->pool, true, 0) &&
           (connection->blocked || transport_has_buffered_input(&connection->transport));
}

/* Returns whether the connection is still there, and the read has filled the buffer. */
static bool receive(struct connection *connection)
{
    struct pool *pool = connection->pool;
    bool reads_all = connection_is_link(connection) || connection->transport.tls != NULL;
    size_t capacity = reads_all ? sizeof pool->input : service_read_size(pool->service);
    size_t size = 0;
    enum transport_result result =
        transport_read(&connection->transport, pool->input, capacity, &size);
    mono_time now = connection_read_clock(pool);
    bool is_brief = size > 0 && size <= BRIEF_SIZE && size < capacity;

    connection->lane = is_brief || connection_is_link(connection) ? LANE_BRIEF : LANE_BULKY;
    connection->input_buffered =
        result == TRANSPORT_DONE && transport_has_buffered_input(&connection->transport);
    if (connection->input_buffered || connection->read_blocked || result != TRANSPORT_DONE)
        connection_wake(connection);
    connection->read_blocked = result == TRANSPORT_WANTS_WRITE;
    if (result == TRANSPORT_DONE) {
        pool->reads++;
        client_receive(connection->client, (struct text){pool->input, size}, now);
    } else if (result == TRANSPORT_ENDED) {
        connection->input_ended = true;
        connection->paused = true;
        client_end_input(connection->client, now);
    } else if (result == TRANSPORT_BROKEN ||
               (result == TRANSPORT_WANTS_READ && is_unaffordable(connection))) {
        connection_destroy(connection, now);
    }
    return result == TRANSPORT_DONE && size == capacity;
}

static void receive_some(struct connection *connection)
{
    int reads = connection_is_link(connection) && client_is_authenticated_link(connection->client)
                    ? LINK_READS
                    : 1;

    while (receive(connection) && --reads > 0 && client_wants_input(connection->client))
        continue;
}

/* A client that is not being read must still leave the queues when its peer goes. */
static void check_peer(struct connection *connection)
{
    enum transport_result peer = transport_check_peer(&connection->transport);

    if (peer == TRANSPORT_BROKEN)
        connection_destroy(connection, connection_read_clock(connection->pool));
    else if (peer == TRANSPORT_ENDED)
        client_hang_up(connection->client, connection_read_clock(connection->pool));
}

void serving_handle_event(struct connection *connection, short what)
{
    if ((what & EV_WRITE) != 0) {
        connection->blocked = false;
        connection_wake(connection);
    }
    if (connection->paused) {
        if ((connection->watched & EV_ET) != 0)
            check_peer(connection);
    } else if ((what & EV_READ) != 0 || connection->read_blocked) {
        if (client_wants_input(connection->client)) {
            receive_some(connection);
        } else {
            connection->paused = true;
            connection_wake(connection);
        }
    }
}

/* Returns false if the connection is broken. */
static bool send_output(struct connection *connection, mono_time now)
{
    struct text output = client_output(connection->client);
    size_t sent;

    if (output.size == 0 || connection->blocked)
        return true;

    enum transport_result result = transport_write(&connection->transport, output, &sent);
    if (sent > 0) {
        connection->pool->writes++;
        client_sent(connection->client, sent, now);
    }
    connection->blocked = result == TRANSPORT_WANTS_WRITE;
    return result == TRANSPORT_DONE || connection->blocked;
}

static short events_wanted(const struct connection *connection)
{
    int reading = connection->paused || connection->undecided ? ON_EDGE : EV_READ;
    bool writing = connection->blocked || (connection->read_blocked && !connection->paused);

    if (connection->read_blocked && !connection->paused)
        reading = 0;
    return (short)(reading | (writing ? EV_WRITE : 0));
}

void serving_flush(struct connection *connection, mono_time now)
{
    if (!send_output(connection, now) ||
        ((connection->blocked || connection->paused) && is_unaffordable(connection))) {
        connection_destroy(connection, now);
        return;
    }
    if (client_finished(connection->client)) {
        if (client_output(connection->client).size == 0) {
            connection_linger(connection, now);
            return;
        }
        connection_close_by(connection, now + FAREWELL_TIME);
    }
    if (connection->paused && !connection->input_ended && client_wants_input(connection->client))
        connection->paused = false;
    if (connection_watch(connection, events_wanted(connection), now) &&
        connection->input_buffered && !connection->paused)
        event_active(&connection->event, EV_READ, 0);
}
