/*
 * What a test program includes. It defines test_suite(); main() is in main.c.
 *
 *     START_TEST(a_held_lock_is_busy)
 *     {
 *         struct picketd *daemon = picketd_start(NULL, NULL);
 *         struct wire *alice = picketd_connect(daemon);
 *
 *         acquire(alice, "stock");
 *         expect(alice, "BUSY", "ACQUIRE stock");
 *     }
 *     END_TEST
 *
 *     Suite *test_suite(void)
 *     {
 *         return SUITE_OF("example", a_held_lock_is_busy);
 *     }
 *
 * Each test runs in a process of its own and needs no teardown. When one fails, the last lines that
 * its children wrote are shown. Programs run from the top of the checkout.
 */
#ifndef SUPPORT_SUPPORT_H
#define SUPPORT_SUPPORT_H

#include <check.h>
#include <inttypes.h>

#include "support/certificates.h"
#include "support/child.h"
#include "support/fixture.h"
#include "support/picketd.h"
#include "support/proxy.h"
#include "support/test_redis.h"
#include "support/wire.h"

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
