/* Redis under Sentinel. */
#include "support/ledger.h"
#include "support/replica_set.h"
#include "support/support.h"

START_TEST(a_forced_failover_under_load_loses_nothing)
{
    struct replica_set *set = replica_set_start(2, 3, NULL);
    struct picketd *leader = picketd_start(NULL, set->yaml);
    struct picketd *standby = standby_start(NULL, set->yaml);
    struct ledger *ledger = ledger_new(leader, 1000);

    ledger_start_load(ledger, leader, standby);

    struct test_redis *primary = replica_set_fail_over(set);
    int64_t counter = test_redis_number(primary, "GET picket:{default}:token");

    AWAIT(test_redis_number(primary, "GET picket:{default}:token") > counter);
    ledger_await_progress(ledger);
    picketd_stop(leader);
    ledger_finish_load(ledger, standby);
}
END_TEST

START_TEST(a_killed_primary_under_load_loses_nothing)
{
    struct replica_set *set =
        _i == 0 ? replica_set_start(2, 3, NULL) : replica_set_start(1, 1, NULL);
    struct picketd *daemon = picketd_start(NULL, set->yaml);
    struct ledger *ledger = ledger_new(daemon, 1000);

    ledger_start_load(ledger, daemon, NULL);
    test_redis_kill(set->nodes[0]);
    replica_set_await_new_primary(set, set->nodes[0]);
    ledger_finish_load(ledger, daemon);
    ck_assert_int_eq(picketd_stat(daemon, "grace_periods"), 0);
}
END_TEST

START_TEST(the_leader_and_the_primary_die_together_without_a_grace_period)
{
    struct replica_set *set = replica_set_start(2, 3, test_redis_acl());
    const char *yaml = formatted("%s%s", set->yaml, test_redis_acl_yaml());
    struct picketd *leader = picketd_start(NULL, yaml);
    struct picketd *standby = standby_start(NULL, yaml);
    struct ledger *ledger = ledger_new(leader, 1000);

    await_nodes_on_record(set->nodes[0], set->nodes + 1, 2);
    ledger_start_load(ledger, leader, standby);
    picketd_kill(leader);
    test_redis_kill(set->nodes[0]);

    struct test_redis *primary = replica_set_await_new_primary(set, set->nodes[0]);
    ledger_finish_load(ledger, standby);
    ck_assert_int_eq(picketd_stat(standby, "grace_periods"), 0);
    ck_assert_str_eq(test_redis_text(primary, "ACL LOG"), "");
}
END_TEST

START_TEST(a_leader_needs_a_majority_of_the_sentinels)
{
    struct replica_set *set = replica_set_start(0, 3, NULL);
    struct picketd *daemon = picketd_start(NULL, set->yaml);
    struct ledger *ledger = ledger_new(daemon, 100);

    child_freeze(set->sentinels[0]->child);
    picketd_restart(daemon);
    ledger_verify(ledger, daemon);

    /* The primary is as writable as ever, but the two that are out of reach may have replaced it.
     */
    child_freeze(set->sentinels[1]->child);
    await_reply(daemon, "ERR UNAVAILABLE*no majority of the Sentinels", "CHECK probe 1");
    child_thaw(set->sentinels[0]->child);
    ledger_verify(ledger, daemon);
}
END_TEST

START_TEST(one_sentinel_of_three_cannot_lead_a_daemon_astray)
{
    struct replica_set *set = replica_set_start(0, 3, NULL);
    struct test_redis *other = test_redis_start(NULL);

    test_redis_call(set->sentinels[0], "SENTINEL REMOVE " REPLICA_SET_NAME);
    test_redis_call(set->sentinels[0], "SENTINEL MONITOR " REPLICA_SET_NAME " 127.0.0.1 %d 2",
                    other->port);
    acquire(picketd_connect(picketd_start(NULL, set->yaml)), "stock");
    ck_assert_int_eq(test_redis_number(other, "DBSIZE"), 0);
}
END_TEST

START_TEST(a_sentinel_has_a_login_of_its_own)
{
    struct replica_set *set = replica_set_start(0, 1, NULL);
    const char *file = scratch_file("sentinel.secret", "wrong");
    struct picketd *daemon =
        picketd_new(NULL, formatted("%s  sentinel_username: picket\n  sentinel_password_file: %s",
                                    set->yaml, file));

    test_redis_call(set->sentinels[0],
                    "ACL SETUSER picket on >right +sentinel|get-master-addr-by-name");
    picketd_launch(daemon);
    child_await(daemon->child, "check redis.sentinel_password_file");
    write_whole_file(file, "right");
    child_signal(daemon->child, SIGHUP);
    await_reply(daemon, "OK", "ACQUIRE stock");
}
END_TEST

START_TEST(mixing_up_sentinels_and_redis_is_explained)
{
    struct replica_set *set = replica_set_start(0, 1, NULL);
    const char *const cases[][2] = {
        {formatted("redis: {url: \"%s\"}", set->sentinels[0]->url), "under redis.sentinels"},
        {formatted("redis: {sentinels: \"%s\", primary_name: locks}", set->nodes[0]->address),
         "it is not a Sentinel"},
        {formatted("redis: {sentinels: \"%s\", primary_name: typo}", set->sentinels[0]->address),
         "check redis.primary_name"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct picketd *daemon = picketd_new(NULL, cases[i][0]);

        picketd_launch(daemon);
        child_await(daemon->child, cases[i][1]);
        ck_assert(!picketd_is(daemon, "serving"));
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("sentinel", a_forced_failover_under_load_loses_nothing,
                 the_leader_and_the_primary_die_together_without_a_grace_period,
                 a_leader_needs_a_majority_of_the_sentinels,
                 one_sentinel_of_three_cannot_lead_a_daemon_astray,
                 a_sentinel_has_a_login_of_its_own, mixing_up_sentinels_and_redis_is_explained);

    suite_add_loop(suite, a_killed_primary_under_load_loses_nothing, 2);
    return suite;
}
