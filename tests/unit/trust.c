/* The decision to trust, one clause at a time, and the leader's bookkeeping of its heirs. */
#include "store/trust.h"
#include "store/heirs.h"
#include "store/tokens.h"
#include "support/suite.h"

#define SELF 1
#define LEADER 2
#define OTHER 3
#define TERM 100

static struct store_options options;
static struct head head;
static struct node node;
static struct redis_facts facts;
static struct evidence evidence;

/* An heir with the whole table, whose leader has been silent for a takeover time. */
static void begin_as_heir(void)
{
    options = (struct store_options){0};
    facts = (struct redis_facts){.primary = {"p:1", "run", "history"}};
    node = (struct node){.state = {.daemon = SELF, .term = TERM, .seen = {TERM, 5}}, .process = 11};
    head = (struct head){
        .intact = true,
        .position = {.version = {TERM, 5}, .term = TERM},
        .record = {.daemon = LEADER, .history = {"p:1", "run", "history"}, .heirs = {{SELF}, 1}},
        .asked_at = TAKEOVER_TIME};
    evidence = (struct evidence){
        &options, &head, &node, &facts, TABLE_WHOLE, .clock = MINUTE, .shorthanded_ago = FOREVER};
}

#define expect_plan(plan) ck_assert_int_eq(trust_plan(&evidence), plan)

START_TEST(only_an_heir_the_named_daemon_or_a_resignation_spares_the_wait)
{
    begin_as_heir();
    expect_plan(PLAN_SERVE);
    head.record.heirs.count = 0;
    expect_plan(PLAN_GRACE_WITH_TABLE);
    head.record.resigned = true;
    expect_plan(PLAN_SERVE);
    head.record = (struct leader_record){.daemon = SELF, .history = head.record.history};
    expect_plan(PLAN_SERVE);
}
END_TEST

START_TEST(heirs_get_a_head_start)
{
    begin_as_heir();
    head.record.heirs.daemons[0] = OTHER;
    expect_plan(PLAN_WAIT);
    head.asked_at = 2 * TAKEOVER_TIME;
    expect_plan(PLAN_GRACE_WITH_TABLE);
}
END_TEST

START_TEST(any_sign_of_a_loss_costs_an_heir_its_proof)
{
    begin_as_heir();
    node.state.seen.revision++;
    expect_plan(PLAN_GRACE);

    begin_as_heir();
    node.state.term++;
    expect_plan(PLAN_GRACE);

    begin_as_heir();
    facts.primary.run_id[0] = 'x';
    expect_plan(PLAN_GRACE);

    begin_as_heir();
    evidence.table = TABLE_STALE;
    expect_plan(PLAN_GRACE);
    evidence.table = TABLE_LOADING;
    expect_plan(PLAN_WAIT);
}
END_TEST

START_TEST(an_older_log_is_trusted_again_only_once_a_leader_has_added_to_it)
{
    begin_as_heir();
    node.options = &options;
    node.state.newest_log = head.position.log.id + 1;
    head.has_moved = true;
    for (; head.position.sequence < 3; head.position.sequence++)
        node_learn_head(&node, &head);
    expect_plan(PLAN_GRACE);
    head.position.log.next++;
    node_learn_head(&node, &head);
    expect_plan(PLAN_SERVE);
}
END_TEST

START_TEST(a_grace_period_is_inherited_until_it_ends_or_is_waived)
{
    begin_as_heir();
    head.record.grace = (struct grace){.on = true, .ends = MINUTE + 1};
    expect_plan(PLAN_INHERIT_GRACE);
    evidence.has_memory = true;
    expect_plan(PLAN_PROVE_MEMORY);
    evidence.waived = true;
    expect_plan(PLAN_END_GRACE);

    begin_as_heir();
    head.record.grace = (struct grace){.on = true, .ends = MINUTE};
    expect_plan(PLAN_END_GRACE);
    facts.primary.run_id[0] = 'x';
    evidence.waived = true;
    expect_plan(PLAN_GRACE);
}
END_TEST

START_TEST(a_debt_is_paid_only_by_a_later_grace_period)
{
    begin_as_heir();
    roster_put(&head.roster, &(struct member){.daemon = OTHER, .owes = 50});
    head.record.grace_epoch = 49;
    expect_plan(PLAN_GRACE);
    head.record.grace_epoch = 50;
    expect_plan(PLAN_SERVE);
}
END_TEST

START_TEST(no_trace_counts_as_new_only_on_one_host)
{
    begin_as_heir();
    head.intact = false;
    node.state = (struct node_state){.daemon = SELF};
    expect_plan(PLAN_GRACE);
    options.local = true;
    expect_plan(PLAN_FIRST_START);
    facts.remote = true;
    expect_plan(PLAN_GRACE);
    facts.remote = false;

    /* Another daemon, which may have clients on other hosts, has begun to wait. */
    head.intact = true;
    head.record.grace.on = true;
    node.state.seen = head.position.version;
    expect_plan(PLAN_INHERIT_GRACE);
    head.record.daemon = SELF;
    expect_plan(PLAN_INHERIT_GRACE);
    head.intact = false;
    expect_plan(PLAN_GRACE);
    node.state = (struct node_state){.daemon = SELF, .term = SOME_TERM};
    expect_plan(PLAN_GRACE);
}
END_TEST

START_TEST(a_private_redis_is_trusted_only_by_the_daemon_that_wrote_it)
{
    begin_as_heir();
    options.private_redis = true;
    head.record.resigned = true;
    expect_plan(PLAN_GRACE);
    head.record.daemon = SELF;
    expect_plan(PLAN_SERVE);
}
END_TEST

START_TEST(memory_needs_a_fresh_answer_from_every_heir)
{
    struct heir_list remembered = {0};
    struct roster roster = {0};
    struct member heir = {.daemon = OTHER, .term = TERM, .answers = 150};

    ck_assert(trust_heirs(&remembered, &roster, 200, TERM));
    remembered = (struct heir_list){{OTHER}, 1};
    ck_assert(!trust_heirs(&remembered, &roster, 200, TERM));
    roster_put(&roster, &heir);
    ck_assert(!trust_heirs(&remembered, &roster, 200, TERM));
    roster.members[0].answers = 200;
    ck_assert(trust_heirs(&remembered, &roster, 200, TERM));
    roster.members[0].term = 150;
    ck_assert(!trust_heirs(&remembered, &roster, 200, TERM));
}
END_TEST

START_TEST(an_heir_is_remembered_before_its_listing_and_until_after_its_removal)
{
    struct heirs heirs = {0};
    struct leader_record record = {.daemon = SELF, .limits = {MINUTE, SECOND}};
    struct roster roster = {{{.daemon = OTHER, .seen = {TERM, 0}, .limits = {SECOND, SECOND}}}, 1};
    mono_time now = 0;

    ck_assert_uint_eq(heirs_review(&heirs, &record, &roster, TERM, true, now).count, 0);
    roster.members[0].limits.max_ttl = MINUTE;
    record.heirs = heirs_review(&heirs, &record, &roster, TERM, true, now);
    ck_assert(heir_list_has(&record.heirs, OTHER) && heir_list_has(&heirs.remembered, OTHER));

    /* The leader's own stall is not the heir's silence, and a pending proof forgets nobody. */
    ck_assert_uint_eq(heirs_review(&heirs, &record, &roster, TERM, true, now += HOUR).count, 1);
    for (int i = 0; i < 20; i++)
        record.heirs = heirs_review(&heirs, &record, &roster, TERM, false, now += SECOND / 5);
    ck_assert_uint_eq(record.heirs.count, 1);

    record.heirs = heirs_review(&heirs, &record, &roster, TERM, true, now);
    ck_assert_uint_eq(record.heirs.count, 0);
    ck_assert(heir_list_has(&heirs.remembered, OTHER) && !heirs_prune(&heirs, &roster));
    heirs_review(&heirs, &record, &roster, TERM, true, now);
    ck_assert(heirs.remembered.count == 0 && heirs_prune(&heirs, &roster) && roster.count == 0);
}
END_TEST

START_TEST(tokens_follow_the_wall_clock_forwards_only_and_never_outrun_time)
{
    struct tokens tokens;

    tokens_init(&tokens);
    ck_assert_uint_eq(tokens_begin_epoch(&tokens, 7, 1000, 0), 1001);
    ck_assert_uint_eq(tokens_next(&tokens, 5000, 10), 5000);
    ck_assert_uint_eq(tokens_next(&tokens, 20, 10), 5001);
    ck_assert_uint_eq(tokens_next(&tokens, (wall_time)TOKEN_LIMIT - 5, 10), 5002);

    /* The clock reaches it at 12, and a burst of 1,024 may run ahead. */
    ck_assert_int_eq(tokens_paced_until(&tokens), 12 - 1024);

    tokens_learn(&tokens, 5002, 12);
    ck_assert(!tokens_accept(&tokens, 5103, 20, 112));
    ck_assert(tokens_accept(&tokens, 5102, 20, 112));
    ck_assert_uint_eq(tokens_next(&tokens, 20, 112), 5103);

    /* Once the wall clock has caught up, an old lead no longer pushes epochs ahead of it. */
    tokens_learn_fresh(&tokens, tokens_next(&tokens, 6000, 9000), 9000);
    ck_assert_uint_eq(tokens_begin_epoch(&tokens, 0, 6100, 9100), 6101);
    ck_assert_uint_eq(tokens_begin_epoch(&tokens, 0, (wall_time)TOKEN_LIMIT - 5, 9200), 0);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("trust", only_an_heir_the_named_daemon_or_a_resignation_spares_the_wait,
                    heirs_get_a_head_start, any_sign_of_a_loss_costs_an_heir_its_proof,
                    an_older_log_is_trusted_again_only_once_a_leader_has_added_to_it,
                    a_grace_period_is_inherited_until_it_ends_or_is_waived,
                    a_debt_is_paid_only_by_a_later_grace_period,
                    no_trace_counts_as_new_only_on_one_host,
                    a_private_redis_is_trusted_only_by_the_daemon_that_wrote_it,
                    memory_needs_a_fresh_answer_from_every_heir,
                    an_heir_is_remembered_before_its_listing_and_until_after_its_removal,
                    tokens_follow_the_wall_clock_forwards_only_and_never_outrun_time);
}
