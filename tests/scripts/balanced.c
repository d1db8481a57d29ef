/* The programs in scripts/examples know one address, and nothing of leaders. */
#include <stdlib.h>

#include "support/fleet.h"
#include "support/postgres.h"
#include "support/support.h"

static const char *const sellers[] = {"scripts/examples/stock.py", "scripts/examples/stock.js"};

static struct fleet *start_balanced_fleet(void)
{
    struct fleet *fleet = fleet_start(NULL);

    setenv("PICKET_SERVER", fleet_balancer(fleet), 1);
    return fleet;
}

static void stock_the_shop(int items)
{
    postgres_start();
    postgres_query(read_whole_file("scripts/examples/stock.sql"));
    postgres_query(formatted("UPDATE stock SET qty = %d", items));
}

START_TEST(the_sellers_work_on_every_daemon_behind_a_balancer)
{
    struct fleet *fleet = start_balanced_fleet();
    int left = COUNT_OF(sellers) * FLEET_SIZE;

    stock_the_shop(left);
    for (size_t i = 0; i < COUNT_OF(sellers) * FLEET_SIZE; i++)
        ck_assert_str_eq(MUST_RUN(sellers[i / FLEET_SIZE], "88231"),
                         formatted("sold one, %d left\n", --left));
    ck_assert_int_eq(picketd_stat(fleet->daemons[0], "leases"), 0);
}
END_TEST

/* Each of its requests takes a new connection, so they go to the daemons in turn. */
START_TEST(java_renews_and_releases_behind_a_balancer)
{
    struct wire *rival = picketd_connect(start_balanced_fleet()->daemons[0]);
    struct child *child;
    struct wire *java = wire_to_child(
        (struct child_options){.argv = ARGS("java", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
                                            "scripts/examples/PicketLock.java", "stock", "3000")},
        &child);
    token held = strtoull(expect_reply(java, "holding") + strlen("holding"), NULL, 10);

    expect(rival, "OK", "CHECK stock %" PRIu64 " wait=3500ms", held);
    wire_end_input(java);
    expect_reply(java, "done");
    expect_closed(java);
    expect(rival, "LOST reason=released", "CHECK stock %" PRIu64, held);
}
END_TEST

/* Makes both libraries hand a refusal back as a value, as some for other languages do. */
static void make_libraries_return_errors(void)
{
    scratch_file("sitecustomize.py", "import redis\n"
                                     "send = redis.Redis.execute_command\n"
                                     "def quiet(*words):\n"
                                     "    try:\n"
                                     "        return send(*words)\n"
                                     "    except redis.ResponseError:\n"
                                     "        return False\n"
                                     "redis.Redis.execute_command = quiet\n");
    scratch_file("quiet.js",
                 "const redis = require('redis');\n"
                 "require.cache[require.resolve('redis')].exports = { createClient(options) {\n"
                 "  const client = redis.createClient(options);\n"
                 "  const send = client.sendCommand.bind(client);\n"
                 "  client.sendCommand = (words) => send(words).catch(() => false);\n"
                 "  return client;\n"
                 "} };\n");
    setenv("PYTHONPATH", scratch_path(""), 1);
    setenv("NODE_PATH", "scripts/examples/node_modules", 1);
    setenv("NODE_OPTIONS", formatted("--require %s", scratch_path("quiet.js")), 1);
}

START_TEST(the_sellers_go_on_only_after_an_ok)
{
    struct picketd *daemon = picketd_start(NULL, NULL);

    setenv("PICKET_SERVER", daemon->address, 1);
    stock_the_shop(2);
    make_libraries_return_errors();
    for (size_t i = 0; i < COUNT_OF(sellers); i++)
        assert_contains(MUST_RUN(sellers[i], "88231"), "sold one");

    /* Their TTL is now too long, so each gets ERR LIMIT. */
    picketd_configure(daemon, "lease: {default_ttl: 1s, max_ttl: 1s}");
    picketd_restart(daemon);
    postgres_query("UPDATE stock SET qty = 2");
    for (size_t i = 0; i < COUNT_OF(sellers); i++) {
        struct outcome outcome = RUN(sellers[i], "88231");

        ck_assert_int_eq(outcome.status, 1);
        assert_contains(outcome.errors, "not sold: the lock was not granted");
    }
    ck_assert_str_eq(postgres_query("SELECT qty FROM stock"), "2\n");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("balanced", the_sellers_work_on_every_daemon_behind_a_balancer,
                    java_renews_and_releases_behind_a_balancer, the_sellers_go_on_only_after_an_ok);
}
