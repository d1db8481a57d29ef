/* Holders keep their locks when the server loses everything, but only within their deadlines. */
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "library.h"
#include "support/total_loss.h"

static json_t *first_holder(struct wire *wire, const char *name)
{
    return json_array_get(json_object_get(ask_json(wire, "STATUS %s", name), "holders"), 0);
}

static int64_t number_in(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static const char *text_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

START_TEST(every_kind_of_lock_survives_a_total_loss)
{
    const char *yaml =
        _i == 0 ? "lease: {max_ttl: 6s}" : "lease: {max_ttl: 6s}\nredis: {switchover_time: 1s}";
    struct test_redis *redis = _i == 0 ? NULL : test_redis_start(NULL);
    struct picketd *daemon = picketd_start_exposed(redis != NULL ? redis->url : NULL, yaml);
    struct picket *client = open_at(daemon->address), *rival = open_at(daemon->address);
    struct picket_lock *spare = take(client, "pool", OPTIONS(.limit = 2, .no_reentry = true));
    struct picket_lock *locks[] = {
        take(client, "plain", OPTIONS(.owner = "the \"first\" one")),
        take(client, "read", OPTIONS(.shared = true)),
        take(client, "read", OPTIONS(.shared = true, .no_reentry = true)),
        take(client, "pool", OPTIONS(.limit = 2)),
        take(client, "left", OPTIONS(.and_names = ARGS("right hand"), .and_count = 1)),
        take(client, "kept", OPTIONS(.keep_ms = 600000)),
        take(client, "bounded", OPTIONS(.max_hold_ms = 600000)),
        take(client, "single", OPTIONS(.limit = 1)),
    };
    static const char *const names[] = {"plain", "read", "left", "right hand", "kept", "bounded"};
    struct attempt *attempts[COUNT_OF(names)];

    assert_ok(picket_release(spare, 0));
    lose_everything(daemon, redis, yaml);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        attempts[i] = attempt_start(rival, names[i], OPTIONS(.wait_ms = PICKET_FOREVER));
    picketd_await(daemon, "serving");

    struct wire *wire = picketd_connect(daemon);

    await_waiters(wire, "bounded", 1);
    await_waiters(wire, "\"right hand\"", 1);
    await_waiters(wire, "read", 1);
    await_waiters(wire, "kept", 1);
    ck_assert_str_eq(text_in(first_holder(wire, "plain"), "owner"), "the \"first\" one");
    ck_assert_uint_eq(holder_count(wire, "read"), 2);
    ck_assert_int_eq(number_in(first_holder(wire, "pool"), "slot"), 1);
    ck_assert_int_eq(reply_number(expect(wire, "OK", "ACQUIRE pool limit=2"), "slot"), 0);
    expect(wire, "BUSY", "ACQUIRE single limit=1");
    ck_assert_int_gt(number_in(first_holder(wire, "kept"), "keep_ms"), 500000);
    ck_assert_int_gt(number_in(first_holder(wire, "bounded"), "max_hold_ms"), 500000);
    ck_assert_int_lt(number_in(first_holder(wire, "bounded"), "max_hold_ms"), 599000);
    for (size_t i = 0; i < COUNT_OF(locks); i++)
        assert_ok(picket_release(locks[i], 0));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        ck_assert_int_eq(attempt_finish(attempts[i]), PICKET_OK);
}
END_TEST

START_TEST(a_reclaim_that_is_put_off_holds_up_nothing_else)
{
    const char *yaml = "redis: {switchover_time: 4s}";
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start_exposed(redis->url, yaml);
    struct proxy *proxy = proxy_start(daemon->port);
    struct picket *client = open_at(proxy_address(proxy));
    struct picket_lock *lock = take(client, "a", NULL);
    picket_time deadline = picket_safe_until(lock);
    char *status;

    lose_everything(daemon, redis, yaml);
    assert_ok(picket_status(client, "a", 2000, &status));
    free(status);
    size_t connections = proxy_accepted(proxy);

    while (picket_safe_until(lock) == deadline) {
        assert_ok(picket_status(client, "a", 2000, &status));
        free(status);
        fixture_sleep(50 * MILLISECOND);
    }
    ck_assert(picketd_is(daemon, "grace"));
    ck_assert_uint_le(proxy_accepted(proxy), connections + 1);
    ck_assert_uint_eq(holder_count(picketd_connect(daemon), "a"), 1);
}
END_TEST

/* Only the watch can tell so soon: the first renewal is ten seconds away. */
START_TEST(the_watch_for_a_loss_rides_through_grace)
{
    struct picketd *daemon = picketd_start_exposed(NULL, NULL);
    struct picket_lock *lock = take(open_at(daemon->address), "a", OPTIONS(.ttl_ms = 60000));
    picket_time deadline = picket_safe_until(lock);

    lose_everything(daemon, NULL, NULL);
    AWAIT(picket_safe_until(lock) > deadline);
    if (_i == 1)
        expect(picketd_connect(daemon), "OK", "RESUME");
    expect(picketd_connect(daemon), "OK", "REVOKE a");
    AWAIT_WITHIN(5 * SECOND, !picket_held(lock));
    ck_assert_str_eq(picket_loss_reason(lock), "revoked");
}
END_TEST

START_TEST(a_fixed_lease_is_reclaimed_by_renewing_it_in_time)
{
    struct picketd *daemon = picketd_start_exposed(NULL, NULL);
    struct picket *client = open_at(daemon->address);
    struct picket_lock *fixed = take(client, "a", OPTIONS(.ttl_ms = 20000, .no_watchdog = true));
    struct picket_lock *lapsed = take(client, "b", OPTIONS(.ttl_ms = 500, .no_watchdog = true));

    lose_everything(daemon, NULL, NULL);
    AWAIT(!picket_held(lapsed));

    struct wire *wire = picketd_connect(daemon);

    assert_result(picket_renew(lapsed, 0, 0), PICKET_UNAVAILABLE);
    assert_result(picket_renew_token(client, "a", picket_lock_token(fixed), 0, 0, NULL),
                  PICKET_UNAVAILABLE);
    ck_assert_uint_eq(holder_count(wire, "a") + holder_count(wire, "b"), 0);

    assert_ok(picket_renew(fixed, 60000, 0));
    ck_assert_uint_eq((token)number_in(first_holder(wire, "a"), "token"), picket_lock_token(fixed));
    ck_assert_int_le(number_in(first_holder(wire, "a"), "ttl_ms"), 20000);
    assert_ok(picket_release(fixed, 0));
    assert_result(picket_release(lapsed, 0), PICKET_LOST);
}
END_TEST

/* A stand-in for a daemon that goes into grace right after a grant, to control its replies. */
static struct {
    int listener;
    const char *reclaim_reply;
    atomic_bool may_reply;
    atomic_bool confirmed;
    atomic_int reclaims;
} script;

static const char *scripted_reply(const char *request)
{
    if (reply_matches(request, "RECLAIM")) {
        script.reclaims++;
        AWAIT(script.may_reply);
        script.confirmed = script.confirmed || reply_matches(script.reclaim_reply, "OK");
        return script.reclaim_reply;
    }
    if (strstr(request, " holding=") != NULL)
        return "ERR SYNTAX unknown option";
    if (reply_matches(request, "ACQUIRE"))
        return "OK 7 ttl_ms=1500 waited_ms=0";
    if (reply_matches(request, "RENEW") || reply_matches(request, "CHECK"))
        return script.confirmed ? "OK 7 ttl_ms=60000"
                                : "ERR UNAVAILABLE reason=grace retry_ms=60000 wait";
    return reply_matches(request, "STATS") ? "OK {}" : "OK";
}

static void *follow_script(void *stream)
{
    char line[256], reply[512];

    while (fgets(line, sizeof line, stream) != NULL) {
        int tag_size = (int)strcspn(line, " ") + 1;

        line[strcspn(line, "\n")] = '\0';
        snprintf(reply, sizeof reply, "%.*s%s\n", tag_size, line, scripted_reply(line + tag_size));
        send(fileno(stream), reply, strlen(reply), MSG_NOSIGNAL);
    }
    fclose(stream);
    return NULL;
}

/* Detached from the start, since the test may end before a pthread_detach() would run. */
static void start_detached(void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (pthread_create(&thread, &attributes, run, argument) != 0)
        fixture_fail("cannot start a thread");
    pthread_attr_destroy(&attributes);
}

static void *accept_clients(void *unused)
{
    for (int peer; (peer = accept(script.listener, NULL, NULL)) >= 0;)
        start_detached(follow_script, fdopen(peer, "r"));
    return unused;
}

static const char *start_script(const char *reclaim_reply)
{
    int port = free_port();
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};

    script.reclaim_reply = reclaim_reply;
    script.listener = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert_int_eq(bind(script.listener, (struct sockaddr *)&address, sizeof address), 0);
    ck_assert_int_eq(listen(script.listener, SOMAXCONN), 0);
    start_detached(accept_clients, NULL);
    return formatted("127.0.0.1:%d", port);
}

START_TEST(a_reclaim_that_is_answered_after_the_deadline_does_not_count)
{
    struct picket_lock *lock =
        take(open_at(start_script("OK 7 ttl_ms=60000")), "a", OPTIONS(.keep_ms = 60000));

    if (_i == 1)
        assert_result(picket_renew(lock, 0, 0), PICKET_LOST);
    AWAIT(script.reclaims > 0 && !picket_held(lock));
    script.may_reply = true;
    AWAIT(script.confirmed);

    /* The daemon would now say yes to all of these. */
    assert_result(picket_renew(lock, 0, 0), PICKET_LOST);
    assert_result(picket_check(lock, 0), PICKET_LOST);
    ck_assert_str_eq(picket_loss_reason(lock), "deadline");
    assert_result(picket_release(lock, 0), PICKET_LOST);
}
END_TEST

START_TEST(a_daemon_that_knows_no_reclaim_is_an_outage)
{
    struct picket_lock *lock =
        take(open_at(start_script("ERR SYNTAX unknown verb \"RECLAIM\"")), "a", NULL);
    picket_time deadline = picket_safe_until(lock);

    script.may_reply = true;
    assert_result(picket_renew(lock, 0, 0), PICKET_UNAVAILABLE);
    ck_assert_str_eq(picket_last_failure()->reason, "grace");
    ck_assert_int_gt(script.reclaims, 0);
    script.confirmed = true;
    AWAIT(picket_safe_until(lock) > deadline);
    ck_assert(picket_held(lock));
}
END_TEST

START_TEST(a_daemon_that_knows_no_holding_is_asked_without)
{
    picket_token held = 5;

    take(open_at(start_script("LOST")), "a",
         OPTIONS(.wait_ms = 1000, .holding = &held, .holding_count = 1));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("reclaim", a_reclaim_that_is_put_off_holds_up_nothing_else,
                            a_fixed_lease_is_reclaimed_by_renewing_it_in_time,
                            a_daemon_that_knows_no_reclaim_is_an_outage,
                            a_daemon_that_knows_no_holding_is_asked_without);

    suite_add_loop(suite, every_kind_of_lock_survives_a_total_loss, 2);
    suite_add_loop(suite, the_watch_for_a_loss_rides_through_grace, 2);
    suite_add_loop(suite, a_reclaim_that_is_answered_after_the_deadline_does_not_count, 2);
    return suite;
}
