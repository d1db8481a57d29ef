/* The proofs that Redis has lost nothing, and the quorum of nodes that they rest on. */
#include "store/proofs.h"
#include "support/suite.h"

static struct leader_record record;
static struct redis_facts facts;

static bool is_proven(void)
{
    return prove_nothing_lost(&record, &facts) != NULL;
}

static void record_three_nodes(void)
{
    facts = (struct redis_facts){
        .primary = {"p:1", "run-p", "old", "", 2, true},
        .replicas = {{"a:1", "run-a", "old", "", 0, true}, {"b:1", "run-b", "old", "", 0, true}},
        .replica_count = 2};
    record = (struct leader_record){.history = {"p:1", "run-p", "old", false}};
    quorum_adopt(&record.quorum, &facts, false, 0);
}

static void promote_a(void)
{
    record_three_nodes();
    facts = (struct redis_facts){.primary = {"a:1", "run-a", "new", "old", 0, true},
                                 .replicas = {{"b:1", "run-b", "new", "old", 0, true}},
                                 .replica_count = 1};
}

START_TEST(the_same_history_needs_the_same_process_and_replication_id)
{
    record_three_nodes();
    ck_assert(is_proven());
    facts.primary.replid[0] = 'x';
    ck_assert(!is_proven());
}
END_TEST

START_TEST(continuity_needs_a_majority_that_discarded_nothing)
{
    promote_a();
    ck_assert(is_proven());

    facts.replica_count = 0;
    ck_assert(!is_proven());

    promote_a();
    facts.replicas[0].previous_replid[0] = '\0';
    ck_assert(!is_proven());

    promote_a();
    facts.replicas[0].run_id[0] = 'x';
    ck_assert(!is_proven());

    promote_a();
    facts.primary.full_syncs++;
    ck_assert(!is_proven());
}
END_TEST

START_TEST(a_restart_is_trusted_only_after_synced_writes)
{
    record_three_nodes();
    record.quorum.count = 1;
    facts =
        (struct redis_facts){.primary = {"p:1", "restarted", "new", "", 0, true}, .synced = true};
    ck_assert(!is_proven());
    record.history.synced = true;
    ck_assert(is_proven());
    facts.synced = false;
    ck_assert(!is_proven());
}
END_TEST

START_TEST(a_replaced_node_is_dropped_as_soon_as_three_others_are_there)
{
    record_three_nodes();
    facts.replicas[0] = (struct redis_node){"c:1", "run-c", "old", .online = true};
    ck_assert(quorum_update(&record.quorum, &facts, 1));
    ck_assert_uint_eq(record.quorum.count, 4);
    ck_assert(quorum_update(&record.quorum, &facts, 2));
    ck_assert_uint_eq(record.quorum.count, 3);
    ck_assert_uint_eq(quorum_acks(&record.quorum, &facts), 1);
}
END_TEST

START_TEST(an_unknown_node_does_not_count_towards_the_majority)
{
    record_three_nodes();
    ck_assert_uint_eq(quorum_acks(&record.quorum, &facts), 1);
    facts.replicas[facts.replica_count++] = (struct redis_node){"c:1", .online = true};
    ck_assert_uint_eq(quorum_acks(&record.quorum, &facts), 2);
}
END_TEST

START_TEST(waiting_ends_only_after_a_majority_confirms_the_drop_to_two_nodes)
{
    promote_a();
    quorum_update(&record.quorum, &facts, VOTER_ABSENCE);
    ck_assert_uint_eq(record.quorum.count, 3);

    ck_assert(quorum_update(&record.quorum, &facts, VOTER_ABSENCE + 1));
    ck_assert_uint_eq(record.quorum.count, 2);
    ck_assert_uint_eq(quorum_acks(&record.quorum, &facts), 1);

    ck_assert(quorum_update(&record.quorum, &facts, VOTER_ABSENCE + 2));
    ck_assert_uint_eq(quorum_acks(&record.quorum, &facts), 0);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("proofs", the_same_history_needs_the_same_process_and_replication_id,
                    continuity_needs_a_majority_that_discarded_nothing,
                    a_restart_is_trusted_only_after_synced_writes,
                    a_replaced_node_is_dropped_as_soon_as_three_others_are_there,
                    an_unknown_node_does_not_count_towards_the_majority,
                    waiting_ends_only_after_a_majority_confirms_the_drop_to_two_nodes);
}
