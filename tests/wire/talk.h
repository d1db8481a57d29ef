/* Shorthands for the tests of the protocol. */
#ifndef WIRE_TALK_H
#define WIRE_TALK_H

#include "base/buffer.h"
#include "support/support.h"

#define TOKEN "%" PRIu64
#define SOME_ID "id=0123456789abcdef"

static inline struct wire *connect_to_new_daemon(void)
{
    return picketd_connect(picketd_start(NULL, NULL));
}

static inline const char *string_at(const json_t *object, const char *key)
{
    const char *string = json_string_value(json_object_get(object, key));

    ck_assert_msg(string != NULL, "no string at \"%s\"", key);
    return string;
}

static inline int64_t number_at(const json_t *object, const char *key)
{
    const json_t *number = json_object_get(object, key);

    ck_assert_msg(json_is_integer(number), "no number at \"%s\"", key);
    return json_integer_value(number);
}

static inline json_t *item_at(const json_t *object, const char *key, size_t index)
{
    return json_array_get(json_object_get(object, key), index);
}

static inline size_t count_at(const json_t *object, const char *key)
{
    return json_array_size(json_object_get(object, key));
}

/* Sends `before`, a number and `after` as one request, for each number from `first` up to `end`. */
static inline void say_numbered(struct wire *wire, const char *before, size_t first, size_t end,
                                const char *after)
{
    struct buffer batch = {0};

    for (size_t i = first; i < end; i++)
        buffer_printf(&batch, "%s%zu%s\n", before, i, after);
    ck_assert(wire_send(wire, buffer_text(&batch)));
    buffer_free(&batch);
}

/* Returns the last of them. */
static inline const char *expect_replies(struct wire *wire, size_t count, const char *pattern)
{
    const char *reply = NULL;

    while (count-- > 0) {
        if (!reply_matches(reply = hear(wire), pattern))
            ck_abort_msg("expected \"%s\", got \"%.300s\"", pattern, reply);
    }
    return reply;
}

/* A new connection whose ACQUIRE has joined a queue. */
static inline struct wire *start_waiting(struct picketd *daemon, const char *arguments)
{
    struct wire *wire = picketd_connect(daemon);

    say(wire, "ACQUIRE %s wait=forever", arguments);
    expect(wire, "@queued PONG", "@queued PING");
    return wire;
}

#endif
