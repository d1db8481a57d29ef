/* What a front sends again after its link has failed, and what it may pile up meanwhile. */
#include <stdlib.h>

#include "support/fleet.h"
#include "support/support.h"

static void send_many(struct wire *wire, const char *request, size_t count)
{
    size_t size = strlen(request);
    char *bytes = malloc(count * size);

    ck_assert_ptr_nonnull(bytes);
    for (size_t i = 0; i < count * size; i++)
        bytes[i] = request[i % size];
    ck_assert(wire_send(wire, (struct text){bytes, count * size}));
    free(bytes);
}

START_TEST(waits_that_end_faster_than_they_are_answered_do_not_break_the_link)
{
    struct fleet *fleet = fleet_start(NULL);
    struct picketd *standby = fleet->daemons[1];
    struct wire *alice = picketd_connect(standby);
    size_t count = 30000;

    acquire(alice, "x");
    child_freeze(fleet->redis->child);
    send_many(alice, "ACQUIRE x wait=1ms\n", count);
    fixture_sleep(700 * MILLISECOND);
    child_thaw(fleet->redis->child);
    for (size_t i = 0; i < count; i++)
        hear(alice);
    ck_assert_uint_eq(child_count(standby->child, "the link to the leader has ended"), 0);
}
END_TEST

/* The leader grants the request, but its client is told only that the link is down. */
static void lose_grant(struct fleet *fleet, struct wire *client, const char *options)
{
    struct wire *direct = picketd_connect(fleet->daemons[0]);

    proxy_black_hole(fleet->link_proxy, PROXY_REPLIES);
    say(client, "ACQUIRE stock ttl=5s keep=1h %s", options);
    AWAIT(strstr(ask(direct, "STATUS stock"), "keep_ms") != NULL);
    proxy_cut(fleet->link_proxy);
    expect_reply(client, "ERR");
}

START_TEST(a_grant_whose_client_got_an_error_is_not_kept)
{
    struct fleet *fleet = fleet_start(&(struct fleet_options){.link_proxy = true});
    struct wire *alice = picketd_connect(fleet->daemons[1]);

    lose_grant(fleet, alice, _i % 2 == 0 ? "" : "id=0123456789abcdef");
    if (_i < 2) {
        proxy_heal(fleet->link_proxy);
    } else {
        picketd_stop(fleet->daemons[2]);
        picketd_kill(fleet->daemons[0]);
        picketd_await(fleet->daemons[1], "serving");
    }
    acquire(picketd_connect(fleet->daemons[_i < 2 ? 0 : 1]), "stock wait=10s");
}
END_TEST

START_TEST(a_resend_of_its_id_keeps_it_after_all)
{
    struct fleet *fleet = fleet_start(&(struct fleet_options){.link_proxy = true});
    struct wire *alice = picketd_connect(fleet->daemons[1]);

    lose_grant(fleet, alice, "id=0123456789abcdef");
    proxy_heal(fleet->link_proxy);
    await_linked(fleet->daemons[1]);
    acquire(alice, "stock ttl=5s keep=1h id=0123456789abcdef");
    picketd_stop(fleet->daemons[0]);
    expect(alice, "OK*keep_ms", "STATUS stock");
}
END_TEST

START_TEST(a_held_up_grant_that_cannot_be_checked_is_told_only_within_its_ttl)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *alice = picketd_connect(daemon);
    struct wire *bob = picketd_connect(daemon);

    acquire(bob, "taken");
    say(alice, "ACQUIRE taken wait=1m");
    say(alice, "ACQUIRE long ttl=1m");
    say(alice, "ACQUIRE short ttl=100ms");
    AWAIT(strstr(ask(bob, "HISTORY short"), "expired") != NULL);
    picketd_stop(daemon);
    expect_reply(alice, "ERR UNAVAILABLE");
    expect_reply(alice, "OK");
    expect_reply(alice, "ERR UNAVAILABLE");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("replays", waits_that_end_faster_than_they_are_answered_do_not_break_the_link,
                 a_resend_of_its_id_keeps_it_after_all,
                 a_held_up_grant_that_cannot_be_checked_is_told_only_within_its_ttl);

    suite_add_loop(suite, a_grant_whose_client_got_an_error_is_not_kept, 3);
    return suite;
}
