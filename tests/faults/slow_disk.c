/* State directories on a disk that is slow or hangs, by way of preload/slow_disk.c. */
#include <unistd.h>

#include "support/holder.h"
#include "support/ledger.h"
#include "support/support.h"

static struct picketd *launch(const struct test_redis *redis)
{
    struct picketd *daemon = picketd_new_exposed(redis->url, QUICK_SWITCHOVER);

    daemon->process.env = ARGS(formatted("LD_PRELOAD=%s", built_path("tests/faults/slow_disk.so")),
                               formatted("SLOW_DISK_SYNCS=%s", scratch_path("slow-syncs")),
                               formatted("SLOW_DISK_WRITES=%s", scratch_path("hung-writes")),
                               "ASAN_OPTIONS=verify_asan_link_order=0");
    picketd_launch(daemon);
    daemon->process.env = NULL;
    return daemon;
}

/* Several times what a standby waits before it takes over. */
static void serve_for_a_while(struct ledger *ledger, struct picketd *leader)
{
    for (mono_time end = fixture_now() + 3 * SECOND; fixture_now() < end;) {
        ledger_verify(ledger, leader);
        fixture_sleep(100 * MILLISECOND);
    }
}

START_TEST(slow_syncs_cost_one_slow_takeover)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = picketd_start_exposed(redis->url, QUICK_SWITCHOVER);
    struct picketd *heirs[] = {launch(redis), launch(redis)};
    struct ledger *ledger = ledger_new(leader, 100);

    await_heir(heirs[0]);
    await_heir(heirs[1]);
    scratch_file("slow-syncs", "");
    picketd_stop(leader);
    AWAIT(picketd_is(heirs[0], "serving") || picketd_is(heirs[1], "serving"));

    size_t winner = picketd_is(heirs[0], "serving") ? 0 : 1;
    serve_for_a_while(ledger, heirs[winner]);
    ck_assert_uint_gt(child_count(heirs[winner]->child, "a sync is delayed"), 0);
    ck_assert_int_eq(picketd_stat(heirs[winner], "takeovers"), 1);
    ck_assert_int_eq(picketd_stat(heirs[1 - winner], "takeovers"), 0);
    ck_assert_int_eq(unlink(scratch_path("slow-syncs")), 0);
}
END_TEST

START_TEST(a_hung_disk_holds_up_no_reply)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = launch(redis);

    picketd_init(leader);

    struct picketd *heir = launch(redis);
    await_heir(heir);
    scratch_file("hung-writes", "");

    struct ledger *ledger = ledger_new(leader, 100);
    child_await(leader->child, "a write hangs");
    serve_for_a_while(ledger, leader);
    await_standby(heir);
    ck_assert_int_eq(picketd_stat(heir, "takeovers"), 0);
    ck_assert_int_eq(unlink(scratch_path("hung-writes")), 0);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("slow disk", slow_syncs_cost_one_slow_takeover, a_hung_disk_holds_up_no_reply);
}
