/* The leader stays, but a standby or its link to the leader fails. */
#include "support/fleet.h"
#include "support/ledger.h"
#include "support/status.h"
#include "support/support.h"

static struct fleet *start_with_link_proxy(void)
{
    return fleet_start(&(struct fleet_options){.link_proxy = true});
}

/* One firewall rejects, and another drops. */
static void block_links(struct fleet *fleet, bool silently)
{
    if (silently)
        proxy_black_hole(fleet->link_proxy, PROXY_BOTH);
    else
        proxy_cut(fleet->link_proxy);
}

START_TEST(a_standby_behind_a_firewall_names_the_leader_until_that_heals)
{
    struct fleet *fleet = start_with_link_proxy();
    struct picketd *leader = fleet->daemons[0], *standby = fleet->daemons[1];
    struct wire *direct = picketd_connect(leader), *bob = picketd_connect(standby);
    const char *redirection = formatted("ERR NOTLEADER %s", proxy_address(fleet->link_proxy));
    int64_t epoch = picketd_stat(leader, "epoch");
    token held = acquire(bob, "stock");

    block_links(fleet, _i == 1);
    await_reply(standby, redirection, "STATUS stock");
    ck_assert(!picketd_flag(standby, "linked"));
    expect(bob, redirection, "ACQUIRE other");
    expect(bob, redirection, "RELEASE stock %" PRIu64, held);
    expect(direct, "OK", "CHECK stock %" PRIu64, held);

    proxy_heal(fleet->link_proxy);
    await_linked(standby);
    acquire(bob, "other");
    expect(bob, "OK", "RELEASE stock %" PRIu64, held);
    ck_assert_int_eq(picketd_stat(leader, "epoch"), epoch);
    ck_assert(picketd_is(leader, "serving"));
}
END_TEST

START_TEST(a_link_that_breaks_and_comes_back_costs_its_clients_nothing)
{
    struct fleet *fleet = start_with_link_proxy();
    struct wire *direct = picketd_connect(fleet->daemons[0]);
    struct wire *first = picketd_connect(fleet->daemons[1]);
    struct wire *second = picketd_connect(fleet->daemons[0]);
    struct wire *reader = picketd_connect(fleet->daemons[1]);
    token held = acquire(direct, "stock");

    acquire(first, "job ttl=10s keep=1h");
    say(first, "ACQUIRE stock wait=forever owner=first");
    await_waiters(direct, "stock", 1);
    say(second, "ACQUIRE stock wait=forever owner=second");
    await_waiters(direct, "stock", 2);
    proxy_black_hole(fleet->link_proxy, PROXY_REPLIES);
    say(reader, "ACQUIRE catalogue shared=yes");
    AWAIT(holder_count(direct, "catalogue") == 1);
    proxy_disconnect(fleet->link_proxy);
    proxy_heal(fleet->link_proxy);

    expect(reader, "OK", "CHECK catalogue %" PRIu64, reply_token(expect_reply(reader, "OK")));
    ck_assert_int_eq(holder_count(direct, "catalogue"), 1);
    ck_assert(is_kept(direct, "job"));
    ck_assert_str_eq(queue_of(direct, "stock"), "first second ");
    expect(direct, "OK", "RELEASE stock %" PRIu64, held);
    expect_reply(first, "OK");
    ck_assert(picketd_is(fleet->daemons[0], "serving"));
}
END_TEST

START_TEST(a_standby_that_is_gone_loses_its_waits_and_keeps)
{
    struct fleet *fleet = fleet_start(NULL);
    struct wire *direct = picketd_connect(fleet->daemons[0]);
    struct wire *doomed = picketd_connect(fleet->daemons[1]);
    struct wire *spared = picketd_connect(fleet->daemons[2]);
    token held = acquire(direct, "stock");
    token kept = acquire(doomed, "job ttl=1s keep=1h");
    token plain = acquire(doomed, "plain ttl=60s");

    acquire(spared, "spared ttl=1s keep=1h");
    say(doomed, "ACQUIRE stock wait=forever owner=doomed");
    await_waiters(direct, "stock", 1);
    say(spared, "ACQUIRE stock wait=forever owner=spared");
    await_waiters(direct, "stock", 2);
    strike(fleet->daemons[1], _i);

    expect(direct, "LOST reason=expired", "CHECK job %" PRIu64 " wait=20s", kept);
    ck_assert_str_eq(queue_of(direct, "stock"), "spared ");
    expect(direct, "OK", "RELEASE stock %" PRIu64, held);
    expect_reply(spared, "OK");
    expect(direct, "OK", "CHECK plain %" PRIu64, plain);
    ck_assert(is_kept(direct, "spared"));

    revive(fleet->daemons[1], _i);
    expect(picketd_connect(fleet->daemons[1]), "LOST", "RENEW job %" PRIu64, kept);
}
END_TEST

START_TEST(a_thawed_standby_promises_nothing_beyond_a_lease_that_has_ended)
{
    struct fleet *fleet = fleet_start(NULL);
    struct wire *direct = picketd_connect(fleet->daemons[0]);
    struct wire *bob = picketd_connect(fleet->daemons[1]);
    token held = acquire(direct, "stock");
    mono_time sent = fixture_now();

    say(bob, "ACQUIRE stock wait=forever ttl=200ms");
    await_waiters(direct, "stock", 1);
    child_freeze(fleet->daemons[1]->child);
    expect(direct, "OK", "RELEASE stock %" PRIu64, held);
    held = acquire(direct, "stock wait=20s");

    mono_time taken = fixture_now();

    child_thaw(fleet->daemons[1]->child);
    expect(picketd_connect(fleet->daemons[1]), "OK", "RELEASE stock %" PRIu64, held);

    /* The grant from before the freeze may come late, but then its deadline must be past. */
    const char *reply = hear(bob);

    if (reply_matches(reply, "OK") && reply_token(reply) < held)
        ck_assert_int_le(sent + (reply_number(reply, "waited_ms") + reply_number(reply, "ttl_ms")) *
                                    MILLISECOND,
                         taken);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("links", a_link_that_breaks_and_comes_back_costs_its_clients_nothing,
                            a_thawed_standby_promises_nothing_beyond_a_lease_that_has_ended);

    suite_add_loop(suite, a_standby_behind_a_firewall_names_the_leader_until_that_heals, 2);
    suite_add_loop(suite, a_standby_that_is_gone_loses_its_waits_and_keeps, DAEMON_FAULT_COUNT);
    return suite;
}
