#include "private_redis/output.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <event2/buffer.h>

#include "base/memory.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/log.h"
#include "private_redis/aof.h"

#define READ_MAX 65536
#define LINE_SIZE 512
#define LAST_WORDS_MAX 3

/* Redis asks for this much at once only if a length in a binary log is damaged. */
#define ABSURD_SIZE (UINT64_C(1) << 32)

/*
 * Redis exits with 1 whatever is wrong, so only its words tell. The first match counts, and the
 * last is in a crash report.
 */
static const struct {
    const char *mark;
    enum blame blame;
} marks[] = {
    {"Out Of Memory", BLAMES_MEMORY},
    {"Cannot allocate memory", BLAMES_MEMORY},
    {"failed allocating", BLAMES_MEMORY},
    {"OOM in ", BLAMES_MEMORY},
    {"initialize Background Jobs", BLAMES_MEMORY},
    {"many open files", BLAMES_FILE_LIMIT},
    {"'ulimit -n' of", BLAMES_FILE_LIMIT},
    {"No space left", BLAMES_DISK},
    {"quota exceeded", BLAMES_DISK},
    {"Read-only file", BLAMES_DISK},
    {"AOF write error", BLAMES_DISK},
    {"Permission denied", BLAMES_ACCESS},
    {"not permitted", BLAMES_ACCESS},
    {"append only file", BLAMES_LOG},
    {"append-only file", BLAMES_LOG},
    {"append log", BLAMES_LOG},
    {"AOF", BLAMES_LOG},
    {"RDB", BLAMES_LOG},
    {"appenddirname", BLAMES_LOG},
    {"loading:1", BLAMES_LOG},
};

struct redis_output {
    const char *path;
    int pipe[2]; /* every Redis writes to the same one */
    struct event *ready;
    struct evbuffer *bytes;

    mono_time news_from;
    enum blame blame;
    char last_words[LAST_WORDS_MAX][LINE_SIZE]; /* a ring */
    size_t last_word_count;
};

static enum blame blame_of(const char *message)
{
    const char *request = strstr(message, "allocating ");

    if (request != NULL && strtoull(request + strlen("allocating "), NULL, 10) >= ABSURD_SIZE)
        return BLAMES_LOG;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strstr(message, marks[i].mark) != NULL)
            return marks[i].blame;
    return BLAMES_NOTHING;
}

static void take_line(struct redis_output *output, const char *line)
{
    /* Redis starts a warning with its pid, the time and this mark. */
    const char *mark = strstr(line, " # ");
    const char *message = mark != NULL ? mark + strlen(" # ") : line;

    if (message[0] == '\0')
        return;
    if (text_starts_with(text_of(line), TEXT(MENDING_NOTICE))) {
        log_warning("the private Redis in %s: %s", output->path, line + strlen(MENDING_NOTICE));
        return;
    }

    enum blame blame = blame_of(message);
    bool follows_the_cause = output->blame > BLAMES_LOG && blame <= output->blame;

    if (blame > output->blame)
        output->blame = blame;
    if (clock_now() >= output->news_from) {
        log_warning("the private Redis says: %s", message);
        output->last_word_count = 0;
        return;
    }
    log_debug("the private Redis says: %s", message);
    if (!follows_the_cause)
        (void)snprintf(output->last_words[output->last_word_count++ % LAST_WORDS_MAX], LINE_SIZE,
                       "%s", message);
}

/* Returns whether there was any. */
static bool read_some(struct redis_output *output)
{
    int size = evbuffer_read(output->bytes, output->pipe[0], READ_MAX);
    char *line;

    if (evbuffer_get_length(output->bytes) >= READ_MAX)
        (void)evbuffer_add(output->bytes, "\n", 1);
    while ((line = evbuffer_readln(output->bytes, NULL, EVBUFFER_EOL_CRLF)) != NULL) {
        take_line(output, line);
        free(line);
    }
    return size > 0;
}

static void on_ready(evutil_socket_t file, short events, void *context)
{
    (void)file;
    (void)events;
    (void)read_some(context);
}

struct redis_output *redis_output_new(struct event_base *base, const char *path)
{
    struct redis_output *output = must_allocate(sizeof *output);

    if (pipe2(output->pipe, O_CLOEXEC) != 0) {
        free(output);
        return NULL;
    }
    (void)evutil_make_socket_nonblocking(output->pipe[0]);
    output->path = path;
    output->bytes = evbuffer_new();
    output->ready = event_new(base, output->pipe[0], EV_READ | EV_PERSIST, on_ready, output);
    if (output->bytes == NULL || output->ready == NULL || event_add(output->ready, NULL) != 0)
        out_of_memory();
    return output;
}

void redis_output_free(struct redis_output *output)
{
    event_free(output->ready);
    evbuffer_free(output->bytes);
    (void)close(output->pipe[0]);
    (void)close(output->pipe[1]);
    free(output);
}

int redis_output_begin(struct redis_output *output)
{
    output->news_from = FOREVER;
    output->blame = BLAMES_NOTHING;
    output->last_word_count = 0;
    return output->pipe[1];
}

void redis_output_settle(struct redis_output *output)
{
    output->news_from = clock_now() + SETTLING_TIME;
}

void redis_output_mute(struct redis_output *output)
{
    output->news_from = FOREVER;
}

void redis_output_drain(struct redis_output *output)
{
    while (read_some(output))
        continue;
}

enum blame redis_output_blame(const struct redis_output *output)
{
    return output->blame;
}

void redis_output_recall(const struct redis_output *output, enum log_level level)
{
    size_t count = output->last_word_count;

    for (size_t i = count > LAST_WORDS_MAX ? count - LAST_WORDS_MAX : 0; i < count; i++)
        log_write(level, "the private Redis said: %s", output->last_words[i % LAST_WORDS_MAX]);
}
