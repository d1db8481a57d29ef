/* The release and this build side by side: daemons on one Redis, and the released command line. */
#include "support/replica_set.h"
#include "upgrade/release.h"

static const char *released_acl(void)
{
    const char *line = strstr(read_whole_file(released_path("conf/redis.acl")), "\nuser ");

    ck_assert_ptr_nonnull(line);
    return formatted("%.*s >secret\n", (int)strcspn(line + 1, "\n"), line + 1);
}

static void upgrade(struct picketd *daemon)
{
    picketd_stop(daemon);
    launch_upgraded(daemon);
}

/* On one Redis, and then under Sentinel. */
START_TEST(a_rolling_upgrade_under_load_and_the_released_acl_loses_no_lease)
{
    struct replica_set *set = replica_set_start(_i == 0 ? 0 : 2, _i == 0 ? 0 : 3, released_acl());
    struct test_redis *redis = set->nodes[0];
    const char *yaml =
        formatted("%s%s", _i == 0 ? formatted("redis:\n  url: %s\n", redis->url) : set->yaml,
                  test_redis_acl_yaml());
    struct picketd *leader = released_start(NULL, yaml);
    struct picketd *standby = released_new(NULL, yaml);

    picketd_launch(standby);
    await_standby(standby);

    struct lease_kinds *kinds = lease_kinds_take(leader);
    struct ledger *ledger = ledger_new(leader, 3000);

    ledger_start_load(ledger, leader, standby);
    upgrade(standby);
    await_standby(standby);
    ledger_await_progress(ledger);
    ck_assert_str_eq(stored_field(redis, "format"), "1");

    upgrade(leader);
    ledger_await_progress(ledger);
    await_conversion(redis);

    struct picketd *successor = picketd_is(standby, "leader") ? standby : leader;
    struct picketd *heir = successor == standby ? leader : standby;

    await_heir(heir);
    ck_assert_int_eq(picketd_stat(successor, "grace_periods"), 0);
    picketd_kill(successor);
    ledger_finish_load(ledger, heir);
    lease_kinds_verify(kinds, heir);
    ck_assert_ptr_null(strstr(test_redis_text(redis, "ACL LOG"), "lua"));
}
END_TEST

/* Its user may only read, so Redis logs any attempt to write. */
START_TEST(a_new_standby_writes_nothing_beside_a_released_leader)
{
    struct test_redis *redis =
        test_redis_start("user reader on >secret ~* +@all -hset -hdel -incrby -unlink");
    struct picketd *leader = released_start(redis->url, NULL);
    struct ledger *ledger = ledger_new(leader, 100);
    struct picketd *standby =
        standby_start(formatted("redis://reader:secret@%s", redis->address), NULL);

    for (mono_time end = fixture_now() + 3 * SECOND; fixture_now() < end;) {
        ledger_verify(ledger, leader);
        await_reply(standby, formatted("ERR NOTLEADER %s", leader->address), "ACQUIRE stock");
        fixture_sleep(100 * MILLISECOND);
    }
    picketd_stop(standby);
    ck_assert_str_eq(test_redis_text(redis, "ACL LOG"), "");
    ck_assert_str_eq(stored_field(redis, "format"), "1");
}
END_TEST

/* A released leader takes no link, so the standby can only name it. */
START_TEST(the_command_line_follows_a_new_standby_to_a_released_leader)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = released_start(redis->url, NULL);
    struct picketd *standby = standby_start(redis->url, NULL);

    MUST_RUN(built_path("picket"), "acquire", "--server", standby->address, "stock");
    expect(picketd_connect(leader), "BUSY", "ACQUIRE stock");
}
END_TEST

#define PICKET(command, ...)                                                                       \
    released_path("build/picket"), command, "--server", servers, __VA_ARGS__

START_TEST(the_released_command_line_works_with_this_daemon)
{
    const char *servers = picketd_start(NULL, NULL)->address;
    const char *output = MUST_RUN(PICKET("acquire", "--owner", "checkout", "stock"));
    const char *held = formatted("%.*s", (int)strcspn(output, "\n"), output);

    ck_assert_int_eq(RUN(PICKET("run", "--nonblock", "stock", "--", "true")).status, 1);
    MUST_RUN(PICKET("renew", "stock", held));
    MUST_RUN(PICKET("check", "stock", held));
    assert_contains(MUST_RUN(PICKET("status", "stock")), "checkout");
    assert_contains(MUST_RUN(PICKET("list", "--json")), "stock");
    assert_contains(MUST_RUN(PICKET("stats", "--json")), "serving");
    MUST_RUN(PICKET("release", "stock", held));
    ck_assert_int_ne(RUN(PICKET("check", "stock", held)).status, 0);
    assert_contains(MUST_RUN(PICKET("history", "stock")), "released");
    ck_assert_int_eq(RUN(PICKET("run", "stock", "--", "sh", "-c", "exit 3")).status, 3);
}
END_TEST

START_TEST(a_job_of_the_released_command_line_runs_through_the_upgrade)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *old = released_start(redis->url, NULL);
    struct picketd *standby = standby_start(redis->url, NULL);
    const char *servers = formatted("%s,%s", old->address, standby->address);
    const char *script = formatted("echo working; until [ -e %s ]; do sleep 0.05; done; exit 3",
                                   scratch_path("done"));
    struct child *job =
        CHILD_START(PICKET("run", "--ttl", "6s", "backup", "--", "sh", "-c", script));

    child_await(job, "working");
    picketd_stop(old);
    AWAIT(picketd_stat(standby, "renewals") >= 2);
    expect(picketd_connect(standby), "BUSY", "ACQUIRE backup");
    scratch_file("done", "");
    ck_assert_int_eq(child_wait(job), 3);
    acquire(picketd_connect(standby), "backup");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("rolling", a_new_standby_writes_nothing_beside_a_released_leader,
                            the_command_line_follows_a_new_standby_to_a_released_leader,
                            the_released_command_line_works_with_this_daemon,
                            a_job_of_the_released_command_line_runs_through_the_upgrade);

    suite_add_loop(suite, a_rolling_upgrade_under_load_and_the_released_acl_loses_no_lease, 2);
    return suite;
}
