/*
 * A real Redis on a free loopback port. The program is $PICKET_TEST_REDIS, else redis-server, else
 * the same binary as Debian's redis-tools ships it.
 */
#ifndef SUPPORT_TEST_REDIS_H
#define SUPPORT_TEST_REDIS_H

#include <hiredis/hiredis.h>

#include "support/child.h"

/* Settings under which Redis keeps every acknowledged write. By default it saves nothing. */
#define TEST_REDIS_DURABLE "appendonly yes\nappendfsync always\n"

struct test_redis {
    int port;
    const char *address; /* 127.0.0.1:port */
    const char *url;     /* redis://127.0.0.1:port */
    const char *directory;
    const char *config_file;
    struct child *child;

    /* Set these between test_redis_new() and test_redis_launch(). */
    bool sentinel;
    const char *password; /* for the fixture's own commands; default: that of "requirepass" */
    const char *const *env;

    redisContext *connection;
    redisReply *reply;
};

/* Run it with "redis-server" for argv[0]. */
const char *test_redis_program(void);

/* `settings` are lines of redis.conf, or NULL. Returns once Redis answers. */
struct test_redis *test_redis_start(const char *settings);

/* The same in steps. Launching again after a kill or a stop reuses the port and the files. */
struct test_redis *test_redis_new(void);
void test_redis_configure(struct test_redis *redis, const char *settings);
void test_redis_launch(struct test_redis *redis);

void test_redis_kill(struct test_redis *redis);
void test_redis_stop(struct test_redis *redis);

/* Writes a snapshot, from which the next launch starts. */
void test_redis_save(struct test_redis *redis);

/* kill -9, then launch. */
void test_redis_restart(struct test_redis *redis);

/*
 * Commands, in hiredis's format: each %s is one argument. test_redis_try() returns error replies
 * too, and NULL when Redis is unreachable; the others fail. A result lasts until the next command.
 */
const redisReply *test_redis_try(struct test_redis *redis, const char *format, ...);
const redisReply *test_redis_call(struct test_redis *redis, const char *format, ...);

/* An integer reply, or a string of digits. Nil is 0. */
int64_t test_redis_number(struct test_redis *redis, const char *format, ...);

/* Any reply as text that lasts until exit, with an array's elements on separate lines. */
const char *test_redis_text(struct test_redis *redis, const char *format, ...);

/* One field of INFO, or "" if there is none. */
const char *test_redis_info(struct test_redis *redis, const char *field);

#endif
