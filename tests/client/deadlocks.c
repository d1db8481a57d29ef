/* What a waiting thread says that it holds, and what it is told of a deadlock. */
#include <stddef.h>

#include "library.h"

/* Longer than the server takes to find a cycle. */
#define PAST_DETECTION_MS 1600

/* Another party holds `held`, and waits for `wanted`. */
static void start_rival(struct picketd *daemon, const char *held, const char *wanted)
{
    struct wire *wire = picketd_connect(daemon);
    token fence = acquire(wire, "%s ttl=60s owner=rival", held);

    say(wire, "@w ACQUIRE %s wait=forever holding=%" PRIu64, wanted, fence);
    await_waiters(wire, wanted, 1);
}

START_TEST(a_deadlock_is_its_own_result_with_the_cycle_and_the_owners)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct picket *client = open_at(daemon->address);
    struct picket_lock *lock = take(client, "a", OPTIONS(.owner = "the \"first\""));

    start_rival(daemon, "\"b 2\"", "a");
    const struct picket_failure *failure =
        refused(client, "b 2", OPTIONS(.wait_ms = PATIENT_MS), PICKET_DEADLOCK);

    ck_assert_str_eq(failure->cycle, "b 2 -> a -> b 2");
    ck_assert_str_eq(failure->owners, "rival -> the \"first\" -> rival");
    assert_contains(failure->message, "deadlock: b 2 -> a -> b 2");
    ck_assert_str_eq(refused(client, "b 2", NULL, PICKET_BUSY)->cycle, "");
    assert_ok(picket_release(lock, 0));
}
END_TEST

START_TEST(a_long_cycle_of_long_names_is_still_a_deadlock)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct picket *client = open_at(daemon->address);
    const char *name = formatted("%0500d", 0);

    take(client, name, NULL);
    for (int i = 1; i < 12; i++) {
        const char *next = formatted("%0500d", i);

        start_rival(daemon, next, name);
        name = next;
    }
    assert_contains(refused(client, name, OPTIONS(.wait_ms = PATIENT_MS), PICKET_DEADLOCK)->cycle,
                    " -> ");
}
END_TEST

static void *take_and_leave(void *client)
{
    return take(client, "another thread's", NULL);
}

START_TEST(only_what_the_thread_holds_and_renews_counts)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct picket *client = open_at(daemon->address);
    struct wire *wire = picketd_connect(daemon);
    pthread_t thread;

    ck_assert_int_eq(pthread_create(&thread, NULL, take_and_leave, client), 0);
    pthread_join(thread, NULL);
    take(client, "fixed", OPTIONS(.no_watchdog = true));
    take(client, "task's", OPTIONS(.no_reentry = true));
    picket_disown(take(client, "handed", NULL));
    token fence = acquire(wire, "b ttl=60s");

    for (const char *const *name = ARGS("\"another thread's\"", "fixed", "task's", "handed");
         *name != NULL; name++) {
        say(wire, "@w ACQUIRE %s wait=forever holding=%" PRIu64, *name, fence);
        await_waiters(wire, *name, 1);
    }
    refused(client, "b", OPTIONS(.wait_ms = PAST_DETECTION_MS), PICKET_BUSY);
    refused(client, "handed", NULL, PICKET_BUSY);
}
END_TEST

START_TEST(an_adopted_lock_counts_and_is_entered_again)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct picket *client = open_at(daemon->address);
    struct attempt *other = attempt_start(client, "a", OPTIONS(.ttl_ms = 60000));

    ck_assert_int_eq(attempt_finish(other), PICKET_OK);
    picket_adopt(other->lock);
    ck_assert_ptr_eq(take(client, "a", NULL), other->lock);
    start_rival(daemon, "b", "a");
    refused(client, "b", OPTIONS(.wait_ms = PATIENT_MS), PICKET_DEADLOCK);
}
END_TEST

START_TEST(a_thread_with_many_locks_names_its_newest)
{
    struct picket *client = open_at(picketd_start(NULL, NULL)->address);

    for (int i = 0; i < 300; i++)
        take(client, formatted("n%d", i), NULL);
    ck_assert_str_eq(
        refused(client, "n299", OPTIONS(.wait_ms = PATIENT_MS, .no_reentry = true), PICKET_DEADLOCK)
            ->cycle,
        "n299 -> n299");
}
END_TEST

START_TEST(a_program_built_before_deadlocks_were_reported_is_not_told_of_one)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct picket *client = open_at(daemon->address);
    struct picket_lock *lock;

    take(client, "a", NULL);
    start_rival(daemon, "b", "a");
    assert_result(picket_acquire_sized(client, "b",
                                       OPTIONS(.wait_ms = PAST_DETECTION_MS, .pin_ms = -1),
                                       offsetof(struct picket_acquire_options, pin_ms), &lock),
                  PICKET_BUSY);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("deadlocks", a_deadlock_is_its_own_result_with_the_cycle_and_the_owners,
                    a_long_cycle_of_long_names_is_still_a_deadlock,
                    only_what_the_thread_holds_and_renews_counts,
                    an_adopted_lock_counts_and_is_entered_again,
                    a_thread_with_many_locks_names_its_newest,
                    a_program_built_before_deadlocks_were_reported_is_not_told_of_one);
}
