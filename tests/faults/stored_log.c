/* The log in Redis: standbys follow it, compaction keeps it small, and damage to it is a loss. */
#include "support/holder.h"
#include "support/ledger.h"
#include "support/stored.h"
#include "support/support.h"

#define BATCH 100
#define HOLDERS 20

static struct test_redis *redis;
static struct picketd *leader;

static void start(void)
{
    redis = test_redis_start(NULL);
    leader = picketd_start(redis->url, QUICK_SWITCHOVER);
}

/* Writes about 100 kB to the log, and leaves no lease. */
static void churn(struct wire *wire)
{
    token tokens[BATCH];

    for (int i = 0; i < BATCH; i++)
        say(wire, "ACQUIRE %0450d", i);
    for (int i = 0; i < BATCH; i++)
        tokens[i] = reply_token(expect_reply(wire, "OK"));
    for (int i = 0; i < BATCH; i++)
        say(wire, "RELEASE %0450d %" PRIu64, i, tokens[i]);
    for (int i = 0; i < BATCH; i++)
        expect_reply(wire, "OK");
}

static void churn_until_all_is_rewritten(struct wire *wire)
{
    int64_t end = stored_position(redis, "next");

    AWAIT((churn(wire), stored_position(redis, "first") > end));
}

static const int departures[] = {SIGTERM, SIGKILL};

START_TEST(a_standby_has_the_table_and_the_history_before_it_takes_over)
{
    start();

    struct ledger *ledger = ledger_new(leader, 1000);
    struct picketd *heir = heir_start(redis->url, QUICK_SWITCHOVER);
    struct wire *alice = picketd_connect(leader);
    token released = acquire(alice, "stock owner=first");

    expect(alice, "OK", "RELEASE stock %" PRIu64, released);
    acquire(alice, "stock owner=second ttl=1ms");
    acquire(alice, "stock owner=third wait=10s");
    expect(alice, "OK", "REVOKE stock now=yes");
    acquire(alice, "last ttl=60s and=word");
    acquire(alice, "very-last ttl=60s");
    AWAIT(picketd_stat(heir, "leases") == 1002);

    child_signal(leader->child, departures[_i]);
    ledger_verify(ledger, heir);

    struct wire *bob = picketd_connect(heir);
    expect(bob, "OK*third*revoked*second*expired*first*released", "HISTORY stock");
    expect(bob, "LOST reason=released", "CHECK stock %" PRIu64, released);
}
END_TEST

START_TEST(a_standby_catches_up_after_falling_behind_a_compaction)
{
    start();

    struct ledger *ledger = ledger_new(leader, 100);
    struct wire *alice = picketd_connect(leader);
    token released = acquire(alice, "stock ttl=60s");
    struct picketd *heir = heir_start(redis->url, QUICK_SWITCHOVER);

    child_freeze(heir->child);
    expect(alice, "OK", "RELEASE stock %" PRIu64, released);
    ledger_verify(ledger, leader);
    churn_until_all_is_rewritten(alice);
    AWAIT(stored_heirs(redis) == 0);

    child_thaw(heir->child);
    AWAIT(stored_heirs(redis) == 1);
    AWAIT(picketd_stat(heir, "leases") == picketd_stat(leader, "leases"));
    ck_assert_int_eq(picketd_stat(leader, "repairs"), 0);
    picketd_kill(leader);
    ledger_verify(ledger, heir);
    acquire(picketd_connect(heir), "stock");
}
END_TEST

START_TEST(the_log_stays_small_under_churn)
{
    start();

    struct ledger *ledger = ledger_new(leader, 1000);
    struct wire *alice = picketd_connect(leader);

    /* 20 MB go through it, beside about 100 kB of live leases. */
    for (int i = 0; i < 200; i++) {
        churn(alice);
        ck_assert_int_lt(test_redis_number(redis, "MEMORY USAGE " STATE_KEY " SAMPLES 0"), 2000000);
    }
    ck_assert_int_gt(picketd_stat(leader, "compactions"), 5);
    picketd_restart(leader);
    ledger_verify(ledger, leader);
    ck_assert_int_eq(picketd_stat(leader, "leases"), 1001);
}
END_TEST

/* Lua, with `key`, the field `entry` and its `text`, and the field `before` it. */
static const struct {
    const char *victim;
    const char *script;
} damages[] = {
    {"stock:0\t", "redis.call('HDEL', key, entry)"},
    {"stock:10\t", "redis.call('HDEL', key, entry)"},
    {"stock:19\t", "redis.call('HDEL', key, entry)"},
    {"stock:10\t", "redis.call('HSET', key, entry, (text:gsub('stock', 'stick')))"},
    {"stock:10\t", "redis.call('HSET', key, entry, text:match('^[^\\n]*\\n'))"},
    {"stock:19\t", "redis.call('HSET', key, entry, redis.call('HGET', key, before))"},
};

static void damage_log(size_t kind)
{
    const char *script =
        formatted("local key, all = KEYS[1], redis.call('HGETALL', KEYS[1])\n"
                  "for i = 1, #all, 2 do\n"
                  "  local entry, text = all[i], all[i + 1]\n"
                  "  if text:find(ARGV[1], 1, true) then\n"
                  "    local before = 'log:' .. string.format('%%.0f', entry:sub(5) - 1)\n"
                  "    %s\n"
                  "    return 1\n"
                  "  end\n"
                  "end",
                  damages[kind].script);

    ck_assert_int_eq(
        test_redis_number(redis, "EVAL %s 1 " STATE_KEY " %s", script, damages[kind].victim), 1);
}

/* Each gets an entry of its own. */
static void take_leases(struct holder holders[HOLDERS])
{
    for (int i = 0; i < HOLDERS; i++)
        holders[i] = holder_take(leader, formatted("stock:%d", i), "ttl=60s");
}

START_TEST(a_damaged_log_that_nobody_remembers_costs_a_grace_period)
{
    struct holder holders[HOLDERS];

    start();
    take_leases(holders);
    picketd_stop(leader);
    damage_log((size_t)_i);
    picketd_launch(leader);
    await_reply(leader, IN_GRACE, "ACQUIRE other");
    for (int i = 0; i < HOLDERS; i++) {
        holder_renew(&holders[i], leader, IN_GRACE);
        holder_reclaim(&holders[i], leader, "OK");
    }

    /* The damage is gone with that. */
    resume_service(leader);
    picketd_restart(leader);
    for (int i = 0; i < HOLDERS; i++)
        holder_renew(&holders[i], leader, "OK");
    ck_assert_int_eq(picketd_stat(leader, "leases"), HOLDERS);
}
END_TEST

START_TEST(a_live_leader_rewrites_a_log_that_a_standby_cannot_read)
{
    struct holder holders[HOLDERS];

    start();
    take_leases(holders);
    damage_log((size_t)_i);

    struct picketd *heir = heir_start(redis->url, QUICK_SWITCHOVER);
    picketd_kill(leader);
    picketd_await(heir, "serving");
    for (int i = 0; i < HOLDERS; i++)
        holder_renew(&holders[i], heir, "OK");
    ck_assert_int_eq(picketd_stat(heir, "leases"), HOLDERS);
}
END_TEST

START_TEST(a_running_standby_halts_at_a_newer_format_and_leaves_it_alone)
{
    start();

    struct picketd *standby = heir_start(redis->url, QUICK_SWITCHOVER);

    child_freeze(standby->child);
    picketd_kill(leader);
    test_redis_call(redis, "HINCRBY " STATE_KEY " format 1");

    const char *before = test_redis_text(redis, "HGETALL " STATE_KEY);
    child_thaw(standby->child);
    ck_assert_int_eq(picketd_wait(standby), 1);
    assert_contains(child_errors(standby->child), "newer format");
    ck_assert(strcmp(test_redis_text(redis, "HGETALL " STATE_KEY), before) == 0);
}
END_TEST

START_TEST(a_state_file_of_a_newer_format_is_refused_and_left_alone)
{
    start();
    picketd_stop(leader);

    const char *path = formatted("%s/default.witness", leader->state_dir);
    char *content = formatted("%s", read_whole_file(path));

    content[strlen("picket-state ")]++;
    write_whole_file(path, content);
    picketd_spawn(leader);
    ck_assert_int_eq(picketd_wait(leader), 1);
    assert_contains(child_errors(leader->child), "newer format");
    ck_assert_str_eq(read_whole_file(path), content);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF("stored log", a_standby_catches_up_after_falling_behind_a_compaction,
                            the_log_stays_small_under_churn,
                            a_running_standby_halts_at_a_newer_format_and_leaves_it_alone,
                            a_state_file_of_a_newer_format_is_refused_and_left_alone);

    suite_add_loop(suite, a_standby_has_the_table_and_the_history_before_it_takes_over,
                   COUNT_OF(departures));
    suite_add_loop(suite, a_damaged_log_that_nobody_remembers_costs_a_grace_period,
                   COUNT_OF(damages));
    suite_add_loop(suite, a_live_leader_rewrites_a_log_that_a_standby_cannot_read,
                   COUNT_OF(damages));
    return suite;
}
