/* Under overload the daemon stays up, holders keep their locks, and memory comes back. */
#include <stdlib.h>

#include "support/bystander.h"
#include "support/crowd.h"
#include "support/fleet.h"
#include "support/status.h"
#include "wire/talk.h"

#define MEBIBYTE ((size_t)1 << 20)
#define JOB_TTL "5s"
#define LONG_LEASES "lease: {max_ttl: 1h}\n"

/* A sanitizer reserves terabytes of addresses, and keeps freed memory. */
#ifdef __SANITIZE_ADDRESS__
#define IS_SANITIZED true
#else
#define IS_SANITIZED false
#endif

/* As under `ulimit -v`, where running out is an abort. */
static struct picketd *launch_capped(const char *redis_url)
{
    static size_t cap = 160 * MEBIBYTE;
    struct picketd *daemon =
        picketd_new(redis_url, IS_SANITIZED ? LONG_LEASES "limits: {memory: 64MiB}" : LONG_LEASES);

    if (!IS_SANITIZED)
        daemon->process = (struct child_options){.prepare = limit_address_space, .context = &cap};
    picketd_launch(daemon);
    return daemon;
}

static struct picketd *start_capped(const char *redis_url)
{
    struct picketd *daemon = launch_capped(redis_url);

    picketd_await(daemon, "serving");
    return daemon;
}

static size_t status_bytes(pid_t pid, const char *key)
{
    const char *status = read_whole_file(formatted("/proc/%d/status", pid));

    return 1024 * strtoul(strstr(status, key) + strlen(key), NULL, 10);
}

static int64_t waiter_count(struct wire *wire, const char *name)
{
    return number_at(ask_json(wire, "STATUS %s", name), "waiter_count");
}

/* Returns once the daemon has refused many, and their connections are gone. */
static struct crowd_count fill(struct picketd *daemon, const char *request)
{
    struct crowd *crowd = CROWD_START(daemon->port, 8, request, .depth = 1000);

    AWAIT(crowd_count(crowd).limited > 1000);

    int64_t clients = picketd_stat(daemon, "clients");

    crowd_leave(crowd);
    AWAIT(picketd_stat(daemon, "clients") <= clients - 8);
    ck_assert_uint_eq(crowd_count(crowd).closed, 0);
    return crowd_count(crowd);
}

static void flood_with_largest_leases(struct picketd *daemon)
{
    struct wire *wire = picketd_connect(daemon);
    struct bystander *bystander = bystander_start(daemon, JOB_TTL);
    token held = acquire(wire, "held ttl=1h");
    struct crowd_count count = fill(daemon, largest_acquire("ttl=1h"));

    ck_assert_uint_gt(count.granted, 200);
    ck_assert_uint_eq(count.granted + count.limited, count.answered);
    AWAIT(child_count(daemon->child, "raise limits.memory") > 0);
    ck_assert(bystander_finish(bystander));

    int64_t leases = picketd_stat(daemon, "leases");

    picketd_restart(daemon);
    ck_assert_int_eq(picketd_stat(daemon, "leases"), leases);
    expect(picketd_connect(daemon), "OK", "RENEW held " TOKEN, held);
}

START_TEST(the_largest_leases_stop_at_the_limit_and_a_restart_gets_through)
{
    flood_with_largest_leases(start_capped(test_redis_start(NULL)->url));
}
END_TEST

START_TEST(the_private_redis_counts_toward_the_limit)
{
    struct picketd *daemon = picketd_start(NULL, LONG_LEASES "limits: {memory: 96MiB}");

    flood_with_largest_leases(daemon);
    ck_assert_int_eq(picketd_stat(daemon, "memory_limit"), 96 * MEBIBYTE);
    if (!IS_SANITIZED)
        ck_assert_uint_lt(status_bytes(child_pid(daemon->child), "VmHWM:") +
                              2 * status_bytes(picketd_redis_pid(daemon), "VmHWM:"),
                          96 * MEBIBYTE);
}
END_TEST

static void reload_with_memory(struct picketd *daemon, size_t size)
{
    picketd_configure(daemon, formatted(LONG_LEASES "limits: {memory: %zuMiB}", size / MEBIBYTE));
    child_signal(daemon->child, SIGHUP);
    AWAIT(picketd_stat(daemon, "memory_limit") == (int64_t)size);
}

START_TEST(past_the_limit_nothing_is_added_and_holders_go_on)
{
    struct picketd *daemon =
        picketd_start(test_redis_start(NULL)->url, LONG_LEASES "limits: {memory: 64MiB}");
    struct wire *wire = picketd_connect(daemon);
    token held = acquire(wire, "held ttl=1h " SOME_ID);
    token wanted = acquire(wire, "wanted ttl=1h");
    struct wire *waiter = start_waiting(daemon, "wanted");
    token kept = acquire(wire, "kept ttl=1h keep=1h");

    wire_close(wire);
    fill(daemon, largest_acquire("ttl=1h"));
    reload_with_memory(daemon, 32 * MEBIBYTE);
    ck_assert_int_gt(picketd_stat(daemon, "memory_used"), picketd_stat(daemon, "memory_available"));
    wire = picketd_connect(daemon);
    expect(wire, "ERR LIMIT*limits.memory", "ACQUIRE free");
    expect(wire, "ERR LIMIT*limits.memory", "ACQUIRE held wait=1s");
    expect(wire, "ERR LIMIT*limits.memory", "CHECK held " TOKEN " wait=1s", held);
    expect(wire, "ERR LIMIT*limits.memory", "RENEW wanted " TOKEN " keep=1h", wanted);
    expect(wire, "OK", "RENEW kept " TOKEN " keep=1h", kept);
    expect(wire, "BUSY", "ACQUIRE held");
    ck_assert_uint_eq(acquire(wire, "held ttl=1h " SOME_ID), held);
    expect(wire, "OK", "RENEW held " TOKEN, held);
    expect(wire, "OK", "RELEASE wanted " TOKEN, wanted);
    expect_reply(waiter, "OK");
    reload_with_memory(daemon, 128 * MEBIBYTE);
    acquire(wire, "free");
}
END_TEST

START_TEST(grants_resume_when_leases_have_ended)
{
    struct picketd *daemon = picketd_start(test_redis_start(NULL)->url, "limits: {memory: 32MiB}");
    struct crowd *crowd = CROWD_START(daemon->port, 1, largest_acquire("ttl=1s keep=1m"));

    AWAIT(crowd_count(crowd).limited > 0);
    crowd_leave(crowd);
    AWAIT(picketd_stat(daemon, "leases") == 0);
    acquire(picketd_connect(daemon), "free");
}
END_TEST

START_TEST(waits_stop_at_the_limit_and_leave_together)
{
    struct picketd *daemon = start_capped(test_redis_start(NULL)->url);
    struct bystander *bystander = bystander_start(daemon, JOB_TTL);
    struct wire *wire = picketd_connect(daemon);

    acquire(wire, "n0 ttl=1h");

    struct crowd *crowd = CROWD_START(
        daemon->port, 10, formatted("@w %s", acquire_of_32_names("wait=forever")), .each = 9000);

    AWAIT(crowd_count(crowd).limited > 1000);
    ck_assert_int_gt(picketd_stat(daemon, "waiters"), 5000);
    crowd_leave(crowd);
    await_waiters(wire, "n0", 0);
    acquire(wire, "n1");
    ck_assert(bystander_finish(bystander));
}
END_TEST

START_TEST(the_leader_grants_no_more_than_a_standby_can_hold)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = picketd_start(redis->url, LONG_LEASES);
    struct picketd *standby = launch_capped(redis->url);

    await_linked(standby);
    fill(standby, largest_acquire("ttl=1h"));
    ck_assert_uint_gt(child_count(leader->child, "fill a standby's memory"), 0);
    picketd_stop(leader);
    picketd_await(standby, "serving");
    ck_assert_int_gt(picketd_stat(standby, "leases"), 200);
}
END_TEST

/* Redis takes 30,000 changes a second at this distance, so the flood would last for 13 seconds. */
static void expect_renewals_to_overtake(bool through_standby)
{
    struct proxy *proxy = proxy_start(test_redis_start(NULL)->port);
    const char *url = formatted("redis://%s", proxy_address(proxy));
    struct picketd *leader = picketd_start(url, NULL);
    struct picketd *entrance = through_standby ? picketd_new(url, NULL) : leader;

    if (through_standby) {
        picketd_launch(entrance);
        await_linked(entrance);
    }

    struct bystander *bystander = bystander_start(entrance, JOB_TTL);
    struct wire *wire = picketd_connect(entrance);
    token held = acquire(wire, "held");

    proxy_delay(proxy, PROXY_BOTH, 25 * MILLISECOND);

    struct crowd *crowd = CROWD_START(entrance->port, 200, "ACQUIRE ######", .each = 2000);

    AWAIT(crowd_count(crowd).granted > 10000);

    size_t before = crowd_count(crowd).granted;

    expect(wire, "OK", "RENEW held " TOKEN, held);
    expect(wire, "OK", "RELEASE held " TOKEN, held);
    acquire(wire, "held");

    /* Each of the three would otherwise wait behind 20,000 that the daemon has already read. */
    ck_assert_uint_lt(crowd_count(crowd).granted - before, 40000);
    ck_assert(bystander_finish(bystander));
    ck_assert_uint_eq(crowd_count(crowd).closed, 0);
    crowd_leave(crowd);
    proxy_heal(proxy);
}

START_TEST(holders_and_modest_clients_overtake_a_flood_of_grants)
{
    expect_renewals_to_overtake(false);
}
END_TEST

START_TEST(they_overtake_it_through_a_standby_too)
{
    expect_renewals_to_overtake(true);
}
END_TEST

START_TEST(a_crowd_that_pipelines_is_slowed_and_loses_nothing)
{
    struct picketd *daemon = start_capped(test_redis_start(NULL)->url);
    struct bystander *bystander = bystander_start(daemon, JOB_TTL);
    struct crowd *crowd = CROWD_START(daemon->port, 500, "ACQUIRE ###### ttl=1ms", .each = 500);

    AWAIT(crowd_count(crowd).answered == 500 * 500);
    ck_assert_uint_eq(crowd_count(crowd).granted, 500 * 500);
    ck_assert(bystander_finish(bystander));
}
END_TEST

START_TEST(clients_that_never_read_are_bounded_together_and_memory_returns)
{
    struct picketd *daemon = start_capped(test_redis_start(NULL)->url);
    struct bystander *bystander = bystander_start(daemon, JOB_TTL);
    struct wire *wire = picketd_connect(daemon);
    pid_t pid = child_pid(daemon->child);

    say_numbered(wire, formatted("ACQUIRE %0400d", 0), 0, 200, " ttl=1h");
    expect_replies(wire, 200, "OK");

    size_t idle = status_bytes(pid, "RssAnon:");
    struct crowd *crowd =
        CROWD_START(daemon->port, 1000, "LIST count=200", .each = 100, .deaf = true);

    AWAIT(picketd_stat(daemon, "evictions") > 100);
    ck_assert_uint_gt(child_count(daemon->child, "unread replies"), 0);
    acquire(wire, "free");
    ck_assert(bystander_finish(bystander));
    crowd_leave(crowd);
    AWAIT(picketd_stat(daemon, "clients") < 10);
    AWAIT(IS_SANITIZED || status_bytes(pid, "RssAnon:") < idle + 8 * MEBIBYTE);
}
END_TEST

START_TEST(unfinished_requests_are_bounded_together)
{
    struct picketd *daemon = picketd_start(NULL, "limits: {memory: 32MiB}");
    struct wire *wire = picketd_connect(daemon);
    struct text half = text_of(formatted("ACQUIRE %030000d", 0));

    for (int i = 0; i < 200; i++)
        wire_send(picketd_connect(daemon), half);
    AWAIT(picketd_stat(daemon, "evictions") > 100);
    acquire(wire, "free");
}
END_TEST

START_TEST(tls_connections_stop_at_the_limit)
{
    const struct certificates *files = certificates_make();
    struct picketd *daemon =
        picketd_new(NULL, formatted("limits: {memory: 32MiB}\ntls: {cert_file: %s, key_file: %s}",
                                    files->server.cert_file, files->server.key_file));

    ck_assert_uint_ge(crowd_capacity(), 2000);
    daemon->tls.ca_file = files->ca_file;
    picketd_restart(daemon);

    struct wire *holder = picketd_connect(daemon);
    token held = acquire(holder, "held ttl=1m");
    const char *reply = "PONG";

    for (int i = 0; i < 2000 && (reply == NULL || reply_matches(reply, "PONG")); i++) {
        struct wire *wire = wire_try_connect(daemon->address, &daemon->tls);

        reply = wire != NULL && wire_send(wire, TEXT("PING\n"))
                    ? wire_receive(wire, FIXTURE_PATIENCE)
                    : NULL;
    }
    ck_assert(reply != NULL && reply_matches(reply, "ERR LIMIT*limits.memory"));
    expect(holder, "OK", "RENEW held " TOKEN, held);
}
END_TEST

START_TEST(the_first_tls_client_past_the_connections_share_is_told_why)
{
    const struct certificates *files = certificates_make();
    const char *tls = formatted(LONG_LEASES "tls: {cert_file: %s, key_file: %s}\n",
                                files->server.cert_file, files->server.key_file);
    struct picketd *daemon =
        picketd_new(test_redis_start(NULL)->url, formatted("%slimits: {memory: 256MiB}", tls));

    daemon->tls.ca_file = files->ca_file;
    picketd_restart(daemon);

    struct wire *holder = picketd_connect(daemon);
    const char *reply;

    for (int batch = 0; batch < 100; batch++) {
        for (int i = 0; i < 500; i++)
            say(holder, "ACQUIRE %0500d ttl=1h", batch * 500 + i);
        for (int i = 0; i < 500; i++)
            expect_reply(holder, "OK");
    }
    picketd_configure(daemon, formatted("%slimits: {memory: 32MiB}", tls));
    child_signal(daemon->child, SIGHUP);
    AWAIT(reply_matches(ask(holder, "ACQUIRE probe ttl=1ms"), "ERR LIMIT"));
    do
        reply = ask(picketd_connect(daemon), "PING");
    while (reply_matches(reply, "PONG"));
    assert_contains(reply, "limits.memory");
}
END_TEST

START_TEST(none_of_many_cancelled_waits_is_granted)
{
    struct picketd *daemon = picketd_start(NULL, NULL);
    struct wire *wire = picketd_connect(daemon);
    token held = acquire(wire, "a");

    say_numbered(wire, "@w ACQUIRE a wait=forever owner=", 0, 5000, "");
    AWAIT(picketd_stat(daemon, "waiters") == 5000);

    struct wire *last = start_waiting(daemon, "a");
    size_t cancelled = 0;

    say(wire, "CANCEL w\nRELEASE a " TOKEN, held);
    expect_reply(last, "OK");
    for (int i = 0; i < 5000 + 2; i++)
        cancelled += reply_matches(hear(wire), "@w BUSY*reason=cancelled");
    ck_assert_uint_eq(cancelled, 5000);
}
END_TEST

/* More than one pass replays, or detaches. */
static void expect_many_waits_to_survive(void (*upset)(struct fleet *fleet))
{
    struct fleet *fleet = fleet_start(&(struct fleet_options){.link_proxy = true});
    struct wire *wire = picketd_connect(fleet->daemons[1]);
    struct wire *keeper = picketd_connect(fleet->daemons[1]);
    struct wire *other = picketd_connect(fleet->daemons[1]);
    token kept = acquire(keeper, "a ttl=500ms keep=1m");

    say_numbered(wire, "ACQUIRE a shared=yes wait=forever owner=", 0, 9000, "");
    AWAIT(waiter_count(other, "a") == 9000);
    upset(fleet);
    expect(wire, "@last OK", "@last STATUS a");
    AWAIT(waiter_count(other, "a") == 9000);
    fixture_sleep(SECOND);
    ck_assert(is_kept(other, "a"));
    expect(keeper, "OK", "RELEASE a " TOKEN, kept);
    for (int i = 0; i < 9000; i++) {
        token next = reply_token(expect_reply(wire, "OK"));

        ck_assert_uint_gt(next, kept);
        kept = next;
    }
    ck_assert_int_eq(holder_count(other, "a"), 9000);
}

static void kill_leader(struct fleet *fleet)
{
    picketd_kill(fleet->daemons[0]);
    fleet_leader(fleet, fleet->daemons[0]);
}

static void break_links(struct fleet *fleet)
{
    proxy_disconnect(fleet->link_proxy);
    AWAIT(child_count(fleet->daemons[1]->child, "passing requests on") >= 2);
}

START_TEST(many_waits_keep_their_order_through_a_takeover)
{
    expect_many_waits_to_survive(kill_leader);
}
END_TEST

START_TEST(many_waits_and_a_kept_lease_outlast_a_broken_link)
{
    expect_many_waits_to_survive(break_links);
}
END_TEST

START_TEST(a_reload_reaches_every_client_of_a_crowd)
{
    const char *users = formatted("users: [{name: alice, secret_file: \"%s\"}]\n",
                                  scratch_file("secret", "0123456789abcdef"));
    struct picketd *daemon = picketd_start(NULL, formatted("%sallow_anonymous: true", users));
    struct wire *wire = picketd_connect(daemon);

    expect(wire, "OK", "AUTH alice 0123456789abcdef");
    acquire(wire, "a");

    struct crowd *crowd = CROWD_START(daemon->port, 10, "ACQUIRE a wait=forever", .each = 2000);

    AWAIT(waiter_count(wire, "a") == 20000);
    picketd_configure(daemon, users);
    child_signal(daemon->child, SIGHUP);
    AWAIT(crowd_count(crowd).answered == 20000);
    await_waiters(wire, "a", 0);
    ck_assert_uint_eq(crowd_count(crowd).granted, 0);
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF(
        "overload", the_largest_leases_stop_at_the_limit_and_a_restart_gets_through,
        the_private_redis_counts_toward_the_limit,
        past_the_limit_nothing_is_added_and_holders_go_on, grants_resume_when_leases_have_ended,
        waits_stop_at_the_limit_and_leave_together,
        the_leader_grants_no_more_than_a_standby_can_hold,
        holders_and_modest_clients_overtake_a_flood_of_grants,
        they_overtake_it_through_a_standby_too, a_crowd_that_pipelines_is_slowed_and_loses_nothing,
        clients_that_never_read_are_bounded_together_and_memory_returns,
        unfinished_requests_are_bounded_together, tls_connections_stop_at_the_limit,
        the_first_tls_client_past_the_connections_share_is_told_why,
        none_of_many_cancelled_waits_is_granted, many_waits_keep_their_order_through_a_takeover,
        many_waits_and_a_kept_lease_outlast_a_broken_link,
        a_reload_reaches_every_client_of_a_crowd);
}
