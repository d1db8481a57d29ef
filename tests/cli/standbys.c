/* `picket` with several daemons: through a standby, and through a rolling restart. */
#include "cli/cli.h"
#include "support/fleet.h"
#include "support/status.h"

#define WAITERS 8
#define KEEPERS 5

/* Each client begins at another daemon. */
static const char *addresses_from(const struct fleet *fleet, size_t first)
{
    return formatted("%s,%s,%s", fleet->daemons[first % FLEET_SIZE]->address,
                     fleet->daemons[(first + 1) % FLEET_SIZE]->address,
                     fleet->daemons[(first + 2) % FLEET_SIZE]->address);
}

static void await_queue(struct picketd *daemon, size_t length)
{
    struct wire *wire = picketd_connect(daemon);

    await_waiters(wire, "deploy", length);
    wire_close(wire);
}

static const struct {
    bool balanced;
    size_t order[FLEET_SIZE];
} rolls[] = {{false, {0, 1, 2}}, {false, {2, 1, 0}}, {true, {0, 2, 1}}};

START_TEST(a_rolling_restart_keeps_the_queue_and_the_kept_locks)
{
    struct fleet *fleet = fleet_start(&(struct fleet_options){.http = rolls[_i].balanced});
    const char *balancer = rolls[_i].balanced ? fleet_balancer(fleet) : NULL;
    const char *log = scratch_file("order", "");
    struct child *waiters[WAITERS], *keepers[KEEPERS];
    token held = acquire(picketd_connect(fleet->daemons[0]), "deploy ttl=60s");

    use_server(fleet->addresses);
    for (size_t i = 0; i < KEEPERS; i++) {
        keepers[i] =
            PICKET_START("run", "--server", balancer != NULL ? balancer : addresses_from(fleet, i),
                         "--ttl", "3s", "--keep", "1h", formatted("job:%zu", i), "-c",
                         "echo \"token=$PICKET_TOKEN \"; exec sleep 600");
        child_await(keepers[i], "token=");
    }
    for (size_t i = 0; i < WAITERS; i++) {
        waiters[i] =
            PICKET_START("run", "--server", balancer != NULL ? balancer : addresses_from(fleet, i),
                         "deploy", "-c", formatted("printf '%zu ' >>%s", i, log));
        await_queue(fleet->daemons[0], i + 1);
    }
    for (size_t i = 0; i < FLEET_SIZE; i++) {
        restart_as_standby(fleet->daemons[rolls[_i].order[i]]);
        await_queue(fleet->daemons[0], WAITERS);
    }

    /* With their wrappers frozen, only `keep` can carry these locks beyond their TTL. */
    struct wire *admin = picketd_connect(fleet->daemons[0]);

    for (size_t i = 0; i < KEEPERS; i++) {
        AWAIT(is_kept(admin, formatted("job:%zu", i)));
        child_freeze(keepers[i]);
    }
    for (size_t i = 0; i < KEEPERS; i++)
        expect(admin, "OK", "CHECK job:%zu %" PRId64 " wait=%s", i, reported(keepers[i], "token"),
               i == 0 ? "3500ms" : "0");

    expect(admin, "OK", "RELEASE deploy %" PRIu64, held);
    for (size_t i = 0; i < WAITERS; i++) {
        ck_assert_int_eq(child_wait(waiters[i]), 0);
        ck_assert_str_eq(child_errors(waiters[i]), "");
    }
    ck_assert_str_eq(read_whole_file(log), "0 1 2 3 4 5 6 7 ");
}
END_TEST

START_TEST(members_shows_every_daemon_from_any_of_them)
{
    struct fleet *fleet = fleet_start(NULL);

    use_server(fleet->daemons[2]->address);

    const char *table = PICKET_OUTPUT("members");
    const json_t *members = json_object_get(parsed(PICKET_OUTPUT("members", "--json")), "members");

    ck_assert_msg(reply_matches(table, "ADDRESS*ROLE*VERSION*UP*HEIR*LINKED"), "%s", table);
    ck_assert_uint_eq(json_array_size(members), FLEET_SIZE);
    for (size_t i = 0; i < FLEET_SIZE; i++)
        assert_contains(table, formatted("\n%s  %s  " PICKET_VERSION, fleet->daemons[i]->address,
                                         i == 0 ? "leader " : "standby"));
    assert_contains(table, "yes   yes\n");
}
END_TEST

START_TEST(top_shows_the_leaders_totals_through_a_standby)
{
    struct fleet *fleet = fleet_start(NULL);

    acquire(picketd_connect(fleet->daemons[0]), "stock");
    use_server(fleet->daemons[1]->address);

    const json_t *frame = parsed(PICKET_OUTPUT("top", "--json", "--interval", "10ms"));
    const json_t *stats = json_object_get(frame, "stats");

    ck_assert_str_eq(text_at(stats, "state"), "serving");
    ck_assert_int_eq(json_integer_value(json_object_get(stats, "grants")), 1);
    assert_contains(PICKET_OUTPUT("stats"), "role             standby\n");
}
END_TEST

START_TEST(status_warns_of_a_grace_period_through_a_standby)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = picketd_new_exposed(redis->url, NULL);
    struct picketd *standby = picketd_new_exposed(redis->url, NULL);

    picketd_launch(leader);
    picketd_await(leader, "grace");
    picketd_launch(standby);
    AWAIT(picketd_flag(standby, "linked"));
    use_server(standby->address);
    assert_outcome(PICKET("status", "stock"), 0, "run picket init");
    PICKET_OUTPUT("init");
    ck_assert_str_eq(PICKET("status", "stock").errors, "");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("standbys", members_shows_every_daemon_from_any_of_them,
                            top_shows_the_leaders_totals_through_a_standby,
                            status_warns_of_a_grace_period_through_a_standby);

    suite_add_loop(suite, a_rolling_restart_keeps_the_queue_and_the_kept_locks, COUNT_OF(rolls));
    return suite;
}
