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

/* The two sides of the partition take turns to run, so neither hears from the other. */
START_TEST(a_daemon_that_lists_only_its_own_sentinel_stops_on_the_smaller_side)
{
    struct replica_set *set = replica_set_start(1, 3, NULL);
    const char *timing = "  switchover_time: 1s\nlease: {max_ttl: 2s}";
    struct picketd *left =
        picketd_start_exposed(NULL, formatted("%s%s", replica_set_yaml_for(set, 0), timing));
    struct picketd *right =
        heir_start(NULL, formatted("%s%s", replica_set_yaml_for(set, 1), timing));

    child_freeze(left->child);
    test_redis_kill(set->sentinels[0]);
    child_freeze(set->nodes[0]->child);
    replica_set_await_new_primary(set, set->nodes[0]);
    await_reply(right, "OK", "ACQUIRE stock");

    picketd_kill(right);
    test_redis_kill(set->sentinels[1]);
    test_redis_kill(set->sentinels[2]);
    test_redis_kill(set->nodes[1]);
    child_thaw(set->nodes[0]->child);
    ck_assert_str_eq(test_redis_info(set->nodes[0], "role"), "master");
    test_redis_launch(set->sentinels[0]);
    child_thaw(left->child);
    await_refusal(left, "stock", "no majority of the Sentinels (2 of 3)");

    picketd_kill(left);
    picketd_launch(left);
    await_refusal(left, "stock", "no majority of the Sentinels (2 of 3)");
}
END_TEST

START_TEST(a_sentinel_with_two_addresses_votes_once)
{
    struct replica_set *set = replica_set_start(0, 3, NULL);
    struct picketd *daemon =
        picketd_start(NULL, formatted("redis: {primary_name: locks, sentinels: [localhost:%d, %s]}",
                                      set->sentinels[0]->port, set->sentinels[0]->address));

    acquire(picketd_connect(daemon), "stock");
    test_redis_kill(set->sentinels[1]);
    test_redis_kill(set->sentinels[2]);
    await_refusal(daemon, "stock", "no majority of the Sentinels (2 of 3)");
}
END_TEST

START_TEST(a_daemon_outlives_the_only_sentinel_that_it_lists)
{
    struct replica_set *set = replica_set_start(1, 3, NULL);
    struct picketd *daemon = picketd_start(NULL, replica_set_yaml_for(set, 0));
    struct ledger *ledger = ledger_new(daemon, 100);

    test_redis_kill(set->sentinels[0]);
    test_redis_kill(set->nodes[0]);
    replica_set_await_new_primary(set, set->nodes[0]);
    ledger_verify(ledger, daemon);
}
END_TEST

START_TEST(three_nodes_serve_on_while_their_only_sentinel_restarts)
{
    struct replica_set *set = replica_set_start(2, 1, NULL);
    struct picketd *daemon = picketd_start_exposed(NULL, set->yaml);
    struct ledger *ledger = ledger_new(daemon, 100);
    struct wire *wire = picketd_connect(daemon);

    await_nodes_on_record(set->nodes[0], set->nodes + 1, 2);
    test_redis_kill(set->sentinels[0]);

    /* Well past the three seconds for which one confirmation is good. */
    for (mono_time start = fixture_now(); fixture_keep_waiting(start, 5 * SECOND);)
        expect(wire, "OK", "RELEASE stock %" PRIu64, acquire(wire, "stock"));
    test_redis_launch(set->sentinels[0]);
    ledger_verify(ledger, daemon);
    ck_assert_int_eq(picketd_stat(daemon, "repairs"), 0);
}
END_TEST

START_TEST(silence_is_no_excuse_once_a_sentinel_names_another_primary)
{
    struct replica_set *set = replica_set_start(2, 3, NULL);
    struct picketd *daemon = picketd_start(NULL, set->yaml);

    await_nodes_on_record(set->nodes[0], set->nodes + 1, 2);
    acquire(picketd_connect(daemon), "stock");
    test_redis_kill(set->sentinels[1]);
    test_redis_kill(set->sentinels[2]);
    test_redis_call(set->sentinels[0], "SENTINEL REMOVE " REPLICA_SET_NAME);
    test_redis_call(set->sentinels[0], "SENTINEL MONITOR " REPLICA_SET_NAME " 127.0.0.1 %d 2",
                    set->nodes[1]->port);
    await_refusal(daemon, "stock", "ERR UNAVAILABLE");
}
END_TEST

/* Lets a user log in to every Sentinel, and returns the lines of the redis section for it. */
static const char *add_sentinel_user(struct replica_set *set, const char *permissions)
{
    for (size_t i = 0; i < set->sentinel_count; i++)
        test_redis_call(set->sentinels[i], formatted("ACL SETUSER picket on >it %s", permissions));
    return formatted("  sentinel_username: picket\n  sentinel_password_file: %s\n",
                     scratch_file("sentinel.secret", "it"));
}

START_TEST(the_documented_permissions_reveal_the_other_sentinels)
{
    struct replica_set *set = replica_set_start(0, 3, NULL);
    const char *line = strstr(read_whole_file("conf/redis.acl"), "+sentinel|");
    const char *user = add_sentinel_user(set, formatted("%.*s", (int)strcspn(line, "\n"), line));
    struct picketd *daemon =
        picketd_start(NULL, formatted("%s%s", replica_set_yaml_for(set, 0), user));

    acquire(picketd_connect(daemon), "stock");
    ck_assert_str_eq(test_redis_text(set->sentinels[0], "ACL LOG"), "");
    test_redis_kill(set->sentinels[1]);
    test_redis_kill(set->sentinels[2]);
    await_refusal(daemon, "stock", "no majority of the Sentinels (2 of 3)");
}
END_TEST

START_TEST(a_user_that_may_only_ask_for_the_primary_relies_on_the_listed_sentinels)
{
    struct replica_set *set = replica_set_start(2, 3, NULL);
    const char *user = add_sentinel_user(set, "+sentinel|get-master-addr-by-name");
    struct picketd *daemon = picketd_start(NULL, formatted("%s%s", set->yaml, user));
    struct ledger *ledger = ledger_new(daemon, 100);

    await_nodes_on_record(set->nodes[0], set->nodes + 1, 2);
    test_redis_kill(set->sentinels[0]);
    ledger_verify(ledger, daemon);
    acquire(picketd_connect(daemon), "stock");

    /* Nothing tells it that these three are all the nodes, so they cannot stand in. */
    test_redis_kill(set->sentinels[1]);
    await_refusal(daemon, "stock", "no majority of the Sentinels (2 of 3)");
    ck_assert_uint_eq(child_count(daemon->child, "redis.sentinels must list them all"), 1);
}
END_TEST

START_TEST(a_failover_that_outlasts_the_default_ttl_is_pointed_out_once)
{
    struct replica_set *set = replica_set_start(0, 3, NULL);

    for (size_t i = 0; i < set->sentinel_count; i++)
        test_redis_call(set->sentinels[i],
                        "SENTINEL SET " REPLICA_SET_NAME " down-after-milliseconds 30000");

    struct picketd *usual = picketd_start(NULL, set->yaml);
    struct picketd *hasty =
        standby_start(NULL, formatted("%slease: {default_ttl: 30s}", set->yaml));

    child_await(hasty->child, "raise lease.default_ttl and lease.max_ttl to at least 53s, or "
                              "lower down-after-milliseconds to 15000");
    ck_assert_uint_eq(child_count(hasty->child, "will lose their locks"), 1);
    ck_assert_uint_eq(child_count(usual->child, "will lose their locks"), 0);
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
    Suite *suite = SUITE_OF(
        "sentinel", a_forced_failover_under_load_loses_nothing,
        the_leader_and_the_primary_die_together_without_a_grace_period,
        a_leader_needs_a_majority_of_the_sentinels,
        a_daemon_that_lists_only_its_own_sentinel_stops_on_the_smaller_side,
        a_sentinel_with_two_addresses_votes_once, a_daemon_outlives_the_only_sentinel_that_it_lists,
        three_nodes_serve_on_while_their_only_sentinel_restarts,
        silence_is_no_excuse_once_a_sentinel_names_another_primary,
        the_documented_permissions_reveal_the_other_sentinels,
        a_user_that_may_only_ask_for_the_primary_relies_on_the_listed_sentinels,
        a_failover_that_outlasts_the_default_ttl_is_pointed_out_once,
        one_sentinel_of_three_cannot_lead_a_daemon_astray, a_sentinel_has_a_login_of_its_own,
        mixing_up_sentinels_and_redis_is_explained);

    suite_add_loop(suite, a_killed_primary_under_load_loses_nothing, 2);
    return suite;
}
