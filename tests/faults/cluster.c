/* Redis Cluster. */
#include "support/ledger.h"
#include "support/replica_set.h"
#include "support/support.h"
#include "support/test_cluster.h"

START_TEST(one_node_is_enough_to_find_the_slot_and_to_survive_its_failover)
{
    struct test_cluster *cluster = test_cluster_start(2, NULL);
    struct picketd *daemon = picketd_start(cluster->nodes[1]->url, NULL);
    struct ledger *ledger = ledger_new(daemon, 1000);

    /* Now the only node that it was told of is the one that will die. */
    daemon->redis_url = cluster->nodes[0]->url;
    picketd_restart(daemon);
    ledger_start_load(ledger, daemon, NULL);
    test_redis_kill(cluster->nodes[0]);
    ledger_finish_load(ledger, daemon);
    ck_assert_int_eq(picketd_stat(daemon, "grace_periods"), 0);
}
END_TEST

START_TEST(the_leader_and_the_primary_freeze_together)
{
    struct test_cluster *cluster = test_cluster_start(2, NULL);
    struct picketd *leader = picketd_start(NULL, cluster->yaml);
    struct picketd *standby = standby_start(NULL, cluster->yaml);
    struct ledger *ledger = ledger_new(leader, 1000);

    await_nodes_on_record(cluster->nodes[0], cluster->nodes + TEST_CLUSTER_PRIMARIES, 2);
    child_freeze(cluster->nodes[0]->child);
    child_freeze(leader->child);
    ledger_verify(ledger, standby);
    ck_assert_int_eq(picketd_stat(standby, "grace_periods"), 0);

    child_thaw(cluster->nodes[0]->child);
    child_thaw(leader->child);
    await_standby(leader);
    ledger_verify(ledger, standby);
}
END_TEST

START_TEST(a_slot_moves_under_load_and_is_served_on_the_way)
{
    struct test_cluster *cluster = test_cluster_start(0, test_redis_acl());
    const char *yaml = formatted("%s%s", cluster->yaml, test_redis_acl_yaml());
    struct picketd *daemon = picketd_start(NULL, yaml);
    struct picketd *standby = standby_start(NULL, yaml);
    struct ledger *ledger = ledger_new(daemon, 3000);
    struct slot_move move = {"default", cluster->nodes[0], cluster->nodes[1]};

    ledger_start_load(ledger, daemon, NULL);
    slot_move_begin(&move);
    ledger_await_progress(ledger);
    slot_move_keys(&move);
    ledger_finish_load(ledger, daemon);

    /* Loading works through ASKING too. */
    picketd_stop(daemon);
    ledger_start_load(ledger, standby, NULL);
    slot_move_finish(&move);
    ledger_await_progress(ledger);

    /* With one key on each side, neither node can run the script. */
    move = (struct slot_move){"default", cluster->nodes[1], cluster->nodes[2]};
    slot_move_begin(&move);
    slot_move_key(&move, "token");
    child_await(standby->child, "half moved");
    slot_move_key(&move, "state");
    ledger_await_progress(ledger);
    slot_move_finish(&move);
    ledger_finish_load(ledger, standby);
    ck_assert_int_eq(picketd_stat(standby, "grace_periods"), 0);
    for (size_t i = 0; i < cluster->node_count; i++)
        ck_assert_str_eq(test_redis_text(cluster->nodes[i], "ACL LOG"), "");
}
END_TEST

START_TEST(a_namespace_leaves_its_replicas_and_its_neighbour_behind)
{
    struct test_cluster *cluster = test_cluster_start(2, NULL);
    struct picketd *orders = picketd_start(NULL, formatted("%s  namespace: orders", cluster->yaml));
    struct picketd *stock = picketd_start(NULL, formatted("%s  namespace: stock", cluster->yaml));
    struct ledger *moved = ledger_new(orders, 100);
    struct ledger *stayed = ledger_new(stock, 100);

    ledger_start_load(moved, orders, NULL);
    slot_move(&(struct slot_move){"orders", cluster->nodes[0], cluster->nodes[1]});
    ledger_finish_load(moved, orders);
    ledger_verify(stayed, stock);
    ck_assert_ptr_eq(test_cluster_owner(cluster, "orders"), cluster->nodes[1]);
    ck_assert_ptr_eq(test_cluster_owner(cluster, "stock"), cluster->nodes[0]);
}
END_TEST

/* It has forgotten the others, so it never hears that it was replaced, as behind a partition. */
START_TEST(a_primary_that_was_replaced_unawares_is_left)
{
    struct test_cluster *cluster = test_cluster_start(1, "cluster-require-full-coverage no");
    struct test_redis *old = cluster->nodes[0], *heir = cluster->nodes[TEST_CLUSTER_PRIMARIES];
    struct picketd *daemon = picketd_start(old->url, NULL);
    struct ledger *ledger = ledger_new(daemon, 100);

    test_redis_call(old, "CLUSTER FORGET %s", test_redis_text(heir, "CLUSTER MYID"));
    for (size_t i = 1; i < TEST_CLUSTER_PRIMARIES; i++)
        test_redis_call(cluster->nodes[i], "CLUSTER FORGET %s",
                        test_redis_text(old, "CLUSTER MYID"));
    test_redis_call(heir, "CLUSTER FAILOVER TAKEOVER");
    child_await(daemon->child, "repairing Redis");
    ledger_verify(ledger, daemon);

    token granted = acquire(picketd_connect(daemon), "stock");
    ck_assert_int_eq(test_redis_number(heir, "GET picket:{default}:token"), (int64_t)granted);
    ck_assert_str_eq(test_redis_info(old, "role"), "master");
}
END_TEST

START_TEST(a_stranger_at_the_address_of_a_former_node_is_not_used)
{
    struct test_cluster *cluster = test_cluster_start(0, NULL);
    struct picketd *daemon = picketd_start(cluster->nodes[0]->url, NULL);
    struct test_redis *stranger = cluster->nodes[2];

    for (size_t i = 0; i < cluster->node_count; i++)
        test_redis_kill(cluster->nodes[i]);
    test_redis_configure(stranger, NULL);
    test_redis_launch(stranger);
    expect(picketd_connect(daemon), "ERR UNAVAILABLE", "ACQUIRE stock");
    AWAIT(strcmp(test_redis_info(stranger, "cmdstat_get"), "") != 0);
    ck_assert_int_eq(test_redis_number(stranger, "DBSIZE"), 0);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("cluster", one_node_is_enough_to_find_the_slot_and_to_survive_its_failover,
                    the_leader_and_the_primary_freeze_together,
                    a_slot_moves_under_load_and_is_served_on_the_way,
                    a_namespace_leaves_its_replicas_and_its_neighbour_behind,
                    a_primary_that_was_replaced_unawares_is_left,
                    a_stranger_at_the_address_of_a_former_node_is_not_used);
}
