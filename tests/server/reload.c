#include "server/monitoring.h"

#define REFUSED "reload failed, and nothing changed"

static const char *user(const char *name, const char *secret)
{
    return formatted("{name: %s, secret_file: %s}", name, scratch_file(name, secret));
}

static struct wire *log_in(struct picketd *daemon, const char *name, const char *secret)
{
    struct wire *client = wire_connect(daemon->address);

    expect(client, "OK", "AUTH %s %s", name, secret);
    return client;
}

START_TEST(users_come_and_go_while_the_others_keep_their_leases)
{
    const char *stays = user("stays", "first-secret-0123456789");
    struct picketd *daemon = picketd_new(
        NULL, formatted("users: [%s, %s]\n", stays, user("leaves", "second-secret-0123456789")));

    daemon->user = "stays";
    daemon->secret = "first-secret-0123456789";
    picketd_restart(daemon);

    struct wire *staying = picketd_connect(daemon);
    struct wire *leaving = log_in(daemon, "leaves", "second-secret-0123456789");
    token held = acquire(staying, "a ttl=60s");
    reload_with(daemon,
                formatted("users: [%s, %s]\n", stays, user("joins", "third-secret-0123456789")));

    expect(leaving, "ERR AUTH", "ACQUIRE b");
    acquire(log_in(daemon, "joins", "third-secret-0123456789"), "b");
    expect(staying, "OK", "RENEW a %" PRIu64, held);
    ck_assert_uint_eq(child_count(daemon->child, "secret-0123"), 0);
}
END_TEST

START_TEST(an_emptied_file_makes_nobody_an_admin)
{
    struct picketd *daemon = picketd_start(NULL, NULL);

    reload_with(daemon, formatted("users: [%s]\n", user("only", "secret-0123456789")));
    write_whole_file(daemon->config_file, "");
    reload_until(daemon, REFUSED ": no user is left");
    expect(wire_connect(daemon->address), "ERR AUTH", "REVOKE a");
    acquire(log_in(daemon, "only", "secret-0123456789"), "a");

    reload_with(daemon, "allow_anonymous: true\n");
    expect(wire_connect(daemon->address), "OK", "REVOKE a");
    reload_with(daemon, NULL);
}
END_TEST

START_TEST(a_file_that_was_cut_short_does_not_weaken_tls)
{
    const struct certificates *all = certificates_make();
    const char *tls = formatted("allow_anonymous: true\ntls:\n  cert_file: %s\n  key_file: %s\n",
                                all->server.cert_file, all->server.key_file);
    struct picketd *daemon =
        picketd_new(NULL, formatted("%s  client_ca_file: %s\n", tls, all->ca_file));

    daemon->tls = (struct wire_tls){all->ca_file, all->client.cert_file, all->client.key_file};
    picketd_restart(daemon);
    picketd_configure(daemon, tls);
    reload_until(daemon, REFUSED ": tls.client_ca_file is gone");
    picketd_configure(daemon, "allow_anonymous: true\n");
    reload_until(daemon, REFUSED ": tls.cert_file is gone");
    acquire(picketd_connect(daemon), "a");
}
END_TEST

START_TEST(limits_change_only_with_a_file_that_is_valid_throughout)
{
    const char *limits = WITH_HTTP "limits: {leases: 1, connections: 7}\n";
    struct picketd *daemon = picketd_start(NULL, WITH_HTTP);
    struct wire *client = picketd_connect(daemon);

    acquire(client, "a");
    picketd_configure(daemon, formatted("%slog: {levle: debug}\n", limits));
    reload_until(daemon, formatted(REFUSED ": %s:", daemon->config_file));
    acquire(client, "b");
    ck_assert_int_eq(metric(daemon, "reload_failed"), 1);

    reload_with(daemon, limits);
    expect(client, "ERR LIMIT", "ACQUIRE c");
    ck_assert_int_eq(metric(daemon, "connections_limit"), 7);
    ck_assert_int_eq(metric(daemon, "reload_failed"), 0);
    ck_assert_uint_eq(child_count(daemon->child, "restart is needed"), 0);
}
END_TEST

START_TEST(a_setting_that_needs_a_restart_says_so)
{
    struct picketd *daemon = picketd_start(NULL, NULL);

    reload_with(daemon, "lease: {max_ttl: 10m}\n");
    child_await(daemon->child, "a restart is needed to apply lease.max_ttl");
    expect(picketd_connect(daemon), "ERR", "ACQUIRE a ttl=5m");
}
END_TEST

START_TEST(a_new_redis_password_is_used_without_a_restart)
{
    struct test_redis *redis = test_redis_start("requirepass right\n");
    const char *yaml = formatted("redis: {password_file: %s}\n", scratch_file("password", "wrong"));
    struct picketd *daemon = picketd_new(redis->url, yaml);

    picketd_launch(daemon);
    child_await(daemon->child, "cannot serve locks");
    scratch_file("password", "right");
    reload_with(daemon, yaml);
    picketd_await(daemon, "serving");
    acquire(picketd_connect(daemon), "a");
}
END_TEST

START_TEST(json_logs_stay_json_and_a_reload_changes_the_format)
{
    struct picketd *daemon = picketd_start(NULL, "log: {format: json}\n");

    acquire(picketd_connect(daemon), "\"say \\\"%%s\\\" \\\\\" ttl=10ms owner=forgetful");
    child_await(daemon->child, "forgetful");

    const char *before = formatted("%s", child_errors(daemon->child));
    json_t *lines = json_lines(before);
    json_t *last = json_array_get(lines, json_array_size(lines) - 1);
    ck_assert_str_eq(json_string_value(json_object_get(last, "level")), "warning");
    assert_contains(json_string_value(json_object_get(last, "message")), "%s");
    json_decref(lines);

    reload_with(daemon, NULL);
    assert_contains(child_errors(daemon->child) + strlen(before), " info: reloaded");
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF(
        "reload", users_come_and_go_while_the_others_keep_their_leases,
        an_emptied_file_makes_nobody_an_admin, a_file_that_was_cut_short_does_not_weaken_tls,
        limits_change_only_with_a_file_that_is_valid_throughout,
        a_setting_that_needs_a_restart_says_so, a_new_redis_password_is_used_without_a_restart,
        json_logs_stay_json_and_a_reload_changes_the_format);
}
