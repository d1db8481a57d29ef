/* RECLAIM after everything was lost. On the private Redis a reclaim need not wait. */
#include "support/holder.h"
#include "support/ledger.h"
#include "support/support.h"

static struct picketd *old;
static struct picketd *fresh;
static struct wire *alice;

static void start(const char *yaml)
{
    old = picketd_start_exposed(NULL, yaml);
    fresh = picketd_new_exposed(NULL, yaml);
}

static void lose_everything(void)
{
    picketd_kill_with_redis(old);
    picketd_launch(fresh);
    picketd_await(fresh, "grace");
    alice = picketd_connect(fresh);
}

/* A holder that has lost its lock and does not know. */
static struct holder take_and_lose(const char *name, const char *terms)
{
    struct holder holder = holder_take(old, name, terms);

    expect(picketd_connect(old), "OK", "REVOKE %s token=%" PRIu64 " now=yes", name, holder.token);
    return holder;
}

START_TEST(an_unknown_lease_is_unavailable_and_not_lost_until_it_is_reclaimed)
{
    start(NULL);

    struct holder holder = holder_take(old, "stock", "ttl=60s owner=checkout");

    lose_everything();
    holder_renew(&holder, fresh, IN_GRACE);
    expect(alice, IN_GRACE, "CHECK stock %" PRIu64, holder.token);
    holder_reclaim(&holder, fresh, "OK*ttl_ms=60000");

    /* The reclaim may have been a stale one, so it vouches only for its own connection. */
    expect(alice, IN_GRACE, "RENEW stock %" PRIu64, holder.token);
    expect(alice, "OK", "RECLAIM stock %" PRIu64 " %s", holder.token, holder.terms);
    expect(alice, "OK", "RENEW stock %" PRIu64, holder.token);
    expect(alice, "OK", "CHECK stock %" PRIu64, holder.token);
    holder_renew(&holder, fresh, IN_GRACE);
    expect(alice, "OK*checkout", "STATUS stock");
    expect(alice, IN_GRACE, "ACQUIRE other");
}
END_TEST

START_TEST(a_reclaimed_lease_outlives_the_grace_period_and_others_end_with_it)
{
    start("lease: {max_ttl: 4s}");

    struct holder holder = holder_take(old, "stock", "ttl=4s");
    struct holder sleeper = holder_take(old, "report", "ttl=4s");

    lose_everything();
    holder_reclaim(&holder, fresh, "OK");
    for (; !picketd_is(fresh, "serving"); fixture_sleep(100 * MILLISECOND))
        holder_reclaim(&holder, fresh, "OK");
    ck_assert_int_ge(fixture_now(), sleeper.safe_until);
    expect(alice, "BUSY", "ACQUIRE stock");
    holder_renew(&holder, fresh, "OK");
    holder_reclaim(&sleeper, fresh, "LOST");
    ck_assert_uint_gt(acquire(alice, "report"), sleeper.token);
}
END_TEST

static void displace(struct holder *lower, struct holder *higher, bool lower_comes_first)
{
    if (lower_comes_first)
        holder_reclaim(lower, fresh, "OK");
    holder_reclaim(higher, fresh, "OK");
    holder_reclaim(lower, fresh, "LOST");
}

START_TEST(the_higher_token_wins)
{
    start(NULL);

    struct holder lower = take_and_lose("stock", "ttl=60s");
    struct holder higher = holder_take(old, "stock", "ttl=60s");

    lose_everything();
    displace(&lower, &higher, _i == 0);
    resume_service(fresh);
    holder_renew(&lower, fresh, _i == 0 ? "LOST reason=displaced" : "LOST");
    holder_renew(&higher, fresh, "OK");
}
END_TEST

START_TEST(readers_reclaim_side_by_side_and_displace_an_earlier_writer)
{
    start(NULL);

    struct holder writer = take_and_lose("report", "ttl=60s");
    struct holder first = holder_take(old, "report", "ttl=60s shared=yes");
    struct holder second = holder_take(old, "report", "ttl=60s shared=yes");

    lose_everything();
    holder_reclaim(&writer, fresh, "OK");
    holder_reclaim(&second, fresh, "OK");
    holder_reclaim(&first, fresh, "OK");
    holder_reclaim(&writer, fresh, "LOST");
    resume_service(fresh);
    holder_renew(&second, fresh, "OK");
    expect(alice, "BUSY", "ACQUIRE report");
    acquire(alice, "report shared=yes");
}
END_TEST

START_TEST(each_slot_of_a_semaphore_is_settled_by_itself)
{
    start(NULL);

    struct holder neighbour = holder_take(old, "pool", "ttl=60s limit=3");
    struct holder lower = take_and_lose("pool", "ttl=60s limit=3");
    struct holder higher = holder_take(old, "pool", "ttl=60s limit=3");

    neighbour.terms = "ttl=60s limit=3 slot=0";
    lower.terms = higher.terms = "ttl=60s limit=3 slot=1";
    lose_everything();
    holder_reclaim(&lower, fresh, "OK");
    holder_reclaim(&higher, fresh, "OK");
    holder_reclaim(&neighbour, fresh, "OK");
    holder_reclaim(&lower, fresh, "LOST");
    resume_service(fresh);
    expect(alice, "OK*slot=2", "ACQUIRE pool limit=3");
    expect(alice, "BUSY", "ACQUIRE pool limit=3");
}
END_TEST

START_TEST(losing_one_name_ends_the_whole_lease)
{
    start(NULL);

    struct holder lower = take_and_lose("from", "ttl=60s and=fee");
    struct holder higher = holder_take(old, "to", "ttl=60s and=fee");

    lose_everything();
    displace(&lower, &higher, _i == 0);
    resume_service(fresh);
    acquire(alice, "from");
    expect(alice, "BUSY", "ACQUIRE to");
    expect(alice, "BUSY", "ACQUIRE fee");
}
END_TEST

START_TEST(a_token_ahead_of_the_counter_is_refused_and_moves_nothing)
{
    start(NULL);

    struct holder holder = holder_take(old, "stock", "ttl=60s");
    struct holder mistaken = holder;

    mistaken.token += HOUR;
    lose_everything();
    holder_reclaim(&holder, fresh, "OK");
    holder_reclaim(&mistaken, fresh, "LOST");
    resume_service(fresh);
    holder_renew(&holder, fresh, "OK");
    ck_assert_uint_lt(acquire(alice, "other"), mistaken.token);
}
END_TEST

/* The second round releases a lease that the daemon has not heard of. */
START_TEST(a_released_lease_cannot_be_reclaimed)
{
    start(NULL);

    struct holder holder = holder_take(old, "stock", "ttl=60s");

    lose_everything();
    if (_i == 0)
        holder_reclaim(&holder, fresh, "OK");
    expect(alice, "OK", "RELEASE stock %" PRIu64, holder.token);
    holder_reclaim(&holder, fresh, "LOST");
    holder_renew(&holder, fresh, "LOST");
    expect(alice, IN_GRACE, "ACQUIRE stock");
    resume_service(fresh);
    acquire(alice, "stock");
}
END_TEST

START_TEST(a_revoked_lease_cannot_be_reclaimed)
{
    start(NULL);

    struct holder holder = holder_take(old, "stock", "ttl=60s");

    lose_everything();
    expect(alice, "ERR UNAVAILABLE reason=grace", "REVOKE stock");
    holder_reclaim(&holder, fresh, "OK");
    expect(alice, "OK", "REVOKE stock now=%s", _i == 0 ? "no" : "yes");
    holder_reclaim(&holder, fresh, "LOST");
    holder_renew(&holder, fresh, "LOST");
}
END_TEST

START_TEST(a_reclaim_brings_back_the_terms_and_no_more)
{
    start(NULL);

    struct holder holder = holder_take(old, "stock", "ttl=30s id=the-id-of-the-request");
    struct holder bounded = holder_take(old, "report", "ttl=60s max_hold=40s");

    lose_everything();
    expect(alice, "OK", "RECLAIM stock %" PRIu64 " %s", holder.token, holder.terms);
    expect(alice, "OK*ttl_ms=30000", "RENEW stock %" PRIu64 " ttl=60s", holder.token);
    holder_reclaim(&bounded, fresh, "OK");
    ck_assert_int_le(bounded.safe_until, fixture_now() + 40 * SECOND);
    expect(alice, "OK*ttl_ms=60000", "RECLAIM other %" PRIu64 " ttl=1h", holder.token - 1);
    resume_service(fresh);
    ck_assert_uint_eq(acquire(alice, "stock %s", holder.terms), holder.token);
    expect(alice, "OK*ttl_ms=60000", "RENEW stock %" PRIu64 " ttl=60s", holder.token);
}
END_TEST

START_TEST(outside_a_grace_period_a_reclaim_only_renews)
{
    start(NULL);

    struct holder holder = holder_take(old, "stock", "ttl=60s");
    struct holder gone = take_and_lose("report", "ttl=60s");

    holder_reclaim(&holder, old, "OK*ttl_ms=60000");
    holder_reclaim(&gone, old, "LOST");
    expect(picketd_connect(old), "LOST", "RECLAIM stock %" PRIu64, gone.token + 1);
    holder_renew(&holder, old, "OK");
    acquire(picketd_connect(old), "report");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF(
        "reclaims", an_unknown_lease_is_unavailable_and_not_lost_until_it_is_reclaimed,
        a_reclaimed_lease_outlives_the_grace_period_and_others_end_with_it,
        readers_reclaim_side_by_side_and_displace_an_earlier_writer,
        each_slot_of_a_semaphore_is_settled_by_itself,
        a_token_ahead_of_the_counter_is_refused_and_moves_nothing,
        a_reclaim_brings_back_the_terms_and_no_more, outside_a_grace_period_a_reclaim_only_renews);

    suite_add_loop(suite, the_higher_token_wins, 2);
    suite_add_loop(suite, losing_one_name_ends_the_whole_lease, 2);
    suite_add_loop(suite, a_released_lease_cannot_be_reclaimed, 2);
    suite_add_loop(suite, a_revoked_lease_cannot_be_reclaimed, 2);
    return suite;
}
