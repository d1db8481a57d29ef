/* Nested runs that wait for each other. */
#include "cli.h"

/* Holds `outer`, and goes on to `inner` once the file "go" exists. */
static struct child *start_nested(const char *owner, const char *outer, const char *inner)
{
    struct child *run =
        PICKET_START("run", "--owner", owner, outer, "-c",
                     formatted("echo holding; until [ -e %s ]; do sleep 0.02; done; picket %s",
                               scratch_path("go"), inner));

    child_await(run, "holding");
    return run;
}

static const char *const victims[] = {"run -q -E 0 order echo ran",
                                      "acquire -w 60 -E 9 --json order"};

START_TEST(the_younger_wait_prints_the_cycle_and_exits_with_one)
{
    struct wire *wire = picketd_connect(serve(NULL));
    struct child *younger = start_nested("billing", "stock", victims[_i]);
    struct child *older = PICKET_START("run", "--owner", "checkout", "order", "picket", "run",
                                       "between", "picket", "run", "stock", "echo", "ran");

    await_waiters(wire, "stock", 1);
    AWAIT(strstr(PICKET_OUTPUT("status", "order"), "waits for stock") != NULL);
    assert_contains(PICKET_OUTPUT("list"), "waits for stock");
    assert_contains(PICKET_OUTPUT("top", "-d", "1ms"), "waits for stock");
    scratch_file("go", "");
    ck_assert_int_eq(child_wait(younger), 1);
    assert_contains(child_errors(younger),
                    "deadlock: order -> stock -> order, held by checkout -> billing -> checkout\n");
    ck_assert_uint_eq(child_count(younger, "ran"), 0);
    if (_i == 1)
        assert_contains(child_output(younger), "\"cycle\":\"order -> stock -> order\"");
    ck_assert_int_eq(child_wait(older), 0);
    ck_assert_str_eq(child_output(older), "ran\n");
}
END_TEST

START_TEST(a_holder_passes_a_request_that_waits_for_it)
{
    struct wire *wire = picketd_connect(serve(NULL));
    struct child *holder = start_nested("a", "x", "run y echo ran");
    struct child *both = PICKET_START("run", "x", "--and", "y", "echo", "ran");

    await_waiters(wire, "y", 1);
    scratch_file("go", "");
    ck_assert_int_eq(child_wait(holder), 0);
    ck_assert_int_eq(child_wait(both), 0);
    ck_assert_uint_eq(child_count(holder, "ran") + child_count(both, "ran"), 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("deadlocks", a_holder_passes_a_request_that_waits_for_it);

    suite_add_loop(suite, the_younger_wait_prints_the_cycle_and_exits_with_one, COUNT_OF(victims));
    return suite;
}
