/* Locks that outlast a process: minimum holds, pins, and steps that run under a token. */
#include "cli.h"
#include "support/status.h"
#include "support/total_loss.h"

#define CRON "run", "-n", "-E", "0", "--ttl", "2s", "--min-hold", "10m", "nightly", "-c"

static const char *acquired(const char *output)
{
    return formatted("%llu", strtoull(output, NULL, 10));
}

static const int wrapper_fates[] = {0, SIGTERM, SIGKILL};

START_TEST(the_cron_line_runs_once_whatever_becomes_of_the_job)
{
    struct wire *wire = picketd_connect(serve(NULL));
    int fate = wrapper_fates[_i];
    struct child *first =
        PICKET_START(CRON, fate == 0 ? "echo ran; exit 3" : "echo ran; sleep 600");

    child_await(first, "ran");
    if (fate != 0)
        child_signal(first, fate);
    ck_assert_int_eq(child_wait(first), fate == 0 ? 3 : 128 + fate);
    AWAIT(json_is_true(json_object_get(status_entry(wire, "nightly", "holders", 0), "ended")));
    ck_assert_str_eq(PICKET_OUTPUT(CRON, "echo ran"), "");
    assert_contains(PICKET_OUTPUT("status", "nightly"), "ended, min hold for 9m");
    PICKET_OUTPUT("revoke", "nightly");
    ck_assert_str_eq(PICKET_OUTPUT(CRON, "echo ran"), "ran\n");
}
END_TEST

START_TEST(a_minimum_hold_ends_by_itself)
{
    struct wire *wire = picketd_connect(serve(NULL));
    mono_time start = fixture_now();

    PICKET_OUTPUT("release", "k", acquired(PICKET_OUTPUT("acquire", "--min-hold", "300ms", "k")));
    acquire(wire, "k wait=20s");
    ck_assert_int_ge(fixture_now() - start, 300 * MILLISECOND);
}
END_TEST

START_TEST(a_pin_needs_no_process_and_shows_in_every_report)
{
    struct wire *wire = picketd_connect(serve(NULL));
    json_t *grant = parsed(PICKET_OUTPUT("acquire", "--json", "--ttl", "50ms", "--pin", "4h", "k"));
    const char *number = formatted("%lld", json_integer_value(json_object_get(grant, "token")));

    ck_assert_int_gt(json_integer_value(json_object_get(grant, "pin_ms")), 14000000);
    expect(wire, "BUSY", "ACQUIRE k wait=200ms");
    assert_contains(PICKET_OUTPUT("status", "k"), "pinned for 3h59m");
    assert_contains(PICKET_OUTPUT("list"), "pinned for 3h59m");
    assert_contains(PICKET_OUTPUT("top", "-d", "1ms"), "pinned for 3h59m");
    assert_contains(PICKET_OUTPUT("check", "k", number), "pinned for another 3h59m");
    assert_contains(PICKET_OUTPUT("renew", "k", number), "pinned for another 3h59m");
    assert_contains(PICKET_OUTPUT("renew", "--pin", "2d12h30m", "k", number), "another 2d12h");
    assert_outcome(PICKET("renew", "--pin", "8d", "k", number), 69, "max_pin");
    assert_outcome(PICKET("acquire", "--ttl", "4h", "other"), 69, "pin");
    ck_assert_ptr_null(
        strstr(PICKET_OUTPUT("renew", "--json", "--pin", "0", "k", number), "pin_ms"));
}
END_TEST

START_TEST(steps_run_under_a_token_and_leave_it_held)
{
    struct wire *wire = picketd_connect(serve(NULL));
    const char *number =
        acquired(PICKET_OUTPUT("acquire", "--pin", "1h", "--owner", "ci", "a", "--and", "b"));

    ck_assert_str_eq(
        PICKET_OUTPUT("run", "--token", number, "a", "-c", "picket run -n b printenv PICKET_TOKEN"),
        formatted("%s\n", number));
    assert_outcome(PICKET("run", "--token", number, "b", "-c", "exit 3"), 3, "");
    ck_assert_str_eq(text_at(status_entry(wire, "a", "holders", 0), "owner"), "ci");
    assert_contains(PICKET_OUTPUT("status", "a"), "pinned for 59m");

    struct job job = meet(PICKET_START("run", "--token", number, "a", "-c", PROCESS_TREE));

    PICKET_OUTPUT("release", "a", number);
    ck_assert_int_eq(child_wait(job.wrapper), 75);
    ck_assert(!pid_is_alive(job.shell) && !pid_is_alive(job.grandchild));

    struct outcome late = PICKET("run", "--token", number, "a", "echo", "ran");

    assert_outcome(late, 1, "lost (released)");
    ck_assert_str_eq(late.output, "");
}
END_TEST

START_TEST(a_step_renews_a_plain_lease_and_knows_its_slot)
{
    struct wire *wire = picketd_connect(serve(NULL));

    acquire(wire, "pool limit=2");
    const char *number = formatted("%" PRIu64, acquire(wire, "pool limit=2 ttl=2s"));

    ck_assert_str_eq(
        PICKET_OUTPUT("run", "--token", number, "pool", "-c", "sleep 2.1; echo $PICKET_SLOT"),
        "1\n");
    expect(wire, "OK", "RELEASE pool %s", number);
}
END_TEST

START_TEST(a_step_never_reclaims)
{
    struct picketd *daemon = picketd_start_exposed(NULL, NULL);

    use_server(daemon->address);
    const char *number = acquired(PICKET_OUTPUT("acquire", "--ttl", "4s", "k"));
    struct job job = meet(PICKET_START("run", "--token", number, "k", "-c", PROCESS_TREE));

    lose_everything(daemon, NULL, NULL);
    AWAIT(!child_running(job.wrapper) || picketd_stat(daemon, "leases") > 0);
    ck_assert_int_eq(picketd_stat(daemon, "leases"), 0);
    ck_assert_int_eq(child_wait(job.wrapper), 75);
    assert_outcome(PICKET("run", "--token", number, "k", "true"), 69, "grace");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("long_holds", a_minimum_hold_ends_by_itself,
                            a_pin_needs_no_process_and_shows_in_every_report,
                            steps_run_under_a_token_and_leave_it_held,
                            a_step_renews_a_plain_lease_and_knows_its_slot, a_step_never_reclaims);

    suite_add_loop(suite, the_cron_line_runs_once_whatever_becomes_of_the_job,
                   COUNT_OF(wrapper_fates));
    return suite;
}
