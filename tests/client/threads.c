/* Many threads on one connection, cancellation and signals. */
#include "library.h"

#define THREADS 64
#define ROUNDS 3

struct counter {
    struct picket *client;
    atomic_int inside;
    atomic_int faults;
    _Atomic picket_token last;
};

static void *count_under_lock(void *argument)
{
    struct counter *counter = argument;
    struct picket_lock *lock;

    for (int i = 0; i < ROUNDS; i++) {
        if (picket_acquire(counter->client, "count", OPTIONS(.wait_ms = PICKET_FOREVER), &lock)) {
            counter->faults++;
            continue;
        }
        counter->faults += ++counter->inside != 1 || picket_lock_token(lock) <= counter->last;
        counter->last = picket_lock_token(lock);
        counter->faults += picket_check(lock, 0) != PICKET_OK;
        counter->inside--;
        counter->faults += picket_release(lock, 0) != PICKET_OK;
    }
    return NULL;
}

START_TEST(threads_share_a_connection_through_its_breaks)
{
    struct proxy *proxy = proxy_start(picketd_start(NULL, NULL)->port);
    struct counter counter = {.client = open_at(proxy_address(proxy))};
    pthread_t threads[THREADS];

    for (size_t i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, count_under_lock, &counter), 0);
    for (size_t i = 0; i < THREADS; i++) {
        if (i < 3) {
            AWAIT(counter.last != 0);
            proxy_disconnect(proxy);
        }
        pthread_join(threads[i], NULL);
    }
    ck_assert_int_eq(counter.faults, 0);
    ck_assert_uint_lt(proxy_accepted(proxy), THREADS / 2);
}
END_TEST

START_TEST(a_waiting_thread_carries_the_renewals)
{
    struct picket *client = open_at(picketd_start(NULL, NULL)->address);
    struct picket_lock *lock = take(client, "a", OPTIONS(.ttl_ms = 1500));
    struct attempt *waiter = attempt_start(client, "a", OPTIONS(.wait_ms = 1700));

    ck_assert_int_eq(attempt_finish(waiter), PICKET_BUSY);
    assert_ok(picket_release(lock, 0));
}
END_TEST

START_TEST(many_locks_are_all_renewed)
{
    struct picket *client = open_at(picketd_start(NULL, NULL)->address);
    struct picket_lock *locks[200];
    picket_time deadline;

    for (size_t i = 0; i < COUNT_OF(locks); i++)
        locks[i] = take(client, formatted("n%zu", i), OPTIONS(.ttl_ms = 3000));
    deadline = picket_safe_until(locks[COUNT_OF(locks) - 1]);
    for (size_t i = 0; i < COUNT_OF(locks); i++)
        AWAIT(picket_safe_until(locks[i]) > deadline);
}
END_TEST

static struct picket_canceller *_Atomic signalled;

static void cancel_on_signal(int number)
{
    (void)number;
    picket_cancel(signalled);
}

START_TEST(a_signal_handler_cancels_only_its_waits)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);
    struct picket *client = open_at(daemon->address);
    token held = acquire(wire, "a");
    struct attempt *waits[3];

    signalled = picket_canceller_new(client);
    (void)signal(SIGUSR1, cancel_on_signal);
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        waits[i] = attempt_start(
            client, "a", OPTIONS(.wait_ms = PICKET_FOREVER, .canceller = i < 2 ? signalled : NULL));
        await_waiters(wire, "a", i + 1);
    }
    (void)raise(SIGUSR1);
    ck_assert_int_eq(attempt_finish(waits[0]), PICKET_CANCELLED);
    ck_assert_int_eq(attempt_finish(waits[1]), PICKET_CANCELLED);
    refused(client, "free", OPTIONS(.canceller = signalled), PICKET_CANCELLED);
    await_waiters(wire, "a", 1);
    expect(wire, "OK", "RELEASE a %" PRIu64, held);
    ck_assert_int_eq(attempt_finish(waits[2]), PICKET_OK);
    picket_canceller_free(signalled);
}
END_TEST

START_TEST(writing_to_a_closed_socket_raises_no_sigpipe)
{
    const char *address = formatted("unix:%s", scratch_path("picket.sock"));
    struct picketd *daemon = picketd_new(NULL, NULL);
    struct picket *client = open_at(address);
    char *json;

    picketd_configure(daemon, formatted("listen: [%s, \"%s\"]\n", daemon->address, address));
    picketd_restart(daemon);
    (void)signal(SIGPIPE, SIG_DFL);
    assert_ok(picket_release(take(client, "a", NULL), 0));
    picketd_stop(daemon);
    assert_result(picket_status(client, "a", 50, &json), PICKET_UNAVAILABLE);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("threads", threads_share_a_connection_through_its_breaks,
                    a_waiting_thread_carries_the_renewals, many_locks_are_all_renewed,
                    a_signal_handler_cancels_only_its_waits,
                    writing_to_a_closed_socket_raises_no_sigpipe);
}
