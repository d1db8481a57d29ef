/* A list of daemons that do not share one store is refused, and a list of those that do is not. */
#include "library.h"
#include "support/ledger.h"
#include "support/total_loss.h"

enum mistake {
    OTHER_DATABASE,
    OTHER_NAMESPACE,
    OTHER_REDIS,
    MISTAKE_COUNT,
};

static struct picketd *start_by_mistake(const struct test_redis *redis, enum mistake mistake)
{
    if (mistake == OTHER_DATABASE)
        return picketd_start(formatted("%s/1", redis->url), NULL);
    if (mistake == OTHER_NAMESPACE)
        return picketd_start(redis->url, "redis: {namespace: staging}");
    return picketd_start(test_redis_start(NULL)->url, NULL);
}

static void assert_both_named(const struct picket_failure *failure, const struct picketd *first,
                              const struct picketd *second)
{
    assert_contains(failure->message, "different stores");
    assert_contains(failure->message, first->address);
    assert_contains(failure->message, second->address);
}

START_TEST(daemons_of_different_stores_are_refused)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *first = picketd_start(redis->url, NULL);
    struct picketd *second = start_by_mistake(redis, (enum mistake)_i);
    struct picket *client = open_at(formatted("%s,%s", first->address, second->address));

    assert_both_named(refused(client, "a", NULL, PICKET_INVALID), first, second);
    picketd_kill(first);
    assert_both_named(refused(client, "a", NULL, PICKET_INVALID), first, second);
    ck_assert_int_eq(picketd_stat(second, "acquires"), 0);
}
END_TEST

START_TEST(a_holder_does_not_fail_over_to_another_store)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *first = picketd_start(redis->url, NULL);
    struct picketd *second = picketd_new(formatted("%s/1", redis->url), NULL);
    struct picket *client = open_at(formatted("%s,%s", first->address, second->address));
    struct picket_lock *lock = take(client, "a", NULL);

    picketd_restart(second);
    picketd_kill(first);
    assert_both_named(refused(client, "b", NULL, PICKET_INVALID), first, second);
    assert_result(picket_renew(lock, 0, 300), PICKET_UNAVAILABLE);
    picketd_restart(first);
    assert_ok(picket_renew(lock, 0, 0));

    /* Once the mistake is mended, the same client serves again. */
    picketd_kill(second);
    second->redis_url = redis->url;
    second->state_dir = scratch_directory("fresh-state");
    picketd_configure(second, NULL);
    picketd_launch(second);
    AWAIT(picket_acquire(client, "b", NULL, &lock) == PICKET_OK);
}
END_TEST

START_TEST(a_new_store_after_a_total_loss_is_no_conflict)
{
    const char *yaml = "redis: {switchover_time: 1s}";
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = picketd_start_exposed(redis->url, yaml);
    struct picketd *standby = heir_start(redis->url, yaml);
    struct picket *client = open_at(formatted("%s,%s", leader->address, standby->address));
    struct picket_lock *lock = take(client, "a", NULL);
    int64_t store_id = picketd_stat(leader, "store_id");

    child_freeze(standby->child);
    picketd_kill(leader);
    lose_everything(standby, redis, yaml);
    assert_ok(picket_renew(lock, 0, 0));
    ck_assert_int_ne(picketd_stat(standby, "store_id"), store_id);
    assert_ok(picket_resume(client, 0));
    take(client, "b", NULL);
    assert_ok(picket_release(lock, 0));
}
END_TEST

/* The proxy shows another store's id at the first look, as a standby that lags would. */
START_TEST(a_passing_difference_is_no_conflict)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct proxy *proxy = proxy_start(picketd_start(NULL, NULL)->port);
    struct picket *client = open_at(formatted("%s,%s", daemon->address, proxy_address(proxy)));
    struct attempt *attempt = attempt_start(client, "a", OPTIONS(.ttl_ms = 10000));

    AWAIT(proxy_accepted(proxy) > 0);
    proxy_retarget(proxy, daemon->port);
    ck_assert_int_eq(attempt_finish(attempt), PICKET_OK);
}
END_TEST

START_TEST(a_silent_address_does_not_fail_a_short_call)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct proxy *silent = proxy_start(daemon->port);

    proxy_black_hole(silent, PROXY_BOTH);
    take(open_at(formatted("%s,%s", daemon->address, proxy_address(silent))), "a",
         OPTIONS(.timeout_ms = 900));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("stores", a_holder_does_not_fail_over_to_another_store,
                 a_new_store_after_a_total_loss_is_no_conflict, a_passing_difference_is_no_conflict,
                 a_silent_address_does_not_fail_a_short_call);

    suite_add_loop(suite, daemons_of_different_stores_are_refused, MISTAKE_COUNT);
    return suite;
}
