/* A list of daemons that do not share one store is refused, and a list of those that do is not. */
#include "cases.h"
#include "support/ledger.h"
#include "support/total_loss.h"

static void assert_refused(struct adapter *library, const struct picketd *first,
                           const struct picketd *second)
{
    const char *answer = call(library, "invalid", "acquire b");

    assert_contains(answer, "different~stores");
    assert_contains(answer, first->address);
    assert_contains(answer, second->address);
}

START_TEST(daemons_of_different_stores_are_refused)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *first = picketd_start(redis->url, NULL);
    struct picketd *second = _i == 0 ? picketd_start(redis->url, "redis: {namespace: staging}")
                                     : picketd_start(test_redis_start(NULL)->url, NULL);
    struct adapter *library = adapter_start(NULL);

    /* On a loaded machine one of them may answer too late to be compared. Then try afresh. */
    for (int attempt = 0;; attempt++) {
        call(library, "ok", "open servers=%s,%s timeout_ms=20000", first->address, second->address);
        if (reply_matches(call(library, "*", "acquire a%d", attempt), "invalid"))
            break;
        ck_assert_int_lt(attempt, 3);
    }
    assert_refused(library, first, second);
    picketd_kill(first);
    assert_refused(library, first, second);
    ck_assert_int_eq(holder_count(picketd_connect(second), "b"), 0);
}
END_TEST

START_TEST(a_holder_does_not_fail_over_to_another_store)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *first = picketd_start(redis->url, NULL);
    struct picketd *second = picketd_new(formatted("%s/1", redis->url), NULL);
    struct adapter *library = adapter_at(formatted("%s,%s", first->address, second->address));

    take(library, "a", "a");
    picketd_restart(second);
    picketd_kill(first);
    assert_refused(library, first, second);

    /* Once the mistake is mended, the same client serves again. */
    picketd_kill(second);
    picketd_restart(first);
    second->redis_url = redis->url;
    second->state_dir = scratch_directory("fresh-state");
    picketd_configure(second, NULL);
    picketd_launch(second);
    AWAIT(reply_matches(call(library, "*", "acquire b"), "ok"));
    call(library, "ok", "release a");
}
END_TEST

START_TEST(a_new_store_after_a_total_loss_is_no_conflict)
{
    const char *yaml = "redis: {switchover_time: 1s}";
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = picketd_start_exposed(redis->url, yaml);
    struct picketd *standby = heir_start(redis->url, yaml);
    struct adapter *library = adapter_at(formatted("%s,%s", leader->address, standby->address));
    int64_t store_id = picketd_stat(leader, "store_id");

    take(library, "a", "a");
    child_freeze(standby->child);
    picketd_kill(leader);
    lose_everything(standby, redis, yaml);
    call(library, "ok", "renew a");
    ck_assert_int_ne(picketd_stat(standby, "store_id"), store_id);
    expect(picketd_connect(standby), "OK", "RESUME");
    take(library, "b", "b");
    call(library, "ok", "release a");
}
END_TEST

/* The proxy shows another store's id at the first look, as a standby that lags would. */
START_TEST(a_passing_difference_is_no_conflict)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct proxy *proxy = proxy_start(picketd_start(NULL, NULL)->port);
    struct adapter *library = adapter_at(formatted("%s,%s", daemon->address, proxy_address(proxy)));

    begin(library, "a acquire a");
    AWAIT(proxy_accepted(proxy) > 0);
    proxy_retarget(proxy, daemon->port);
    finish(library, "a", "ok");
}
END_TEST

START_TEST(a_silent_address_is_passed_over)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct proxy *silent = proxy_start(daemon->port);

    proxy_black_hole(silent, PROXY_BOTH);
    take(adapter_at(formatted("%s,%s", proxy_address(silent), daemon->address)), "a", "a");
}
END_TEST

void add_store_cases(Suite *suite)
{
    suite_add_loop(suite, daemons_of_different_stores_are_refused, 2);
    suite_add_loop(suite, a_holder_does_not_fail_over_to_another_store, 1);
    suite_add_loop(suite, a_new_store_after_a_total_loss_is_no_conflict, 1);
    suite_add_loop(suite, a_passing_difference_is_no_conflict, 1);
    suite_add_loop(suite, a_silent_address_is_passed_over, 1);
}
