/* What a leader writes around a memory proof, at moments too brief to catch a real one in. */
#include "store/leader.h"
#include "support/suite.h"

static struct store_options options = {
    .address = "leader:1", .max_ttl = 10 * SECOND, .switchover_time = SECOND};
static struct redis_facts facts = {.primary = {"p:1", "run", "history"}};
static struct node node;
static struct pending pending;
static struct leader leader;
static struct head head;
static mono_time now = MINUTE;

/* A Redis that takes every call. */
static void take_call(void *context, const struct store_call *call)
{
    (void)context;
    for (size_t i = 0; i < call->write_count; i += 2) {
        if (text_equal(call->writes[i], TEXT(FIELD_POSITION)))
            ck_assert(position_read(call->writes[i + 1], &head.position));
        if (text_equal(call->writes[i], TEXT(FIELD_LEADER)))
            ck_assert(leader_record_read(call->writes[i + 1], &head.record));
    }
    head.intact = true;
}

static void claim(enum plan plan)
{
    struct evidence evidence = {&options, &head, &node, &facts, .clock = now};
    token last = head.position.last_token;

    leader_claim(&leader, plan, &evidence, last, last + 100, now);
    pending_clear(&pending);
    leader_begin_epoch(&leader, MINUTE, now, now);
}

static void release_all(void *locks)
{
    leader_free(&leader);
    pending_free(&pending);
    locks_free(locks);
}

static void serve_for(duration time)
{
    static const struct store_driver driver = {.call = take_call};
    static const struct token_list old_fields;
    struct locks *locks = locks_new(&(struct hash_key){0}, &(struct locks_events){0});

    node =
        (struct node){.options = &options,
                      .process = 11,
                      .state = {.daemon = 1, .limits = {options.max_ttl, options.switchover_time}}};
    pending.driver = &driver;
    leader_init(&leader, &node, &pending, locks, &old_fields);
    fixture_defer(release_all, locks);
    claim(PLAN_FIRST_START);
    leader_begin_serving(&leader, 0, now);
    now += time;
    leader_served(&leader, now, 0);
}

static void prove_memory(void)
{
    now += 2 * SECOND;
    claim(PLAN_PROVE_MEMORY);
    ck_assert(leader_prove_memory(&leader, &head.roster, now, now));
    leader_begin_serving(&leader, 0, now);
}

/* The table's leases are confirmed again, so a log without them must not pass for whole. */
START_TEST(a_repair_whose_first_commit_is_lost_still_marks_the_log)
{
    serve_for(SECOND);
    prove_memory();
    ck_assert(!head.position.log.incomplete);
    now += options.max_ttl;
    claim(PLAN_INHERIT_GRACE);
    ck_assert(head.position.log.incomplete);
}
END_TEST

/* The daemon that it displaces may have told a holder as much as its own, longer max_ttl. */
START_TEST(longer_limits_from_a_gap_stay_on_record_until_they_have_run)
{
    serve_for(10 * MINUTE);
    node.state.limits.max_ttl = MINUTE;
    prove_memory();
    leader_tend(&leader, &head, now + MINUTE);
    ck_assert_int_eq(leader_record(&leader)->limits.max_ttl, MINUTE);
    leader_tend(&leader, &head, now + 2 * MINUTE);
    ck_assert_int_eq(leader_record(&leader)->limits.max_ttl, options.max_ttl);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("leader", a_repair_whose_first_commit_is_lost_still_marks_the_log,
                    longer_limits_from_a_gap_stay_on_record_until_they_have_run);
}
