/* How long the pipeline lets replies wait, at moments too brief to catch a real leader in. */
#include "store/pipeline.h"

#include "locks/recovery.h"
#include "support/suite.h"

static void leave_unanswered(void *context, const struct store_call *call)
{
    (void)context, (void)call;
}

/* A leader sends such heartbeats while its state file is being written. */
START_TEST(a_reply_is_owed_even_behind_a_heartbeat_from_before_the_term)
{
    static const struct token_list old_fields;
    struct locks *locks = locks_new(&(struct hash_key){0}, &(struct locks_events){0});
    struct pending pending = {.driver = &(struct store_driver){.call = leave_unanswered}};
    struct pipeline pipeline = {0};
    struct commit_options options = {.heartbeat = HEARTBEAT_INTERVAL};

    pipeline_init(&pipeline, &pending, locks, &old_fields);
    pipeline_tick(&pipeline, &options, MINUTE);
    ck_assert_uint_eq(pending.count, 1);
    ck_assert_int_eq(pipeline.owed_since, FOREVER);

    options.carries_changes = true;
    changes_barrier(locks_changes(locks));
    pipeline_tick(&pipeline, &options, MINUTE + SECOND);
    ck_assert_uint_eq(pending.count, 1);
    ck_assert_int_eq(pipeline.owed_since, MINUTE + SECOND);

    pipeline_free(&pipeline);
    pending_free(&pending);
    locks_free(locks);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("pipeline", a_reply_is_owed_even_behind_a_heartbeat_from_before_the_term);
}
