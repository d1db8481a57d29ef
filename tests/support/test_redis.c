#include "support/test_redis.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/internal.h"

const char *test_redis_program(void)
{
    /* Both are the same program: argv[0] picks what it does. */
    static const char *const names[] = {"redis-server", "redis-check-rdb"};
    const char *chosen = getenv("PICKET_TEST_REDIS");
    const char *path = getenv("PATH");

    if (chosen != NULL)
        return chosen;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        for (struct text rest = text_of(path != NULL ? path : ""); rest.size > 0;) {
            struct text directory = text_cut(&rest, ':');
            const char *program = formatted("%.*s/%s", TEXT_ARGS(directory), names[i]);

            if (access(program, X_OK) == 0)
                return program;
        }
    }
    fixture_fail("there is no Redis in PATH: install redis-tools");
}

static void disconnect(struct test_redis *redis)
{
    redisFree(redis->connection);
    redis->connection = NULL;
}

static void release_redis(void *object)
{
    struct test_redis *redis = object;

    disconnect(redis);
    freeReplyObject(redis->reply);
}

struct test_redis *test_redis_new(void)
{
    struct test_redis *redis = fixture_allocate(sizeof *redis);

    /* hiredis writes with write(2), also to a server that a test has just killed. */
    signal(SIGPIPE, SIG_IGN);
    redis->port = free_port();
    redis->address = formatted("127.0.0.1:%d", redis->port);
    redis->url = formatted("redis://%s", redis->address);
    redis->directory = scratch_directory("redis");
    redis->config_file = formatted("%s/redis.conf", redis->directory);
    test_redis_configure(redis, NULL);
    fixture_defer(release_redis, redis);
    return redis;
}

void test_redis_configure(struct test_redis *redis, const char *settings)
{
    const char *config = formatted("port %d\nbind 127.0.0.1\ndir %s\nsave \"\"\n"
                                   "repl-diskless-sync-delay 0\n%s\n",
                                   redis->port, redis->directory, settings != NULL ? settings : "");
    const char *line = strstr(config, "\nrequirepass ");

    write_whole_file(redis->config_file, config);
    if (line != NULL && redis->password == NULL) {
        const char *password = strchr(line, ' ') + 1;

        redis->password = formatted("%.*s", (int)strcspn(password, "\n"), password);
    }
}

static bool has_started(struct test_redis *redis)
{
    if (!child_running(redis->child))
        fixture_fail("Redis did not start: %s%s", child_errors(redis->child),
                     child_output(redis->child));

    const redisReply *reply = test_redis_try(redis, "PING");
    return reply != NULL && !text_starts_with(text_of(reply->str), TEXT("LOADING"));
}

void test_redis_launch(struct test_redis *redis)
{
    redis->child = child_start(&(struct child_options){
        .program = test_redis_program(),
        .argv = ARGS("redis-server", redis->config_file, redis->sentinel ? "--sentinel" : NULL),
        .env = redis->env,
    });
    AWAIT(has_started(redis));
}

struct test_redis *test_redis_start(const char *settings)
{
    struct test_redis *redis = test_redis_new();

    test_redis_configure(redis, settings);
    test_redis_launch(redis);
    return redis;
}

void test_redis_kill(struct test_redis *redis)
{
    child_kill_tree(redis->child);
    disconnect(redis);
}

void test_redis_stop(struct test_redis *redis)
{
    child_signal(redis->child, SIGTERM);
    child_wait(redis->child);
    disconnect(redis);
}

void test_redis_save(struct test_redis *redis)
{
    /* The child that served a replica's sync may not have been collected yet. */
    AWAIT(strcmp(test_redis_info(redis, "rdb_bgsave_in_progress"), "0") == 0);
    test_redis_call(redis, "SAVE");
}

void test_redis_restart(struct test_redis *redis)
{
    test_redis_kill(redis);
    test_redis_launch(redis);
}

/* An idle connection has nothing to read, unless Redis has closed it. */
static bool is_connected(const struct test_redis *redis)
{
    return redis->connection != NULL && !await_readable(redis->connection->fd, 0);
}

static bool connect_to(struct test_redis *redis)
{
    const struct timeval patience = {.tv_sec = FIXTURE_PATIENCE / SECOND};

    disconnect(redis);
    redis->connection = redisConnect("127.0.0.1", redis->port);
    if (redis->connection == NULL || redis->connection->err != 0)
        return false;
    fcntl(redis->connection->fd, F_SETFD, FD_CLOEXEC);
    redisSetTimeout(redis->connection, patience);
    if (redis->password != NULL)
        freeReplyObject(redisCommand(redis->connection, "AUTH %s", redis->password));
    return true;
}

static const redisReply *try_command(struct test_redis *redis, const char *format,
                                     va_list arguments)
{
    redisReply *reply = NULL;

    if (is_connected(redis) || connect_to(redis))
        reply = redisvCommand(redis->connection, format, arguments);
    if (reply == NULL)
        disconnect(redis);
    freeReplyObject(redis->reply); /* only now, since an argument may point into it */
    redis->reply = reply;
    return reply;
}

#define TRY_REST(redis, format)                                                                    \
    do {                                                                                           \
        va_list rest_;                                                                             \
        va_start(rest_, format);                                                                   \
        try_command(redis, format, rest_);                                                         \
        va_end(rest_);                                                                             \
    } while (0)

static const redisReply *good_reply(const struct test_redis *redis, const char *command)
{
    if (redis->reply == NULL)
        fixture_fail("Redis at %s did not answer %s", redis->address, command);
    if (redis->reply->type == REDIS_REPLY_ERROR)
        fixture_fail("Redis at %s refused %s: %s", redis->address, command, redis->reply->str);
    return redis->reply;
}

const redisReply *test_redis_try(struct test_redis *redis, const char *format, ...)
{
    TRY_REST(redis, format);
    return redis->reply;
}

const redisReply *test_redis_call(struct test_redis *redis, const char *format, ...)
{
    TRY_REST(redis, format);
    return good_reply(redis, format);
}

int64_t test_redis_number(struct test_redis *redis, const char *format, ...)
{
    uint64_t number;

    TRY_REST(redis, format);
    const redisReply *reply = good_reply(redis, format);
    if (reply->type == REDIS_REPLY_INTEGER || reply->type == REDIS_REPLY_NIL)
        return reply->integer;
    if (!text_to_number((struct text){reply->str, reply->len}, &number))
        fixture_fail("the reply to %s is not a number", format);
    return (int64_t)number;
}

void flatten_reply(struct buffer *into, const redisReply *reply, struct text separator)
{
    if (reply->type == REDIS_REPLY_INTEGER)
        buffer_printf(into, "%lld", reply->integer);
    buffer_add(into, (struct text){reply->str, reply->len});
    for (size_t i = 0; i < reply->elements; i++) {
        if (i > 0)
            buffer_add(into, separator);
        flatten_reply(into, reply->element[i], separator);
    }
}

const char *test_redis_text(struct test_redis *redis, const char *format, ...)
{
    struct buffer flat = {0};

    TRY_REST(redis, format);
    flatten_reply(&flat, good_reply(redis, format), TEXT("\n"));
    const char *text = formatted("%s", string_in(&flat));
    buffer_free(&flat);
    return text;
}

const char *test_redis_info(struct test_redis *redis, const char *field)
{
    const char *label = formatted("\n%s:", field);
    const char *line = strstr(test_redis_call(redis, "INFO all")->str, label);

    if (line == NULL)
        return "";
    line += strlen(label);
    return formatted("%.*s", (int)strcspn(line, "\r\n"), line);
}
