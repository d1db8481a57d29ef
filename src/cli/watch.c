/* A line for each change of a lock's holders. */
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/commands.h"
#include "cli/display.h"
#include "cli/session.h"

static void add_holder(struct buffer *line, const json_t *holder)
{
    const char *owner = field_text(holder, "owner");

    display_add(line, text_of(owner));
    buffer_printf(line, "%s(token %" PRId64 "%s%s)", owner[0] != '\0' ? " " : "",
                  field_number(holder, "token"), field_flag(holder, "revoked") ? ", revoked" : "",
                  field_flag(holder, "ended") ? ", ended but for its minimum hold" : "");
}

static void describe(struct buffer *line, const json_t *status)
{
    const json_t *holders = json_object_get(status, "holders");
    int64_t unlisted = field_number(status, "holder_count") - (int64_t)json_array_size(holders);
    const json_t *holder;
    size_t i;

    display_add(line, text_of(field_text(status, "name")));
    buffer_add(line, json_array_size(holders) == 0 ? TEXT(" is free") : TEXT(" is held by "));
    json_array_foreach (holders, i, holder) {
        buffer_add(line, i > 0 ? TEXT(", ") : TEXT(""));
        add_holder(line, holder);
    }
    if (unlisted > 0)
        buffer_printf(line, " and %s more", spell_count(unlisted).text);
}

/* A label cannot hold a tab. Whoever has been told that it lost the lock leads no longer. */
static void list_owners(struct buffer *line, const json_t *status)
{
    struct text separator = TEXT("");
    const json_t *holder;
    size_t i;

    json_array_foreach (json_object_get(status, "holders"), i, holder) {
        if (field_flag(holder, "revoked") || field_flag(holder, "ended"))
            continue;
        buffer_add(line, separator);
        display_add(line, text_of(field_text(holder, "owner")));
        separator = TEXT("\t");
    }
}

static void print_change(const struct options *options, json_t *status)
{
    struct buffer line = {0};

    if (options->json) {
        print_json(status);
        return;
    }
    (options->owners_only ? list_owners : describe)(&line, status);
    if (line.failed)
        out_of_memory();
    printf("%.*s\n", TEXT_ARGS(buffer_text(&line)));
    buffer_free(&line);
    json_decref(status);
}

/* After `| head -n 1` the next line, whose SIGPIPE would end the watch, may never come. */
static void *exit_with_reader(void *unused)
{
    struct pollfd output = {.fd = STDOUT_FILENO};

    if (poll(&output, 1, -1) > 0)
        _exit(EXIT_OK);
    return unused;
}

int cli_watch(const struct options *options)
{
    struct picket *client = session_open(options);
    struct picket_watch_options how = {.wait_ms = options->wait_ms};
    struct picket_watch_state state = {0};
    mono_time start = picket_now();
    pthread_t thread;

    if (pthread_create(&thread, NULL, exit_with_reader, NULL) == 0)
        pthread_detach(thread);
    do {
        struct picket_watch_state before = state;
        char *text;
        enum picket_result result = picket_watch(client, options->names[0], &state, &how, &text);

        if (options->wait_ms != PICKET_FOREVER)
            how.wait_ms = options->wait_ms - (picket_now() - start) / MILLISECOND;
        if (result == PICKET_UNAVAILABLE && state.version[0] != '\0' && how.wait_ms > 0)
            continue;
        if (result != PICKET_OK)
            return session_close(options, client, result);
        json_t *status = session_parse(text);

        if (strcmp(state.version, before.version) != 0)
            print_change(options, json_incref(status));
        json_decref(status);
    } while (fflush(stdout) == 0 && how.wait_ms > 0);
    return session_close(options, client, PICKET_OK);
}
