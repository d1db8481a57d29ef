/* The programs in scripts/examples, run as their comments say. */
#include <stdlib.h>

#include "support/postgres.h"
#include "support/support.h"

static const char *const sellers[] = {"scripts/examples/stock.py", "scripts/examples/stock.js"};

static struct picketd *start_daemon(void)
{
    struct picketd *daemon = picketd_start(NULL, NULL);

    setenv("PICKET_SERVER", daemon->address, 1);
    return daemon;
}

static void sells_nothing(const char *seller, const char *why)
{
    struct outcome outcome = RUN(seller, "88231");

    ck_assert_int_eq(outcome.status, 1);
    assert_contains(outcome.errors, why);
}

START_TEST(a_seller_needs_the_lock_and_the_highest_token)
{
    struct wire *rival = picketd_connect(start_daemon());

    postgres_start();
    postgres_query(read_whole_file("scripts/examples/stock.sql"));
    ck_assert_str_eq(MUST_RUN(sellers[_i], "88231"), "sold one, 1 left\n");

    token held = acquire(rival, "stock:88231");
    sells_nothing(sellers[_i], "BUSY");
    expect(rival, "OK", "RELEASE stock:88231 %" PRIu64, held);

    postgres_query("UPDATE stock SET fence = 9007199254740991");
    sells_nothing(sellers[_i], "passed to another");
    ck_assert_str_eq(postgres_query("UPDATE stock SET fence = 0 RETURNING qty"), "1\n");

    postgres_query("UPDATE stock SET qty = 0");
    sells_nothing(sellers[_i], "sold out");
    acquire(rival, "stock:88231");
}
END_TEST

/* The name needs quoting. */
#define JAVA_LOCK "\"a \\\"b\\\"\""

static struct wire *start_java(const char *ttl_ms, token *held)
{
    struct child *child;
    struct wire *java = wire_to_child(
        (struct child_options){.argv = ARGS("java", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
                                            "scripts/examples/PicketLock.java", "a \"b\"", ttl_ms)},
        &child);

    *held = strtoull(expect_reply(java, "holding") + strlen("holding"), NULL, 10);
    return java;
}

START_TEST(java_renews_and_releases)
{
    struct wire *rival = picketd_connect(start_daemon());
    token held;
    struct wire *java = start_java("3000", &held);

    expect(rival, "OK", "CHECK " JAVA_LOCK " %" PRIu64 " wait=3500ms", held);
    wire_end_input(java);
    expect_reply(java, "done");
    expect_closed(java);
    expect(rival, "LOST reason=released", "CHECK " JAVA_LOCK " %" PRIu64, held);
}
END_TEST

START_TEST(java_hears_of_a_revocation)
{
    struct wire *admin = picketd_connect(start_daemon());
    token held;
    struct wire *java = start_java("3000", &held);

    expect(admin, "OK", "REVOKE " JAVA_LOCK);
    expect_reply(java, "lost: LOST reason=revoked");
    wire_end_input(java);
    expect_reply(java, "too late");
}
END_TEST

START_TEST(java_reports_the_loss_while_the_network_hangs)
{
    struct proxy *proxy = proxy_start(start_daemon()->port);
    token held;

    setenv("PICKET_SERVER", proxy_address(proxy), 1);
    struct wire *java = start_java("1000", &held);
    proxy_black_hole(proxy, PROXY_BOTH);
    expect_reply(java, "lost: not renewed");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("examples", java_renews_and_releases, java_hears_of_a_revocation,
                            java_reports_the_loss_while_the_network_hangs);

    suite_add_loop(suite, a_seller_needs_the_lock_and_the_highest_token, COUNT_OF(sellers));
    return suite;
}
