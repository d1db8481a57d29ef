/* Daemons that join, leave and return around a loss of data. */
#include "support/ledger.h"
#include "support/replica_set.h"
#include "support/support.h"

START_TEST(a_clean_stop_does_not_vouch_for_what_another_daemon_did_later)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *first = picketd_start(redis->url, NULL);

    picketd_stop(first);
    test_redis_save(redis);

    struct picketd *second = picketd_start(redis->url, NULL);

    acquire(picketd_connect(second), "stock ttl=60s");
    child_freeze(second->child);
    test_redis_restart(redis);
    picketd_launch(first);

    /* It may only announce itself, which gives the other its moment to speak. */
    AWAIT(*test_redis_text(redis, "HGET picket:{default}:state roster") != '\0');
    child_freeze(first->child);
    child_thaw(second->child);
    await_reply(second, "BUSY", "ACQUIRE stock");
    child_thaw(first->child);
    await_standby(first);
}
END_TEST

START_TEST(a_deposed_leader_survives_its_kept_leases)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = picketd_start(redis->url, NULL);
    struct picketd *standby = standby_start(redis->url, NULL);
    struct wire *alice = picketd_connect(leader);
    token kept = acquire(alice, "stock ttl=1s keep=40s");

    /* More than one pass discards, and the kept lease goes last because it would end first. */
    ledger_new(leader, 20000);
    child_freeze(leader->child);
    say(alice, "RENEW stock %" PRIu64 " ttl=2s", kept);
    await_reply(standby, "OK", "ACQUIRE other");
    child_thaw(leader->child);
    await_standby(leader);
    AWAIT(picketd_stat(leader, "leases") == picketd_stat(standby, "leases"));
}
END_TEST

START_TEST(a_daemon_that_only_stood_by_on_another_redis_joins_without_harm)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = picketd_start(redis->url, NULL);
    struct ledger *ledger = ledger_new(leader, 10);
    struct test_redis *other = test_redis_start(NULL);

    acquire(picketd_connect(picketd_start(other->url, NULL)), "elsewhere");

    struct picketd *mover = standby_start(other->url, NULL);
    picketd_stop(mover);
    mover->redis_url = redis->url;
    picketd_launch(mover);
    await_standby(mover);
    picketd_stop(leader);
    ledger_verify(ledger, mover);

    /* Its holders may still be at work, so an empty Redis is not a fresh start. */
    picketd_stop(mover);
    mover->redis_url = test_redis_start(NULL)->url;
    picketd_launch(mover);
    picketd_await(mover, "grace");
}
END_TEST

START_TEST(a_former_leader_that_returns_during_a_loss_costs_no_lease)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *former = picketd_start(redis->url, NULL);
    struct picketd *leader = standby_start(redis->url, NULL);
    struct ledger *ledger = ledger_new(former, 10);

    picketd_stop(former);
    ledger_verify(ledger, leader);
    test_redis_kill(redis);
    child_freeze(leader->child);
    picketd_launch(former);
    test_redis_launch(redis);
    AWAIT(*test_redis_text(redis, "HGET picket:{default}:state roster") != '\0');
    child_thaw(leader->child);
    ledger_verify(ledger, leader);
}
END_TEST

START_TEST(a_standby_that_has_stopped_is_not_waited_for)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = picketd_start(redis->url, NULL);
    struct picketd *standby = standby_start(redis->url, NULL);
    struct ledger *ledger = ledger_new(leader, 10);
    int64_t commits = picketd_stat(leader, "commits");

    AWAIT(picketd_stat(leader, "commits") >= commits + 3);
    picketd_stop(standby);
    test_redis_call(redis, "FLUSHALL");
    ledger_verify(ledger, leader);
}
END_TEST

START_TEST(giving_up_on_replicas_keeps_the_leases_in_memory)
{
    struct replica_set *set = replica_set_start(2, 0, NULL);
    struct picketd *daemon = picketd_start(set->nodes[0]->url, NULL);
    struct ledger *ledger = ledger_new(daemon, 10);

    test_redis_kill(set->nodes[1]);
    test_redis_kill(set->nodes[2]);
    test_redis_restart(set->nodes[0]);
    await_reply(daemon, "ERR UNAVAILABLE*resume --force", "CHECK probe 1");
    ask(picketd_connect(daemon), "RESUME");
    ledger_verify(ledger, daemon);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("comings and goings",
                    a_clean_stop_does_not_vouch_for_what_another_daemon_did_later,
                    a_deposed_leader_survives_its_kept_leases,
                    a_daemon_that_only_stood_by_on_another_redis_joins_without_harm,
                    a_former_leader_that_returns_during_a_loss_costs_no_lease,
                    a_standby_that_has_stopped_is_not_waited_for,
                    giving_up_on_replicas_keeps_the_leases_in_memory);
}
