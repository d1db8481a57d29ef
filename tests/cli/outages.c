/* `picket` through outages, total losses and first starts. */
#include "cli.h"
#include "support/ledger.h"
#include "support/replica_set.h"
#include "support/total_loss.h"

static bool is_paused(struct job job)
{
    return is_stopped(job.shell) && is_stopped(job.grandchild);
}

static void assert_ends_well(struct job job)
{
    kill(job.grandchild, SIGTERM);
    ck_assert_msg(child_wait(job.wrapper) == 0, "%s", child_errors(job.wrapper));
}

START_TEST(a_job_survives_a_total_loss_and_nobody_else_runs)
{
    const char *yaml =
        _i == 0 ? "lease: {max_ttl: 7s}" : "lease: {max_ttl: 7s}\nredis: {switchover_time: 1s}";
    struct test_redis *redis = _i == 0 ? NULL : test_redis_start(NULL);
    struct picketd *daemon = picketd_start_exposed(redis != NULL ? redis->url : NULL, yaml);

    use_server(daemon->address);
    struct job job = meet(PICKET_START("run", "k", "-c", PROCESS_TREE));

    lose_everything(daemon, redis, yaml);
    struct child *rival = PICKET_START("run", "k", "--", "echo", "ran");

    picketd_await(daemon, "serving");
    await_waiters(picketd_connect(daemon), "k", 1);
    ck_assert_str_eq(child_output(rival), "");
    assert_ends_well(job);
    ck_assert_str_eq(child_errors(job.wrapper), "");
    ck_assert_int_eq(child_wait(rival), 0);
}
END_TEST

/* A tenth of the default TTL. That leaves 3.5 s, as TERM comes relatively sooner. */
START_TEST(a_job_rides_out_an_outage_of_half_its_ttl)
{
    struct picketd *daemon = serve(NULL);
    struct proxy *proxy = proxy_start(daemon->port);
    struct job job = meet(PICKET_START("run", "--server", proxy_address(proxy), "--ttl", "6s", "k",
                                       "-c", PROCESS_TREE));

    /* Just before a renewal at a third of the TTL would be the worst time. */
    fixture_sleep(1700 * MILLISECOND);
    proxy_cut(proxy);
    fixture_sleep(3 * SECOND);
    proxy_heal(proxy);
    expect(picketd_connect(daemon), "BUSY", "ACQUIRE k wait=1500ms");
    assert_ends_well(job);
}
END_TEST

/* With a standby to try, the client leaves the connection that `keep` is bound to. */
START_TEST(keep_pauses_a_job_through_a_failover_that_outlasts_its_ttl)
{
    struct replica_set *set = replica_set_start(1, 1, NULL);
    const char *yaml = formatted("%s\n  switchover_time: 1s", set->yaml);
    struct picketd *leader = picketd_start_exposed(NULL, yaml);

    use_server(_i == 0 ? leader->address
                       : formatted("%s,%s", leader->address, heir_start(NULL, yaml)->address));
    await_nodes_on_record(set->nodes[0], set->nodes + 1, 1);
    struct job job =
        meet(PICKET_START("run", "--ttl", "2s", "--keep", "10m", "k", "-c", PROCESS_TREE));

    test_redis_call(set->sentinels[0], "SENTINEL SET %s down-after-milliseconds 6000",
                    REPLICA_SET_NAME);
    test_redis_kill(set->nodes[0]);
    AWAIT(is_paused(job));
    child_await(job.wrapper, "k was kept; continuing");
    assert_outcome(PICKET("run", "-n", "--server-timeout", "20s", "k", "true"), 1, "held by");
    assert_ends_well(job);
}
END_TEST

START_TEST(keep_pauses_a_job_that_is_cut_off_and_holds_its_lock)
{
    struct picketd *daemon = serve(NULL);
    struct proxy *proxy = proxy_start(daemon->port);
    struct job job = meet(PICKET_START("run", "--server", proxy_address(proxy), "--ttl", "1500ms",
                                       "--keep", "1m", "k", "-c", PROCESS_TREE));

    /* A close would get through, and start the TTL. */
    proxy_black_hole(proxy, PROXY_REPLIES);
    AWAIT(is_paused(job));
    proxy_retarget(proxy, free_port());
    expect(picketd_connect(daemon), "BUSY", "ACQUIRE k wait=4s");
    ck_assert(is_paused(job));
    proxy_retarget(proxy, daemon->port);
    proxy_heal(proxy);
    child_await(job.wrapper, "k was kept; continuing");
    assert_ends_well(job);
}
END_TEST

START_TEST(a_paused_job_whose_lease_was_not_kept_never_runs_again)
{
    const char *yaml = "lease: {max_ttl: 1500ms}";
    struct picketd *daemon = picketd_start_exposed(NULL, yaml);

    use_server(daemon->address);
    struct job job = meet(PICKET_START("run", "--keep", "1m", "k", "-c",
                                       "trap 'echo woke' TERM CONT; " PROCESS_TREE));

    child_freeze(daemon->child);
    AWAIT(is_paused(job));
    fixture_sleep(200 * MILLISECOND); /* from the pause to the deadline */
    lose_everything(daemon, NULL, yaml);
    ck_assert_int_eq(child_wait(job.wrapper), 75);
    ck_assert(!pid_is_alive(job.shell) && !pid_is_alive(job.grandchild));
    ck_assert_uint_eq(child_count(job.wrapper, "woke"), 0);
}
END_TEST

START_TEST(a_redis_that_is_down_is_named_and_waited_for)
{
    struct test_redis *redis = test_redis_start(TEST_REDIS_DURABLE);
    struct picketd *daemon = picketd_start(redis->url, NULL);

    use_server(_i == 0 ? daemon->address
                       : formatted("%s,127.0.0.1:%d", daemon->address, free_port()));
    test_redis_kill(redis);
    picketd_await(daemon, "waiting");
    struct child *on_terminal =
        CHILD_START("script", "-qec", "picket run --server-timeout 2500ms k echo ran", "/dev/null");

    assert_outcome(PICKET("status", "--server-timeout", "2500ms", "k"), 69, redis->address);
    child_await(on_terminal, "waiting for k: ");
    test_redis_launch(redis);
    ck_assert_int_eq(child_wait(on_terminal), 0);
    assert_contains(child_output(on_terminal), "ran");
}
END_TEST

/* The daemon holds a request for longer than these wait. */
START_TEST(a_redis_that_is_down_is_named_to_those_in_a_hurry)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start(redis->url, NULL);

    use_server(daemon->address);
    test_redis_kill(redis);
    picketd_await(daemon, "waiting");
    assert_outcome(PICKET("run", "-n", "k", "--", "true"), 69, "Redis at");
    assert_contains(PICKET("acquire", "--json", "-w", "1", "k").output, "Redis at");
}
END_TEST

START_TEST(a_first_start_is_explained_and_init_ends_it)
{
    struct picketd *daemon = picketd_new_exposed(NULL, NULL);

    use_server(daemon->address);
    picketd_launch(daemon);
    picketd_await(daemon, "grace");
    assert_outcome(PICKET("acquire", "k"), 69, "picket init");
    assert_outcome(PICKET("run", "-n", "k", "true"), 69, "picket init");
    assert_outcome(PICKET("run", "-w", ".1", "k", "true"), 69, "picket init");
    assert_outcome(PICKET("status", "k"), 0, "picket init");
    assert_contains(PICKET_OUTPUT("stats"), "first_start      yes");
    assert_contains(PICKET_OUTPUT("init"), "granting");
    PICKET_OUTPUT("acquire", "k");
    PICKET_OUTPUT("init");
    ck_assert_str_eq(PICKET("status", "k").errors, "");
}
END_TEST

START_TEST(a_token_alone_reclaims_nothing_and_stops_init)
{
    struct picketd *daemon = picketd_start_exposed(NULL, NULL);

    use_server(daemon->address);
    const char *number = formatted("%" PRIu64, acquire(picketd_connect(daemon), "k"));

    lose_everything(daemon, NULL, NULL);
    assert_outcome(PICKET("renew", "k", number), 69, "grace period");
    assert_outcome(PICKET("check", "k", number), 69, "grace period");
    ck_assert_int_eq(picketd_stat(daemon, "leases"), 0);
    assert_outcome(PICKET("init"), 1, "picket: ");
    ck_assert(picketd_is(daemon, "grace"));
}
END_TEST

/* A copy of the state directory has the leases, but proves nothing about them. */
START_TEST(reports_in_grace_mark_unconfirmed_holders)
{
    struct picketd *daemon = picketd_start_exposed(NULL, NULL);
    const char *copy = scratch_directory("copy");

    use_server(daemon->address);
    PICKET_OUTPUT("acquire", "--ttl", "60s", "k");
    picketd_kill_with_redis(daemon);
    MUST_RUN("cp", "-a", formatted("%s/.", daemon->state_dir), copy);
    daemon->state_dir = copy;
    picketd_configure(daemon, NULL);
    picketd_launch(daemon);
    picketd_await(daemon, "grace");

    struct outcome status = PICKET("status", "k"), list = PICKET("list");
    const char *top = PICKET_OUTPUT("top", "-d", "10ms");

    assert_outcome(status, 0, "grace period: nothing is granted");
    assert_contains(status.output, "unconfirmed");
    assert_outcome(list, 0, "grace period: nothing is granted");
    assert_contains(list.output, "unconfirmed");
    assert_contains(top, "grace period: nothing is granted");
    assert_contains(top, "unconfirmed");
}
END_TEST

START_TEST(addresses_of_different_stores_are_refused)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *first = picketd_start(redis->url, NULL);
    struct picketd *second = picketd_start(formatted("%s/1", redis->url), NULL);

    use_server(formatted("%s,%s", first->address, second->address));
    struct outcome run = PICKET("run", "k", "--", "echo", "ran");

    assert_outcome(run, 64, formatted("%s (namespace default, database 0)", first->address));
    assert_outcome(run, 64, formatted("%s (namespace default, database 1)", second->address));
    ck_assert_str_eq(run.output, "");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF(
        "outages", a_job_rides_out_an_outage_of_half_its_ttl,
        keep_pauses_a_job_that_is_cut_off_and_holds_its_lock,
        a_paused_job_whose_lease_was_not_kept_never_runs_again,
        a_redis_that_is_down_is_named_to_those_in_a_hurry,
        a_first_start_is_explained_and_init_ends_it, a_token_alone_reclaims_nothing_and_stops_init,
        reports_in_grace_mark_unconfirmed_holders, addresses_of_different_stores_are_refused);

    suite_add_loop(suite, a_job_survives_a_total_loss_and_nobody_else_runs, 2);
    suite_add_loop(suite, keep_pauses_a_job_through_a_failover_that_outlasts_its_ttl, 2);
    suite_add_loop(suite, a_redis_that_is_down_is_named_and_waited_for, 2);
    return suite;
}
