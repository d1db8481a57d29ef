/*
 * The proofs rest on what run_id, master_replid, master_replid2 and sync_full do. Here the model's
 * nodes and real ones go through the same events, and must tell the same story.
 */
#include "nodes.h"
#include "support/support.h"

#define NODES 3
#define IDS_MAX 64

/* Pings would move the replication offset, and the default delay would slow every full sync. */
#define SETTINGS "repl-ping-replica-period 3600\nrepl-diskless-sync-delay 0\n"

static struct test_redis *servers[NODES];

/* Ids differ between the two, so each side numbers its own in order of appearance. */
struct story {
    const char *ids[IDS_MAX];
    size_t id_count;
};

static struct story modelled;
static struct story observed;

static size_t number_of(struct story *story, const char *id)
{
    if (id[strspn(id, "0")] == '\0')
        return 0;
    for (size_t i = 0; i < story->id_count; i++)
        if (strcmp(story->ids[i], id) == 0)
            return i + 1;
    story->ids[story->id_count++] = id;
    return story->id_count;
}

static const char *tell(struct story *story, const char *const facts[4])
{
    size_t run_id = number_of(story, facts[0]);
    size_t replid = number_of(story, facts[1]);
    size_t previous = number_of(story, facts[2]);

    return formatted("run_id=%zu replid=%zu replid2=%zu sync_full=%s", run_id, replid, previous,
                     facts[3]);
}

static void stop_running(void *unused)
{
    (void)unused;
    run_stop();
}

static void ignore_change(void)
{
}

static void await_replica(unsigned index, unsigned primary)
{
    struct test_redis *replica = servers[index];

    AWAIT(strcmp(test_redis_info(replica, "master_link_status"), "up") == 0 &&
          strcmp(formatted("%s", test_redis_info(replica, "master_replid")),
                 test_redis_info(servers[primary], "master_replid")) == 0 &&
          strcmp(formatted("%s", test_redis_info(replica, "slave_repl_offset")),
                 test_redis_info(servers[primary], "master_repl_offset")) == 0);
}

static void settle_and_compare(void)
{
    after(5 * SECOND, stop_running, NULL);
    run_timers();
    for (unsigned i = 0; i < node_count(); i++)
        if (node_at(i) != named_primary())
            await_replica(i, named_primary()->index);
    for (unsigned i = 0; i < node_count(); i++) {
        const struct node *node = node_at(i);
        const char *const model[] = {formatted("%u", node->run_id), formatted("%u", node->replid),
                                     formatted("%u", node->previous_replid),
                                     formatted("%" PRIu64, node->full_syncs)};
        const char *const names[] = {"run_id", "master_replid", "master_replid2", "sync_full"};
        const char *real[COUNT_OF(names)];

        for (size_t j = 0; j < COUNT_OF(names); j++)
            real[j] = formatted("%s", test_redis_info(servers[i], names[j]));
        ck_assert_str_eq(tell(&observed, real), tell(&modelled, model));
    }
}

static void follow(unsigned index, unsigned primary)
{
    test_redis_call(servers[index], "REPLICAOF 127.0.0.1 %d", servers[primary]->port);
}

static void write_to(unsigned index)
{
    struct node *node = node_at(index);

    test_redis_call(servers[index], "INCR counter");
    node_write(node, dataset_write(node->data, &(struct store_call){.increment = 1}));
}

static void start(unsigned nodes, enum persistence persistence)
{
    run_begin(1, TRACE_NOTHING, NULL);
    network_begin(MILLISECOND);
    nodes_begin(&(struct redis_setup){nodes, persistence, true, 10 * MILLISECOND, ignore_change});
    for (unsigned i = 0; i < nodes; i++) {
        servers[i] = test_redis_start(
            persistence == PERSIST_EVERY_WRITE ? SETTINGS TEST_REDIS_DURABLE : SETTINGS);
        if (i > 0)
            follow(i, 0);
    }
    settle_and_compare();
    write_to(0);
    settle_and_compare();
}

static void promote(unsigned index)
{
    node_promote(node_at(index));
    test_redis_call(servers[index], "REPLICAOF NO ONE");
}

static void restart_primary(void)
{
    node_stop(node_at(0), false);
    node_start(node_at(0));
    test_redis_restart(servers[0]);
}

START_TEST(nodes_that_are_not_ahead_continue_from_a_promoted_one)
{
    start(3, PERSIST_NOTHING);
    promote(1);
    follow(2, 1);
    await_replica(2, 1);
    follow(0, 1);
    settle_and_compare();
    ck_assert_uint_ne(node_at(2)->previous_replid, 0);
}
END_TEST

START_TEST(a_node_that_is_ahead_is_overwritten)
{
    start(2, PERSIST_NOTHING);
    promote(1);
    write_to(0);
    follow(0, 1);
    settle_and_compare();
    ck_assert_uint_eq(node_at(1)->full_syncs, 1);
}
END_TEST

START_TEST(a_restart_begins_a_new_history)
{
    const enum persistence kinds[] = {PERSIST_SNAPSHOTS, PERSIST_EVERY_WRITE};

    start(2, kinds[_i]);
    node_snapshot(node_at(0));
    if (kinds[_i] == PERSIST_SNAPSHOTS)
        test_redis_save(servers[0]);
    write_to(0);
    settle_and_compare();
    restart_primary();
    settle_and_compare();
}
END_TEST

START_TEST(a_flush_changes_no_id)
{
    start(2, PERSIST_NOTHING);
    test_redis_call(servers[0], "FLUSHALL");
    node_write(node_at(0), dataset_replace(node_at(0)->data, KEY_BOTH, &empty_dataset));
    settle_and_compare();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("replication contract", nodes_that_are_not_ahead_continue_from_a_promoted_one,
                 a_node_that_is_ahead_is_overwritten, a_flush_changes_no_id);

    suite_add_loop(suite, a_restart_begins_a_new_history, 2);
    return suite;
}
