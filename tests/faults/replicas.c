/* Replicas without Sentinel: promotions by hand, a name that moves, and a majority for each commit.
 */
#include "support/ledger.h"
#include "support/replica_set.h"
#include "support/support.h"

static void follow(struct test_redis *replica, const struct test_redis *primary)
{
    test_redis_call(replica, "REPLICAOF 127.0.0.1 %d", primary->port);
}

START_TEST(swapped_roles_are_unavailable_never_busy_and_then_mended)
{
    struct replica_set *set = replica_set_start(1, 0, NULL);
    struct test_redis *first = set->nodes[0], *second = set->nodes[1];
    struct picketd *daemon = picketd_start(first->url, NULL);
    struct ledger *ledger = ledger_new(daemon, 100);

    test_redis_call(second, "REPLICAOF NO ONE");
    follow(first, second);
    expect(picketd_connect(daemon), "ERR UNAVAILABLE*replica", "ACQUIRE stock");
    test_redis_call(first, "REPLICAOF NO ONE");
    follow(second, first);
    ledger_verify(ledger, daemon);
    acquire(picketd_connect(daemon), "stock");
}
END_TEST

START_TEST(a_list_of_urls_leads_to_the_only_primary)
{
    struct replica_set *set = replica_set_start(1, 0, NULL);
    struct test_redis *first = set->nodes[0], *second = set->nodes[1];
    struct picketd *daemon =
        picketd_start(NULL, formatted("redis: {url: [\"redis://127.0.0.1:%d\", \"%s\", \"%s\"]}",
                                      free_port(), second->url, first->url));
    struct ledger *ledger = ledger_new(daemon, 100);

    ledger_start_load(ledger, daemon, NULL);
    test_redis_call(second, "REPLICAOF NO ONE");
    await_reply(daemon, "ERR UNAVAILABLE*is a primary too", "CHECK probe 1");
    follow(first, second);
    ledger_finish_load(ledger, daemon);
}
END_TEST

static const char *two_urls(int first, int second)
{
    return formatted("redis: {url: [\"redis://127.0.0.1:%d\", \"redis://127.0.0.1:%d\"], "
                     "switchover_time: 1s}\nlease: {max_ttl: 5s}",
                     first, second);
}

START_TEST(neither_half_of_a_list_of_two_urls_serves_alone)
{
    struct replica_set *set = replica_set_start(1, 0, NULL);
    struct test_redis *old = set->nodes[0], *promoted = set->nodes[1];
    struct proxy *to_old = proxy_start(old->port), *to_promoted = proxy_start(promoted->port);
    struct picketd *leader =
        picketd_start_exposed(NULL, two_urls(old->port, proxy_port(to_promoted)));
    struct picketd *standby = heir_start(NULL, two_urls(proxy_port(to_old), promoted->port));

    acquire(picketd_connect(leader), "stock");
    proxy_black_hole(to_old, PROXY_BOTH);
    proxy_black_hole(to_promoted, PROXY_BOTH);
    test_redis_call(promoted, "REPLICAOF NO ONE");
    await_refusal(leader, "stock", "no majority of redis.url (2 of 2)");
    await_refusal(standby, "stock", "no majority of redis.url (2 of 2)");

    follow(old, promoted);
    proxy_heal(to_old);
    proxy_heal(to_promoted);
    AWAIT(picketd_is(leader, "serving") || picketd_is(standby, "serving"));
}
END_TEST

START_TEST(two_urls_of_three_serve_and_the_third_does_not)
{
    struct replica_set *set = replica_set_start(2, 0, NULL);
    struct picketd *daemon =
        picketd_start(NULL, formatted("redis: {url: [\"%s\", \"%s\", \"%s\"], replica_acks: 0}",
                                      set->nodes[0]->url, set->nodes[1]->url, set->nodes[2]->url));
    struct ledger *ledger = ledger_new(daemon, 100);

    test_redis_kill(set->nodes[2]);
    picketd_restart(daemon);
    ledger_verify(ledger, daemon);
    acquire(picketd_connect(daemon), "stock");

    /* It answers, and is no primary; but it will follow one that is out of sight. */
    struct test_redis *hidden = test_redis_start(NULL);

    follow(set->nodes[1], hidden);
    await_refusal(daemon, "stock", "no majority of redis.url (2 of 3)");
}
END_TEST

START_TEST(three_urls_for_one_redis_wait_for_no_replica)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon =
        picketd_start(NULL, formatted("redis: {url: [\"%s\", \"redis://%s\", \"redis://%s\"]}",
                                      redis->url, proxy_address(proxy_start(redis->port)),
                                      proxy_address(proxy_start(redis->port))));

    acquire(picketd_connect(daemon), "stock");
}
END_TEST

/* Each daemon's proxy is its view of the name. The timing is what a host name gets by default. */
START_TEST(a_grant_through_a_stale_name_is_outwaited)
{
    const char *yaml = "redis: {switchover_time: 8s}\nlease: {max_ttl: 2s}";
    struct replica_set *set = replica_set_start(1, 0, NULL);
    struct proxy *stale = proxy_start(set->nodes[0]->port);
    struct proxy *current = proxy_start(set->nodes[0]->port);
    struct picketd *leader =
        picketd_start_exposed(formatted("redis://%s", proxy_address(stale)), yaml);
    struct picketd *standby = heir_start(formatted("redis://%s", proxy_address(current)), yaml);
    struct wire *rival = picketd_connect(standby);

    test_redis_call(set->nodes[1], "REPLICAOF NO ONE");
    proxy_retarget(current, set->nodes[1]->port);
    proxy_disconnect(current);
    fixture_sleep(6 * SECOND);

    mono_time asked = fixture_now();

    acquire(picketd_connect(leader), "stock ttl=2s");
    picketd_kill(leader);
    while (fixture_keep_waiting(asked, 2 * SECOND))
        expect(rival, "ERR UNAVAILABLE", "ACQUIRE stock");
    expect(rival, "ERR UNAVAILABLE reason=grace", "ACQUIRE stock");
}
END_TEST

/* As a managed service does it: the old primary stays up, and so do connections to it. */
START_TEST(a_name_that_moves_to_a_stale_replica_is_followed)
{
    struct replica_set *set = replica_set_start(1, 0, "rename-command CONFIG \"\"");
    struct proxy *name = proxy_start(set->nodes[0]->port);
    struct picketd *daemon =
        picketd_start(formatted("redis://localhost:%d", proxy_port(name)), NULL);
    struct ledger *ledger = ledger_new(daemon, 100);

    ledger_start_load(ledger, daemon, NULL);
    test_redis_call(set->nodes[1], "REPLICAOF NO ONE");
    ledger_await_progress(ledger);
    proxy_retarget(name, set->nodes[1]->port);
    child_await(daemon->child, "repairing Redis");
    ledger_finish_load(ledger, daemon);
    picketd_restart(daemon);
    ledger_verify(ledger, daemon);
}
END_TEST

START_TEST(a_leader_stops_when_its_name_leads_nowhere)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct proxy *name = proxy_start(redis->port);
    struct picketd *daemon = picketd_start(formatted("redis://%s", proxy_address(name)), NULL);
    struct ledger *ledger = ledger_new(daemon, 100);

    proxy_retarget(name, free_port());
    await_reply(daemon, "ERR UNAVAILABLE", "CHECK probe 1");
    proxy_retarget(name, redis->port);
    ledger_verify(ledger, daemon);
}
END_TEST

START_TEST(no_grant_is_reported_or_left_while_a_majority_is_paused)
{
    struct replica_set *set = replica_set_start(2, 0, NULL);
    struct picketd *daemon = picketd_start(set->nodes[0]->url, NULL);
    struct ledger *ledger = ledger_new(daemon, 100);

    child_freeze(set->nodes[1]->child);
    ledger_verify(ledger, daemon);
    child_freeze(set->nodes[2]->child);
    expect(picketd_connect(daemon), "ERR UNAVAILABLE*replicas", "ACQUIRE stock ttl=60s");
    child_thaw(set->nodes[1]->child);
    ledger_verify(ledger, daemon);
    picketd_restart(daemon);
    acquire(picketd_connect(daemon), "stock");
}
END_TEST

START_TEST(resume_writes_off_replicas_that_are_gone)
{
    struct replica_set *set = replica_set_start(2, 0, NULL);
    struct picketd *daemon = picketd_start(set->nodes[0]->url, NULL);
    struct ledger *ledger = ledger_new(daemon, 100);

    test_redis_kill(set->nodes[1]);
    test_redis_kill(set->nodes[2]);
    expect(picketd_connect(daemon), "ERR UNAVAILABLE*picket resume", "ACQUIRE stock");
    expect(picketd_connect(daemon), "OK", "RESUME");
    ledger_verify(ledger, daemon);
}
END_TEST

/*
 * The one replica that has the grant is overwritten by the stale one, before or after that is
 * promoted. If before, both look as if they had continued the old history.
 */
START_TEST(a_stale_promotion_without_the_leader_costs_a_grace_period)
{
    struct replica_set *set = replica_set_start(1, 0, NULL);
    struct test_redis *primary = set->nodes[0], *current = set->nodes[1];
    struct proxy *lag = proxy_start(primary->port);
    struct test_redis *stale =
        test_redis_start(formatted("replicaof 127.0.0.1 %d", proxy_port(lag)));

    AWAIT(redis_has_replicas(primary, 2));

    struct picketd *daemon = picketd_start(primary->url, NULL);

    await_nodes_on_record(primary, (struct test_redis *[]){current, stale}, 2);
    AWAIT(redis_has_replicas(primary, 2));
    proxy_black_hole(lag, PROXY_BOTH);
    acquire(picketd_connect(daemon), "stock ttl=60s");
    picketd_kill(daemon);
    test_redis_kill(primary);

    if (_i == 0) {
        follow(current, stale);
        AWAIT(strcmp(test_redis_info(current, "master_link_status"), "up") == 0);
    }
    test_redis_call(stale, "REPLICAOF NO ONE");
    follow(current, stale);
    AWAIT(redis_has_replicas(stale, 1));

    struct picketd *successor = picketd_new(stale->url, NULL);
    picketd_launch(successor);
    await_reply(successor, "ERR UNAVAILABLE*reason=grace", "CHECK probe 1");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF(
        "replicas", swapped_roles_are_unavailable_never_busy_and_then_mended,
        a_list_of_urls_leads_to_the_only_primary, neither_half_of_a_list_of_two_urls_serves_alone,
        two_urls_of_three_serve_and_the_third_does_not,
        three_urls_for_one_redis_wait_for_no_replica, a_grant_through_a_stale_name_is_outwaited,
        a_name_that_moves_to_a_stale_replica_is_followed,
        a_leader_stops_when_its_name_leads_nowhere,
        no_grant_is_reported_or_left_while_a_majority_is_paused,
        resume_writes_off_replicas_that_are_gone);

    suite_add_loop(suite, a_stale_promotion_without_the_leader_costs_a_grace_period, 2);
    return suite;
}
