/* Whatever happens to `picket run`, its command never runs without the lock. */
#include "cli.h"

#define STUBBORN "trap '' TERM; "

static void assert_dead(struct job job)
{
    ck_assert(!pid_is_alive(job.shell));
    ck_assert(!pid_is_alive(job.grandchild));
}

static void assert_dead_at_the_next_grant(struct picketd *daemon, struct job job)
{
    acquire(picketd_connect(daemon), "k wait=25s");
    assert_dead(job);
}

static pid_t supervisor_of(struct child *wrapper)
{
    pid_t supervisor;

    ck_assert_uint_eq(pid_children(child_pid(wrapper), &supervisor, 1), 1);
    return supervisor;
}

START_TEST(a_command_that_ignores_term_is_dead_before_a_cut_off_lease_ends)
{
    struct picketd *daemon = serve(NULL);
    struct proxy *proxy = proxy_start(daemon->port);
    struct job job = meet(PICKET_START("run", "--server", proxy_address(proxy), "--ttl", "2s",
                                       _i == 0 ? "--exclusive" : "--keep=500ms", "k", "-c",
                                       STUBBORN PROCESS_TREE));

    proxy_black_hole(proxy, PROXY_BOTH);
    assert_dead_at_the_next_grant(daemon, job);
    ck_assert_int_eq(child_wait(job.wrapper), 75);
    assert_contains(child_errors(job.wrapper), "k was not renewed in time");
}
END_TEST

START_TEST(term_comes_first_and_the_lock_is_released_afterwards)
{
    struct wire *wire = picketd_connect(serve(NULL));
    struct job job = meet(PICKET_START("run", "--ttl", "60s", "k", "-c",
                                       "trap 'echo tidied; exit 0' TERM; " PROCESS_TREE));

    expect(wire, "OK", "REVOKE k");
    ck_assert_int_eq(child_wait(job.wrapper), 75);
    assert_dead(job);
    assert_contains(child_output(job.wrapper), "tidied");
    assert_contains(child_errors(job.wrapper), "k was revoked");
    acquire(wire, "k");
}
END_TEST

static const char *const hiding_places[] = {
    STUBBORN PROCESS_TREE,
    "echo \"shell=$$ \"; timeout 600 sh -c 'trap \"\" TERM; echo \"child=$$ \"; exec sleep 600'; :",
    "echo \"shell=$$ \"; setsid -w sh -c 'trap \"\" TERM; echo \"child=$$ \"; exec sleep 600'; :",
    "exec setsid sh -c 'trap \"\" TERM; " PROCESS_TREE "'",
    "echo \"shell=$$ \"; picket run b -c 'trap \"\" TERM; echo \"child=$$ \"; exec sleep 600'; :",
};

START_TEST(a_lost_lease_ends_every_descendant)
{
    struct picketd *daemon = serve(NULL);
    struct job job = meet(PICKET_START("run", "--ttl", "2s", "k", "-c", hiding_places[_i]));

    expect(picketd_connect(daemon), "OK", "REVOKE k");
    assert_dead_at_the_next_grant(daemon, job);
    ck_assert_int_eq(child_wait(job.wrapper), 75);
}
END_TEST

START_TEST(max_hold_ends_the_command_in_time)
{
    struct picketd *daemon = serve(NULL);
    struct job job =
        meet(PICKET_START("run", "--max-hold", "1500ms", "k", "-c", STUBBORN PROCESS_TREE));

    assert_dead_at_the_next_grant(daemon, job);
    ck_assert_int_eq(child_wait(job.wrapper), 75);
    assert_contains(child_errors(job.wrapper), "; ending /bin/sh");
}
END_TEST

START_TEST(signals_are_forwarded_and_the_lock_outlasts_the_clean_up)
{
    const int numbers[] = {SIGTERM, SIGINT,  SIGHUP, SIGQUIT,
                           SIGUSR1, SIGABRT, SIGURG, SIGRTMIN + 3};
    struct wire *wire = picketd_connect(serve(NULL));

    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        const char *script = formatted(
            "ulimit -c 0; trap 'picket check -q k $PICKET_TOKEN && exit 42' %d; echo ready;"
            "while :; do sleep 0.02; done",
            numbers[i]);
        struct child *run = PICKET_START("run", "k", "-c", script);

        child_await(run, "ready");
        child_signal(run, numbers[i]);
        ck_assert_int_eq(child_wait(run), 42);
        expect(wire, "OK", "RELEASE k %" PRIu64, acquire(wire, "k"));
    }
}
END_TEST

START_TEST(term_goes_to_the_command_and_then_to_what_it_leaves)
{
    serve(NULL);
    struct job job = meet(PICKET_START(
        "run", "k", "-c", "trap 'echo told' TERM; trap 'exit 5' USR1; " PROCESS_TREE "; wait"));

    child_signal(job.wrapper, SIGTERM);
    child_await(job.wrapper, "told");
    fixture_sleep(100 * MILLISECOND);
    ck_assert(pid_is_alive(job.grandchild));
    child_signal(job.wrapper, SIGUSR1);
    ck_assert_int_eq(child_wait(job.wrapper), 5);
    assert_dead(job);
}
END_TEST

/* After a plain revocation it would have nine seconds. */
START_TEST(a_command_is_killed_as_soon_as_its_revoked_lock_is_freed)
{
    struct wire *wire = picketd_connect(serve(NULL));
    struct job job = meet(PICKET_START("run", "--ttl", "60s", "k", "-c", STUBBORN PROCESS_TREE));

    if (_i == 1) {
        expect(wire, "OK", "REVOKE k");
        child_await(job.wrapper, "k was revoked");
        expect(wire, "BUSY", "ACQUIRE k wait=300ms");
        ck_assert(pid_is_alive(job.shell));
    }
    expect(wire, "OK", "REVOKE k now=yes");
    AWAIT_WITHIN(4 * SECOND, !pid_is_alive(job.shell) && !pid_is_alive(job.grandchild));
    ck_assert_int_eq(child_wait(job.wrapper), 75);
}
END_TEST

START_TEST(a_signal_ends_the_wait_and_leaves_the_queue)
{
    struct wire *wire = picketd_connect(serve(NULL));

    acquire(wire, "k");
    struct child *run = PICKET_START("run", "k", "--", "echo", "ran");

    await_waiters(wire, "k", 1);
    child_signal(run, SIGTERM);
    ck_assert_int_eq(child_wait(run), 143);
    ck_assert_str_eq(child_output(run), "");
    await_waiters(wire, "k", 0);
}
END_TEST

enum victims {
    WRAPPER,
    SUPERVISOR,
    BOTH,
    VICTIMS_COUNT,
};

START_TEST(killing_the_wrapper_or_the_supervisor_kills_the_command)
{
    struct picketd *daemon = serve(NULL);
    enum victims victims = (enum victims)(_i % VICTIMS_COUNT);
    struct job job = meet(PICKET_START("run", "k", _i < VICTIMS_COUNT ? "env" : "setsid", "sh",
                                       "-c", STUBBORN PROCESS_TREE));
    pid_t supervisor = supervisor_of(job.wrapper);

    if (victims == BOTH) /* so that neither sees the other die */
        child_freeze(job.wrapper);
    if (victims != WRAPPER)
        kill(supervisor, SIGKILL);
    if (victims != SUPERVISOR)
        child_signal(job.wrapper, SIGKILL);
    ck_assert_int_eq(child_wait(job.wrapper), 137);
    AWAIT_WITHIN(15 * SECOND, !pid_is_alive(job.shell) && !pid_is_alive(job.grandchild));
    expect(picketd_connect(daemon), victims == SUPERVISOR ? "OK" : "BUSY", "ACQUIRE k");
}
END_TEST

START_TEST(a_kill_without_warning_reaches_every_descendant)
{
    bool supervisor_dies = _i % 2 == 1;

    serve(NULL);
    struct job job = meet(PICKET_START("run", "k", "-c", hiding_places[1 + _i / 2]));

    kill(supervisor_dies ? supervisor_of(job.wrapper) : child_pid(job.wrapper), SIGKILL);
    AWAIT_WITHIN(10 * SECOND, !pid_is_alive(job.shell) && !pid_is_alive(job.grandchild));
    ck_assert_int_eq(child_wait(job.wrapper), 137);
}
END_TEST

START_TEST(a_stopped_wrapper_does_not_let_the_command_outlive_the_lease)
{
    struct picketd *daemon = serve(NULL);
    struct job job = meet(PICKET_START("run", "--ttl", "2s", "k", "-c", STUBBORN PROCESS_TREE));

    child_freeze(job.wrapper);
    if (_i == 1)
        kill(supervisor_of(job.wrapper), SIGSTOP);
    assert_dead_at_the_next_grant(daemon, job);
    child_thaw(job.wrapper);
    ck_assert_int_eq(child_wait(job.wrapper), 75);
}
END_TEST

START_TEST(keep_freezes_the_command_until_the_server_vouches_for_the_lease)
{
    struct wire *wire = picketd_connect(serve(NULL));
    struct job job =
        meet(PICKET_START("run", "--ttl", "1500ms", "--keep", "1m", "k", "-c", PROCESS_TREE));
    bool taken_away = _i == 1;

    child_freeze(job.wrapper);
    AWAIT(is_stopped(job.shell) && is_stopped(job.grandchild));
    expect(wire, "BUSY", "ACQUIRE k wait=400ms");
    if (taken_away)
        expect(wire, "OK", "REVOKE k now=yes");
    child_thaw(job.wrapper);
    if (!taken_away) {
        AWAIT(!is_stopped(job.shell) && !is_stopped(job.grandchild));
        kill(job.grandchild, SIGTERM);
    }
    ck_assert_int_eq(child_wait(job.wrapper), taken_away ? 75 : 0);
    assert_dead(job);
}
END_TEST

START_TEST(a_run_survives_kill_and_restart_of_the_daemon)
{
    struct picketd *daemon = serve(NULL);
    struct job job = meet(PICKET_START("run", "--ttl", "5s", "k", "-c", PROCESS_TREE));

    picketd_restart(daemon);

    /* By the end of this wait, only a renewal through the new daemon can have kept the lock. */
    expect(picketd_connect(daemon), "BUSY", "ACQUIRE k wait=5100ms");
    kill(job.grandchild, SIGTERM);
    ck_assert_int_eq(child_wait(job.wrapper), 0);
    ck_assert_str_eq(child_errors(job.wrapper), "");
    acquire(picketd_connect(daemon), "k");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF(
        "run_faults", term_comes_first_and_the_lock_is_released_afterwards,
        max_hold_ends_the_command_in_time, signals_are_forwarded_and_the_lock_outlasts_the_clean_up,
        term_goes_to_the_command_and_then_to_what_it_leaves,
        a_signal_ends_the_wait_and_leaves_the_queue, a_run_survives_kill_and_restart_of_the_daemon);

    suite_add_loop(suite, a_command_that_ignores_term_is_dead_before_a_cut_off_lease_ends, 2);
    suite_add_loop(suite, a_lost_lease_ends_every_descendant, COUNT_OF(hiding_places));
    suite_add_loop(suite, killing_the_wrapper_or_the_supervisor_kills_the_command,
                   2 * VICTIMS_COUNT);
    suite_add_loop(suite, a_kill_without_warning_reaches_every_descendant,
                   2 * (COUNT_OF(hiding_places) - 1));
    suite_add_loop(suite, keep_freezes_the_command_until_the_server_vouches_for_the_lease, 2);
    suite_add_loop(suite, a_stopped_wrapper_does_not_let_the_command_outlive_the_lease, 2);
    suite_add_loop(suite, a_command_is_killed_as_soon_as_its_revoked_lock_is_freed, 2);
    return suite;
}
