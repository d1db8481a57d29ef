/*
 * The leader is stopped, killed or frozen. A client of another daemon sees one slower reply, and so
 * does a client of the frozen leader once that wakes. No test here reconnects or retries.
 */
#include <sys/socket.h>

#include "support/fleet.h"
#include "support/status.h"
#include "support/support.h"

#define WAITERS 8
#define PIPELINED 40

static struct fleet *fleet;
static struct picketd *old_leader;

static void start(bool link_proxy)
{
    fleet = fleet_start(&(struct fleet_options){.link_proxy = link_proxy});
    old_leader = fleet->daemons[0];
}

/* Returns once there is a new leader, and the old one is back as its standby. */
static void change_leader(enum daemon_fault fault)
{
    strike(old_leader, fault);
    fleet_leader(fleet, old_leader);
    revive(old_leader, fault);
}

/* A connection to each daemon in turn that outlives the fault. */
static struct wire *survivor(enum daemon_fault fault, size_t turn)
{
    size_t first = fault == DAEMON_FROZEN ? 0 : 1;

    return picketd_connect(fleet->daemons[first + turn % (FLEET_SIZE - first)]);
}

START_TEST(waits_keep_their_order)
{
    start(false);

    struct wire *holder = picketd_connect(fleet->daemons[1]), *waiters[WAITERS];
    token held = acquire(holder, "stock");

    for (size_t i = 0; i < WAITERS; i++) {
        waiters[i] = survivor(_i, i);
        if (i % 4 >= 2)
            wire_use_resp(waiters[i]);
        say(waiters[i], "ACQUIRE stock wait=%s owner=%zu %s", i % 3 == 0 ? "forever" : "100s", i,
            i == 5 ? "id=0123456789abcdef" : "");
        await_waiters(holder, "stock", i + 1);
    }
    change_leader(_i);
    await_waiters(holder, "stock", WAITERS);
    ck_assert_str_eq(queue_of(holder, "stock"), "0 1 2 3 4 5 6 7 ");
    expect(holder, "OK", "RELEASE stock %" PRIu64, held);
    for (size_t i = 0; i < WAITERS; i++) {
        token next = reply_token(expect_reply(waiters[i], "OK"));

        ck_assert_uint_gt(next, held);
        held = next;
        expect(waiters[i], "OK", "RELEASE stock %" PRIu64, held);
    }
    ck_assert_int_eq(holder_count(holder, "stock"), 0);
}
END_TEST

/* The new leader's own clients reach its table first, so each standby takes a turn at the head. */
START_TEST(a_lock_freed_during_the_takeover_goes_to_the_oldest_waiter)
{
    start(false);

    struct wire *first = picketd_connect(fleet->daemons[1 + _i % 2]);
    struct wire *second = picketd_connect(fleet->daemons[2 - _i % 2]);
    struct wire *holder = picketd_connect(fleet->daemons[2 - _i % 2]);
    token held = acquire(holder, "stock");

    say(first, "ACQUIRE stock wait=forever owner=first");
    await_waiters(holder, "stock", 1);
    say(second, "ACQUIRE stock wait=forever owner=second");
    await_waiters(holder, "stock", 2);
    child_freeze(old_leader->child);
    say(holder, "RELEASE stock %" PRIu64, held);
    if (_i / 2 == 1)
        picketd_kill(old_leader);
    expect_reply(holder, "OK");
    AWAIT(holder_count(holder, "stock") == 1);
    ck_assert_str_eq(text_at(status_entry(holder, "stock", "holders", 0), "owner"), "first");
    expect_reply(first, "OK");
}
END_TEST

START_TEST(waited_ms_never_carries_a_deadline_past_the_lease)
{
    start(false);

    struct wire *holder = picketd_connect(fleet->daemons[1]);
    struct wire *waiter = picketd_connect(fleet->daemons[2]);
    token held = acquire(holder, "stock");
    mono_time sent = fixture_now();

    say(waiter, "ACQUIRE stock wait=forever");
    await_waiters(holder, "stock", 1);

    mono_time queued = fixture_now();

    fixture_sleep(300 * MILLISECOND);
    change_leader(_i);

    mono_time releasing = fixture_now();

    expect(holder, "OK", "RELEASE stock %" PRIu64, held);

    duration waited = reply_number(expect_reply(waiter, "OK"), "waited_ms") * MILLISECOND;

    ck_assert_int_le(waited, fixture_now() - sent);
    ck_assert_int_ge(waited, (releasing - queued) / 2);
}
END_TEST

START_TEST(keep_holds_and_still_ends_with_its_connection)
{
    start(false);

    struct wire *observer = picketd_connect(fleet->daemons[1]), *keepers[FLEET_SIZE];
    token kept[FLEET_SIZE];

    for (size_t i = 0; i < FLEET_SIZE; i++) {
        keepers[i] = survivor(_i, i);
        kept[i] = acquire(keepers[i], "job:%zu ttl=3s keep=1h", i);
    }
    change_leader(_i);
    expect(observer, "OK", "CHECK job:0 %" PRIu64 " wait=3500ms", kept[0]);
    for (size_t i = 0; i < FLEET_SIZE; i++) {
        const char *name = formatted("job:%zu", i);

        expect(observer, "OK", "CHECK %s %" PRIu64, name, kept[i]);
        ck_assert(is_kept(observer, name));
        expect(keepers[i], "PONG", "PING");
        wire_close(keepers[i]);
        AWAIT(!is_kept(observer, name));
    }
}
END_TEST

START_TEST(a_watch_outlives_the_leader_and_still_tells_of_the_loss)
{
    start(false);

    struct wire *admin = picketd_connect(fleet->daemons[1]), *watcher = survivor(_i, 0);

    say(watcher, "@watch CHECK stock %" PRIu64 " wait=forever", acquire(watcher, "stock"));
    expect(watcher, "OK", "STATUS stock");
    change_leader(_i);
    expect(watcher, "OK", "STATUS stock");
    expect(admin, "OK", "REVOKE stock");
    expect_reply(watcher, "@watch LOST reason=revoked");
}
END_TEST

/* From now on the leader carries out what the standbys send, but they never hear of it. */
static void lose_the_leaders_replies(void)
{
    proxy_black_hole(fleet->link_proxy, PROXY_REPLIES);
}

static const char *kind_of_lock(size_t index)
{
    const char *const kinds[] = {formatted("plain:%zu", index), "readers shared=yes",
                                 "pool limit=100",
                                 formatted("left:%zu and=right:%zu wait=10s", index, index)};

    return kinds[index % COUNT_OF(kinds)];
}

static void send_acquires(struct wire *wire)
{
    for (size_t i = 0; i < PIPELINED; i++)
        say(wire, "ACQUIRE %s", kind_of_lock(i));
}

/* Each request got a lease of its own, and there is no other. */
static void release_each_once(struct wire *wire)
{
    token granted[PIPELINED];

    for (size_t i = 0; i < PIPELINED; i++)
        granted[i] = reply_token(expect_reply(wire, "OK"));
    for (size_t i = 0; i < PIPELINED; i++)
        expect(wire, "OK", "RELEASE %.*s %" PRIu64, (int)strcspn(kind_of_lock(i), " "),
               kind_of_lock(i), granted[i]);
    ck_assert_int_eq(picketd_stat(fleet_leader(fleet, old_leader), "leases"), 0);
}

START_TEST(grants_whose_replies_were_lost_are_not_made_again)
{
    start(true);

    struct wire *direct = picketd_connect(old_leader);
    struct wire *client = picketd_connect(fleet->daemons[1 + _i % 2]);

    lose_the_leaders_replies();
    send_acquires(client);
    AWAIT(holder_count(direct, formatted("left:%d", PIPELINED - 1)) == 1);
    strike(old_leader, _i / 2);
    release_each_once(client);
}
END_TEST

START_TEST(requests_that_a_frozen_leader_reads_late_take_effect_once)
{
    start(false);

    struct wire *client = picketd_connect(fleet->daemons[_i]);

    expect(client, "PONG", "PING");
    child_freeze(old_leader->child);
    send_acquires(client);
    fleet_leader(fleet, old_leader);
    revive(old_leader, DAEMON_FROZEN);
    release_each_once(client);
}
END_TEST

START_TEST(a_replayed_release_answers_ok)
{
    start(true);

    struct wire *direct = picketd_connect(old_leader), *client = picketd_connect(fleet->daemons[1]);
    token held = acquire(client, "stock");

    lose_the_leaders_replies();
    say(client, "RELEASE stock %" PRIu64, held);

    token next = acquire(direct, "stock wait=10s");

    strike(old_leader, _i);
    expect_reply(client, "OK");
    expect(client, "OK", "CHECK stock %" PRIu64, next);
    expect(client, "LOST reason=released", "RELEASE stock %" PRIu64, held);
}
END_TEST

START_TEST(a_revocation_without_a_token_is_not_replayed_on_the_next_holder)
{
    start(true);

    struct wire *direct = picketd_connect(old_leader), *admin = picketd_connect(fleet->daemons[1]);

    acquire(direct, "stock");
    lose_the_leaders_replies();
    say(admin, "REVOKE stock now=yes");

    token next = acquire(direct, "stock wait=10s");

    picketd_kill(old_leader);
    expect_reply(admin, "ERR UNAVAILABLE");
    expect(admin, "OK", "CHECK stock %" PRIu64, next);
}
END_TEST

START_TEST(a_grant_for_a_client_that_left_meanwhile_is_not_left_behind)
{
    start(true);

    struct wire *direct = picketd_connect(old_leader), *client = picketd_connect(fleet->daemons[1]);
    struct wire *observer = picketd_connect(fleet->daemons[2]);
    token held = acquire(direct, "stock");

    say(client, "@wait ACQUIRE stock wait=forever");
    await_waiters(direct, "stock", 1);
    lose_the_leaders_replies();
    expect(direct, "OK", "RELEASE stock %" PRIu64, held);
    AWAIT(holder_count(direct, "stock") == 1);
    picketd_kill(old_leader);

    /* A reset, since a client that has only ended its input would still be told of its grant. */
    setsockopt(wire_socket(client), SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
               sizeof(struct linger));
    wire_close(client);
    acquire(observer, "stock wait=10s");
}
END_TEST

START_TEST(a_stopping_leader_hands_over_before_it_lets_its_clients_go)
{
    start(false);

    struct wire *holder = picketd_connect(fleet->daemons[1]), *first = picketd_connect(old_leader);
    struct wire *second = picketd_connect(fleet->daemons[2]);
    const char *request = "ACQUIRE stock wait=forever owner=first id=0123456789abcdef";
    token held = acquire(holder, "stock");

    say(first, "%s", request);
    await_waiters(holder, "stock", 1);
    say(second, "ACQUIRE stock wait=forever owner=second");
    await_waiters(holder, "stock", 2);
    picketd_stop(old_leader);
    expect_reply(first, "ERR UNAVAILABLE");
    expect_closed(first);

    first = picketd_connect(fleet->daemons[1]);
    say(first, "@wait %s", request);
    ck_assert_str_eq(queue_of(first, "stock"), "first second ");
    expect(holder, "OK", "RELEASE stock %" PRIu64, held);
    expect_reply(first, "@wait OK");
}
END_TEST

START_TEST(a_place_that_a_resend_took_up_outlives_the_leader)
{
    start(false);

    struct wire *holder = picketd_connect(fleet->daemons[1]), *first = picketd_connect(old_leader);
    const char *request = "ACQUIRE stock wait=forever owner=first id=0123456789abcdef";

    acquire(holder, "stock");
    say(first, "%s", request);
    await_waiters(holder, "stock", 1);
    say(picketd_connect(fleet->daemons[2]), "ACQUIRE stock wait=forever owner=second");
    await_waiters(holder, "stock", 2);
    wire_end_input(first);
    wire_receive_all(first);

    first = survivor(_i, 0);
    say(first, "@wait %s", request);
    ck_assert_str_eq(queue_of(first, "stock"), "first second ");
    change_leader(_i);
    await_waiters(holder, "stock", 2);
    ck_assert_str_eq(queue_of(holder, "stock"), "first second ");
}
END_TEST

/* The leader changes twice only if it goes first, when no daemon has been restarted yet. */
static const struct {
    size_t order[FLEET_SIZE];
    int changes;
} rolls[] = {{{2, 1, 0}, 1}, {{1, 0, 2}, 1}, {{0, 1, 2}, 2}, {{0, 2, 1}, 2}};

START_TEST(a_rolling_restart_hands_over_to_a_daemon_that_is_done)
{
    int changes = 0;

    start(false);
    for (size_t i = 0; i < FLEET_SIZE; i++) {
        struct picketd *leader = fleet_leader(fleet, NULL);

        restart_as_standby(fleet->daemons[rolls[_i].order[i]]);
        changes += fleet_leader(fleet, NULL) != leader;
    }
    ck_assert_int_eq(changes, rolls[_i].changes);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("takeovers", a_revocation_without_a_token_is_not_replayed_on_the_next_holder,
                 a_grant_for_a_client_that_left_meanwhile_is_not_left_behind,
                 a_stopping_leader_hands_over_before_it_lets_its_clients_go);

    suite_add_loop(suite, waits_keep_their_order, DAEMON_FAULT_COUNT);
    suite_add_loop(suite, a_lock_freed_during_the_takeover_goes_to_the_oldest_waiter, 4);
    suite_add_loop(suite, waited_ms_never_carries_a_deadline_past_the_lease, DAEMON_FAULT_COUNT);
    suite_add_loop(suite, keep_holds_and_still_ends_with_its_connection, DAEMON_FAULT_COUNT);
    suite_add_loop(suite, a_watch_outlives_the_leader_and_still_tells_of_the_loss,
                   DAEMON_FAULT_COUNT);
    suite_add_loop(suite, grants_whose_replies_were_lost_are_not_made_again,
                   (size_t)2 * DAEMON_FAULT_COUNT);
    suite_add_loop(suite, requests_that_a_frozen_leader_reads_late_take_effect_once, 2);
    suite_add_loop(suite, a_place_that_a_resend_took_up_outlives_the_leader, DAEMON_FAULT_COUNT);
    suite_add_loop(suite, a_replayed_release_answers_ok, DAEMON_FAULT_COUNT);
    suite_add_loop(suite, a_rolling_restart_hands_over_to_a_daemon_that_is_done, COUNT_OF(rolls));
    return suite;
}
