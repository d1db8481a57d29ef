#include "redis/monitor.h"

#include <stdlib.h>

#include "base/memory.h"
#include "discovery/info.h"
#include "redis/connection.h"

struct monitor {
    struct dialer dialer;
    struct redis_connection connection;
    struct address socket;
    vitals_handler *handler;
    void *context;

    bool asking;
    struct vitals vitals;
};

static struct monitor *monitor_of(struct redis_connection *connection)
{
    return CONTAINER_OF(connection, struct monitor, connection);
}

static void on_failed(struct redis_connection *connection, const char *cause, const char *error)
{
    (void)cause;
    (void)error;
    monitor_of(connection)->asking = false;
}

static void on_persistence(struct redis_connection *connection, const redisReply *reply)
{
    struct text info = reply_text(reply);

    monitor_of(connection)->vitals = (struct vitals){
        .loading = info_says(info, "loading", "1"),
        .rewriting = info_says(info, "aof_rewrite_in_progress", "1") ||
                     info_says(info, "aof_rewrite_scheduled", "1"),
        .rewrite_failed = info_says(info, "aof_last_bgrewrite_status", "err"),
        .log_size = info_number(info, "aof_current_size"),
        .base_size = info_number(info, "aof_base_size"),
    };
}

static void on_memory(struct redis_connection *connection, const redisReply *reply)
{
    struct monitor *monitor = monitor_of(connection);

    monitor->vitals.data_size = info_number(reply_text(reply), "used_memory_dataset");
    monitor->asking = false;
    monitor->handler(monitor->context, &monitor->vitals);
    redis_connection_flush(connection);
}

struct monitor *monitor_new(struct event_base *base, const struct address *socket,
                            vitals_handler *handler, void *context)
{
    struct monitor *monitor = must_allocate(sizeof *monitor);

    dialer_init(&monitor->dialer, base);
    redis_connection_init(&monitor->connection, &monitor->dialer, on_failed);
    monitor->socket = *socket;
    monitor->handler = handler;
    monitor->context = context;
    return monitor;
}

void monitor_free(struct monitor *monitor)
{
    redis_connection_free(&monitor->connection);
    dialer_free(&monitor->dialer);
    free(monitor);
}

void monitor_poll(struct monitor *monitor)
{
    struct redis_connection *connection = &monitor->connection;

    if (monitor->asking)
        return;
    if (connection->stream.state == STREAM_CLOSED) {
        redis_connection_open(connection, &monitor->socket);
        connection->timeout = HOUR; /* how long is too long is for the caller to say */
    }
    monitor->asking = true;
    redis_connection_ask(connection, REDIS_REPLY_STRING, on_persistence, "INFO persistence");
    redis_connection_ask(connection, REDIS_REPLY_STRING, on_memory, "INFO memory");
    redis_connection_flush(connection);
}

void monitor_hang_up(struct monitor *monitor)
{
    redis_connection_close(&monitor->connection);
    monitor->asking = false;
}

void monitor_rewrite_log(struct monitor *monitor)
{
    redis_connection_ask(&monitor->connection, REPLY_ANY, NULL, "BGREWRITEAOF");
}

void monitor_allow_scripts(struct monitor *monitor)
{
    redis_connection_ask(&monitor->connection, REPLY_ANY, NULL, "ACL SETUSER default +eval");
}

void monitor_configure(struct monitor *monitor, const char *setting, uint64_t value)
{
    redis_connection_ask(&monitor->connection, REPLY_ANY, NULL, "CONFIG SET %s %llu", setting,
                         (unsigned long long)value);
}
