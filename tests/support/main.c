/* The main() of every Check program. */
#include <stdlib.h>

#include "support/support.h"

/* Several times FIXTURE_PATIENCE, so that a wait fails first and says what it waited for. */
#define TEST_TIMEOUT_SECONDS "120"

void suite_add_loop(Suite *suite, const TTest *test, size_t count)
{
    TCase *test_case = tcase_create(test->name);

    tcase_add_loop_test(test_case, test, 0, (int)count);
    suite_add_tcase(suite, test_case);
}

Suite *suite_of(const char *name, const TTest *const *tests)
{
    Suite *suite = suite_create(name);

    for (; *tests != NULL; tests++)
        suite_add_loop(suite, *tests, 1);
    return suite;
}

static void fail_the_test(const char *message)
{
    ck_abort_msg("%.3000s", message);
}

int main(void)
{
    fixture_supervise();
    fixture_on_failure(fail_the_test);
    setenv("CK_DEFAULT_TIMEOUT", TEST_TIMEOUT_SECONDS, 0);

    SRunner *runner = srunner_create(test_suite());
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
