#include <ctype.h>
#include <stdlib.h>

#include "support/internal.h"
#include "support/wire.h"

static const char *reply_to(struct wire *wire, const char *request)
{
    const char *reply = wire_receive(wire, FIXTURE_PATIENCE);

    if (reply == NULL)
        fixture_fail("%.300s: %s", request,
                     wire_is_closed(wire) ? "the connection closed" : "no reply came");
    return reply;
}

static const char *must_match(const char *reply, const char *pattern, const char *request)
{
    if (!reply_matches(reply, pattern))
        fixture_fail("%.300s: expected \"%s\", got \"%s\"", request, pattern, reply);
    return reply;
}

/* Frees `request`. A failed send shows as a closed connection, after any last reply. */
static const char *exchange(struct wire *wire, char *request, const char *pattern)
{
    wire_request(wire, request);

    const char *reply = must_match(reply_to(wire, request), pattern, request);
    free(request);
    return reply;
}

void say(struct wire *wire, const char *format, ...)
{
    char *request;

    FORMAT_REST(request, format);
    if (!wire_request(wire, request))
        fixture_fail("%.300s: the connection closed", request);
    free(request);
}

const char *hear(struct wire *wire)
{
    return reply_to(wire, "waiting for a reply");
}

const char *ask(struct wire *wire, const char *format, ...)
{
    char *request;

    FORMAT_REST(request, format);
    return exchange(wire, request, "*");
}

const char *expect(struct wire *wire, const char *pattern, const char *format, ...)
{
    char *request;

    FORMAT_REST(request, format);
    return exchange(wire, request, pattern);
}

const char *expect_reply(struct wire *wire, const char *pattern)
{
    const char *context = formatted("waiting for \"%s\"", pattern);

    return must_match(reply_to(wire, context), pattern, "the next reply");
}

void expect_silence(struct wire *wire, duration time)
{
    const char *reply = wire_receive(wire, time);

    if (reply != NULL)
        fixture_fail("expected silence, got \"%s\"", reply);
    if (wire_is_closed(wire))
        fixture_fail("expected silence, but the connection closed");
}

void expect_closed(struct wire *wire)
{
    const char *rest = wire_receive_all(wire);

    if (*rest != '\0')
        fixture_fail("expected the connection to close, got \"%s\"", rest);
}

token acquire(struct wire *wire, const char *format, ...)
{
    char *arguments;

    FORMAT_REST(arguments, format);
    token granted = reply_token(expect(wire, "OK", "ACQUIRE %s", arguments));
    free(arguments);
    return granted;
}

json_t *ask_json(struct wire *wire, const char *format, ...)
{
    char *request;

    FORMAT_REST(request, format);
    return wire_keep_json(wire, exchange(wire, request, "*OK {"));
}

static size_t waiters_for(struct wire *wire, const char *name)
{
    return (size_t)json_integer_value(
        json_object_get(ask_json(wire, "STATUS %s", name), "waiter_count"));
}

void await_waiters(struct wire *wire, const char *name, size_t count)
{
    AWAIT(waiters_for(wire, name) == count);
}

bool reply_matches(const char *reply, const char *pattern)
{
    struct text rest = text_of(pattern);
    struct text start = text_cut(&rest, '*');

    if (!text_starts_with(text_of(reply), start))
        return false;
    reply += start.size;
    if (start.size > 0 && pattern[start.size] == '\0')
        return !isalnum((unsigned char)reply[-1]) || !isalnum((unsigned char)reply[0]);
    while (rest.size > 0) {
        struct text part = text_cut(&rest, '*');

        reply = memmem(reply, strlen(reply), part.data, part.size);
        if (reply == NULL)
            return false;
        reply += part.size;
    }
    return true;
}

static uint64_t number_after(const char *reply, const char *label)
{
    const char *found = strstr(reply, label);
    struct text rest = text_of(found != NULL ? found + strlen(label) : "");
    uint64_t number;

    if (!text_to_number(text_cut(&rest, ' '), &number))
        fixture_fail("no number after \"%s\" in \"%s\"", label, reply);
    return number;
}

token reply_token(const char *reply)
{
    return number_after(reply, "OK ");
}

int64_t reply_number(const char *reply, const char *key)
{
    struct buffer label = {0};

    buffer_printf(&label, " %s=", key);
    uint64_t number = number_after(reply, string_in(&label));
    buffer_free(&label);
    return (int64_t)number;
}
