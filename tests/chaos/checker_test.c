/* The checker passes histories that are merely uncertain, and catches each kind of bad one. */
#include "checker.h"
#include "support/support.h"

#define POOL (1U << SEMAPHORE_NAME)

static struct history *history;

static void start(void)
{
    history = history_map(scratch_path("history"), 1000);
}

/* A lease that was granted at once, with times in milliseconds. */
static struct operation *grant(unsigned names, token fence, int64_t from_ms, int64_t until_ms)
{
    struct operation *operation = history_add(history);

    *operation = (struct operation){
        .names = names,
        .asked_at = (from_ms - 1) * MILLISECOND,
        .answered_at = from_ms * MILLISECOND,
        .token = fence,
        .verdict = VERDICT_GRANTED,
        .safe_until = until_ms * MILLISECOND,
    };
    return operation;
}

static void assert_clean(void)
{
    ck_assert_uint_eq(history_check(history, stderr).violation_count, 0);
}

static void assert_only(enum violation kind)
{
    struct findings findings = history_check(history, NULL);

    ck_assert_uint_eq(findings.violations[kind], 1);
    ck_assert_uint_eq(findings.violation_count, 1);
}

START_TEST(tokens_must_differ)
{
    start();
    grant(1, 33, 100, 200);
    grant(2, 33, 100, 200);
    assert_only(VIOLATION_TOKEN_ORDER);
}
END_TEST

START_TEST(tokens_must_rise_unless_requests_overlap)
{
    start();
    grant(1, 34, 100, 200);

    struct operation *later = grant(2, 33, 300, 400);

    assert_only(VIOLATION_TOKEN_ORDER);
    later->asked_at = 50 * MILLISECOND;
    assert_clean();
    later->token = TOKEN_LIMIT;
    assert_only(VIOLATION_TOKEN_ORDER);
}
END_TEST

START_TEST(holders_must_not_overlap_unless_a_release_may_have_landed)
{
    start();

    struct operation *first = grant(1 | 2, 1, 100, 1000);

    grant(2 | 4, 2, 500, 1500);
    assert_only(VIOLATION_OVERLAP);
    first->releasing_at = 501 * MILLISECOND;
    assert_only(VIOLATION_OVERLAP);
    first->releasing_at = 499 * MILLISECOND;
    assert_clean();
}
END_TEST

START_TEST(an_unanswered_acquire_excludes_nobody)
{
    start();
    grant(1, 1, 100, 1000)->verdict = VERDICT_UNKNOWN;
    grant(1, 2, 500, 1500);
    assert_clean();
    grant(1, 0, 600, 0)->verdict = VERDICT_ERROR;
    assert_only(VIOLATION_ERROR);
}
END_TEST

START_TEST(a_writer_must_outwait_every_reader)
{
    start();
    grant(1, 1, 100, 1000)->shared = true;
    grant(1, 2, 200, 300)->shared = true;
    assert_clean();
    grant(1, 3, 500, 600);
    assert_only(VIOLATION_OVERLAP);
}
END_TEST

START_TEST(each_slot_has_one_holder)
{
    start();
    grant(POOL, 1, 100, 1000);

    struct operation *second = grant(POOL, 2, 200, 1000);

    assert_only(VIOLATION_OVERLAP);
    second->slot = 1;
    assert_clean();
    second->slot = SLOT_COUNT;
    assert_only(VIOLATION_OVERLAP);
}
END_TEST

START_TEST(a_lease_must_last_to_its_deadline)
{
    start();

    struct operation *lease = grant(1, 1, 100, 1000);

    lease->lost_at = 999 * MILLISECOND;
    assert_only(VIOLATION_EARLY_END);
    lease->lost_at = 1000 * MILLISECOND;
    assert_clean();
    lease->fenced_at = 999 * MILLISECOND;
    assert_only(VIOLATION_EARLY_END);
}
END_TEST

START_TEST(a_released_lease_must_stay_dead)
{
    start();

    struct operation *lease = grant(0, 1, 100, 1000);

    lease->releasing_at = 200 * MILLISECOND;
    lease->alive_at = 300 * MILLISECOND;
    assert_clean();
    lease->released_at = 210 * MILLISECOND;
    assert_only(VIOLATION_LATE_END);
}
END_TEST

START_TEST(only_an_outage_excuses_a_late_expiry)
{
    start();

    struct operation *lease = grant(0, 1, 100, 1100);

    lease->fixed_ttl = SECOND;
    lease->alive_at = 3 * SECOND;
    assert_clean();
    for (int64_t ms = 200; ms < 3500; ms += 100)
        grant(0, (token)ms, ms, ms + 1);
    assert_only(VIOLATION_LATE_END);
}
END_TEST

START_TEST(the_store_stops_a_late_writer_but_not_a_twin)
{
    start();

    struct operation *first = grant(1, 33, 100, 200), *second = grant(1, 34, 300, 400);
    uint32_t value;

    ck_assert(fenced_read(history, 0, first, &value) && fenced_read(history, 0, second, &value));
    ck_assert(!fenced_write(history, 0, first, value + 1));
    ck_assert(fenced_write(history, 0, second, value + 1));
    assert_only(VIOLATION_LOST_WRITE);
    second->writes_tried = 1;
    assert_clean();
    second->writes_accepted = 1;
    assert_clean();

    first->token = second->token;
    ck_assert(fenced_write(history, 0, first, value + 1));
    first->writes_tried = first->writes_accepted = 1;
    ck_assert_uint_eq(history_check(history, NULL).violations[VIOLATION_LOST_WRITE], 1);
}
END_TEST

START_TEST(a_job_survives_a_total_loss_only_by_a_later_renewal)
{
    start();
    history->total_losses[history->total_loss_count++] = SECOND;

    struct operation *job = grant(1, 1, 100, 5900);

    job->job_ttl = 5 * SECOND;
    job->releasing_at = 2 * SECOND;
    ck_assert_uint_eq(history_check(history, NULL).jobs_in_total_losses, 0);
    job->releasing_at = 7 * SECOND;
    ck_assert_uint_eq(history_check(history, NULL).jobs_in_total_losses, 1);
    ck_assert_uint_eq(history_check(history, NULL).jobs_that_survived, 0);
    job->safe_until = 8 * SECOND;
    ck_assert_uint_eq(history_check(history, NULL).jobs_that_survived, 1);

    /* The loss excuses nothing. */
    grant(1, 2, 3000, 4000);
    assert_only(VIOLATION_OVERLAP);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("checker", tokens_must_differ, tokens_must_rise_unless_requests_overlap,
                    holders_must_not_overlap_unless_a_release_may_have_landed,
                    an_unanswered_acquire_excludes_nobody, a_writer_must_outwait_every_reader,
                    each_slot_has_one_holder, a_lease_must_last_to_its_deadline,
                    a_released_lease_must_stay_dead, only_an_outage_excuses_a_late_expiry,
                    a_job_survives_a_total_loss_only_by_a_later_renewal,
                    the_store_stops_a_late_writer_but_not_a_twin);
}
