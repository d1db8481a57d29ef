/* Pins, minimum holds, labels, attaching and watching. */
#include <unistd.h>

#include "library.h"
#include "support/total_loss.h"

#define HOUR_MS 3600000
#define RENEWAL(...) (&(struct picket_renew_options){__VA_ARGS__})
#define WATCHING(...) (&(struct picket_watch_options){__VA_ARGS__})

static json_t *holder_field(struct wire *wire, const char *name, const char *key)
{
    return json_object_get(
        json_array_get(json_object_get(ask_json(wire, "STATUS %s", name), "holders"), 0), key);
}

static int64_t holder_ms(struct wire *wire, const char *name, const char *key)
{
    return json_integer_value(holder_field(wire, name, key));
}

START_TEST(a_pin_is_set_moved_and_removed_and_is_no_deadline)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);
    struct picket_lock *lock = take(open_at(daemon->address), "a", OPTIONS(.pin_ms = HOUR_MS));

    ck_assert_int_gt(picket_pinned_until(lock), picket_now() + 58 * MINUTE);
    ck_assert_int_le(picket_safe_until(lock), picket_now() + MINUTE);
    assert_ok(picket_renew_with(lock, RENEWAL(.pin_ms = 2 * HOUR_MS)));
    assert_ok(picket_renew(lock, 0, 0));
    ck_assert_int_gt(holder_ms(wire, "a", "pin_ms"), HOUR_MS);
    assert_result(picket_renew_with(lock, RENEWAL(.pin_ms = 200 * HOUR_MS)), PICKET_LIMIT);
    assert_result(picket_renew_with(lock, RENEWAL(.pin_ms = 1, .unpin = true)), PICKET_INVALID);
    assert_result(picket_renew_with(lock, RENEWAL(.owner = "a\nb")), PICKET_INVALID);
    assert_ok(picket_renew_with(lock, RENEWAL(.unpin = true)));
    ck_assert_int_eq(picket_pinned_until(lock), 0);
    ck_assert_ptr_null(holder_field(wire, "a", "pin_ms"));
}
END_TEST

START_TEST(the_default_label_names_the_program_and_can_be_removed)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);
    struct picket_lock *lock = take(open_at(daemon->address), "a", NULL);
    const char *label = json_string_value(holder_field(wire, "a", "owner"));

    ck_assert_msg(reply_matches(label, formatted("terms*@*:%d", getpid())), "%s", label);
    assert_ok(picket_renew_with(lock, RENEWAL(.owner = "")));
    ck_assert_str_eq(json_string_value(holder_field(wire, "a", "owner")), "");
}
END_TEST

START_TEST(a_reclaim_sends_the_latest_label_and_what_remains_of_pin_and_minimum_hold)
{
    struct picketd *daemon = picketd_start_exposed(NULL, NULL);
    struct picket *client = open_at(daemon->address);
    struct picket_lock *lock = take(client, "a", OPTIONS(.min_hold_ms = HOUR_MS));
    struct picket_lock *fixed = take(client, "b", OPTIONS(.no_watchdog = true));

    assert_ok(picket_renew_with(lock, RENEWAL(.owner = "here:80", .pin_ms = 2 * HOUR_MS)));
    fixture_sleep(100 * MILLISECOND);
    mono_time before = fixture_now();

    lose_everything(daemon, NULL, NULL);
    struct wire *wire = picketd_connect(daemon);

    /* Terms that change in a grace period are not lost to the reclaim that has to come first. */
    assert_ok(picket_renew_with(fixed, RENEWAL(.owner = "there:80", .pin_ms = HOUR_MS)));
    ck_assert_str_eq(json_string_value(holder_field(wire, "b", "owner")), "there:80");
    ck_assert_int_gt(holder_ms(wire, "b", "pin_ms"), HOUR_MS / 2);

    AWAIT(holder_count(wire, "a") == 1);
    ck_assert_str_eq(json_string_value(holder_field(wire, "a", "owner")), "here:80");
    int64_t pin_ms = holder_ms(wire, "a", "pin_ms"),
            min_hold_ms = holder_ms(wire, "a", "min_hold_ms");
    int64_t most_ms = (fixture_now() - before) / MILLISECOND + PATIENT_MS;

    ck_assert(pin_ms > 2 * HOUR_MS - most_ms && pin_ms <= 2 * HOUR_MS - 100);
    ck_assert(min_hold_ms > HOUR_MS - most_ms && min_hold_ms <= HOUR_MS - 100);
}
END_TEST

/* The client cannot know that the request never arrived, and asks again to undo a grant. */
START_TEST(undoing_an_acquire_that_was_given_up_starts_no_minimum_hold)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);
    struct proxy *proxy = proxy_start(daemon->port);
    struct picket *client = open_at(proxy_address(proxy));

    assert_ok(picket_release(take(client, "warm", NULL), 0));
    proxy_black_hole(proxy, PROXY_REQUESTS);
    refused(client, "a", OPTIONS(.timeout_ms = 100, .min_hold_ms = HOUR_MS), PICKET_UNAVAILABLE);
    proxy_cut(proxy);
    proxy_heal(proxy);
    AWAIT(history_has(wire, "a", "released"));
    acquire(wire, "a");
}
END_TEST

START_TEST(an_attached_lease_is_renewed_and_its_loss_is_told)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);
    struct picket *client = open_at(daemon->address);
    token fence = acquire(wire, "a ttl=3s owner=earlier");
    struct losses losses = {0};
    struct picket_lock *lock;

    assert_result(picket_attach(client, "a", fence + 1, NULL, &lock), PICKET_LOST);
    assert_result(picket_attach(client, "a", fence, OPTIONS(.max_hold_ms = 100), &lock),
                  PICKET_INVALID);
    assert_ok(picket_attach(client, "a", fence, OPTIONS(.on_loss = note_loss, .context = &losses),
                            &lock));
    picket_time deadline = picket_safe_until(lock);

    AWAIT(picket_safe_until(lock) > deadline);
    ck_assert_str_eq(json_string_value(holder_field(wire, "a", "owner")), "earlier");
    expect(wire, "OK", "REVOKE a");
    AWAIT(losses.count == 1);
    assert_result(picket_release(lock, 0), PICKET_LOST);
}
END_TEST

START_TEST(a_detached_lease_uses_none_of_the_connections_waits)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct picket_lock *lock = take(open_at(daemon->address), "a", OPTIONS(.pin_ms = HOUR_MS));

    AWAIT(picketd_stat(daemon, "watches") == 1);
    picket_detach(lock);
    AWAIT(picketd_stat(daemon, "watches") == 0);
    expect(picketd_connect(daemon), "BUSY", "ACQUIRE a");
}
END_TEST

START_TEST(nor_does_a_pinned_one_that_is_past_its_deadline)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct picket_lock *lock =
        take(open_at(daemon->address), "a",
             OPTIONS(.ttl_ms = 1000, .pin_ms = HOUR_MS, .no_watchdog = true));

    AWAIT(picketd_stat(daemon, "watches") == 1 || !picket_held(lock));
    AWAIT(!picket_held(lock));
    AWAIT(picketd_stat(daemon, "watches") == 0);
    assert_ok(picket_release(lock, 0));
}
END_TEST

START_TEST(a_detached_lease_is_no_longer_kept)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);

    picket_detach(take(open_at(daemon->address), "a", OPTIONS(.ttl_ms = 200, .keep_ms = HOUR_MS)));
    acquire(wire, "a wait=10s");
    ck_assert(history_has(wire, "a", "expired"));
}
END_TEST

static void *cancel_soon(void *canceller)
{
    usleep(50000);
    picket_cancel(canceller);
    return NULL;
}

START_TEST(a_watch_answers_at_a_change_at_its_end_or_when_cancelled)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);
    struct picket *client = open_at(daemon->address);
    struct picket_canceller *canceller = picket_canceller_new(client);
    struct picket_watch_options forever = {.wait_ms = PICKET_FOREVER, .canceller = canceller};
    struct picket_watch_state state = {0};
    pthread_t thread;
    char *json;

    assert_ok(picket_watch(client, "a", &state, &forever, &json));
    free(json);
    struct picket_watch_state when_free = state;

    assert_ok(picket_watch(client, "a", &state, WATCHING(.wait_ms = 20), &json));
    free(json);
    ck_assert_str_eq(state.version, when_free.version);

    token held = acquire(wire, "gate ttl=200ms");

    say(wire, "ACQUIRE gate and=a owner=next wait=20s");
    assert_ok(picket_watch(client, "a", &state, &forever, &json));
    assert_contains(json, formatted("\"token\":%" PRIu64, reply_token(hear(wire))));
    free(json);
    expect(wire, "LOST", "CHECK gate %" PRIu64, held);

    ck_assert_int_eq(pthread_create(&thread, NULL, cancel_soon, canceller), 0);
    assert_result(picket_watch(client, "a", &state, &forever, &json), PICKET_CANCELLED);
    ck_assert_ptr_null(json);
    pthread_join(thread, NULL);
    picket_canceller_free(canceller);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("terms", a_pin_is_set_moved_and_removed_and_is_no_deadline,
                    the_default_label_names_the_program_and_can_be_removed,
                    a_reclaim_sends_the_latest_label_and_what_remains_of_pin_and_minimum_hold,
                    undoing_an_acquire_that_was_given_up_starts_no_minimum_hold,
                    an_attached_lease_is_renewed_and_its_loss_is_told,
                    a_detached_lease_uses_none_of_the_connections_waits,
                    nor_does_a_pinned_one_that_is_past_its_deadline,
                    a_detached_lease_is_no_longer_kept,
                    a_watch_answers_at_a_change_at_its_end_or_when_cancelled);
}
