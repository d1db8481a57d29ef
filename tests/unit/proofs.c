/* The proofs, the quorum of Redis nodes, and the stored forms that they rest on. */
#include "store/proofs.h"
#include "store/lease_record.h"
#include "store/store.h"
#include "support/suite.h"

static struct position position;
static struct leader_record record;
static struct roster roster;
static struct witness witness;
static struct redis_facts survey;
static bool waited;

static bool is_proven(void)
{
    return prove_redis(
               &(struct evidence){&position, &record, &roster, &witness, &survey, waited}) != NULL;
}

static void record_three_nodes(void)
{
    survey = (struct redis_facts){
        .primary = {"p:1", "run-p", "old", "", 2, true},
        .replicas = {{"a:1", "run-a", "old", "", 0, true}, {"b:1", "run-b", "old", "", 0, true}},
        .replica_count = 2};
    position = (struct position){.epoch = 100, .sequence = 7, .version = {100, 5}};
    record = (struct leader_record){.history = {"p:1", "run-p", "old", false}};
    witness = (struct witness){.testimony = {.daemon = 1, .seen = {100, 5}}};
    quorum_adopt(&record.quorum, &survey, false, 0);
}

static void promote_a(void)
{
    record_three_nodes();
    survey = (struct redis_facts){.primary = {"a:1", "run-a", "new", "old", 0, true},
                                  .replicas = {{"b:1", "run-b", "new", "old", 0, true}},
                                  .replica_count = 1};
}

START_TEST(the_same_history_proves_nothing_to_a_daemon_that_saw_more)
{
    record_three_nodes();
    ck_assert(is_proven());
    witness.testimony.seen.revision++;
    ck_assert(!is_proven());
}
END_TEST

START_TEST(continuity_needs_a_majority_that_discarded_nothing)
{
    promote_a();
    ck_assert(is_proven());

    survey.replica_count = 0;
    ck_assert(!is_proven());

    promote_a();
    survey.replicas[0].previous_replid[0] = '\0';
    ck_assert(!is_proven());

    promote_a();
    survey.replicas[0].run_id[0] = 'x';
    ck_assert(!is_proven());

    promote_a();
    survey.primary.full_syncs++;
    ck_assert(!is_proven());
}
END_TEST

START_TEST(a_restart_is_trusted_only_after_synced_writes_or_a_clean_stop)
{
    record_three_nodes();
    record.quorum.count = 1;
    survey =
        (struct redis_facts){.primary = {"p:1", "restarted", "new", "", 0, true}, .synced = true};
    ck_assert(!is_proven());
    record.history.synced = true;
    ck_assert(is_proven());
    survey.synced = false;
    ck_assert(!is_proven());

    witness.stopped_epoch = position.epoch;
    witness.stopped_sequence = position.sequence;
    ck_assert(!is_proven());
    waited = true;
    ck_assert(is_proven());
    roster_put(&roster, &(struct member){.testimony.daemon = 2});
    ck_assert(!is_proven());
}
END_TEST

START_TEST(memory_needs_a_fresh_answer_from_everyone)
{
    struct roster remembered = {0};
    struct member other = {.testimony = {.daemon = 2, .led = 50}, .answers = 100};

    ck_assert(prove_memory(&remembered, &roster, 1, 200, 1));
    roster_put(&remembered, &other);
    ck_assert(!prove_memory(&remembered, &roster, 1, 200, 1));
    roster_put(&roster, &other);
    ck_assert(!prove_memory(&remembered, &roster, 1, 200, 1));
    other.answers = 200;
    roster_put(&roster, &other);
    ck_assert(prove_memory(&remembered, &roster, 1, 200, 1));
    other.testimony.led = 150;
    roster_put(&roster, &other);
    ck_assert(!prove_memory(&remembered, &roster, 1, 200, 1));
}
END_TEST

START_TEST(a_newcomer_may_have_led_before_this_table_but_not_since)
{
    roster_put(&roster, &(struct member){.testimony = {.daemon = 2, .led = 50}, .answers = 200});
    ck_assert(prove_memory(&(struct roster){0}, &roster, 1, 200, 51));
    ck_assert(!prove_memory(&(struct roster){0}, &roster, 1, 200, 50));
}
END_TEST

START_TEST(a_replaced_node_is_dropped_as_soon_as_three_others_are_there)
{
    record_three_nodes();
    survey.replicas[0] = (struct redis_node){"c:1", "run-c", "old", "", 0, true};
    ck_assert(quorum_update(&record.quorum, &survey, 1));
    ck_assert_uint_eq(record.quorum.count, 4);
    ck_assert(quorum_update(&record.quorum, &survey, 2));
    ck_assert_uint_eq(record.quorum.count, 3);
    ck_assert_uint_eq(quorum_acks(&record.quorum, &survey), 1);
}
END_TEST

START_TEST(a_stranger_does_not_count_towards_the_majority)
{
    record_three_nodes();
    ck_assert_uint_eq(quorum_acks(&record.quorum, &survey), 1);
    survey.replicas[survey.replica_count++] = (struct redis_node){"c:1", .online = true};
    ck_assert_uint_eq(quorum_acks(&record.quorum, &survey), 2);
}
END_TEST

START_TEST(waiting_ends_only_after_a_majority_confirms_the_drop_to_two_nodes)
{
    promote_a();
    quorum_update(&record.quorum, &survey, VOTER_ABSENCE);
    ck_assert_uint_eq(record.quorum.count, 3);

    ck_assert(quorum_update(&record.quorum, &survey, VOTER_ABSENCE + 1));
    ck_assert_uint_eq(record.quorum.count, 2);
    ck_assert_uint_eq(quorum_acks(&record.quorum, &survey), 1);

    ck_assert(quorum_update(&record.quorum, &survey, VOTER_ABSENCE + 2));
    ck_assert_uint_eq(quorum_acks(&record.quorum, &survey), 0);
}
END_TEST

/* These texts are format 1. Every later release must read them. */
START_TEST(the_first_format_is_read_whole)
{
    struct stored_lease stored;

    ck_assert(lease_record_read(1798880000000033,
                                TEXT("ttl=1\tand=b c\tttl=30000\tend=95000\tsince=61000\t"
                                     "peer=[::1]:9\tuser=ops\towner=a \"b\"\tid=0123456789abcdef\t"
                                     "waited=4\trenewed=65000\tkeep_until=99000\thard_end=200000\t"
                                     "shared=1\trevoked=1"),
                                &stored));
    ck_assert(stored.name_count == 2 && text_equal(stored.names[0], TEXT("ttl=1")) &&
              text_equal(stored.names[1], TEXT("b c")));
    ck_assert(stored.view.ttl == 30 * SECOND && stored.view.promised == 95 * SECOND &&
              stored.view.keep_until == 99 * SECOND && stored.view.hard_end == 200 * SECOND);
    ck_assert(stored.view.kind == LOCK_SHARED && stored.view.revoked &&
              text_equal(stored.view.owner, TEXT("a \"b\"")));

    ck_assert(
        position_read(TEXT("epoch=9\tseq=3\tclock=60000\ttable=8\trev=2\ttoken=11"), &position));
    ck_assert(position.clock == MINUTE && position.version.revision == 2 &&
              position.last_token == 11);

    ck_assert(leader_record_read(TEXT("daemon=5\taddress=h:1\tincomplete=1\tnot_before=70000\t"
                                      "max_ttl=60000\tredis=p:1\trun_id=r\treplid=i\tmajority=1\n"
                                      "node=p:1\trun_id=r\tfull_syncs=2"),
                                 &record));
    ck_assert(record.incomplete && record.not_before == 70 * SECOND && record.quorum.enforced &&
              record.quorum.voters[0].full_syncs == 2);

    ck_assert(
        roster_read(TEXT("daemon=5\tled=8\ttable=8\tmax_ttl=1\tanswers=9\ndaemon=7"), &roster));
    ck_assert(roster.count == 2 && roster_find(&roster, 5)->answers == 9);

    const char *file = formatted("%-*s", WITNESS_SIZE, "picket-state 1\ndaemon=5\tled=8\trev=2\n");

    ck_assert_ptr_null(witness_read(text_of(file), &witness));
    ck_assert(witness.testimony.led == 8 && witness.testimony.seen.revision == 2);
}
END_TEST

START_TEST(a_lease_that_was_tampered_with_is_refused)
{
    struct stored_lease stored;

    ck_assert(lease_record_read(1, TEXT("a\tttl=1\tend=1\towner=b"), &stored));
    ck_assert(!lease_record_read(1, TEXT("a\tttl=1\tend=1\towner=b\nOK"), &stored));
    ck_assert(!lease_record_read(1, TEXT("a\tttl=1"), &stored));
    ck_assert(!lease_record_read(1, TEXT("a\tttl=1\tend=1\tlimit=2\tslot=2"), &stored));
}
END_TEST

START_TEST(a_newer_or_damaged_witness_is_refused)
{
    struct buffer out = {0};

    witness = (struct witness){{UINT64_MAX,
                                TOKEN_LIMIT - 1,
                                {TOKEN_LIMIT - 1, UINT64_MAX},
                                TOKEN_LIMIT - 1,
                                TTL_MAX,
                                VOTERS_MAX},
                               UINT64_MAX,
                               TOKEN_LIMIT - 1,
                               UINT64_MAX};
    witness_write(&out, &witness);
    ck_assert_uint_eq(buffer_size(&out), WITNESS_SIZE);
    ck_assert_ptr_null(witness_read(buffer_text(&out), &witness));
    ck_assert_uint_eq(witness.stopped_sequence, UINT64_MAX);

    assert_contains(witness_read((struct text){out.data, 60}, &witness), "damaged");
    assert_contains(witness_read(TEXT("picket-state 2\nanything"), &witness), "newer format");
    buffer_free(&out);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("proofs", the_same_history_proves_nothing_to_a_daemon_that_saw_more,
                    continuity_needs_a_majority_that_discarded_nothing,
                    a_restart_is_trusted_only_after_synced_writes_or_a_clean_stop,
                    memory_needs_a_fresh_answer_from_everyone,
                    a_newcomer_may_have_led_before_this_table_but_not_since,
                    a_replaced_node_is_dropped_as_soon_as_three_others_are_there,
                    a_stranger_does_not_count_towards_the_majority,
                    waiting_ends_only_after_a_majority_confirms_the_drop_to_two_nodes,
                    the_first_format_is_read_whole, a_lease_that_was_tampered_with_is_refused,
                    a_newer_or_damaged_witness_is_refused);
}
