/* Everything that a client can consume is bounded, and is given back. */
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "wire/talk.h"

#define MEBIBYTE (1024 * 1024)

START_TEST(the_largest_request_fits_and_one_more_name_does_not)
{
    struct wire *wire = connect_to_new_daemon();
    char quotes[2 * 510 + 1] = "";
    const char *names = "";

    for (size_t i = 0; i < sizeof quotes - 1; i++)
        quotes[i] = "\\\""[i % 2];
    for (int i = 0; i < 32; i++)
        names = formatted("%s%s\"%02d%s\"", names, i > 0 ? " and=" : "", i, quotes);
    expect(wire, "ERR LIMIT*32 names", "ACQUIRE %s and=one-more", names);
    expect(wire, "ERR LIMIT*512 bytes", "ACQUIRE %0513d", 0);
    expect(wire, "ERR LIMIT*128 bytes", "ACQUIRE a owner=%0129d", 0);

    token held = acquire(wire, "%s owner=%0128d id=%064d", names, 0, 0);

    ck_assert_uint_lt(strlen(expect(wire, "OK", "LIST")), MEBIBYTE);
    expect(wire, "OK", "RELEASE \"31%s\" " TOKEN, quotes, held);
    expect(wire, "LOST reason=released", "CHECK \"00%s\" " TOKEN, quotes, held);
}
END_TEST

START_TEST(leases_and_waiters_stop_at_their_limits)
{
    struct picketd *daemon = picketd_start(NULL, "limits: {leases: 2, waiters: 1}\n");
    struct wire *wire = picketd_connect(daemon);
    token held = acquire(wire, "a");

    acquire(wire, "b");
    expect(wire, "ERR LIMIT*limits.leases", "ACQUIRE c");
    start_waiting(daemon, "b");
    expect(wire, "ERR LIMIT*limits.waiters", "ACQUIRE b wait=1s");
    expect(wire, "OK", "CHECK a " TOKEN " wait=10ms", held);
    expect(wire, "OK", "RELEASE a " TOKEN, held);
    acquire(wire, "c");
}
END_TEST

START_TEST(a_connection_full_of_waits_can_still_renew_cancel_and_release)
{
    struct wire *wire = connect_to_new_daemon();
    token held = acquire(wire, "a ttl=1m");

    say_numbered(wire, "@", 0, 10000, " ACQUIRE a wait=forever");
    expect(wire, "@x ERR LIMIT*10000 waits", "@x ACQUIRE a wait=forever");
    expect(wire, "@x ERR LIMIT*10000 waits", "@x CHECK a " TOKEN " wait=forever", held);
    expect(wire, "@x OK", "@x ACQUIRE free wait=forever");
    expect(wire, "@x OK", "@x RENEW a " TOKEN, held);
    expect(wire, "@x OK", "@x CANCEL 0");
    expect_reply(wire, "@0 BUSY*reason=cancelled");
    expect(wire, "@1 OK", "@x RELEASE a " TOKEN, held);
    expect_reply(wire, "@x OK");
}
END_TEST

/* Sends `request` over and over without reading, until the daemon has stopped taking it. */
static size_t flood(struct wire *wire, struct text request)
{
    struct pollfd peer = {.fd = wire_socket(wire), .events = POLLOUT};
    struct buffer batch = {0};
    size_t total = 0;
    int small = 16384;

    ck_assert_int_eq(setsockopt(peer.fd, SOL_SOCKET, SO_SNDBUF, &small, sizeof small), 0);
    while (buffer_size(&batch) < 16384)
        buffer_add(&batch, request);
    while (poll(&peer, 1, 300) > 0) {
        size_t offset = total % request.size;
        ssize_t sent = send(peer.fd, batch.data + offset, batch.end - offset, MSG_DONTWAIT);

        total += sent > 0 ? (size_t)sent : 0;
        ck_assert_uint_lt(total, 64 * MEBIBYTE);
    }
    buffer_free(&batch);
    return total / request.size;
}

START_TEST(a_client_that_never_reads_stalls_only_itself_and_loses_nothing)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *deaf = picketd_connect(daemon);
    size_t sent = flood(deaf, text_of(formatted("HELP %100s\n", "")));

    acquire(picketd_connect(daemon), "a");
    ck_assert_ptr_nonnull(expect_replies(deaf, sent, "OK"));
}
END_TEST

START_TEST(replies_behind_a_wait_are_bounded_and_a_hang_up_is_still_noticed)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *holder = picketd_connect(daemon);
    token held = acquire(holder, "a ttl=1m");
    struct wire *patient = start_waiting(daemon, "a");
    struct wire *quitter = start_waiting(daemon, "a");

    say_numbered(quitter, "PING ", 0, 4000, "");
    say_numbered(patient, "ACQUIRE k:", 0, 3000, "");
    AWAIT(picketd_stat(daemon, "grants") == 1 + 2048);
    wire_close(quitter);
    await_waiters(holder, "a", 1);
    ck_assert_int_eq(picketd_stat(daemon, "grants"), 1 + 2048);
    expect(holder, "OK", "RELEASE a " TOKEN, held);
    expect_replies(patient, 1 + 3000, "OK");
}
END_TEST

START_TEST(a_flood_of_reports_lets_others_in)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *greedy = picketd_connect(daemon);
    struct wire *modest = picketd_connect(daemon);

    expect(greedy, "PONG", "PING");
    expect(modest, "PONG", "PING");
    child_freeze(daemon->child);
    say_numbered(greedy, "LIST prefix=", 0, 200, "");
    say(greedy, "ACQUIRE a");
    say(modest, "ACQUIRE a");
    child_thaw(daemon->child);
    expect_reply(modest, "OK");
    expect_replies(greedy, 200, "OK");
    expect_reply(greedy, "BUSY");
}
END_TEST

START_TEST(reports_from_many_connections_do_not_hold_up_a_commit)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *modest = picketd_connect(daemon);
    struct wire *greedy[100];
    size_t later = 0;

    /* One full page: a report costs what it has to look at. */
    for (size_t batch = 0; batch < 4; batch++) {
        say_numbered(modest, "ACQUIRE other:", 1000 * batch, 1000 * (batch + 1), "");
        expect_replies(modest, 1000, "OK");
    }
    for (size_t i = 0; i < COUNT_OF(greedy); i++)
        expect(greedy[i] = picketd_connect(daemon), "PONG", "PING");
    child_freeze(daemon->child);
    for (size_t i = 0; i < COUNT_OF(greedy); i++) {
        say(greedy[i], "LIST prefix=a");
        if (i == COUNT_OF(greedy) / 2)
            say(modest, "ACQUIRE a");
    }
    child_thaw(daemon->child);
    for (size_t i = 0; i < COUNT_OF(greedy); i++)
        later += reply_matches(hear(greedy[i]), "OK*holders");
    ck_assert_uint_ge(later, 90);
}
END_TEST

#ifndef __SANITIZE_ADDRESS__
static long resident_kib(const struct picketd *daemon)
{
    const char *status = read_whole_file(formatted("/proc/%d/status", child_pid(daemon->child)));

    return strtol(strstr(status, "RssAnon:") + strlen("RssAnon:"), NULL, 10);
}
#endif

START_TEST(released_names_leave_nothing_behind)
{
    enum {
        NAMES = 100000,
        BATCH = 1000,
        HISTORY_AND_SLACK_KIB = 8192,
    };
    static token tokens[NAMES];
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start(redis->url, NULL);
    struct wire *wire = picketd_connect(daemon);
#ifndef __SANITIZE_ADDRESS__
    long idle_kib = resident_kib(daemon);
#endif

    for (size_t first = 0; first < NAMES; first += BATCH) {
        say_numbered(wire, "ACQUIRE order:", first, first + BATCH, " ttl=1m");
        for (size_t i = first; i < first + BATCH; i++)
            tokens[i] = reply_token(hear(wire));
    }
    for (size_t first = 0; first < NAMES; first += BATCH) {
        struct buffer batch = {0};

        for (size_t i = first; i < first + BATCH; i++)
            buffer_printf(&batch, "RELEASE order:%zu " TOKEN "\n", i, tokens[i]);
        ck_assert(wire_send(wire, buffer_text(&batch)));
        expect_replies(wire, BATCH, "OK");
        buffer_free(&batch);
    }
    AWAIT(test_redis_number(redis, "MEMORY USAGE picket:{default}:state SAMPLES 0") < 400000);
    ck_assert_int_eq(test_redis_number(redis, "DBSIZE"), 2);
    expect(wire, "OK {\"locks\":[],\"cursor\":\"0\"}", "LIST");
#ifndef __SANITIZE_ADDRESS__
    AWAIT(resident_kib(daemon) < idle_kib + HISTORY_AND_SLACK_KIB);
#endif
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("floods", the_largest_request_fits_and_one_more_name_does_not,
                    leases_and_waiters_stop_at_their_limits,
                    a_connection_full_of_waits_can_still_renew_cancel_and_release,
                    a_client_that_never_reads_stalls_only_itself_and_loses_nothing,
                    replies_behind_a_wait_are_bounded_and_a_hang_up_is_still_noticed,
                    a_flood_of_reports_lets_others_in,
                    reports_from_many_connections_do_not_hold_up_a_commit,
                    released_names_leave_nothing_behind);
}
