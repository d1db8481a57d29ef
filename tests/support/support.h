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

#include "support/certificates.h"
#include "support/child.h"
#include "support/picketd.h"
#include "support/proxy.h"
#include "support/suite.h"
#include "support/test_redis.h"
#include "support/wire.h"

#endif
