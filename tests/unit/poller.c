/* When the loop polls instead of sleeping. Times are made up, so nothing here depends on speed. */
#include "daemon/poller.h"
#include "support/suite.h"

/* The share of the time for which it would poll, with these waits for a commit and for a request.
 */
static double share_polled(duration commit, duration first_pause, duration second_pause)
{
    const duration waits[] = {first_pause, commit, second_pause, commit};
    struct poller poller = {0};
    uint64_t reads = 0, writes = 0;
    mono_time now = SECOND;
    duration polled = 0;

    for (size_t i = 0; i < 4000; i++) {
        for (mono_time end = now + waits[i % COUNT_OF(waits)]; now < end; now += 10)
            polled += poller_wants_to_poll(&poller, now) ? 10 : 0;
        ++*(i % 2 == 0 ? &reads : &writes);
        poller_follow(&poller, reads, writes, now);
    }
    ck_assert(!poller_wants_to_poll(&poller, now + MILLISECOND));
    return (double)polled / (double)(now - SECOND);
}

START_TEST(it_polls_for_a_client_that_waits_only_for_it)
{
    ck_assert(share_polled(250, 50, 50) > 0.95);
}
END_TEST

START_TEST(it_sleeps_when_polling_would_gain_nothing)
{
    /* A thousand requests a second, evenly or in pairs; a slow commit; a distant client. */
    ck_assert(share_polled(250, 750, 750) == 0);
    ck_assert(share_polled(550, 450, 450) == 0);
    ck_assert(share_polled(250, 50, 1450) == 0);
    ck_assert(share_polled(2000, 50, 50) == 0);
    ck_assert(share_polled(250, 1000, 1000) == 0);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("poller", it_polls_for_a_client_that_waits_only_for_it,
                    it_sleeps_when_polling_would_gain_nothing);
}
