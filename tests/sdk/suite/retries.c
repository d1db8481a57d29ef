/* Lost replies, outages and takeovers. */
#include "cases.h"
#include "support/fleet.h"

static void lose_held_bytes(struct proxy *proxy)
{
    proxy_disconnect(proxy);
    proxy_heal(proxy);
}

START_TEST(lost_replies_cost_nothing)
{
    struct scene s = scene_start();

    proxy_black_hole(s.proxy, PROXY_REPLIES);
    begin(s.library, "a acquire a");
    AWAIT(holder_count(s.wire, "a") == 1);

    int64_t granted = holder_number(s.wire, "a", "token");

    lose_held_bytes(s.proxy);
    ck_assert_int_eq(reply_number(finish(s.library, "a", "ok"), "token"), granted);

    proxy_black_hole(s.proxy, PROXY_REPLIES);
    begin(s.library, "r release a");
    await_free(s.wire, "a");
    lose_held_bytes(s.proxy);
    finish(s.library, "r", "ok");
}
END_TEST

START_TEST(a_wait_keeps_its_place_on_a_new_connection)
{
    struct scene s = scene_start();
    token held = acquire(s.wire, "a");

    begin(s.library, "w acquire a wait_ms=forever owner=library");
    await_waiters(s.wire, "a", 1);
    say(picketd_connect(s.daemon), "ACQUIRE a wait=forever owner=later");
    await_waiters(s.wire, "a", 2);

    int64_t requests = picketd_stat(s.daemon, "acquires");

    proxy_disconnect(s.proxy);
    AWAIT(picketd_stat(s.daemon, "acquires") > requests);
    expect(s.wire, "OK", "RELEASE a %" PRIu64, held);
    finish(s.library, "w", "ok");
    ck_assert_str_eq(queue_of(s.wire, "a"), "later ");
}
END_TEST

START_TEST(what_times_out_is_put_right_after_the_outage)
{
    struct scene s = scene_start();

    call(s.library, "ok", "open servers=%s timeout_ms=1500", proxy_address(s.proxy));
    take(s.library, "old", "old ttl_ms=60000");
    proxy_black_hole(s.proxy, PROXY_REPLIES);
    begin(s.library, "new acquire new ttl_ms=60000");
    AWAIT(holder_count(s.wire, "new") == 1);
    proxy_cut(s.proxy);

    const char *answer = call(s.library, "*", "release old");

    ck_assert_msg(reply_matches(answer, "ok") || reply_matches(answer, "unavailable"), "%s",
                  answer);
    finish(s.library, "new", "unavailable");
    ck_assert_int_eq(picketd_stat(s.daemon, "leases"), 2);
    proxy_heal(s.proxy);
    await_free(s.wire, "old");
    await_free(s.wire, "new");
}
END_TEST

START_TEST(locks_waits_and_watches_survive_the_leader)
{
    struct fleet *fleet = fleet_start(NULL);
    struct adapter *library = adapter_at(fleet->addresses);
    struct wire *wire = picketd_connect(fleet->daemons[2]);
    token rival = acquire(wire, "wanted owner=rival");
    token held = take(library, "held", "held");

    begin(library, "watch watch wanted");
    finish(library, "watch", "ok owners=rival");
    begin(library, "wait acquire wanted wait_ms=forever owner=library");
    await_waiters(wire, "wanted", 1);

    strike(fleet->daemons[0], _i);
    call(library, "ok", "renew held");
    await_waiters(wire, "wanted", 1);
    expect(wire, "OK", "RELEASE wanted %" PRIu64, rival);
    finish(library, "wait", "ok");
    AWAIT(reply_matches(finish(library, "watch", "ok"), "ok owners=library"));
    expect(wire, "OK", "CHECK held %" PRIu64, held);
    call(library, "ok", "release held");
    call(library, "ok", "release wait");
    ck_assert_int_eq(picketd_stat(fleet_leader(fleet, fleet->daemons[0]), "leases"), 0);
    if (_i == DAEMON_FROZEN)
        picketd_kill(fleet->daemons[0]);
}
END_TEST

START_TEST(a_standby_that_is_cut_off_from_the_leader_is_left)
{
    struct fleet *fleet = fleet_start(&(struct fleet_options){.link_proxy = true});
    struct adapter *library =
        adapter_at(formatted("%s,%s", fleet->daemons[1]->address, fleet->daemons[0]->address));

    take(library, "a", "a");
    proxy_cut(fleet->link_proxy);
    take(library, "b", "b");
    call(library, "ok", "release a");
}
END_TEST

void add_retry_cases(Suite *suite)
{
    suite_add_loop(suite, lost_replies_cost_nothing, 1);
    suite_add_loop(suite, a_wait_keeps_its_place_on_a_new_connection, 1);
    suite_add_loop(suite, what_times_out_is_put_right_after_the_outage, 1);
    suite_add_loop(suite, locks_waits_and_watches_survive_the_leader, DAEMON_FAULT_COUNT);
    suite_add_loop(suite, a_standby_that_is_cut_off_from_the_leader_is_left, 1);
}
