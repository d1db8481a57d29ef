/* Settings in PICKETD_ variables. */
#include <ctype.h>

#include "unit/loading.h"

/* Each is NAME=value, without PICKETD_. */
static void set(const char *const *variables)
{
    for (; *variables != NULL; variables++)
        ck_assert_int_eq(putenv(formatted("PICKETD_%s", *variables)), 0);
}

START_TEST(flags_override_variables_and_variables_the_file)
{
    set(ARGS("LISTEN=127.0.0.1:2, [::1]:3\n", "HTTP=a:2", "LEASE_MAX_TTL=2m", "WEB=null",
             "ALLOW_ANONYMOUS=on", "LIMITS_LEASES=1e+06", "LIMITS_MEMORY=536870912"));

    const struct config *config =
        load_with("listen: 127.0.0.1:1\nhttp: a:1\nweb: 127.0.0.1:9\nlog.level: debug",
                  ARGS("--http", "a:3"));

    ck_assert_uint_eq(config->listen.count, 2);
    ck_assert_str_eq(shown(&config->listen.items[1]), "[::1]:3");
    ck_assert_str_eq(shown(config->http), "a:3");
    ck_assert(config->web == NULL && config->log_level == LEVEL_DEBUG);
    ck_assert(config->max_ttl == 2 * MINUTE && config->policy.allow_anonymous);
    ck_assert(config->policy.limits.leases == 1000000 && config->max_memory == 512 << 20);
}
END_TEST

START_TEST(every_setting_has_its_variable)
{
    for (size_t i = 0; i < daemon_settings.count; i++) {
        char *name = formatted("PICKETD_%s", daemon_settings.items[i].name);

        for (char *at = name; *at != '\0'; at++)
            *at = *at == '.' ? '_' : (char)toupper(*at);
        (void)setenv(name, "a\x01", 1);
        ck_assert_ptr_null(try_load("", NULL));
        assert_contains(error, formatted("%s: %s holds a", name, daemon_settings.items[i].name));
        (void)unsetenv(name);
    }
}
END_TEST

START_TEST(a_later_choice_of_redis_replaces_an_earlier_one)
{
    const struct redis_options *redis;

    set(ARGS("REDIS_PASSWORD= a,$b \"c\"\r\n"));
    redis = &load("redis.url: redis://u:old@a")->redis;
    ck_assert_str_eq(redis->secrets.username, "u");
    ck_assert_str_eq(redis->secrets.password, " a,$b \"c\"");

    set(ARGS("REDIS_SENTINELS=s,t", "REDIS_PRIMARY_NAME=m", "REDIS_SENTINEL_PASSWORD=p"));
    ck_assert_uint_eq(load("redis.private: true")->redis.endpoint_count, 2);
    redis = &load("redis.url: redis://a")->redis;
    ck_assert_str_eq(redis->endpoints[1].host, "t");
    ck_assert_str_eq(redis->secrets.sentinel_password, "p");

    redis = &load_with("", ARGS("--redis", "redis://:flag@b"))->redis;
    ck_assert_ptr_null(redis->primary_name);
    ck_assert_str_eq(redis->secrets.password, "flag");
}
END_TEST

START_TEST(users_come_from_variables_alone)
{
    set(ARGS("USERS=checkout, on-call", "USERS_CHECKOUT_SECRET=one",
             "USERS_CHECKOUT_PREFIXES=stock:, order:", "USERS_CHECKOUT_MAX_LEASES=10k",
             formatted("USERS_ON_CALL_SECRET_FILE=%s", scratch_path("a.secret")),
             "USERS_ON_CALL_ADMIN=true"));

    const struct service_policy *policy = &load("users: [" USER "}]")->policy;
    const struct user *users = policy->users;

    ck_assert_uint_eq(policy->user_count, 2);
    ck_assert(text_equal(users[0].secret, TEXT("one")) && users[0].max_leases == 10000);
    ck_assert_str_eq(users[0].prefixes[1], "order:");
    ck_assert_str_eq(users[1].name, "on-call");
    ck_assert(text_equal(users[1].secret, TEXT("hunter2")) && users[1].admin && !users[0].admin);
}
END_TEST

START_TEST(a_variable_supplies_the_secret_of_a_user_in_the_file)
{
    set(ARGS("USERS_B_SECRET=one"));

    const struct user *user = load("users: [{name: b, prefixes: [p]}]")->policy.users;

    ck_assert(text_equal(user->secret, TEXT("one")) && user->prefix_count == 1);
}
END_TEST

START_TEST(what_kubernetes_sets_for_a_service_is_ignored)
{
    const char *const services[] = {"", "REDIS_", "WEB_", "USERS_"};

    for (size_t i = 0; i < COUNT_OF(services); i++) {
        const char *const parts[] = {"SERVICE_HOST=10.0.0.1",
                                     "SERVICE_PORT=7440",
                                     "SERVICE_PORT_LOCKS=7440",
                                     "PORT=tcp://10.0.0.1:7440",
                                     "PORT_7440_TCP=tcp://10.0.0.1:7440",
                                     "PORT_7440_TCP_PROTO=tcp",
                                     "PORT_7440_TCP_PORT=7440",
                                     "PORT_7440_TCP_ADDR=10.0.0.1"};

        for (size_t j = 0; j < COUNT_OF(parts); j++)
            set(ARGS(formatted("%s%s", services[i], parts[j])));
    }
    ck_assert_str_eq(shown(load("")->listen.items), "127.0.0.1:7440");
}
END_TEST

START_TEST(a_setting_with_the_clients_prefix_is_not_ignored)
{
    (void)setenv("PICKET_SERVER", "a:1", 1);
    (void)setenv("PICKET_TLS", "yes", 1);
    (void)setenv("PICKET_REDIS_URL", "redis://a", 1);
    ck_assert_ptr_null(try_load("", NULL));
    assert_contains(error, "PICKET_REDIS_URL: unknown variable: did you mean PICKETD_REDIS_URL?");
    set(ARGS("REDIS_URL=redis://b"));
    ck_assert_str_eq(load("")->redis.endpoints[0].host, "b");
}
END_TEST

START_TEST(ipv6_addresses_keep_their_brackets)
{
    set(ARGS("REDIS_SENTINELS=[::1], [::2]", "REDIS_PRIMARY_NAME=m"));
    ck_assert_uint_eq(load("")->redis.endpoint_count, 2);
}
END_TEST

/* Wherever a password could be, it is hunter2. */
static const struct {
    const char *variables[4];
    const char *message;
} mistakes[] = {
    {{"LISEN=a:1"}, "PICKETD_LISEN: unknown variable: did you mean PICKETD_LISTEN?"},
    {{"REDIS_PASWORD=hunter2"}, "did you mean PICKETD_REDIS_PASSWORD?"},
    {{"redis_url=redis://:hunter2@a"}, "did you mean PICKETD_REDIS_URL?"},
    {{"TLS_KEY=hunter2"}, "did you mean PICKETD_TLS_KEY_FILE?"},
    {{"PORT=7440"}, "did you mean PICKETD_LISTEN?"},
    {{"MAX_TTL=5m"}, "did you mean PICKETD_LEASE_MAX_TTL?"},
    {{"REDIS=redis://:hunter2@a"}, "did you mean PICKETD_REDIS_URL?"},
    {{"REDIS_HOST=a"}, "did you mean PICKETD_REDIS_URL?"},
    {{"TLS=true"}, "did you mean PICKETD_TLS_CERT_FILE?"},
    {{"CONFIG=a.yaml"}, "name a file with --config"},
    {{"LISTEN=a:1 b:1"}, "put commas between addresses"},
    {{"LISTEN=[a:1,b:1]"}, "without quotes or brackets"},
    {{"LISTEN=[\"a:1\"]"}, "without quotes or brackets"},
    {{"TLS_CERT_FILE="}, "PICKETD_TLS_CERT_FILE: it is empty"},
    {{"REDIS_PASSWORD=\n"}, "PICKETD_REDIS_PASSWORD: it is empty"},
    {{"LEASE_MAX_TTL=30"}, "PICKETD_LEASE_MAX_TTL: lease.max_ttl: \"30\" has no unit"},
    {{"LISTEN=0.0.0.0:1"}, "PICKETD_LISTEN: 0.0.0.0:1: a listener beyond loopback"},
    {{"WEB=0.0.0.0:1"}, "PICKETD_ALLOW_ANONYMOUS"},
    {{"LISTEN=null"}, "cannot be null"},
    {{"REDIS_URL=\"redis://:hunter2@a\""}, "without quotes"},
    {{"REDIS_URL=redis://:$(PASSWORD)@a"}, "not expanded"},
    {{"REDIS_URL=redis://:hunter2@a", "REDIS_PASSWORD=other"}, "disagrees"},
    {{"REDIS_PASSWORD=hunter2", "REDIS_PASSWORD_FILE=a"}, "_FILE is set too"},
    {{"REDIS_PASSWORD_FILE=a/hunter2"}, "not the secret itself"},
    {{"REDIS_PASSWORD=hunter2\nmore"}, "one line"},
    {{"REDIS_PASSWORD=hunter2"}, "is for an external Redis"},
    {{"USERS=a:hunter2"}, "only names"},
    {{"USERS=[{name: a, secret: hunter2}]"}, "without quotes or brackets"},
    {{"USERS=a"}, "set PICKETD_USERS_A_SECRET"},
    {{"USERS=a", "USERS_A_SECRET=${SECRET}"}, "never expanded"},
    {{"USERS=a", "USERS_A_SECRET=hunter2", "USERS_A_PREFIX=p"}, "PICKETD_USERS_A_PREFIXES"},
    {{"USERS=a", "USERS_A_SECRET=hunter2", "USERS_A_PREFIXES=p q"}, "looks like several"},
    {{"USERS=a", "USERS_A_SECRET=hunter2", "USERS_A_PREFIXES=,"}, "has no value"},
    {{"USERS=a-b,a.b", "USERS_A_B_SECRET=hunter2"}, "fits two users"},
    {{"USERS=a", "USERS_A_SECRET=\"hunter2\""}, "in quotes"},
    {{"USERS=a", "USERS_A_PASSWORD=hunter2"}, "_SECRET"},
    {{"USERS=port-1", "USERS_PORT_1_SECRET=hunter2", "USERS_PORT_1_PREFIX=p"}, "_1_PREFIXES?"},
    {{"USERS=service-portal", "USERS_SERVICE_PORTAL_SECRET=hunter2",
      "USERS_SERVICE_PORTAL_PREFIX=p"},
     "_PORTAL_PREFIXES?"},
    {{"USERS=service-host", "USERS_SERVICE_HOST_SECRET=hunter2", "USERS_SERVICE_HOST_PREFIX=p"},
     "_HOST_PREFIXES?"},
    {{"USERS_A_SECRET=hunter2"}, "is its user in PICKETD_USERS?"},
};

START_TEST(a_mistake_is_named_without_the_password)
{
    set(mistakes[_i].variables);
    ck_assert_ptr_null(try_load("", NULL));
    assert_contains(error, mistakes[_i].message);
    ck_assert_msg(strcasestr(error, "hunter2") == NULL, "%s", error);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = SUITE_OF(
        "variables", flags_override_variables_and_variables_the_file,
        every_setting_has_its_variable, a_later_choice_of_redis_replaces_an_earlier_one,
        users_come_from_variables_alone, a_variable_supplies_the_secret_of_a_user_in_the_file,
        what_kubernetes_sets_for_a_service_is_ignored,
        a_setting_with_the_clients_prefix_is_not_ignored, ipv6_addresses_keep_their_brackets);

    suite_add_loop(suite, a_mistake_is_named_without_the_password, COUNT_OF(mistakes));
    return suite;
}
