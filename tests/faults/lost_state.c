/* A daemon that cannot know of a lease, because data was lost or taken back, grants nothing. */
#include "os/clock.h"
#include "support/holder.h"
#include "support/ledger.h"
#include "support/support.h"

static struct picketd *launch_new(const char *redis_url, const char *yaml)
{
    struct picketd *daemon = picketd_new_exposed(redis_url, yaml);

    picketd_launch(daemon);
    return daemon;
}

/* No rival gets in, and the holder comes out of the grace period with its lock. */
static void expect_survival(struct holder *holder, struct picketd *daemon)
{
    holder_expect_alone(holder, daemon);
    holder_reclaim(holder, daemon, "OK");
    resume_service(daemon);
    expect(picketd_connect(daemon), "BUSY", "ACQUIRE %s", holder->name);
    holder_renew(holder, daemon, "OK");
    ck_assert_uint_gt(acquire(picketd_connect(daemon), "other"), holder->token);
}

static void copy_state(const struct picketd *from, const char *directory)
{
    MUST_RUN("cp", "--archive", "--no-target-directory", from->state_dir, directory);
}

START_TEST(a_recreated_container_keeps_rivals_out)
{
    struct picketd *old = picketd_start_exposed(NULL, NULL);
    struct holder holder = holder_take(old, "stock", "ttl=60s");

    picketd_stop(old);
    expect_survival(&holder, launch_new(NULL, NULL));
}
END_TEST

START_TEST(an_empty_redis_and_an_empty_state_directory_keep_rivals_out)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *old = picketd_start_exposed(redis->url, QUICK_SWITCHOVER);
    struct holder holder = holder_take(old, "stock", "ttl=60s");

    picketd_stop(old);
    test_redis_restart(redis);
    expect_survival(&holder, launch_new(redis->url, QUICK_SWITCHOVER));
}
END_TEST

START_TEST(a_newcomer_that_finds_an_empty_redis_first_yields_to_the_leader)
{
    struct test_redis *old = test_redis_start(NULL);
    struct proxy *name = proxy_start(old->port);
    struct picketd *leader =
        picketd_start_exposed(formatted("redis://%s", proxy_address(name)), QUICK_SWITCHOVER);
    struct ledger *ledger = ledger_new(leader, 100);
    struct holder holder = holder_take(leader, "stock", "ttl=60s");

    test_redis_kill(old);

    struct test_redis *empty = test_redis_start(NULL);
    struct picketd *newcomer = launch_new(empty->url, QUICK_SWITCHOVER);

    holder_expect_alone(&holder, newcomer);
    proxy_retarget(name, empty->port);
    ledger_verify(ledger, leader);
    holder_renew(&holder, leader, "OK");
    await_standby(newcomer);
}
END_TEST

START_TEST(a_state_directory_from_a_backup_keeps_rivals_out)
{
    struct picketd *daemon = picketd_start_exposed(NULL, NULL);
    const char *backup = scratch_directory("backup");

    picketd_stop(daemon);
    copy_state(daemon, backup);
    picketd_restart(daemon);

    struct holder holder = holder_take(daemon, "stock", "ttl=60s");
    picketd_stop(daemon);
    MUST_RUN("rm", "--recursive", daemon->state_dir);
    MUST_RUN("mv", backup, daemon->state_dir);
    picketd_launch(daemon);
    expect_survival(&holder, daemon);
}
END_TEST

/* The successor grants a lock, and then both it and Redis's record of that vanish. */
static void lose_successor(struct picketd *frozen, struct picketd *successor,
                           struct test_redis *redis, const char *terms)
{
    struct holder holder = holder_take(successor, "stock", terms);

    picketd_kill(successor);
    test_redis_restart(redis);
    child_thaw(frozen->child);
    holder_expect_alone(&holder, frozen);
}

START_TEST(a_frozen_leader_allows_for_a_successor_that_it_never_met)
{
    const char *yaml = QUICK_SWITCHOVER "lease: {max_ttl: 4s}";
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = picketd_start_exposed(redis->url, yaml);

    child_freeze(leader->child);
    lose_successor(leader, launch_new(redis->url, yaml), redis, "ttl=4s");
}
END_TEST

static bool leads_with_heir(struct picketd *leader, struct picketd *standby)
{
    return picketd_is(leader, "serving") && picketd_flag(standby, "heir");
}

/* In the second round even the inode is the same, as on a cloned disk. */
START_TEST(a_frozen_leader_allows_for_a_successor_from_a_copy_of_its_state)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *original = picketd_start_exposed(redis->url, QUICK_SWITCHOVER);
    struct picketd *copy = picketd_new_exposed(redis->url, QUICK_SWITCHOVER);

    MUST_RUN("cp", _i == 0 ? "--archive" : "--link",
             formatted("%s/default.witness", original->state_dir), copy->state_dir);
    picketd_launch(copy);
    AWAIT(leads_with_heir(original, copy) || leads_with_heir(copy, original));

    struct picketd *leader = picketd_is(original, "serving") ? original : copy;
    child_freeze(leader->child);
    lose_successor(leader, leader == copy ? original : copy, redis, "ttl=60s");
}
END_TEST

START_TEST(a_snapshot_from_a_clean_stop_proves_nothing_about_later_daemons)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *first = picketd_start_exposed(redis->url, QUICK_SWITCHOVER);

    picketd_stop(first);
    test_redis_save(redis);

    struct picketd *second = launch_new(redis->url, QUICK_SWITCHOVER);
    struct holder holder = holder_take(second, "stock", "ttl=60s");

    picketd_stop(second);
    test_redis_restart(redis);
    picketd_launch(first);
    expect_survival(&holder, first);
}
END_TEST

/*
 * The frozen daemon and its frozen Redis are the snapshot. A copy of them lives the time that the
 * revert takes back, and the thaw is the revert: both go on with nothing to show that it happened.
 */
START_TEST(a_reverted_machine_repeats_no_token)
{
    struct picketd *machine = picketd_start_exposed(NULL, NULL);
    struct picketd *future = picketd_new_exposed(NULL, NULL);
    pid_t redis = picketd_redis_pid(machine);

    acquire(picketd_connect(machine), "earlier");
    child_freeze(machine->child);
    ck_assert_int_eq(kill(redis, SIGSTOP), 0);
    copy_state(machine, future->state_dir);
    picketd_launch(future);
    AWAIT(reply_matches(ask_once(future, "RESUME"), "OK"));

    token undone = holder_take(future, "stock", "ttl=60s").token;
    picketd_kill_with_redis(future);
    ck_assert_int_eq(kill(redis, SIGCONT), 0);
    child_thaw(machine->child);
    ck_assert_uint_gt(holder_take(machine, "stock", "ttl=60s").token, undone);
}
END_TEST

START_TEST(every_token_follows_the_wall_clock)
{
    struct wire *alice = picketd_connect(picketd_start(NULL, NULL));

    for (int i = 0; i < 100; i++) {
        wall_time before = clock_wall();

        ck_assert_uint_ge(acquire(alice, "stock:%d", i), (token)before);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite =
        SUITE_OF("lost state", a_recreated_container_keeps_rivals_out,
                 an_empty_redis_and_an_empty_state_directory_keep_rivals_out,
                 a_newcomer_that_finds_an_empty_redis_first_yields_to_the_leader,
                 a_state_directory_from_a_backup_keeps_rivals_out,
                 a_frozen_leader_allows_for_a_successor_that_it_never_met,
                 a_snapshot_from_a_clean_stop_proves_nothing_about_later_daemons,
                 a_reverted_machine_repeats_no_token, every_token_follows_the_wall_clock);

    suite_add_loop(suite, a_frozen_leader_allows_for_a_successor_from_a_copy_of_its_state, 2);
    return suite;
}
