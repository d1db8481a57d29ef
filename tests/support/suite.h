/* Check alone, for tests of the pure modules. Tests that run programs include support.h. */
#ifndef SUPPORT_SUITE_H
#define SUPPORT_SUITE_H

#include <check.h>
#include <inttypes.h>

#include "support/fixture.h"

Suite *test_suite(void);

/* A suite with one case for each test, so that CK_RUN_CASE=test_name runs one test. */
#define SUITE_OF(name, ...) suite_of(name, (const TTest *const[]){__VA_ARGS__, NULL})
Suite *suite_of(const char *name, const TTest *const *tests);

/* Adds a test that runs `count` times, with `_i` from 0. */
void suite_add_loop(Suite *suite, const TTest *test, size_t count);

#define assert_contains(string, part)                                                              \
    do {                                                                                           \
        const char *whole_ = (string), *part_ = (part);                                            \
        ck_assert_msg(strstr(whole_, part_) != NULL, "\"%s\" is not in: %.1500s", part_, whole_);  \
    } while (0)

#endif
