/* Users' quotas, and events that touch more leases than one pass of the loop takes on. */
#include "support/status.h"
#include "wire/talk.h"

#define CROWD 5000

static void take_many(struct wire *wire, const char *before, const char *after)
{
    for (size_t i = 0; i < CROWD; i += 500) {
        say_numbered(wire, before, i, i + 500, after);
        expect_replies(wire, 500, "OK");
    }
}

static struct wire *sign_in(struct picketd *daemon, const char *user)
{
    struct wire *wire = wire_connect(daemon->address);

    expect(wire, "OK", "AUTH %s a-long-secret", user);
    return wire;
}

START_TEST(a_quota_binds_one_user_on_all_its_connections)
{
    const char *file = scratch_file("secret", "a-long-secret");
    struct picketd *daemon = picketd_new(
        NULL, formatted("users:\n  - {name: root, secret_file: %s, admin: true}\n"
                        "  - {name: shop, secret_file: %s, max_leases: 2, max_waiters: 1}\n",
                        file, file));

    daemon->user = "root";
    daemon->secret = "a-long-secret";
    picketd_launch(daemon);
    picketd_await(daemon, "serving");

    struct wire *root = sign_in(daemon, "root"), *shop = sign_in(daemon, "shop");
    struct wire *twin = sign_in(daemon, "shop");
    token theirs = acquire(root, "theirs");
    token a = acquire(shop, "a");

    acquire(twin, "b");
    expect(shop, "ERR LIMIT user shop*max_leases", "ACQUIRE c");
    acquire(root, "c");
    say(shop, "ACQUIRE theirs wait=forever");
    await_waiters(root, "theirs", 1);
    expect(twin, "ERR LIMIT user shop*max_waiters", "ACQUIRE c wait=forever");
    expect(root, "OK", "RELEASE theirs " TOKEN, theirs);
    expect_reply(shop, "ERR LIMIT*max_leases");

    /* A restart counts them again. */
    picketd_restart(daemon);
    shop = sign_in(daemon, "shop");
    expect(shop, "ERR LIMIT*max_leases", "ACQUIRE d");
    expect(shop, "OK", "RENEW a " TOKEN, a);
    expect(shop, "OK", "RELEASE a " TOKEN, a);
    acquire(shop, "d");
}
END_TEST

START_TEST(revoking_a_crowd_reaches_every_reader_and_spares_the_successor)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);

    take_many(wire, "ACQUIRE doc shared=yes ttl=60s owner=", "");

    token last = acquire(wire, "doc shared=yes ttl=60s");
    struct wire *writer = start_waiting(daemon, "doc");

    expect(wire, "OK", "REVOKE doc");
    expect(wire, "LOST reason=revoked", "CHECK doc " TOKEN, last);
    ck_assert_int_eq(holder_count(wire, "doc"), CROWD + 1);
    expect(wire, "OK free_in_ms=0", "REVOKE doc now=yes");
    expect(wire, "OK", "CHECK doc " TOKEN, reply_token(hear(writer)));
    AWAIT(child_count(daemon->child, "revoked 5001 leases") == 2);
}
END_TEST

START_TEST(a_release_admits_a_crowd_of_readers)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon), *readers = picketd_connect(daemon);
    token held = acquire(wire, "doc");

    say_numbered(readers, "@", 0, CROWD, " ACQUIRE doc shared=yes wait=forever");
    await_waiters(wire, "doc", CROWD);
    expect(wire, "OK", "RELEASE doc " TOKEN, held);
    expect_replies(readers, CROWD, "@*OK");
}
END_TEST

START_TEST(a_crowd_of_kept_leases_ends_with_its_connection)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);

    take_many(wire, "ACQUIRE k", " ttl=50ms keep=1h");
    ck_assert_int_eq(picketd_stat(daemon, "leases"), CROWD);
    wire_close(wire);
    AWAIT(picketd_stat(daemon, "leases") == 0);
}
END_TEST

START_TEST(a_crowd_of_waiters_hears_of_an_outage)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start(redis->url, NULL);
    struct wire *wire = picketd_connect(daemon), *waiters = picketd_connect(daemon);

    acquire(wire, "doc");
    say_numbered(waiters, "@", 0, CROWD, " ACQUIRE doc wait=forever");
    await_waiters(wire, "doc", CROWD);
    test_redis_kill(redis);
    expect_replies(waiters, CROWD, "@*ERR UNAVAILABLE");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("crowds", a_quota_binds_one_user_on_all_its_connections,
                    revoking_a_crowd_reaches_every_reader_and_spares_the_successor,
                    a_release_admits_a_crowd_of_readers,
                    a_crowd_of_kept_leases_ends_with_its_connection,
                    a_crowd_of_waiters_hears_of_an_outage);
}
