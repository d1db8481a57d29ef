/* What the log says of a Redis that comes and goes. */
#include "store/problem.h"

#include "support/suite.h"

static const char *lines = "";

static void record(void *context, enum log_level level, const char *message)
{
    (void)context, (void)level;
    lines = formatted("%s%s\n", lines, message);
}

START_TEST(a_problem_that_returns_after_each_reconnection_is_logged_once)
{
    const struct store_host host = {.log = record};
    struct problem problem = {0};
    mono_time now = MINUTE;

    for (int i = 0; i < 20; i++, now += 2 * SECOND) {
        problem_clear(&problem, now);
        problem_tick(&problem, &host, now);
        problem_set(&problem, now + MILLISECOND, "it lacks a command");
        problem_tick(&problem, &host, now + SECOND);
    }
    ck_assert_str_eq(lines, "cannot serve locks: it lacks a command\n");
    problem_clear(&problem, now);
    problem_tick(&problem, &host, problem_tick(&problem, &host, now));
    ck_assert_str_eq(lines, "cannot serve locks: it lacks a command\nRedis is usable again\n");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("problem", a_problem_that_returns_after_each_reconnection_is_logged_once);
}
