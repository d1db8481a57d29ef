/* Lost replies, late grants, silent servers and changes of leader. */
#include "library.h"

struct scene {
    struct picketd *daemon;
    struct wire *wire;
    struct proxy *proxy;
    struct picket *client; /* connected through the proxy */
};

static struct scene scene_start(void)
{
    struct scene scene = {.daemon = picketd_start(NULL, NULL)};

    scene.wire = picketd_connect(scene.daemon);
    scene.proxy = proxy_start(scene.daemon->port);
    scene.client = open_at(proxy_address(scene.proxy));
    assert_ok(picket_release(take(scene.client, "warm-up", NULL), 0));
    return scene;
}

static token holder_token(struct wire *wire, const char *name)
{
    json_t *holders = json_object_get(ask_json(wire, "STATUS %s", name), "holders");

    return (token)json_integer_value(json_object_get(json_array_get(holders, 0), "token"));
}

START_TEST(a_lost_grant_is_found_again)
{
    struct scene scene = scene_start();
    struct attempt *attempt;
    token granted;

    proxy_black_hole(scene.proxy, PROXY_REPLIES);
    attempt = attempt_start(scene.client, "a", OPTIONS(.ttl_ms = 60000));
    AWAIT((granted = holder_token(scene.wire, "a")) != 0);
    proxy_disconnect(scene.proxy);
    proxy_heal(scene.proxy);
    ck_assert_int_eq(attempt_finish(attempt), PICKET_OK);
    ck_assert_uint_eq(picket_lock_token(attempt->lock), granted);
}
END_TEST

/* The grant comes late on the same connection, or is lost with it. */
START_TEST(a_grant_after_the_timeout_is_released)
{
    struct scene scene = scene_start();
    struct picket_lock *next;

    proxy_black_hole(scene.proxy, PROXY_REPLIES);
    refused(scene.client, "a", OPTIONS(.ttl_ms = 60000, .timeout_ms = 50), PICKET_UNAVAILABLE);
    AWAIT(holder_count(scene.wire, "a") == 1);
    if (_i == 1)
        proxy_disconnect(scene.proxy);
    proxy_heal(scene.proxy);
    next = take(scene.client, "b", NULL);
    ck_assert_uint_eq(picket_lock_token(next), holder_token(scene.wire, "b"));
    AWAIT(history_has(scene.wire, "a", "released"));
}
END_TEST

START_TEST(a_grant_that_crosses_a_cancellation_is_released)
{
    struct scene scene = scene_start();
    struct picket_canceller *canceller = picket_canceller_new(scene.client);
    token first = acquire(scene.wire, "a");
    struct attempt *attempt =
        attempt_start(scene.client, "a",
                      OPTIONS(.ttl_ms = 60000, .wait_ms = PICKET_FOREVER, .canceller = canceller));

    await_waiters(scene.wire, "a", 1);
    proxy_black_hole(scene.proxy, PROXY_REPLIES);
    expect(scene.wire, "OK", "RELEASE a %" PRIu64, first);
    picket_cancel(canceller);
    ck_assert_int_eq(attempt_finish(attempt), PICKET_CANCELLED);
    proxy_heal(scene.proxy);
    acquire(scene.wire, "a wait=20s");
    picket_canceller_free(canceller);
}
END_TEST

START_TEST(a_failed_release_stops_the_renewals)
{
    struct scene scene = scene_start();
    struct picket_lock *lock = take(scene.client, "a", OPTIONS(.ttl_ms = 1200));

    proxy_cut(scene.proxy);
    assert_result(picket_release(lock, 50), PICKET_UNAVAILABLE);
    acquire(scene.wire, "a wait=20s");
}
END_TEST

START_TEST(a_failed_release_is_finished_in_the_background)
{
    struct scene scene = scene_start();
    struct picket_lock *lock = take(scene.client, "a", OPTIONS(.ttl_ms = 60000));

    proxy_cut(scene.proxy);
    assert_result(picket_release(lock, 50), PICKET_UNAVAILABLE);
    proxy_heal(scene.proxy);
    acquire(scene.wire, "a wait=20s");
}
END_TEST

static void *lose_reply_once_free(void *argument)
{
    struct scene *scene = argument;

    AWAIT(history_has(scene->wire, "a", "released"));
    proxy_disconnect(scene->proxy);
    proxy_heal(scene->proxy);
    return NULL;
}

START_TEST(a_release_whose_reply_is_lost_succeeds)
{
    struct scene scene = scene_start();
    struct picket_lock *lock = take(scene.client, "a", NULL);
    pthread_t thread;

    proxy_black_hole(scene.proxy, PROXY_REPLIES);
    ck_assert_int_eq(pthread_create(&thread, NULL, lose_reply_once_free, &scene), 0);
    assert_ok(picket_release(lock, 0));
    pthread_join(thread, NULL);
}
END_TEST

START_TEST(a_revocation_by_name_is_not_repeated)
{
    struct scene scene = scene_start();

    proxy_black_hole(scene.proxy, PROXY_REPLIES);
    assert_result(picket_revoke(scene.client, "a", 0, true, PICKET_FOREVER, NULL),
                  PICKET_UNAVAILABLE);
    ck_assert_uint_eq(proxy_accepted(scene.proxy), 1);
}
END_TEST

START_TEST(a_silent_first_server_is_left_and_avoided)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct proxy *silent = proxy_start(daemon->port);
    struct picket *client = open_at(formatted("%s, %s", proxy_address(silent), daemon->address));

    proxy_black_hole(silent, PROXY_BOTH);
    take(client, "a", OPTIONS(.wait_ms = _i == 0 ? 0 : PICKET_FOREVER));
    AWAIT(proxy_accepted(silent) == 2); /* the second asked which store it belongs to */
    assert_ok(picket_release(take(client, "b", NULL), 0));
    ck_assert_uint_eq(proxy_accepted(silent), 2);
}
END_TEST

START_TEST(an_endless_wait_needs_a_server_within_the_timeout)
{
    const char *address = formatted("127.0.0.1:%d", free_port());
    const struct picket_failure *failure =
        refused(open_at(address), "a", OPTIONS(.wait_ms = PICKET_FOREVER, .timeout_ms = 200),
                PICKET_UNAVAILABLE);

    assert_contains(failure->message, address);
    assert_contains(failure->message, "Connection refused");
}
END_TEST

START_TEST(another_kind_of_server_is_named_as_such)
{
    struct picket *client = open_at(test_redis_start(NULL)->address);

    AWAIT(strstr(refused(client, "a", OPTIONS(.timeout_ms = 100), PICKET_UNAVAILABLE)->message,
                 "not a Picket server") != NULL);
}
END_TEST

START_TEST(a_lock_and_a_wait_survive_a_restart)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct picket *client = open_at(formatted("localhost:%d", daemon->port));
    struct picket_lock *lock = take(client, "a", NULL);
    struct attempt *waiter = attempt_start(client, "a", OPTIONS(.wait_ms = PICKET_FOREVER));
    picket_token fence = picket_lock_token(lock);

    await_waiters(picketd_connect(daemon), "a", 1);
    picketd_restart(daemon);
    assert_ok(picket_release(lock, 0));
    ck_assert_int_eq(attempt_finish(waiter), PICKET_OK);
    ck_assert_uint_gt(picket_lock_token(waiter->lock), fence);
}
END_TEST

START_TEST(a_lock_taken_through_a_standby_outlives_the_leader)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = picketd_start(redis->url, NULL);
    struct picketd *standby = picketd_new(redis->url, NULL);
    struct picket_lock *lock;

    picketd_launch(standby);
    picketd_await(standby, "standby");
    lock = take(open_at(standby->address), "a", NULL);
    if (_i == 0)
        picketd_kill(leader);
    else
        child_freeze(leader->child);
    assert_ok(picket_renew(lock, 0, 0));
    expect(picketd_connect(standby), "OK", "CHECK a %" PRIu64, picket_lock_token(lock));
    assert_ok(picket_release(lock, 0));
    if (_i == 1)
        picketd_kill(leader);
}
END_TEST

START_TEST(a_grace_period_fails_a_call_and_is_waited_out_by_a_wait)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start(redis->url, NULL);
    struct picket *client = open_at(daemon->address);
    const struct picket_failure *failure;
    struct attempt *waiter;

    acquire(picketd_connect(daemon), "earlier");
    picketd_kill(daemon);
    test_redis_call(redis, "FLUSHALL");
    picketd_launch(daemon);
    picketd_await(daemon, "grace");
    waiter = attempt_start(client, "b", OPTIONS(.wait_ms = PICKET_FOREVER));
    failure = refused(client, "a", NULL, PICKET_UNAVAILABLE);
    ck_assert_str_eq(failure->reason, "grace");
    ck_assert_int_gt(failure->retry_ms, 0);
    failure = refused(client, "a", OPTIONS(.wait_ms = 100, .timeout_ms = PICKET_FOREVER),
                      PICKET_UNAVAILABLE);
    ck_assert_str_eq(failure->reason, "grace");
    assert_ok(picket_resume(client, 0));
    ck_assert_int_eq(attempt_finish(waiter), PICKET_OK);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF(
        "retries", a_lost_grant_is_found_again, a_grant_that_crosses_a_cancellation_is_released,
        a_failed_release_stops_the_renewals, a_failed_release_is_finished_in_the_background,
        a_release_whose_reply_is_lost_succeeds, a_revocation_by_name_is_not_repeated,
        an_endless_wait_needs_a_server_within_the_timeout, another_kind_of_server_is_named_as_such,
        a_lock_and_a_wait_survive_a_restart,
        a_grace_period_fails_a_call_and_is_waited_out_by_a_wait);

    suite_add_loop(suite, a_grant_after_the_timeout_is_released, 2);
    suite_add_loop(suite, a_silent_first_server_is_left_and_avoided, 2);
    suite_add_loop(suite, a_lock_taken_through_a_standby_outlives_the_leader, 2);
    return suite;
}
