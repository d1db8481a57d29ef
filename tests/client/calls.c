/* Each call of the library against a healthy daemon. */
#include "library.h"

START_TEST(a_lock_is_taken_renewed_checked_and_released)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);
    struct picket_lock *lock = take(open_at(daemon->address), "stock", OPTIONS(.ttl_ms = 30000));
    picket_time first_deadline = picket_safe_until(lock);
    picket_token fence = picket_lock_token(lock);

    expect(wire, "OK", "CHECK stock %" PRIu64, fence);
    ck_assert(picket_held(lock));
    ck_assert_ptr_null(picket_loss_reason(lock));
    ck_assert_int_eq(picket_lock_slot(lock), -1);
    assert_ok(picket_check(lock, 0));
    assert_ok(picket_renew(lock, 60000, 0));
    ck_assert_int_gt(picket_safe_until(lock), first_deadline + 29 * SECOND);
    assert_ok(picket_release(lock, 0));
    expect(wire, "LOST reason=released", "CHECK stock %" PRIu64, fence);
}
END_TEST

START_TEST(busy_names_the_holder_and_the_queue)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);
    const char *name = "a \"b\" \\ c=d é";
    const struct picket_failure *busy;

    take(open_at(daemon->address), name, OPTIONS(.ttl_ms = 60000, .owner = "the \"ops\" team"));
    say(wire, "@w ACQUIRE \"a \\\"b\\\" \\\\ c=d é\" wait=forever");
    expect(wire, "PONG", "PING");
    busy = refused(open_at(daemon->address), name, OPTIONS(.wait_ms = 20), PICKET_BUSY);
    ck_assert_str_eq(busy->owner, "the \"ops\" team");
    ck_assert_int_gt(busy->ttl_ms, 20000);
    ck_assert_int_eq(busy->waiters, 1);
    assert_contains(busy->message, "the \"ops\" team");
}
END_TEST

START_TEST(a_detached_lease_is_used_by_its_token)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct picket *client;
    struct picket_lock *lock;
    picket_token fence;
    int64_t left;

    assert_ok(picket_open(&(struct picket_options){.servers = daemon->address}, &client));
    lock = take(client, "job", OPTIONS(.no_watchdog = true, .timeout_ms = PATIENT_MS));
    fence = picket_lock_token(lock);
    picket_detach(lock);
    picket_close(client);

    client = open_at(daemon->address);
    assert_ok(picket_renew_token(client, "job", fence, 60000, 0, &left));
    ck_assert_int_gt(left, 30000);
    assert_ok(picket_check_token(client, "job", fence, 20, 0, NULL));
    assert_ok(picket_release_token(client, "job", fence, 0));
    assert_result(picket_release_token(client, "job", fence, 0), PICKET_LOST);
    assert_result(picket_check_token(client, "job", fence, PICKET_FOREVER, 0, &left), PICKET_LOST);
    ck_assert_str_eq(picket_last_failure()->reason, "released");
}
END_TEST

START_TEST(closing_releases_what_is_held)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);
    struct picket *client;

    assert_ok(picket_open(&(struct picket_options){.servers = daemon->address}, &client));
    take(client, "a", OPTIONS(.timeout_ms = PATIENT_MS));
    take(client, "b", OPTIONS(.timeout_ms = PATIENT_MS));
    picket_close(client);
    AWAIT(history_has(wire, "a", "released") && history_has(wire, "b", "released"));
}
END_TEST

static void assert_json(char *text, const char *part)
{
    json_t *object = json_loads(text, 0, NULL);

    ck_assert_msg(json_is_object(object), "not a JSON object: %.500s", text);
    assert_contains(text, part);
    json_decref(object);
    free(text);
}

START_TEST(reports_come_as_json)
{
    struct picket *client = open_at(picketd_start(NULL, NULL)->address);
    char *json;

    assert_ok(picket_release(take(client, "order 1", OPTIONS(.owner = "earlier")), 0));
    take(client, "order 1", OPTIONS(.owner = "later"));
    assert_ok(picket_status(client, "order 1", 0, &json));
    assert_json(json, "\"later\"");
    assert_ok(picket_history(client, "order 1", 0, &json));
    assert_json(json, "\"earlier\"");
    assert_ok(picket_list(client, "order ", NULL, 10, 0, &json));
    assert_json(json, "\"order 1\"");
    assert_ok(picket_top(client, NULL, 0, &json));
    assert_json(json, "\"order 1\"");
    assert_ok(picket_stats(client, 0, &json));
    assert_json(json, "\"leader\"");
    assert_ok(picket_members(client, 0, &json));
    assert_json(json, "\"members\"");
}
END_TEST

START_TEST(every_kind_of_lock_reaches_the_daemon)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct picket *alice = open_at(daemon->address), *bob = open_at(daemon->address);
    struct picket_lock *first = take(alice, "pool", OPTIONS(.limit = 2));
    struct picket_lock *second = take(bob, "pool", OPTIONS(.limit = 2));

    ck_assert_int_eq(picket_lock_slot(first), 0);
    ck_assert_int_eq(picket_lock_slot(second), 1);
    refused(bob, "pool", OPTIONS(.limit = 2, .no_reentry = true), PICKET_BUSY);
    refused(bob, "pool", OPTIONS(.limit = 3, .no_reentry = true), PICKET_CONFLICT);

    take(alice, "doc", OPTIONS(.shared = true));
    refused(bob, "doc", NULL, PICKET_BUSY);
    take(bob, "doc", OPTIONS(.shared = true));

    first = take(alice, "a", OPTIONS(.and_names = ARGS("b", "c d"), .and_count = 2));
    refused(bob, "c d", NULL, PICKET_BUSY);
    assert_ok(picket_release(first, 0));
    take(bob, "c d", NULL);
}
END_TEST

START_TEST(a_thread_reenters_its_lock)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);
    struct picket *client = open_at(daemon->address);
    struct picket_lock *lock = take(client, "a", OPTIONS(.and_names = ARGS("b"), .and_count = 1));

    ck_assert_ptr_eq(take(client, "b", NULL), lock);
    ck_assert_ptr_eq(take(client, "a", OPTIONS(.shared = true)), lock);
    ck_assert_int_eq(attempt_finish(attempt_start(client, "a", OPTIONS(0))), PICKET_BUSY);
    refused(open_at(daemon->address), "a", NULL, PICKET_BUSY);
    refused(client, "a", OPTIONS(.no_reentry = true), PICKET_BUSY);
    for (int depth = 3; depth > 0; depth--) {
        ck_assert_uint_eq(holder_count(wire, "a"), 1);
        assert_ok(picket_release(lock, 0));
    }
    ck_assert_uint_eq(holder_count(wire, "a"), 0);
}
END_TEST

START_TEST(a_thread_never_waits_for_itself)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct picket *client = open_at(daemon->address);
    struct picket_lock *lock = take(client, "a", OPTIONS(.shared = true));

    refused(client, "a", OPTIONS(.wait_ms = PICKET_FOREVER), PICKET_CONFLICT);
    refused(client, "b", OPTIONS(.shared = true, .and_names = ARGS("a"), .and_count = 1),
            PICKET_CONFLICT);
    assert_ok(picket_revoke(client, "a", 0, true, 0, NULL));
    AWAIT(!picket_held(lock));
    refused(client, "a", OPTIONS(.shared = true), PICKET_LOST);
}
END_TEST

/* The C library gives the second thread the first one's pthread_t. */
START_TEST(a_new_thread_does_not_inherit_a_dead_ones_lock)
{
    struct picket *client = open_at(picketd_start(NULL, NULL)->address);

    ck_assert_int_eq(attempt_finish(attempt_start(client, "a", OPTIONS(0))), PICKET_OK);
    ck_assert_int_eq(attempt_finish(attempt_start(client, "a", OPTIONS(0))), PICKET_BUSY);
}
END_TEST

START_TEST(bad_arguments_name_their_cause)
{
    struct picket *client = open_at(picketd_start(NULL, NULL)->address);
    const struct {
        const char *name;
        struct picket_acquire_options options;
        const char *cause;
    } cases[] = {
        {"", {0}, "is empty"},
        {NULL, {0}, "is NULL"},
        {"a\nRESUME", {0}, "control character"},
        {"\xff", {0}, "UTF-8"},
        {formatted("%0513d", 0), {0}, "512"},
        {"a", {.owner = "x\r"}, "the owner"},
        {"a", {.and_names = ARGS("b\n"), .and_count = 1}, "control character"},
        {"a", {.and_count = 32}, "32 names"},
        {"a", {.ttl_ms = -1}, "ttl_ms is negative"},
        {"a", {.wait_ms = INT64_MAX - 1}, "wait_ms is longer"},
        {"a", {.limit = 2, .shared = true}, "limit"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(refused(client, cases[i].name, &cases[i].options, PICKET_INVALID)->message,
                        cases[i].cause);
    assert_result(picket_release_token(client, "a", 0, 0), PICKET_INVALID);
    take(client, "a", NULL);
}
END_TEST

START_TEST(bad_client_options_name_their_cause)
{
    const struct {
        struct picket_options options;
        const char *cause;
    } cases[] = {
        {{.servers = "127.0.0.1:1,"}, "is empty"},
        {{.servers = "127.0.0.1:\x1b[0m"}, "\"127.0.0.1:?[0m\""},
        {{.servers = "redis://:hush@a:1"}, "bad server: give"},
        {{.timeout_ms = -1}, "timeout_ms"},
        {{.user = "ann"}, "secret"},
        {{.secret = "s"}, "needs a user"},
        {{.user = "ann", .secret = "s\nRESUME"}, "one line"},
        {{.user = "ann", .secret_file = scratch_path("absent")}, "absent: No such file"},
        {{.ca_file = scratch_path("absent")}, "absent"},
    };
    struct picket *client;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_result(picket_open(&cases[i].options, &client), PICKET_INVALID);
        ck_assert_ptr_null(client);
        assert_contains(picket_last_failure()->message, cases[i].cause);
        ck_assert_ptr_null(strstr(picket_last_failure()->message, "hush"));
    }
}
END_TEST

START_TEST(options_from_other_versions_are_understood)
{
    struct {
        struct picket_options known;
        int64_t from_the_future;
    } options = {.known = {.servers = "127.0.0.1:1", .timeout_ms = -1}};
    struct picket *client;

    assert_ok(
        picket_open_sized(&options.known, offsetof(struct picket_options, timeout_ms), &client));
    picket_close(client);
    options.known.timeout_ms = 0;
    assert_ok(picket_open_sized(&options.known, sizeof options, &client));
    picket_close(client);
    options.from_the_future = 1;
    assert_result(picket_open_sized(&options.known, sizeof options, &client), PICKET_INVALID);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("calls", a_lock_is_taken_renewed_checked_and_released,
                    busy_names_the_holder_and_the_queue, a_detached_lease_is_used_by_its_token,
                    closing_releases_what_is_held, reports_come_as_json,
                    every_kind_of_lock_reaches_the_daemon, a_thread_reenters_its_lock,
                    a_thread_never_waits_for_itself, a_new_thread_does_not_inherit_a_dead_ones_lock,
                    bad_arguments_name_their_cause, bad_client_options_name_their_cause,
                    options_from_other_versions_are_understood);
}
