/* The protocol as Redis client libraries see it, byte for byte. */
#include "wire/talk.h"

/* Reads raw lines, and joins them with bars. */
static const char *hear_lines(struct wire *wire, size_t count)
{
    const char *joined = "";

    while (count-- > 0) {
        const char *line = hear(wire);

        joined = formatted("%s%.*s|", joined, (int)strcspn(line, "\r"), line);
    }
    return joined;
}

START_TEST(ok_is_an_array_of_strings)
{
    struct wire *wire = connect_to_new_daemon();

    ck_assert(wire_send(wire, TEXT("*3\r\n$7\r\nacquire\r\n$5\r\na \"b\"\r\n$7\r\nlimit=2\r\n")));
    ck_assert(reply_matches(hear_lines(wire, 11),
                            "*5|$2|OK|$16|*|$12|ttl_ms=30000|$11|waited_ms=0|$6|slot=0|"));
    expect(wire, "OK*\"holder_count\":1", "STATUS \"a \\\"b\\\"\"");
}
END_TEST

static void expect_typed(struct wire *wire, char type, const char *pattern, const char *request)
{
    expect(wire, pattern, "%s", request);
    ck_assert_msg(wire_resp_type(wire) == type, "%s gave %c", request, wire_resp_type(wire));
}

START_TEST(refusals_are_errors)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = wire_use_resp(picketd_connect(daemon));
    token held = acquire(wire, "a owner=me");

    expect_typed(wire, '-', "BUSY*owner=me", "ACQUIRE a");
    expect_typed(wire, '-', "BUSY", "ACQUIRE a wait=5ms");
    expect_typed(wire, '*', "OK*ttl_ms=30000", formatted("RENEW a " TOKEN, held));
    expect_typed(wire, '*', "OK {", "STATUS a");
    expect_typed(wire, '*', "OK", formatted("RELEASE a " TOKEN, held));
    expect_typed(wire, '-', "LOST reason=released", formatted("RELEASE a " TOKEN, held));
    expect_typed(wire, '-', "ERR SYNTAX", "@tag PING");
    ck_assert(wire_send(wire, TEXT("*1\r\n$8\r\nx\r\n+OK\r\n\r\n")));
    expect_reply(wire, "ERR SYNTAX unknown verb \"x??+OK??\"");
    expect_typed(wire, '+', "PONG", "PING");
}
END_TEST

START_TEST(greetings_get_the_expected_replies)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *raw = picketd_connect(daemon);
    struct wire *wire = wire_use_resp(picketd_connect(daemon));

    ck_assert(wire_send(raw, TEXT("*2\r\n$5\r\nHELLO\r\n$1\r\n3\r\n*0\r\nPING\n")));
    ck_assert(reply_matches(hear_lines(raw, 27), "%7|$6|server|*|proto|:3|*|PONG|"));
    expect_typed(wire, '*', "server picket", "HELLO 2 SETNAME me");
    expect_typed(wire, '-', "ERR SYNTAX", "HELLO 4");
    expect_typed(wire, '-', "ERR SYNTAX", "HELLO 3 AUTH me");
    expect_typed(wire, '+', "OK", "CLIENT SETINFO LIB-NAME test");
    expect_typed(wire, '+', "OK", "SELECT 0");
    expect_typed(wire, '-', "ERR SYNTAX*database 0", "SELECT 1");
    expect_typed(wire, '$', "*loading:0", "INFO");
    expect_typed(wire, '$', "echo", "PING echo");
    expect_typed(wire, '+', "OK", "QUIT");
    expect_closed(wire);
}
END_TEST

static const char *owner_of(struct wire *line, const char *name)
{
    return string_at(item_at(ask_json(line, "STATUS %s", name), "holders", 0), "owner");
}

START_TEST(a_connections_name_is_its_default_owner)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *line = picketd_connect(daemon);
    struct wire *resp = wire_use_resp(picketd_connect(daemon));

    expect_typed(resp, '+', "OK", "CLIENT SETNAME checkout-7");
    expect_typed(resp, '*', "OK", "ACQUIRE a");
    expect_typed(resp, '*', "OK", "ACQUIRE b owner=cron");
    expect_typed(resp, '*', "server picket", "HELLO 2 SETNAME checkout-8");
    expect_typed(resp, '*', "OK", "ACQUIRE c");
    expect(line, "OK", "ACQUIRE d");
    ck_assert_str_eq(owner_of(line, "a"), "checkout-7");
    ck_assert_str_eq(owner_of(line, "b"), "cron");
    ck_assert_str_eq(owner_of(line, "c"), "checkout-8");
    ck_assert_str_eq(owner_of(line, "d"), "");
}
END_TEST

START_TEST(echo_answers_in_either_framing)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *line = picketd_connect(daemon);

    expect_typed(wire_use_resp(picketd_connect(daemon)), '$', "hello", "ECHO hello");
    expect(line, "\"two words\"", "ECHO \"two words\"");
    expect(line, "ERR SYNTAX*one word", "ECHO two words");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("resp", ok_is_an_array_of_strings, refusals_are_errors,
                    greetings_get_the_expected_replies, a_connections_name_is_its_default_owner,
                    echo_answers_in_either_framing);
}
