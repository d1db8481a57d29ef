#include "adapter.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define UNREAD_MAX 256

#define FORMAT_REST(text, format)                                                                  \
    do {                                                                                           \
        va_list rest;                                                                              \
        va_start(rest, format);                                                                    \
        ck_assert_int_ge(vasprintf(&(text), format, rest), 0);                                     \
        va_end(rest);                                                                              \
        fixture_defer(free, text);                                                                 \
    } while (0)

struct adapter {
    struct child *child;
    struct wire *wire;
    unsigned calls;
    const char *unread[UNREAD_MAX];
    size_t unread_count;
};

const char *library_name(void)
{
    return program_invocation_short_name + strlen("conformance-");
}

static void stop(void *argument)
{
    struct adapter *adapter = argument;

    wire_end_input(adapter->wire);
    if (child_wait(adapter->child) != 0)
        fixture_fail("the adapter failed: %s", child_errors(adapter->child));
}

struct adapter *adapter_start(const char *const *env)
{
    static const char *const variables[] = {"SERVER",  "SERVER_TIMEOUT", "USER",
                                            "SECRET",  "SECRET_FILE",    "TLS",
                                            "CA_FILE", "CERT_FILE",      "KEY_FILE"};
    const char *program = built_path(formatted("tests/sdk/adapter-%s", library_name()));
    struct adapter *adapter = calloc(1, sizeof *adapter);

    ck_assert_ptr_nonnull(adapter);
    fixture_defer(free, adapter);
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        unsetenv(formatted("PICKET_%s", variables[i]));
    adapter->wire =
        wire_to_child((struct child_options){.argv = ARGS(program), .env = env}, &adapter->child);
    fixture_defer(stop, adapter);
    return adapter;
}

struct adapter *adapter_at(const char *servers)
{
    struct adapter *adapter = adapter_start(NULL);

    call(adapter, "ok", "open servers=%s timeout_ms=20000", servers);
    return adapter;
}

struct child *adapter_child(struct adapter *adapter)
{
    return adapter->child;
}

void begin(struct adapter *adapter, const char *format, ...)
{
    char *command;

    FORMAT_REST(command, format);
    say(adapter->wire, "%s", command);
}

static const char *next_answer(struct adapter *adapter, const char *id, const char *awaited)
{
    for (size_t i = 0;; i++) {
        if (i == adapter->unread_count) {
            const char *heard = wire_receive(adapter->wire, FIXTURE_PATIENCE);

            ck_assert_msg(heard != NULL, "no answer to %.300s", awaited);
            ck_assert_uint_lt(i, UNREAD_MAX);
            adapter->unread[adapter->unread_count++] = formatted("%s", heard);
        }

        const char *line = adapter->unread[i];

        if (reply_matches(line, id)) {
            memmove(&adapter->unread[i], &adapter->unread[i + 1],
                    (--adapter->unread_count - i) * sizeof line);
            return line + strlen(id) + 1;
        }
    }
}

static const char *judge(struct adapter *adapter, const char *id, const char *pattern,
                         const char *command)
{
    const char *answer = next_answer(adapter, id, command);

    ck_assert_msg(reply_matches(answer, pattern), "%.300s: expected \"%s\", got \"%.900s\"",
                  command, pattern, answer);
    return answer;
}

const char *finish(struct adapter *adapter, const char *id, const char *pattern)
{
    return judge(adapter, id, pattern, id);
}

const char *call(struct adapter *adapter, const char *pattern, const char *format, ...)
{
    const char *id = formatted("c%u", ++adapter->calls);
    char *command;

    FORMAT_REST(command, format);
    begin(adapter, "%s %s", id, command);
    return judge(adapter, id, pattern, command);
}

token take(struct adapter *adapter, const char *id, const char *format, ...)
{
    char *arguments;

    FORMAT_REST(arguments, format);
    begin(adapter, "%s acquire %s", id, arguments);
    return (token)reply_number(judge(adapter, id, "ok", arguments), "token");
}
