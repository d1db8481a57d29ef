/* Shared locks, semaphores, several names, max_hold and revocation. */
#include "wire/talk.h"

START_TEST(readers_share_and_do_not_starve_a_writer)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);
    token first = acquire(wire, "a shared=yes");
    token second = acquire(wire, "a shared=yes");
    struct wire *writer = start_waiting(daemon, "a");
    struct wire *reader = start_waiting(daemon, "a shared=yes");

    expect(wire, "OK", "RELEASE a " TOKEN, first);
    await_waiters(wire, "a", 2);
    expect(wire, "OK", "RELEASE a " TOKEN, second);

    token written = reply_token(hear(writer));

    await_waiters(wire, "a", 1);
    expect(wire, "OK", "RELEASE a " TOKEN, written);
    ck_assert_uint_gt(reply_token(hear(reader)), written);
}
END_TEST

START_TEST(a_semaphore_hands_out_numbered_slots)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);

    expect(wire, "OK*slot=0", "ACQUIRE pool limit=3");

    token middle = reply_token(expect(wire, "OK*slot=1", "ACQUIRE pool limit=3"));

    expect(wire, "OK*slot=2", "ACQUIRE pool limit=3");
    expect(wire, "BUSY", "ACQUIRE pool limit=3");
    expect(wire, "ERR CONFLICT*limit=3", "ACQUIRE pool limit=4");
    expect(wire, "ERR CONFLICT*limit=3", "ACQUIRE pool");
    acquire(wire, "plain");
    expect(wire, "ERR CONFLICT*plain lock", "ACQUIRE plain limit=3");

    struct wire *waiter = start_waiting(daemon, "pool limit=3");

    expect(wire, "OK", "RELEASE pool " TOKEN, middle);
    expect_reply(waiter, "OK*slot=1");
}
END_TEST

START_TEST(several_names_are_all_or_nothing)
{
    struct wire *wire = connect_to_new_daemon();
    token both = acquire(wire, "a and=b and=a owner=pair");

    expect(wire, "BUSY*owner=pair", "ACQUIRE c and=b");
    acquire(wire, "c");
    expect(wire, "OK", "RENEW b " TOKEN, both);
    expect(wire, "OK", "RELEASE b " TOKEN, both);
    expect(wire, "LOST reason=released", "CHECK a " TOKEN, both);
    acquire(wire, "a");
}
END_TEST

START_TEST(opposite_orders_neither_deadlock_nor_starve)
{
    static const char *const sets[] = {"a and=b", "b and=a", "a and=c and=b", "c and=b", "b and=c"};
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wires[COUNT_OF(sets)];
    struct wire *gate = picketd_connect(daemon);
    token last = acquire(gate, "b");

    for (size_t i = 0; i < COUNT_OF(sets); i++)
        wires[i] = start_waiting(daemon, sets[i]);
    expect(gate, "OK", "RELEASE b " TOKEN, last);
    for (size_t turn = 0; turn < 20 * COUNT_OF(sets); turn++) {
        struct wire *wire = wires[turn % COUNT_OF(sets)];
        token held = reply_token(hear(wire));

        ck_assert_uint_gt(held, last);
        last = held;
        say(wire, "RELEASE b " TOKEN "\nACQUIRE %s wait=forever", held,
            sets[turn % COUNT_OF(sets)]);
        expect_reply(wire, "OK");
        expect(wire, "@queued PONG", "@queued PING");
    }
}
END_TEST

START_TEST(nothing_pushes_back_max_hold)
{
    struct wire *wire = connect_to_new_daemon();
    token held = reply_token(expect(wire, "OK*ttl_ms=200 ", "ACQUIRE a max_hold=200ms keep=1h"));
    const char *reply;

    AWAIT(!reply_matches(reply = ask(wire, "RENEW a " TOKEN, held), "OK"));
    ck_assert_str_eq(reply, "LOST reason=max_hold");
    acquire(wire, "a");
}
END_TEST

START_TEST(a_revoked_holder_is_told_but_keeps_the_lock_until_it_lets_go)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *holder = picketd_connect(daemon);
    struct wire *admin = picketd_connect(daemon);
    token held = acquire(holder, "a ttl=1m");

    say(holder, "CHECK a " TOKEN " wait=forever", held);
    expect(admin, "LOST", "REVOKE a token=" TOKEN, held + 1);
    expect(admin, "LOST", "REVOKE a token=0");
    ck_assert_int_gt(reply_number(expect(admin, "OK", "REVOKE a"), "free_in_ms"), 20000);
    expect_reply(holder, "LOST reason=revoked");
    expect(holder, "LOST reason=revoked", "RENEW a " TOKEN, held);
    expect(holder, "LOST reason=revoked", "CHECK a " TOKEN, held);
    expect(admin, "BUSY", "ACQUIRE a");
    expect(holder, "LOST reason=revoked", "RELEASE a " TOKEN, held);
    acquire(admin, "a");
    expect(admin, "OK free_in_ms=0", "REVOKE free");
}
END_TEST

START_TEST(revoking_at_once_spares_the_successors)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *admin = picketd_connect(daemon);
    token first = acquire(admin, "pool limit=2");
    token second = acquire(admin, "pool limit=2");
    struct wire *waiter = start_waiting(daemon, "pool limit=2");

    expect(admin, "OK free_in_ms=0", "REVOKE pool now=yes");
    expect(admin, "LOST reason=revoked", "CHECK pool " TOKEN, first);
    expect(admin, "LOST reason=revoked", "CHECK pool " TOKEN, second);

    token successor = reply_token(hear(waiter));

    expect(admin, "OK", "REVOKE pool now=yes token=" TOKEN, acquire(admin, "pool limit=2"));
    expect(admin, "OK", "CHECK pool " TOKEN, successor);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("kinds", readers_share_and_do_not_starve_a_writer,
                    a_semaphore_hands_out_numbered_slots, several_names_are_all_or_nothing,
                    opposite_orders_neither_deadlock_nor_starve, nothing_pushes_back_max_hold,
                    a_revoked_holder_is_told_but_keeps_the_lock_until_it_lets_go,
                    revoking_at_once_spares_the_successors);
}
