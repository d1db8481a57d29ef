/* `picket doctor`, against real daemons with each thing wrong in turn. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/faketime.h"
#include "support/identity.h"
#include "support/ledger.h"
#include "support/replica_set.h"
#include "support/support.h"

/* The findings, one a line: "risk eviction: the problem. The cure." */
static const char *findings(struct picketd *daemon)
{
    struct wire *wire = picketd_connect(daemon);
    const char *lines = "";
    const json_t *finding;
    size_t i;

    const json_t *all = json_object_get(ask_json(wire, "DOCTOR"), "findings");

    json_array_foreach (all, i, finding)
        lines = formatted("%s%s %s: %s %s\n", lines,
                          json_string_value(json_object_get(finding, "severity")),
                          json_string_value(json_object_get(finding, "check")),
                          json_string_value(json_object_get(finding, "problem")),
                          json_string_value(json_object_get(finding, "cure")));
    wire_close(wire);
    return lines;
}

static void await_findings(struct picketd *daemon, const char *part, bool present)
{
    const char *lines;

    for (mono_time start = fixture_now();
         (strstr(lines = findings(daemon), part) != NULL) != present;)
        ck_assert_msg(fixture_keep_waiting(start, FIXTURE_PATIENCE), "\"%s\" is %s: %s", part,
                      present ? "not in" : "still in", lines);
}

#define await_finding(daemon, ...) await_findings(daemon, formatted(__VA_ARGS__), true)
#define await_no_finding(daemon, part) await_findings(daemon, part, false)

#define DOCTOR(daemon, ...)                                                                        \
    RUN(built_path("picket"), "doctor", "--server", (daemon)->address, __VA_ARGS__)

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_directory(void *path)
{
    (void)nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static const char *state_dir_in(const char *parent)
{
    char *directory = mkdtemp(formatted("%s/picket-test.XXXXXX", parent));

    ck_assert_ptr_nonnull(directory);
    fixture_defer(remove_directory, directory);
    return formatted("state_dir: '%s'", directory);
}

/* Not in the scratch directory, which may be in memory. */
START_TEST(the_default_set_up_gets_a_note_and_no_alarm)
{
    struct outcome outcome = DOCTOR(picketd_start(NULL, state_dir_in(built_path("."))), NULL);

    ck_assert_int_eq(outcome.status, 0);
    assert_contains(outcome.output, "and its private ");
    assert_contains(outcome.output, "note  This daemon runs alone on its private Redis.");
    assert_contains(outcome.output, "Found nothing that needs mending.");
}
END_TEST

START_TEST(a_risk_gives_status_1_with_its_cure_as_text_or_json)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *daemon = picketd_start(redis->url, NULL);
    struct outcome text = DOCTOR(daemon, NULL);
    struct outcome json = DOCTOR(daemon, "--json");
    json_t *report = json_loads(json.output, 0, NULL);

    ck_assert_int_eq(text.status, 1);
    assert_contains(text.output, formatted("at %s with 0 replicas", redis->address));
    assert_contains(text.output, "RISK  There is no standby.");
    assert_contains(text.output, "      Start a second daemon");
    ck_assert_int_eq(json.status, 1);
    ck_assert(json_is_false(json_object_get(report, "ok")));
    ck_assert_str_eq(json_string_value(json_object_get(json_object_get(report, "redis"), "kind")),
                     "single");
    json_decref(report);
    await_finding(daemon, "risk replicas: Redis has no replica, and is not known to sync");
    test_redis_call(redis, "CONFIG SET appendonly yes appendfsync always");
    await_finding(daemon, "note replicas: Redis syncs every write");

    test_redis_kill(redis);
    await_finding(daemon, "risk redis: This daemon cannot serve locks: Redis at %s",
                  redis->address);
    ck_assert_int_eq(DOCTOR(daemon, NULL).status, 1);
}
END_TEST

START_TEST(a_sound_fleet_is_found_sound_through_either_daemon_until_it_decays)
{
    struct replica_set *set = replica_set_start(2, 3, NULL);
    struct picketd *daemons[] = {picketd_start(NULL, set->yaml), standby_start(NULL, set->yaml)};

    for (size_t i = 0; i < COUNT_OF(daemons); i++) {
        await_no_finding(daemons[i], "risk standby");
        await_no_finding(daemons[i], "risk replicas");
        for (const char *at = findings(daemons[i]); (at = strstr(at, "risk ")) != NULL; at++)
            ck_assert_msg(reply_matches(at, "risk state_dir:"), "%s", at);
        assert_contains(DOCTOR(daemons[i], NULL).output, "Checked 2 daemons");
    }
    test_redis_kill(set->nodes[2]);
    test_redis_kill(set->sentinels[2]);
    picketd_stop(daemons[0]);
    await_finding(daemons[1], "risk replicas: Only 2 of Redis's 3 nodes");
    await_finding(daemons[1], "risk sentinels: Only 2 of the 3 Sentinels");
    await_finding(daemons[1], "risk standby: There is no standby");
}
END_TEST

START_TEST(slow_or_few_sentinels_and_a_lone_replica)
{
    struct replica_set *set = replica_set_start(1, 1, NULL);
    struct picketd *daemon = picketd_start(NULL, set->yaml);

    await_finding(daemon, "risk replicas: Redis has only one replica");
    await_finding(daemon, "risk sentinels: With fewer than three");
    await_no_finding(daemon, "down-after");
    test_redis_call(set->sentinels[0], "SENTINEL SET locks down-after-milliseconds 45000");
    await_finding(daemon, "risk sentinels: With down-after-milliseconds at 45000");
    await_finding(daemon, "to at least 75s");
    test_redis_call(set->sentinels[0],
                    "ACL SETUSER default -sentinel +sentinel|get-master-addr-by-name");
    await_finding(daemon, "risk sentinels: A Sentinel will not say who the others are");
}
END_TEST

START_TEST(three_nodes_that_cannot_prove_a_failover)
{
    struct replica_set *set = replica_set_start(2, 0, NULL);
    const char *url = set->nodes[0]->url;
    struct picketd *daemon = picketd_start(url, NULL);
    int port = free_port();

    await_finding(picketd_start(url, "redis: {namespace: other, replica_acks: 1}"),
                  "risk replicas: With a fixed redis.replica_acks");
    await_no_finding(daemon, "risk replicas");
    child_freeze(set->nodes[1]->child);
    await_finding(daemon, "risk replicas: 1 of Redis's replicas did not answer");
    set = replica_set_start(2, 0, formatted("replica-announce-port %d", port));
    await_finding(picketd_start(set->nodes[0]->url, NULL),
                  "risk replicas: Several replicas show one");
}
END_TEST

START_TEST(a_redis_that_evicts_or_is_nearly_full)
{
    struct test_redis *redis = test_redis_start("maxmemory-policy allkeys-lru");
    struct picketd *daemon = picketd_start(redis->url, NULL);

    await_no_finding(daemon, "eviction");
    test_redis_call(redis, "CONFIG SET maxmemory 20mb");
    await_finding(daemon, "risk eviction: Redis evicts any key");
    await_no_finding(daemon, "risk memory");
    test_redis_call(redis, "CONFIG SET maxmemory-policy volatile-lru");
    test_redis_call(redis, "SETRANGE others 16000000 x");
    await_finding(daemon, "risk memory: Redis is nearly full");
    await_no_finding(daemon, "eviction");
}
END_TEST

START_TEST(a_standby_sees_that_the_leases_have_used_up_their_room)
{
    struct test_redis *redis = test_redis_start("maxmemory 8mb");
    struct picketd *leader = picketd_start(redis->url, NULL);
    struct picketd *standby = standby_start(redis->url, NULL);
    struct wire *client = picketd_connect(leader);

    await_no_finding(standby, "risk memory");
    for (int i = 0; reply_matches(ask(client, "ACQUIRE %0500d", i), "OK"); i++)
        continue;
    await_finding(standby, "risk memory: The leases have nearly or wholly used up");
}
END_TEST

START_TEST(a_state_directory_in_memory_on_another_daemon)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = picketd_start(redis->url, NULL);
    struct picketd *standby = standby_start(redis->url, state_dir_in("/dev/shm"));

    await_finding(leader, "risk state_dir: The state directory of %s is in memory",
                  standby->address);
}
END_TEST

START_TEST(a_standby_that_cannot_write_its_state_is_no_standby)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = picketd_start(redis->url, NULL);
    struct picketd *standby = standby_start(redis->url, NULL);

    await_no_finding(leader, "risk standby");
    (void)MUST_RUN("prlimit", "--fsize=0", formatted("--pid=%d", child_pid(standby->child)));
    acquire(picketd_connect(leader), "stock");
    await_finding(leader, "risk state_dir: %s cannot write", standby->address);
    await_finding(leader, "risk standby: No standby is ready");
    picketd_kill(standby);
}
END_TEST

START_TEST(settings_that_disagree_until_a_reload)
{
    static const char users[] = "allow_anonymous: true\nusers: [{name: a, secret_file: %s}]\n";
    const char *with_users = formatted(users, scratch_file("secret", "a long enough secret"));
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *leader = picketd_start(redis->url, "limits: {leases: 500}");
    struct picketd *standby =
        standby_start(redis->url, formatted("%slease: {default_ttl: 10s, max_ttl: 90s}\n"
                                            "redis: {switchover_time: 1500ms, replica_acks: 0}\n",
                                            with_users));

    await_finding(leader, "risk settings: lease.max_ttl is 60s on %s, but 90s on %s",
                  leader->address, standby->address);
    await_finding(standby, "lease.default_ttl is 10s on %s, but 60s on", standby->address);
    await_finding(standby, "redis.switchover_time is 1.5s on");
    await_finding(standby, "redis.replica_acks is 0 on %s, but auto", standby->address);
    await_finding(standby, "differ in their users");
    await_finding(standby, "differ in limits.leases");
    picketd_configure(leader, with_users);
    child_signal(leader->child, SIGHUP);
    await_no_finding(standby, "differ in");
}
END_TEST

static struct picketd *launch_with_clock(const struct test_redis *redis, const char *offset)
{
    struct picketd *daemon = picketd_new(redis->url, NULL);

    daemon->process.env = ARGS(FAKETIME_VARIABLES, formatted("FAKETIME=%s", offset));
    picketd_launch(daemon);
    daemon->process.env = NULL;
    return daemon;
}

START_TEST(a_clock_that_is_or_was_wrong)
{
    struct test_redis *redis = test_redis_start(NULL);
    struct picketd *fast = launch_with_clock(redis, "+10m");

    picketd_await(fast, "serving");
    await_finding(fast, "s ahead of Redis's");
    await_no_finding(fast, "risk clock");

    struct picketd *right = standby_start(redis->url, NULL);

    await_finding(fast, "risk clock: The wall clock of %s is", right->address);
    await_finding(right, "s behind that of %s", fast->address);
    picketd_stop(fast);
    await_finding(right, "risk clock: Tokens are");
}
END_TEST

static const char *tls_settings(const struct certificates *all, int port,
                                const struct identity *own)
{
    return formatted("tls: {cert_file: %s, key_file: %s}\n"
                     "redis: {url: \"rediss://localhost:%d\", ca_file: %s, cert_file: %s, "
                     "key_file: %s}\n",
                     own->cert_file, own->key_file, port, all->ca_file, own->cert_file,
                     own->key_file);
}

START_TEST(certificates_near_their_end_until_they_are_renewed)
{
    const struct certificates *all = certificates_make();
    struct identity old = identity_make(all, "DNS:localhost,IP:127.0.0.1", 5);
    struct identity renewed = identity_make(all, "DNS:localhost,IP:127.0.0.1", 90);
    int port = free_port();
    struct test_redis *redis = test_redis_start(
        formatted("tls-port %d\ntls-cert-file %s\ntls-key-file %s\ntls-ca-cert-file %s\n", port,
                  old.cert_file, old.key_file, all->ca_file));
    struct picketd *daemon = picketd_new(NULL, tls_settings(all, port, &old));

    daemon->tls.ca_file = all->ca_file;
    picketd_restart(daemon);
    await_finding(daemon, "risk certificate: Redis's certificate expires within 5 days");
    await_finding(daemon, "risk certificate: The certificate of %s expires", daemon->address);
    await_finding(daemon, "The certificate that %s shows to Redis expires", daemon->address);
    test_redis_call(redis, "CONFIG SET tls-cert-file %s tls-key-file %s", renewed.cert_file,
                    renewed.key_file);
    picketd_configure(daemon, tls_settings(all, port, &renewed));
    child_signal(daemon->child, SIGHUP);
    await_no_finding(daemon, "certificate");
}
END_TEST

START_TEST(a_first_start_that_waits_for_init)
{
    struct picketd *daemon = picketd_new_exposed(NULL, NULL);

    picketd_launch(daemon);
    await_finding(daemon, "risk grace: No lock is granted yet");
    picketd_init(daemon);
    await_no_finding(daemon, "grace:");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF("doctor", the_default_set_up_gets_a_note_and_no_alarm,
                    a_risk_gives_status_1_with_its_cure_as_text_or_json,
                    a_sound_fleet_is_found_sound_through_either_daemon_until_it_decays,
                    slow_or_few_sentinels_and_a_lone_replica,
                    three_nodes_that_cannot_prove_a_failover, a_redis_that_evicts_or_is_nearly_full,
                    a_standby_sees_that_the_leases_have_used_up_their_room,
                    a_state_directory_in_memory_on_another_daemon,
                    a_standby_that_cannot_write_its_state_is_no_standby,
                    settings_that_disagree_until_a_reload, a_clock_that_is_or_was_wrong,
                    certificates_near_their_end_until_they_are_renewed,
                    a_first_start_that_waits_for_init);
}
