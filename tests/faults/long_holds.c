/* Pins, minimum holds, watches and deadlocks through standbys, takeovers and losses. */
#include "support/fleet.h"
#include "support/status.h"
#include "support/support.h"
#include "support/total_loss.h"

#define TOKEN "%" PRIu64

START_TEST(all_of_them_survive_a_takeover)
{
    struct fleet *fleet = fleet_start(NULL);
    struct picketd *front = fleet->daemons[2];
    struct wire *alice = picketd_connect(front), *bob = picketd_connect(front);
    struct wire *follower = picketd_connect(front);
    token pinned = acquire(alice, "deploy ttl=10ms pin=4h");
    token ran = acquire(alice, "nightly min_hold=1h");
    token a = acquire(alice, "a ttl=60s owner=old");
    token b = acquire(bob, "b ttl=60s owner=bob");

    expect(alice, "OK", "RELEASE nightly " TOKEN, ran);
    expect(alice, "OK", "RENEW a " TOKEN " owner=new", a);
    say(follower, "WATCH a version=%s wait=forever",
        text_at(ask_json(follower, "WATCH a"), "version"));
    say(alice, "ACQUIRE b wait=forever holding=" TOKEN, a);
    await_waiters(bob, "b", 1);
    strike(fleet->daemons[0], (enum daemon_fault)_i);
    expect(bob, "OK*pin_ms", "CHECK deploy " TOKEN, pinned);
    expect(bob, "BUSY", "ACQUIRE nightly");
    expect(bob, "LOST reason=released", "CHECK nightly " TOKEN, ran);
    expect(bob, "BUSY*cycle=\"a -> b -> a\" owners=\"new -> bob -> new\"",
           "ACQUIRE a wait=forever holding=" TOKEN, b);
    expect(follower, "@silent PONG", "@silent PING");
    expect(bob, "OK", "RENEW a " TOKEN " owner=newer", a);
    expect_reply(follower, "OK*\"newer\"");
    if (_i == DAEMON_FROZEN)
        revive(fleet->daemons[0], DAEMON_FROZEN);
}
END_TEST

#define SHORT_GRACE "lease: {max_ttl: 2s}"

/* A new identity has no proof, though Redis has everything. */
static void restart_into_grace(struct picketd *daemon)
{
    picketd_kill(daemon);
    daemon->state_dir = scratch_directory("fresh-state");
    picketd_configure(daemon, SHORT_GRACE);
    picketd_launch(daemon);
    picketd_await(daemon, "grace");
}

START_TEST(a_pin_neither_lengthens_a_grace_period_nor_ends_with_it)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start_exposed(redis->url, SHORT_GRACE);
    struct wire *wire = picketd_connect(daemon);
    token pinned = acquire(wire, "deploy pin=4h");

    expect(wire, "OK", "RELEASE nightly " TOKEN, acquire(wire, "nightly min_hold=4h"));
    restart_into_grace(daemon);

    /* max_ttl, and twice the switchover time. */
    ck_assert_int_le(picketd_stat(daemon, "grace_ms"), 2000 + 2 * 3000 + 1);
    picketd_await(daemon, "serving");
    wire = picketd_connect(daemon);
    expect(wire, "BUSY", "ACQUIRE deploy");
    expect(wire, "BUSY", "ACQUIRE nightly");
    expect(wire, "OK*pin_ms", "RENEW deploy " TOKEN, pinned);
}
END_TEST

/* The restored copy has a pin that was released, and lacks the lease that followed it. */
START_TEST(a_stale_pin_outlives_a_loss_unless_a_higher_token_is_reclaimed)
{
    struct picketd *daemon = picketd_start_exposed(NULL, SHORT_GRACE);
    struct wire *wire = picketd_connect(daemon);
    token stays = acquire(wire, "stays pin=4h");
    token passed = acquire(wire, "passed pin=4h");
    const char *copy = scratch_path("copy");

    expect(wire, "OK", "RELEASE nightly " TOKEN, acquire(wire, "nightly min_hold=4h"));
    acquire(wire, "dies min_hold=4h");
    picketd_stop(daemon);
    MUST_RUN("cp", "--archive", daemon->state_dir, copy);
    picketd_restart(daemon);
    wire = picketd_connect(daemon);
    expect(wire, "OK", "RELEASE passed " TOKEN, passed);

    token successor = acquire(wire, "passed ttl=2s");

    picketd_kill_with_redis(daemon);
    daemon->state_dir = copy;
    picketd_configure(daemon, SHORT_GRACE);
    picketd_launch(daemon);
    picketd_await(daemon, "grace");
    wire = picketd_connect(daemon);
    expect(wire, "OK", "RECLAIM passed " TOKEN " ttl=2s owner=successor pin=1h", successor);
    picketd_await(daemon, "serving");
    for (int round = 0; round < 2; round++) {
        wire = picketd_connect(daemon);
        expect(wire, "OK*pin_ms", "CHECK stays " TOKEN, stays);
        expect(wire, "LOST", "CHECK passed " TOKEN, passed);
        expect(wire, "BUSY*owner=successor", "ACQUIRE passed");
        expect(wire, "BUSY", "ACQUIRE nightly");
        expect(wire, "BUSY", "ACQUIRE dies");
        picketd_restart(daemon);
    }
}
END_TEST

START_TEST(a_reclaim_brings_back_the_rest_of_a_minimum_hold)
{
    struct picketd *daemon = picketd_start_exposed(NULL, SHORT_GRACE);
    token held = acquire(picketd_connect(daemon), "nightly ttl=2s min_hold=1h");

    lose_everything(daemon, NULL, SHORT_GRACE);

    struct wire *wire = picketd_connect(daemon);

    expect(wire, "OK", "RECLAIM nightly " TOKEN " ttl=2s min_hold=59m", held);
    expect(wire, "OK", "RELEASE nightly " TOKEN, held);
    expect(wire, "LOST reason=released", "RECLAIM nightly " TOKEN " ttl=2s", held);
    picketd_await(daemon, "serving");
    expect(wire, "BUSY", "ACQUIRE nightly");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("long holds", a_pin_neither_lengthens_a_grace_period_nor_ends_with_it,
                            a_stale_pin_outlives_a_loss_unless_a_higher_token_is_reclaimed,
                            a_reclaim_brings_back_the_rest_of_a_minimum_hold);

    suite_add_loop(suite, all_of_them_survive_a_takeover, DAEMON_FAULT_COUNT);
    return suite;
}
