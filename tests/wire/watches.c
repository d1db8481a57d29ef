/* WATCH, labels that change, and how watches stay out of the waiters' way. */
#include "wire/talk.h"

static const char *version_of(struct wire *wire, const char *name)
{
    return formatted("%s", string_at(ask_json(wire, "WATCH %s", name), "version"));
}

static void start_watching(struct wire *wire, const char *name)
{
    say(wire, "WATCH %s version=%s wait=forever", name, version_of(wire, name));
    expect(wire, "@watching PONG", "@watching PING");
}

START_TEST(a_follower_hears_of_each_leader_and_address)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *follower = picketd_connect(daemon), *first = picketd_connect(daemon);

    start_watching(follower, "leader");

    token held = acquire(first, "leader owner=starting");

    expect_reply(follower, "OK*\"owner\":\"starting\"");
    start_watching(follower, "leader");

    struct wire *second = start_waiting(daemon, "leader owner=b:80");

    expect(first, "OK", "CLIENT SETNAME ignored");
    expect(first, "OK", "RENEW leader " TOKEN, held);
    expect(first, "OK", "RENEW leader " TOKEN " owner=a-far-longer-label:8080", held);
    expect_reply(follower, "OK*\"holders\":[{*\"owner\":\"a-far-longer-label:8080\"");
    start_watching(follower, "leader");
    expect(first, "OK", "RELEASE leader " TOKEN, held);
    expect_reply(follower, "OK*\"owner\":\"b:80\"*\"waiters\":[]");
    start_watching(follower, "leader");
    expect(second, "OK", "RENEW leader " TOKEN " owner=", reply_token(hear(second)));
    expect_reply(follower, "OK*\"owner\":\"\"");
}
END_TEST

START_TEST(a_watch_ends_with_its_wait_and_an_old_version_answers_at_once)
{
    struct wire *wire = connect_to_new_daemon();
    const char *vacant = version_of(wire, "a");

    acquire(wire, "a ttl=60s");

    const char *held = version_of(wire, "a");

    ck_assert_str_ne(held, vacant);
    ck_assert_str_eq(
        string_at(ask_json(wire, "WATCH a version=%s wait=forever", vacant), "version"), held);
    ck_assert_str_eq(string_at(ask_json(wire, "WATCH a version=%s wait=20ms", held), "version"),
                     held);
    say(wire, "@w WATCH a version=%s wait=forever", held);
    expect(wire, "OK", "CANCEL w");
    expect_reply(wire, formatted("@w OK*\"version\":\"%s\"}", held));
    expect(wire, "ERR SYNTAX*not a version", "WATCH a version=latest");
}
END_TEST

START_TEST(every_reader_and_label_counts_toward_the_version)
{
    struct wire *wire = connect_to_new_daemon();
    token first = acquire(wire, "doc shared=yes owner=a");
    const char *alone = version_of(wire, "doc");
    token second = acquire(wire, "doc shared=yes and=other");
    const char *both = version_of(wire, "doc");

    ck_assert_str_ne(both, alone);
    expect(wire, "OK", "RENEW doc " TOKEN " owner=b", first);
    ck_assert_str_ne(version_of(wire, "doc"), both);
    expect(wire, "OK", "RENEW doc " TOKEN " owner=a", first);
    ck_assert_str_eq(version_of(wire, "doc"), both);
    expect(wire, "OK", "RELEASE other " TOKEN, second);
    ck_assert_str_eq(version_of(wire, "doc"), alone);
}
END_TEST

START_TEST(holders_with_short_labels_and_close_tokens_have_different_versions)
{
    struct wire *wire = connect_to_new_daemon();
    const char *requests = "", *versions[100];

    for (size_t i = 0; i < COUNT_OF(versions); i++)
        requests = formatted("%sACQUIRE k%zu ttl=60s owner=db%zu\n", requests, i, i * 4 % 10);
    wire_send(wire, text_of(requests));
    expect_replies(wire, COUNT_OF(versions), "OK");
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        versions[i] = version_of(wire, formatted("k%zu", i));
        for (size_t j = 0; j < i; j++)
            ck_assert_str_ne(versions[i], versions[j]);
    }
}
END_TEST

START_TEST(watches_take_no_waiters_place_and_all_hear)
{
    enum {
        COUNT = 3000
    };
    struct picketd *daemon = picketd_start(NULL, "limits: {waiters: 2}");
    struct wire *wire = picketd_connect(daemon), *losers = picketd_connect(daemon);
    struct wire *followers = picketd_connect(daemon);
    token held = acquire(wire, "a ttl=60s");

    say_numbered(losers, "@", 0, COUNT, formatted(" CHECK a " TOKEN " wait=forever", held));
    say_numbered(followers, "@", 0, COUNT,
                 formatted(" WATCH a version=%s wait=forever", version_of(wire, "a")));
    AWAIT(picketd_stat(daemon, "watches") == 2 * COUNT);

    struct wire *waiter = start_waiting(daemon, "a owner=next");

    ck_assert_int_eq(picketd_stat(daemon, "waiters"), 1);
    expect(wire, "OK", "RELEASE a " TOKEN, held);
    expect_reply(waiter, "OK");
    expect_replies(losers, COUNT, "@*LOST reason=released");
    expect_replies(followers, COUNT, "@*OK*\"owner\":\"next\"");
    ck_assert_int_eq(picketd_stat(daemon, "watches"), 0);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("watches", a_follower_hears_of_each_leader_and_address,
                    a_watch_ends_with_its_wait_and_an_old_version_answers_at_once,
                    every_reader_and_label_counts_toward_the_version,
                    holders_with_short_labels_and_close_tokens_have_different_versions,
                    watches_take_no_waiters_place_and_all_hear);
}
