/* The watchdog, the local deadline, and how a holder learns that its lock is gone. */
#include "library.h"

START_TEST(a_wait_longer_than_the_ttl_is_no_loss)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);
    struct picket *client = open_at(daemon->address);
    struct picket_lock *lock;
    picket_time deadline;
    int64_t left_ms;

    acquire(wire, "a ttl=1600ms");
    lock = take(client, "a", OPTIONS(.ttl_ms = 1500, .wait_ms = PATIENT_MS, .no_watchdog = true));
    ck_assert(picket_held(lock));
    deadline = picket_safe_until(lock);
    left_ms = reply_number(ask(wire, "CHECK a %" PRIu64, picket_lock_token(lock)), "ttl_ms");
    ck_assert_int_le(deadline, picket_now() + (left_ms + 1) * MILLISECOND);
}
END_TEST

START_TEST(a_slow_grant_does_not_move_the_deadline)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct proxy *proxy = proxy_start(daemon->port);
    struct picket_lock *lock;

    proxy_delay(proxy, PROXY_REPLIES, 150 * MILLISECOND);
    lock = take(open_at(proxy_address(proxy)), "a", OPTIONS(.ttl_ms = 20000, .no_watchdog = true));
    ck_assert_int_le(picket_safe_until(lock), picket_now() + 19850 * MILLISECOND);
}
END_TEST

START_TEST(a_grant_that_ran_out_on_its_way_is_not_returned)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct proxy *proxy = proxy_start(daemon->port);
    struct picket *client = open_at(proxy_address(proxy));

    proxy_delay(proxy, PROXY_REPLIES, 150 * MILLISECOND);
    assert_contains(refused(client, "a", OPTIONS(.ttl_ms = 100), PICKET_UNAVAILABLE)->message,
                    "longer TTL");
}
END_TEST

START_TEST(the_watchdog_keeps_a_lock_and_a_fixed_lease_ends)
{
    struct picket *client = open_at(picketd_start(NULL, NULL)->address);
    struct losses losses = {0};
    struct picket_lock *kept = take(client, "kept", OPTIONS(.ttl_ms = 1500));
    struct picket_lock *fixed = take(
        client, "fixed",
        OPTIONS(.ttl_ms = 1600, .no_watchdog = true, .on_loss = note_loss, .context = &losses));

    AWAIT(losses.count == 1);
    ck_assert_int_ge(losses.at, picket_safe_until(fixed));
    ck_assert(picket_held(kept));
    assert_ok(picket_release(kept, 0));
}
END_TEST

START_TEST(checks_and_short_renewals_do_not_put_off_the_watchdog)
{
    struct picket *client = open_at(picketd_start(NULL, NULL)->address);
    struct picket_lock *lock = take(client, "a", OPTIONS(.ttl_ms = 3000));
    picket_time first = picket_safe_until(lock);

    /* The renewal is due with 2.5 seconds left. */
    while (picket_safe_until(lock) < first + SECOND / 2) {
        ck_assert_int_lt(picket_now(), first - SECOND / 4);
        assert_ok(_i == 0 ? picket_check(lock, 0) : picket_renew(lock, 1, 0));
    }
}
END_TEST

START_TEST(loss_is_reported_while_a_renewal_hangs)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);
    struct proxy *proxy = proxy_start(daemon->port);
    struct losses losses = {0};
    struct picket_lock *lock =
        take(open_at(proxy_address(proxy)), "a",
             OPTIONS(.ttl_ms = 900, .on_loss = note_loss, .context = &losses));

    proxy_black_hole(proxy, PROXY_REPLIES);
    AWAIT(losses.count == 1);
    ck_assert_int_ge(losses.at, picket_safe_until(lock));
    ck_assert_str_eq(picket_loss_reason(lock), "deadline");
    acquire(wire, "a wait=20s");
    proxy_heal(proxy);
    assert_result(picket_release(lock, 0), PICKET_LOST);
    ck_assert_int_eq(losses.count, 1);
    ck_assert_uint_eq(holder_count(wire, "a"), 1);
}
END_TEST

START_TEST(a_holder_knows_before_its_successor_is_granted)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct proxy *proxy = proxy_start(daemon->port);
    struct picket_lock *lock = take(open_at(proxy_address(proxy)), "a", OPTIONS(.ttl_ms = 600));

    proxy_black_hole(proxy, PROXY_BOTH);
    acquire(picketd_connect(daemon), "a wait=20s");
    ck_assert(!picket_held(lock));
    proxy_heal(proxy);
}
END_TEST

START_TEST(a_short_cut_keeps_the_token)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct proxy *proxy = proxy_start(daemon->port);
    struct picket_lock *lock = take(open_at(proxy_address(proxy)), "a", OPTIONS(.ttl_ms = 3000));
    picket_time first_deadline = picket_safe_until(lock);

    fixture_sleep(200 * MILLISECOND); /* so that the cut covers the first renewal */
    proxy_cut(proxy);
    fixture_sleep(600 * MILLISECOND);
    proxy_heal(proxy);
    AWAIT(picket_safe_until(lock) > first_deadline || !picket_held(lock));
    ck_assert(picket_held(lock));
    assert_ok(picket_release(lock, 0));
}
END_TEST

/* The first renewal is ten seconds away, so only the watch can tell. */
START_TEST(a_revocation_is_noticed_at_once)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);
    struct losses losses = {0};
    struct picket_lock *lock =
        take(open_at(daemon->address), "a",
             OPTIONS(.ttl_ms = 60000, .on_loss = note_loss, .context = &losses));
    int64_t free_in_ms;

    assert_ok(picket_revoke(open_at(daemon->address), "a", picket_lock_token(lock), false, 0,
                            &free_in_ms));
    ck_assert_int_gt(free_in_ms, 0);
    AWAIT_WITHIN(7 * SECOND, losses.count == 1);
    ck_assert_str_eq(picket_loss_reason(lock), "revoked");
    assert_result(picket_renew(lock, 0, 0), PICKET_LOST);
    assert_result(picket_release(lock, 0), PICKET_LOST);
    acquire(wire, "a");
}
END_TEST

START_TEST(max_hold_outranks_the_watchdog)
{
    struct picket *client = open_at(picketd_start(NULL, NULL)->address);
    struct losses losses = {0};
    struct picket_lock *lock = take(
        client, "a",
        OPTIONS(.ttl_ms = 10000, .max_hold_ms = 700, .on_loss = note_loss, .context = &losses));

    ck_assert_int_le(picket_safe_until(lock), picket_now() + 700 * MILLISECOND);
    AWAIT(losses.count == 1);
    ck_assert_str_eq(picket_loss_reason(lock), "max_hold");
}
END_TEST

START_TEST(a_kept_lock_can_be_held_again_after_its_deadline)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct losses losses = {0};
    struct picket_lock *lock = take(open_at(daemon->address), "a",
                                    OPTIONS(.ttl_ms = 600, .keep_ms = 60000, .no_watchdog = true,
                                            .on_loss = note_loss, .context = &losses));

    AWAIT(losses.count == 1);
    expect(picketd_connect(daemon), "BUSY", "ACQUIRE a wait=100ms");
    assert_ok(picket_renew(lock, 30000, 0));
    ck_assert(picket_held(lock));
    assert_ok(picket_release(lock, 0));
}
END_TEST

START_TEST(keep_is_bound_again_after_a_reconnection)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct proxy *proxy = proxy_start(daemon->port);
    struct picket_lock *lock = take(open_at(proxy_address(proxy)), "a",
                                    OPTIONS(.ttl_ms = 1200, .keep_ms = 60000, .no_watchdog = true));

    proxy_disconnect(proxy);
    AWAIT(!picket_held(lock));
    expect(picketd_connect(daemon), "BUSY", "ACQUIRE a wait=300ms");
}
END_TEST

static void release_on_loss(struct picket_lock *lock, void *context)
{
    *(atomic_int *)context = (int)picket_release(lock, 0);
}

START_TEST(the_loss_callback_may_release)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);
    atomic_int result = -1;

    take(open_at(daemon->address), "a", OPTIONS(.on_loss = release_on_loss, .context = &result));
    expect(wire, "OK", "REVOKE a");
    AWAIT(result != -1);
    ck_assert_int_eq(result, PICKET_LOST);
    acquire(wire, "a");
}
END_TEST

enum stage {
    WAITING,
    ENTERED,
    MAY_LEAVE,
    LEFT
};

static void dawdle_on_loss(struct picket_lock *lock, void *context)
{
    atomic_int *stage = context;

    *stage = ENTERED;
    AWAIT(*stage == MAY_LEAVE);
    fixture_sleep(100 * MILLISECOND);
    *stage = picket_held(lock) ? WAITING : LEFT;
}

START_TEST(a_slow_callback_stops_no_renewal_and_release_waits_for_it)
{
    struct picket *client = open_at(picketd_start(NULL, NULL)->address);
    atomic_int stage = WAITING;
    struct picket_lock *other = take(client, "other", OPTIONS(.ttl_ms = 1500));
    struct picket_lock *lock =
        take(client, "a", OPTIONS(.on_loss = dawdle_on_loss, .context = &stage));
    picket_time deadline;

    assert_ok(picket_revoke(client, "a", 0, true, 0, NULL));
    AWAIT(stage == ENTERED);
    deadline = picket_safe_until(other);
    AWAIT(picket_safe_until(other) > deadline);
    stage = MAY_LEAVE;
    assert_result(picket_release(lock, 0), PICKET_LOST);
    ck_assert_int_eq(stage, LEFT);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF(
        "loss", a_wait_longer_than_the_ttl_is_no_loss, a_slow_grant_does_not_move_the_deadline,
        a_grant_that_ran_out_on_its_way_is_not_returned,
        the_watchdog_keeps_a_lock_and_a_fixed_lease_ends, loss_is_reported_while_a_renewal_hangs,
        a_holder_knows_before_its_successor_is_granted, a_short_cut_keeps_the_token,
        a_revocation_is_noticed_at_once, max_hold_outranks_the_watchdog,
        a_kept_lock_can_be_held_again_after_its_deadline, keep_is_bound_again_after_a_reconnection,
        the_loss_callback_may_release, a_slow_callback_stops_no_renewal_and_release_waits_for_it);

    suite_add_loop(suite, checks_and_short_renewals_do_not_put_off_the_watchdog, 2);
    return suite;
}
