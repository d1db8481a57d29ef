/* Lines, quotes, tags, pipelines, errors and the end of a connection. */
#include "wire/talk.h"

START_TEST(spelling_is_forgiving)
{
    struct wire *wire = connect_to_new_daemon();

    ck_assert(wire_send(wire, TEXT("\n \r\n\t acQuire  user=42 \tTTL=1.5S \r\n")));
    expect_reply(wire, "OK*ttl_ms=1500 waited_ms=");
    acquire(wire, "\"nightly \\\"full\\\" backup\" owner=\"ops team\"");
    expect(wire, "BUSY*waiters=0 owner=\"ops team\"", "ACQUIRE \"nightly \\\"full\\\" backup\"");
    acquire(wire, "USER=42");
    expect(wire, "OK*ACQUIRE name*RELEASE name token*TOP", "HELP");
    expect(wire, "OK RENEW name token", "help renew");
}
END_TEST

START_TEST(errors_name_the_cause_and_the_cure)
{
    static const char *const cases[][2] = {
        {"ACQUIRE a 10s", "ERR SYNTAX*ttl=10s"},
        {"ACQUIRE a ttl=30", "ERR SYNTAX*30s*30ms"},
        {"ACQUIRE a ttl=0", "ERR SYNTAX*at least 1ms"},
        {"ACQUIRE a ttl=-1s", "ERR SYNTAX*negative"},
        {"ACQUIRE a ttl=99999999999999999999h", "ERR SYNTAX*too long"},
        {"ACQUIRE a ttl=2m", "ERR LIMIT*lease.max_ttl*1m*RENEW"},
        {"ACQUIRE a ttl 10s", "ERR SYNTAX*ttl needs ="},
        {"ACQUIRE a ttl=1s TTL=2s", "ERR SYNTAX*twice"},
        {"ACQUIRE a timeout=1s", "ERR SYNTAX*timeout*wait="},
        {"ACQUIRE nightly backup", "ERR SYNTAX*quotes"},
        {"ACQUIRE \"a", "ERR SYNTAX*never closed"},
        {"ACQUIRE", "ERR SYNTAX*name is missing"},
        {"ACQUIRE \"\"", "ERR SYNTAX*empty"},
        {"ACQUIRE a\x1b", "ERR SYNTAX*control character"},
        {"ACQUIRE a and=\xff", "ERR SYNTAX*UTF-8"},
        {"ACQUIRE a owner=\"x\ty\"", "ERR SYNTAX*owner*control character"},
        {"ACQUIRE a id=short", "ERR SYNTAX*16 to 64"},
        {"ACQUIRE a shared=maybe", "ERR SYNTAX*yes or no"},
        {"ACQUIRE a limit=0", "ERR SYNTAX*1 or more"},
        {"ACQUIRE a limit=4294967297", "ERR LIMIT*10000"},
        {"ACQUIRE a limit=2 shared=yes", "ERR SYNTAX*combine"},
        {"ACQUIRE a limit=2 and=b", "ERR SYNTAX*combine"},
        {"ACQUIRE a max_hold=0", "ERR SYNTAX*at least 1ms"},
        {"RELEASE a", "ERR SYNTAX*token*missing"},
        {"RELEASE a b", "ERR SYNTAX*not a token"},
        {"RELEASE a 1 ttl=1s", "ERR SYNTAX*unknown option"},
        {"REVOKE a 17", "ERR SYNTAX*token=17"},
        {"LIST stock:", "ERR SYNTAX*prefix=stock:"},
        {"LIST cursor=4294967296", "ERR SYNTAX*not a cursor"},
        {"CANCEL", "ERR SYNTAX*CANCEL tag"},
        {"UNLOCK a 1", "ERR SYNTAX*RELEASE"},
        {"\x1b[2J\xff", "ERR SYNTAX unknown verb \"?[2J?\""},
        {"@t", "@t ERR SYNTAX*verb"},
        {"@t ACQUIRE \"a", "@t ERR SYNTAX"},
        {"AUTH someone secret", "ERR AUTH*no users"},
    };
    struct wire *wire = connect_to_new_daemon();

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect(wire, cases[i][1], "%s", cases[i][0]);
    ck_assert_int_eq(number_at(ask_json(wire, "STATS"), "leases"), 0);
}
END_TEST

START_TEST(a_request_may_arrive_in_pieces)
{
    struct wire *wire = connect_to_new_daemon();

    ck_assert(wire_send(wire, TEXT("PING\nACQUIRE sto")));
    expect_reply(wire, "PONG");
    ck_assert(wire_send(wire, TEXT("ck\nACQUIRE stock\r")));
    expect_reply(wire, "OK");
    ck_assert(wire_send(wire, TEXT("\n")));
    expect_reply(wire, "BUSY");
}
END_TEST

START_TEST(untagged_replies_keep_their_order_and_tagged_ones_pass)
{
    struct wire *wire = connect_to_new_daemon();
    token first = acquire(wire, "a");

    say(wire, "ACQUIRE a wait=forever\nACQUIRE b\nPING\nNONSENSE");
    expect(wire, "@1 BUSY", "@1 ACQUIRE b");
    say(wire, "@2 RELEASE a " TOKEN, first);

    const char *reply = hear(wire);
    bool release_came_first = reply_matches(reply, "@2 OK");
    token second = reply_token(release_came_first ? hear(wire) : reply);

    ck_assert_uint_lt(reply_token(hear(wire)), second);
    expect_reply(wire, "PONG");
    expect_reply(wire, "ERR SYNTAX");
    if (!release_came_first)
        expect_reply(wire, "@2 OK");
}
END_TEST

START_TEST(cancel_ends_only_the_waits_with_its_tag)
{
    struct wire *wire = connect_to_new_daemon();
    token held = acquire(wire, "a");

    say(wire, "@x ACQUIRE a wait=forever\n@xy ACQUIRE a wait=forever");
    say(wire, "@w CHECK a " TOKEN " wait=forever", held);
    expect(wire, "OK", "CANCEL x");
    expect_reply(wire, "@x BUSY*waiters=1 reason=cancelled");
    expect(wire, "OK", "CANCEL @w");
    expect_reply(wire, formatted("@w OK " TOKEN, held));
    expect(wire, "OK", "CANCEL unknown");
    await_waiters(wire, "a", 1);
}
END_TEST

START_TEST(the_end_of_input_cancels_waits_and_answers_the_rest)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);

    ck_assert(wire_send(wire, TEXT("ACQUIRE a\nACQUIRE a wait=forever\nPING\nACQUIRE stock:88")));
    wire_end_input(wire);

    token held = reply_token(hear(wire));

    expect_reply(wire, "BUSY*reason=cancelled");
    expect_reply(wire, "PONG");
    expect_reply(wire, "ERR SYNTAX*newline");
    expect_closed(wire);
    wire = picketd_connect(daemon);
    expect(wire, "OK", "RELEASE a " TOKEN, held);
    acquire(wire, "stock:88");
}
END_TEST

START_TEST(nothing_runs_after_a_request_that_closes)
{
    const char *const cases[][2] = {
        {"QUIT\n", "OK"},
        {"\x16\x03\x01", "ERR SYNTAX*TLS"},
        {"*1\r\n+PING\r\n", "-ERR SYNTAX*RESP"},
        {formatted("PING %41000s\n", ""), "ERR LIMIT*40960 bytes"},
    };
    struct picketd *daemon = picketd_start(NULL, NULL);

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct wire *wire = picketd_connect(daemon);

        ck_assert(wire_send(wire, text_of(formatted("%sACQUIRE a\n", cases[i][0]))));
        expect_reply(wire, cases[i][1]);
        expect_closed(wire);
    }
    ck_assert_int_eq(picketd_stat(daemon, "acquires"), 0);
}
END_TEST

START_TEST(curl_shows_that_this_is_the_wrong_port_and_its_body_does_not_run)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct child *curl = CHILD_START("curl", "--silent", "--noproxy", "*", "--write-out",
                                     "status=%{http_code}", "--data-binary", "\nACQUIRE a\n",
                                     formatted("127.0.0.1:%d/v1/acquire", daemon->port));

    child_await(curl, "not HTTP; the setting web");
    child_await(curl, "status=400");
    ck_assert_int_eq(picketd_stat(daemon, "acquires"), 0);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("framing", spelling_is_forgiving, errors_name_the_cause_and_the_cure,
                    a_request_may_arrive_in_pieces,
                    untagged_replies_keep_their_order_and_tagged_ones_pass,
                    cancel_ends_only_the_waits_with_its_tag,
                    the_end_of_input_cancels_waits_and_answers_the_rest,
                    nothing_runs_after_a_request_that_closes,
                    curl_shows_that_this_is_the_wrong_port_and_its_body_does_not_run);
}
