/*
 * Pipelined commands to one Redis or Sentinel. Any error, and any silence while replies are owed,
 * closes it. Callbacks come only from the loop, and may close it or open it again.
 */
#ifndef REDIS_CONNECTION_H
#define REDIS_CONNECTION_H

#include "redis/reply.h"
#include "redis/stream.h"

struct redis_connection;

typedef void reply_handler(struct redis_connection *connection, const redisReply *reply);

/* `cause` also names the cure, if there is one. `error` is Redis's error reply, or empty. */
typedef void failure_handler(struct redis_connection *connection, const char *cause,
                             const char *error);

struct redis_connection {
    struct stream stream;
    bool to_sentinel; /* set it before opening */
    duration timeout; /* for each reply; opening resets it to CONNECT_TIME */

    failure_handler *failed;
    redisReader *reader;
    struct buffer expected; /* a queue of struct expectation */
    struct event *timer;
};

void redis_connection_init(struct redis_connection *connection, const struct dialer *dialer,
                           failure_handler *failed);
void redis_connection_free(struct redis_connection *connection);

/* Connects and logs in. Commands may follow at once. */
void redis_connection_open(struct redis_connection *connection, const struct address *target);

/* Forgets all that is outstanding, without a callback. */
void redis_connection_close(struct redis_connection *connection);

/*
 * Queues a command, in hiredis's format. A reply that is neither of `type` nor nil fails the
 * connection. `handler` may be NULL.
 */
void redis_connection_ask(struct redis_connection *connection, int type, reply_handler *handler,
                          const char *format, ...);

/* The same, for a command that the caller has added to the stream's output. */
void redis_connection_expect(struct redis_connection *connection, int type, reply_handler *handler);

/* Sends what was queued. */
void redis_connection_flush(struct redis_connection *connection);

/* Closes it and calls the failure handler. */
void redis_connection_fail(struct redis_connection *connection, const char *cause);

/* The same, for a server that is not worth trying again soon. */
void redis_connection_give_up(struct redis_connection *connection, const char *cause);

/* The same, for a handler of REPLY_ANY that got an error or the wrong type. */
void redis_connection_reject(struct redis_connection *connection, const redisReply *reply);

#endif
