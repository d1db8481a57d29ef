#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/certificates.h"
#include "unit/loading.h"

static const char *changes(const struct config *running, const struct config *next)
{
    struct buffer names = {0};
    bool any = config_needs_restart(running, next, &names);
    const char *text = formatted("%.*s", TEXT_ARGS(buffer_text(&names)));

    ck_assert(any == (text[0] != '\0'));
    buffer_free(&names);
    return text;
}

START_TEST(a_file_without_settings_gives_the_defaults)
{
    const char *const forms[] = {"",
                                 "\xef\xbb\xbf",
                                 "# nothing\r\n",
                                 "---\n",
                                 "{}",
                                 "redis:\nusers:\nhttp: null\n",
                                 read_whole_file("conf/picketd.yaml")};

    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const struct config *config = load(forms[i]);

        ck_assert_uint_eq(config->listen.count, 1);
        ck_assert_str_eq(shown(config->listen.items), "127.0.0.1:7440");
        ck_assert(config->http == NULL && config->advertise == NULL && config->tls == NULL);
        ck_assert(config->redis.private_redis && config->replica_acks == REPLICA_ACKS_AUTO);
        ck_assert_str_eq(config->redis.namespace, "default");
        ck_assert(config->default_ttl == 30 * SECOND && config->max_ttl == MINUTE);
        ck_assert(config->policy.user_count == 0 && !config->policy.allow_anonymous);
        ck_assert_uint_eq(config->max_connections, 10000);
        ck_assert_uint_eq(config->policy.limits.leases, 2000000);
        ck_assert_uint_eq(config->policy.limits.waiters, 200000);
        ck_assert(config->policy.limits.max_pin == HOUR * 24 * 7 && config->web == NULL);
        ck_assert(config->log_level == LEVEL_INFO && config->log_format == LOG_FORMAT_TEXT);
    }
}
END_TEST

static const struct {
    const char *yaml;
    duration switchover_time;
    duration default_ttl;
} timings[] = {
    {"", 0, 30 * SECOND},
    {"redis: {url: redis://10.0.0.1}", 3 * SECOND, MINUTE},
    {"redis: {url: 'redis://[fd00::1]'}\nlease: {max_ttl: 1h}", 3 * SECOND, MINUTE},
    {"redis: {url: redis://localhost}\nlease: {max_ttl: 45s}", 3 * SECOND, 45 * SECOND},
    {"redis: {url: unix:///run/redis}\nlease: {default_ttl: 5s}", 3 * SECOND, 5 * SECOND},
    {"redis: {sentinels: [a, b], primary_name: m}", 3 * SECOND, MINUTE},
    {"redis: {url: redis://cache.internal}", 8 * SECOND, MINUTE},
    {"redis: {url: [redis://10.0.0.1, redis://b]}", 8 * SECOND, MINUTE},
    {"redis: {url: redis://a, switchover_time: 2s}", 2 * SECOND, MINUTE},
    {"redis: {url: redis://a, switchover_time: 0}", SECOND, MINUTE},
};

START_TEST(the_timing_depends_on_what_picks_the_primary)
{
    for (size_t i = 0; i < COUNT_OF(timings); i++) {
        const struct config *config = load(timings[i].yaml);

        ck_assert_int_eq(config->switchover_time, timings[i].switchover_time);
        ck_assert_int_eq(config->default_ttl, timings[i].default_ttl);
    }
}
END_TEST

START_TEST(a_file_reads_the_same_however_it_was_saved)
{
    const char *const forms[] = {
        "listen: 127.0.0.1:9\nlease:\n  max_ttl: 90s\nlog:\n  format: json\n",
        "\xef\xbb\xbflisten: 127.0.0.1:9\r\nlease:\r\n  max_ttl: 90s\r\nlog:\r\n  format: json",
        "---\nlisten: '127.0.0.1:9' # here\n\n\"lease\":\n      max_ttl: \"1m30s\"  \n"
        "log: {format: JSON}\n...\n",
        "{\"listen\": [\"127.0.0.1:9\"], \"lease\": {\"max_ttl\": \"1.5m\"}, log: {format: json}}",
        "%YAML 1.1\n---\nlisten:\n- 127.0.0.1:9\nlease.max_ttl: 90S\nlog.format: json\n---\n",
    };

    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const struct config *config = load(forms[i]);

        ck_assert_str_eq(shown(config->listen.items), "127.0.0.1:9");
        ck_assert_int_eq(config->max_ttl, 90 * SECOND);
        ck_assert_int_eq(config->log_format, LOG_FORMAT_JSON);
    }
}
END_TEST

START_TEST(numbers_and_sizes_are_read_however_they_are_spelled)
{
    const char *const millions[] = {"1000000",   "1_000_000", "1,000,000", "1e+06", "1.0E6",
                                    "1000000.0", "+1000000",  "1000k",     "1M",    "'1000000'"};
    const struct {
        const char *text;
        size_t bytes;
    } sizes[] = {{"1GiB", 1 << 30},      {"512MB", 512000000}, {"512Mi", 512 << 20},
                 {"512m", 512000000},    {"1.5 gib", 3 << 29}, {"1.073741824e+09", 1 << 30},
                 {"67108864", 64 << 20}, {"null", 0}};

    for (size_t i = 0; i < COUNT_OF(millions); i++)
        ck_assert_uint_eq(load(formatted("limits.leases: %s", millions[i]))->policy.limits.leases,
                          1000000);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        ck_assert_uint_eq(load(formatted("limits.memory: %s", sizes[i].text))->max_memory,
                          sizes[i].bytes);
}
END_TEST

START_TEST(durations_and_words_are_read_however_they_are_spelled)
{
    const char *const durations[] = {
        "90 s", "90 seconds", "1m 30s", "1.5min", "1 minute 30 secs", "90000 ms", ">\n  90s\n"};

    for (size_t i = 0; i < COUNT_OF(durations); i++)
        ck_assert_int_eq(load(formatted("lease.max_ttl: %s", durations[i]))->max_ttl, 90 * SECOND);
    ck_assert_int_eq(load("lease.max_pin: 2 days")->policy.limits.max_pin, 48 * HOUR);
    ck_assert(load("allow_anonymous: on")->policy.allow_anonymous);
    ck_assert(load("allow_anonymous: Y")->policy.allow_anonymous);
    ck_assert(!load("allow_anonymous: Off")->policy.allow_anonymous);
    ck_assert_int_eq(load("log.level: WARN")->log_level, LEVEL_WARNING);
    ck_assert_int_eq(load("log.level: err")->log_level, LEVEL_ERROR);
}
END_TEST

START_TEST(a_listener_without_a_host_takes_every_address)
{
    const struct config *config = load(
        "listen: :7440\nhttp: '*:7441'\nweb: :7442\nallow_anonymous: true\nredis.private: true");

    ck_assert_str_eq(shown(config->listen.items), "0.0.0.0:7440");
    ck_assert_str_eq(shown(config->http), "0.0.0.0:7441");
    ck_assert_str_eq(shown(config->web), "0.0.0.0:7442");
}
END_TEST

START_TEST(the_page_also_answers_to_the_daemons_own_names)
{
    const struct service_policy *policy =
        &load("web_hosts: [a, b]\nweb: localhost:1\nadvertise: c:1")->policy;

    ck_assert_uint_eq(policy->web_host_count, 4);
    ck_assert_str_eq(policy->web_hosts[1], "b");
    ck_assert_str_eq(policy->web_hosts[3], "c");
}
END_TEST

START_TEST(a_list_can_be_one_text)
{
    const char *const urls[] = {"redis://:p,q@a, redis://:p,q@b",
                                "|\n  redis://:p,q@a\n  redis://:p,q@b\n",
                                ">\n  redis://:p,q@a,\n  redis://:p,q@b,\n"};

    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        const struct redis_options *redis = &load(formatted("redis.url: %s", urls[i]))->redis;

        ck_assert_uint_eq(redis->endpoint_count, 2);
        ck_assert_str_eq(redis->endpoints[1].host, "b");
        ck_assert_str_eq(redis->secrets.password, "p,q");
    }
    ck_assert_str_eq(load("redis:\n  url: |\n    redis://a\n")->redis.endpoints->host, "a");
    ck_assert_str_eq(shown(&load("listen: unix:/a, 127.0.0.1:1")->listen.items[1]), "127.0.0.1:1");
    ck_assert_uint_eq(load("trusted_proxies: 10.0.0.1, 10.0.0.2")->trusted_proxies.count, 2);
}
END_TEST

START_TEST(commas_and_dollar_signs_can_be_meant)
{
    const struct user *user =
        load("users: [" USER ", prefixes: ['a, b ', $$SYS/, us$, '{tag}']}]")->policy.users;

    ck_assert_str_eq(user->prefixes[0], "a, b ");
    ck_assert_str_eq(user->prefixes[1], "$SYS/");
    ck_assert_str_eq(user->prefixes[2], "us$");
    ck_assert_str_eq(user->prefixes[3], "{tag}");
    ck_assert_str_eq(load("redis.url: redis://:pa$$w$rd@a")->redis.secrets.password, "pa$$w$rd");
    ck_assert_str_eq(load("redis.url: redis://:%24WORD@a")->redis.secrets.password, "$WORD");
}
END_TEST

START_TEST(merged_keys_yield_to_own_keys_and_to_earlier_merges)
{
    const struct config *config =
        load("x-team: &team {secret_file: a.secret, max_leases: 5, max_waiters: 6}\n"
             "x-boss: &boss {<<: *team, admin: true, max_leases: 7}\n"
             "<<: {log: {level: debug, format: json}}\n"
             "log: {level: error}\n"
             "users:\n"
             "- {max_waiters: 8, <<: *team, name: a}\n"
             "- {<<: [*boss, *team], name: b}\n");
    const struct user *users = config->policy.users;

    ck_assert(!users[0].admin && users[0].max_leases == 5 && users[0].max_waiters == 8);
    ck_assert(users[1].admin && users[1].max_leases == 7 && users[1].max_waiters == 6);
    ck_assert(config->log_level == LEVEL_ERROR && config->log_format == LOG_FORMAT_TEXT);
}
END_TEST

/* Wherever a password could be, it is hunter2. */
static const struct {
    const char *yaml;
    int line;
    const char *message;
} mistakes[] = {
    {"\nlisen: a:1", 2, "unknown key \"lisen\": did you mean \"listen\"?"},
    {"lease:\n  max-ttl: 1s", 2, "did you mean \"lease.max_ttl\""},
    {"lease:\nmax_ttl: 1s", 2, "did you mean \"lease.max_ttl\""},
    {"leases:\n  max_ttl: 1s", 1, "did you mean \"lease\""},
    {"Redis:\n  url: redis://a", 1, "did you mean \"redis\""},
    {"redis:\n  password: hunter2", 2, "did you mean \"redis.password_file\""},
    {"redis: {password:hunter2}", 1, "a blank after the colon"},
    {"users:\n- {name: a, secret: hunter2}", 2, "did you mean \"secret_file\""},
    {"http: a:1\n\nhttp: a:1", 3, "http is repeated: it was set on line 1"},
    {"log: {level: info}\nlog: {format: json}", 2, "log is repeated"},
    {"log: {level: info}\nlog.level: debug", 2, "log.level is repeated"},
    {"http: a:1\n---\nhttp: a:2", 2, "second YAML document"},
    {"log:\n\tlevel: info", 2, "indent with spaces"},
    {"listen: [::1]:7440", 1, "quote a value"},
    {"http: \"a:1\nlog: {}\n", 3, "starts on line 1"},
    {"\n# caf\xe9\n", 2, "UTF-8"},
    {"listen:127.0.0.1:7440", 1, "a blank after the colon"},
    {"http:\xc2\xa0z:1\n\nlog: {}", 1, "no-break space"},
    {"http: *nowhere", 1, "undefined alias"},
    {"listen: &loop [*loop]", 1, "not a list"},
    {"listen: [[[[[[[[[[[[[[[[[[[[", 1, "nested deeper"},
    {"state_dir: !env STATE", 1, "tags are not supported"},
    {"state_dir: ${STATE}/picket", 1, "not expanded"},
    {"state_dir: \"a\\0b\"", 1, "control character"},
    {"tls:\n  client_ca_file:", 2, "tls.client_ca_file has no value"},
    {"redis: redis://:hunter2@a", 1, "redis is a section"},
    {"http: [a:1]", 1, "not a list"},
    {"http: {port: 1}", 1, "not keys"},
    {"lease: {max_ttl: 30}", 1, "30s"},
    {"lease: {max_ttl: 0}", 1, "must be from 1ms to 30d"},
    {"lease: {max_ttl: 721h}", 1, "must be from 1ms to 30d"},
    {"lease:\n  max_ttl: 5s\n  default_ttl: 6s", 3, "above lease.max_ttl, which is 5s"},
    {"lease: {default_ttl: 2m}", 1, "above lease.max_ttl"},
    {"limits: {leases: 0}", 1, "from 1 to 100000000"},
    {"limits: {leases: -5}", 1, "whole number"},
    {"limits: {leases: 99999999999999999999999}", 1, "whole number"},
    {"log: {level: loud}", 1, "one of error, warning, info, debug"},
    {"allow_anonymous: maybe", 1, "true or false"},
    {"listen: []", 1, "empty list"},
    {"listen: 7440", 1, "host:port"},
    {"listen:\n- 127.0.0.1:1\n- 127.0.0.1:1", 3, "twice"},
    {"listen: redis://:hunter2@a", 1, "not a URL"},
    {"http: 127.0.0.1:7440", 1, "an address of its own"},
    {"advertise: 0.0.0.0:1", 1, "wildcard"},
    {"trusted_proxies:\n- 10.0.0.1\n- lb.internal", 3, "no host name"},
    {"trusted_proxies: [::1]", 1, "or a colon"},
    {"trusted_proxies: 10.0.0.1:80", 1, "port"},
    {"trusted_proxies: 10.0.0.0/33", 1, "from 0 to 32"},
    {"trusted_proxies: fd00::/", 1, "from 0 to 128"},
    {"trusted_proxies: 10.0.0.7/24", 1, "its first address"},
    {"listen: 0.0.0.0:1", 1, "two choices"},
    {"listen:\n- 127.0.0.1:1\n- a:1\nallow_anonymous: true", 3, "private: true"},
    {"listen: '[::]:1'\nredis: {private: true}\nusers: []", 1, "allow_anonymous"},
    {"listen: 0.0.0.0:1\nredis: {url: redis://a}\nallow_anonymous: false", 1, "needs users"},
    {"redis: {namespace: 'a}b'}", 1, "may hold only"},
    {"redis: {private: false}", 1, "set redis.url"},
    {"redis: {private: true, url: redis://a}", 1, "cannot be combined"},
    {"redis: {password_file: a.secret}", 1, "is for an external Redis"},
    {"redis: {replica_acks: 1}", 1, "no replicas"},
    {"redis: {replica_acks: all}", 1, "auto or a whole number"},
    {"redis: {sentinels: [a]}", 1, "needs redis.primary_name"},
    {"redis: {sentinels: ['a:0'], primary_name: m}", 1, "port 0"},
    {"redis: {sentinels: [a], primary_name: m, url: redis://a}", 1, "exclude each other"},
    {"redis: {url: null}", 1, "has no value"},
    {"redis:\n  url: a:6379", 2, "write redis://"},
    {"redis:\n  url: http://u:hunter2@a", 2, "write redis://"},
    {"redis:\n  url: redis://:hunter2@a:0", 2, "port"},
    {"redis:\n  url: redis://:hunter2@a:99999", 2, "write redis://"},
    {"redis:\n  url: redis://u:1/hunter2@a", 2, "percent-encode"},
    {"redis:\n  url: redis://u:1#hunter2@a", 2, "percent-encode"},
    {"redis:\n  url: redis://u:hunter2@b@a", 2, "percent-encode"},
    {"redis:\n  url: redis://u:hunter2%00@a", 2, "percent-encode"},
    {"redis:\n  url: redis://a?password=hunter2", 2, "only parameter"},
    {"redis:\n  url: redis://a/1?db=2", 2, "twice"},
    {"redis:\n  url: unix://run/redis.sock", 2, "three slashes"},
    {"redis:\n  url:\n  - redis://:hunter2@a\n  - redis://b", 4, "differ only"},
    {"redis:\n  url:\n  - rediss://a\n  - redis://b", 4, "differ only"},
    {"redis:\n  url: redis://:b@a\n  password_file: a.secret", 3, "disagrees"},
    {"redis:\n  url: redis://a/0\n  database: 1", 3, "disagrees"},
    {"redis:\n  url: redis://a\n  password_file: hunter2", 3, "No such file"},
    {"redis:\n  url: redis://a\n  ca_file: ca.pem", 2, "must start with rediss://"},
    {"redis:\n  url: rediss://a\n  tls: no", 3, "redis.tls is false"},
    {"redis:\n  url: rediss://a\n  ca_file: ca.pem", 3, "ca.pem"},
    {"tls: {cert_file: a.pem}", 1, "needs tls.key_file"},
    {"tls: {client_ca_file: a.pem}", 1, "needs tls.cert_file"},
    {"tls:\n  key_file: a.secret\n  cert_file: a.pem", 3, "No such file"},
    {"users: {name: a}", 1, "must be a list"},
    {"users: [a]", 1, "needs a name and a secret_file"},
    {"users:\n- name: a", 2, "secret_file is missing"},
    {"users:\n- {name: a, secret_file: b.secret}", 2,
     "secret_file: cannot read the file that it names: No such"},
    {"users:\n- " USER "}\n- " USER "}", 3, "repeated: the first is on line 2"},
    {"users:\n- " USER ", prefixes: []}", 2, "empty list"},
    {"users:\n- " USER ", prefixes: null}", 2, "has no value"},
    {"users:\n- " USER ", prefixes: ['']}", 2, "has no value"},
    {"users:\n- " USER ", prefixes: ['stock:*']}", 2, "not a pattern"},
    {"users:\n- name: a\n  prefixes:\n  - stock:", 4, "put quotes"},
    {"web: 0.0.0.0:1", 1, "two choices"},
    {"web: 127.0.0.1:7440", 1, "this one is in listen"},
    {"http: 127.0.0.1:1\nweb: 127.0.0.1:1", 2, "this one is in http"},
    {"web_hosts: [a, 'https://b']", 1, "no scheme or port"},
    {"limits: {memory: 512}", 1, "from 32MiB"},
    {"limits: {memory: 80%}", 1, "like 512MB"},
    {"redis: {url: redis://a, tls_server_name: b}", 1, "must start with rediss://"},
    {"users:\n- " USER ", max_leases: 0}", 2, "from 1 to"},

    /* A secret where its file's name belongs. */
    {"redis: {url: redis://a, password_file: k3/hunter2+Q==}", 1, "not the secret itself"},
    {"redis: {url: redis://a, password_file: /hunter2/Qx}", 1, "not the secret itself"},
    {"redis: {url: redis://a, password_file: $2b$hunter2}", 1, "not expanded"},
    {"redis: {url: redis://a, password_file: ~hunter2}", 1, "only ~/"},
    {"redis: {sentinels: a, primary_name: m, sentinel_password_file: x.hunter2.y}", 1, "No such"},
    {"users: [{name: a, secret_file: a/hunter2}]", 1, "not the secret itself"},
    {"tls: {cert_file: a.pem, key_file: LS0t/hunter2}", 1, "not the secret itself"},
    {"redis: {url: rediss://a, cert_file: a.pem, key_file: LS0t/hunter2}", 1, "No such"},
    {"tls:\n  key_file: |\n    -----BEGIN\n    hunter2", 2, "several lines"},
    {"redis: {sentinels: 'a:6380,password=hunter2,ssl=True'}", 1, "neither a name"},

    /* These would load, and mean something else. */
    {"users:\n- name: a\n  secret_file: a.secret\n  prefixes: a, b", 4, "looks like several"},
    {"users:\n- " USER ", prefixes: 'a,b'}", 2, "looks like several"},
    {"users:\n- " USER ", prefixes: 'a '}", 2, "looks like several"},
    {"users:\n- " USER ", prefixes: [a b]}", 2, "looks like several"},
    {"users:\n- name: a\n  secret_file: a.secret\n  prefixes:\n    -a\n    -b", 5, "like several"},
    {"users:\n- " USER ", prefixes: ['${TEAM}:']}", 2, "not expanded"},
    {"users:\n- " USER ", prefixes: ['team:$TEAM:']}", 2, "not expanded"},
    {"users:\n- " USER ", prefixes: ['$(TEAM):']}", 2, "not expanded"},
    {"users:\n- " USER ", prefixes: ['{{ team }}:']}", 2, "placeholder"},
    {"users:\n- " USER ", prefixes: ['%TEAM%:']}", 2, "placeholder"},
    {"users:\n- " USER ", prefixes: ['^stock']}", 2, "not a pattern"},
    {"users:\n- " USER ", prefixes: [\u201cstock\u201d]}", 2, "curly quotes"},
    {"users:\n- " USER ", prefixes: [stock\u00a0]}", 2, "no-break"},
    {"users:\n- {name: $USER, secret_file: a.secret}", 2, "not expanded"},
    {"redis:\n  url: redis://:$PASSWORD@a", 2, "not expanded"},
    {"redis:\n  url: redis://$REDIS_USER:hunter2@a", 2, "not expanded"},
    {"redis:\n  url: redis://:${PASSWORD:-hunter2}@a", 2, "not expanded"},
    {"redis:\n  url: redis://:$(PASSWORD)@a", 2, "not expanded"},
    {"redis:\n  url: redis://:<password>@a", 2, "placeholder"},
    {"redis:\n  url: unix:///run/$NAME.sock", 2, "not expanded"},
    {"redis: {sentinels: a, primary_name: <no value>}", 1, "placeholder"},
    {"listen: unix:$XDG_RUNTIME_DIR/picket", 1, "not expanded"},
    {"listen: unix:/a unix:/b", 1, "put commas"},
    {"http: unix:/a, 127.0.0.1:1", 1, "only one address"},
    {"listen: ','", 1, "has no value"},
    {"state_dir: /home/$USER/picket", 1, "not expanded"},
    {"state_dir: ~picket/state", 1, "only ~/"},
    {"state_dir: !!binary L3M=", 1, "tags are not supported"},
    {"log: {audit_file: off}", 1, "is no path"},
    {"log: {audit_file: stdout}", 1, "a file of that name"},
    {"limits: {leases: 10.000}", 1, "whole number"},
    {"limits: {leases: 1.5}", 1, "whole number"},
    {"limits: {leases: 1e999}", 1, "whole number"},
    {"limits: {leases: 2m}", 1, "whole number"},
    {"limits:\n  leases: 1,5", 2, "whole number"},
    {"lease: {max_ttl: 1 30s}", 1, "not a duration"},
    {"lease: {max_pin: 1 month}", 1, "not a duration"},
    {"listen: :7440", 1, "two choices"},
    {"redis: {sentinels: ':26379', primary_name: m}", 1, "host is missing"},

    {"log: {<<: info}", 1, "keys to merge"},
    {"log: &self {<<: *self}", 1, "at most 256 keys"},
    {"x-a: &a {level: info, level: debug}\nlog: {<<: *a}", 1, "repeated"},
    {"x-a: &a {levle: info}\nlog: {<<: *a}", 1, "did you mean"},
};

START_TEST(a_mistake_is_located_and_explained_without_the_password)
{
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        ck_assert_msg(try_load(mistakes[i].yaml, NULL) == NULL, "accepted: %s", mistakes[i].yaml);
        assert_contains(error, mistakes[i].message);
        assert_contains(error, formatted("%s:%d: ", scratch_path("c.yaml"), mistakes[i].line));
        ck_assert_msg(strstr(error, "hunter2") == NULL, "%s", error);
    }
}
END_TEST

static void expect_too_much(const char *yaml, const char *message)
{
    ck_assert_ptr_null(try_load(yaml, NULL));
    assert_contains(error, message);
}

static const char *repeated(const char *part, size_t count)
{
    char *text = formatted("%*s", (int)(strlen(part) * count), "");

    for (size_t i = 0; text[i] != '\0'; i++)
        text[i] = part[i % strlen(part)];
    return text;
}

START_TEST(input_past_a_limit_is_refused)
{
    ck_assert_uint_eq(strlen(load(formatted("redis.namespace: %064d", 0))->redis.namespace), 64);
    expect_too_much(formatted("redis.namespace: %065d", 0), "at most 64 bytes");
    expect_too_much(formatted("listen: [%s]", repeated("127.0.0.1:0,", 17)), "at most 16 items");
    expect_too_much(formatted("listen: %s", repeated("127.0.0.1:0,", 9999)), "at most 16 items");
    expect_too_much(formatted("listen: unix:%0100d", 0), "at most 107 bytes");
    expect_too_much(formatted("%0500d: 1", 0), "unknown key");
    expect_too_much(repeated("[", 500000), "nested deeper");
    expect_too_much(repeated("- &a b\n", 2000), "anchors");
    expect_too_much(repeated("#", (1 << 20) + 1), "larger than 1 MiB");
}
END_TEST

START_TEST(a_low_max_ttl_lowers_the_default)
{
    ck_assert_int_eq(load("lease: {max_ttl: 2s}")->default_ttl, 2 * SECOND);
}
END_TEST

START_TEST(both_choices_open_the_way_beyond_loopback)
{
    const struct config *local = load("");
    const struct config *open =
        load("listen: 0.0.0.0:0\nallow_anonymous: yes\nredis: {private: true}");

    ck_assert_ptr_null(config_refuse_listener(open, open->listen.items));
    ck_assert_ptr_nonnull(config_refuse_listener(local, open->listen.items));
    ck_assert(!load("listen: a:1\nusers: [" USER "}]\nredis.url: redis://a")->redis.private_redis);
}
END_TEST

START_TEST(urls_give_a_place_credentials_and_a_database)
{
    const struct {
        const char *url, *host;
        int port;
        unsigned database;
        const char *path, *username, *password;
    } cases[] = {
        {"redis://a", "a", 6379, 0, NULL, NULL, NULL},
        {"REDIS://a:1/", "a", 1, 0, NULL, NULL, NULL},
        {"redis://[::1]:2/3", "::1", 2, 3, NULL, NULL, NULL},
        {"redis://:p+q@a?db=4", "a", 6379, 4, NULL, NULL, "p+q"},
        {"redis://p@a", "a", 6379, 0, NULL, NULL, "p"},
        {"rediss://u%20v:p%40:%2F=@a", "a", 6379, 0, NULL, "u v", "p@:/="},
        {"unix:///run/r%20s.sock", "", 0, 0, "/run/r s.sock", NULL, NULL},
        {"unix://u:p@/r.sock?db=5", "", 0, 5, "/r.sock", "u", "p"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct redis_options *redis = &load_with("", ARGS("--redis", cases[i].url))->redis;

        ck_assert(redis->endpoint_count == 1 && !redis->private_redis);
        ck_assert_str_eq(redis->endpoints->host, cases[i].host);
        ck_assert_int_eq(redis->endpoints->port, cases[i].port);
        ck_assert_pstr_eq(redis->endpoints->path, cases[i].path);
        ck_assert_uint_eq(redis->database, cases[i].database);
        ck_assert_pstr_eq(redis->secrets.username, cases[i].username);
        ck_assert_pstr_eq(redis->secrets.password, cases[i].password);
        ck_assert((redis->secrets.tls != NULL) == (strstr(cases[i].url, "rediss") != NULL));
    }
    ck_assert_pstr_eq(
        load("redis: {url: 'redis://u@a', password_file: a.secret}")->redis.secrets.username, "u");
}
END_TEST

START_TEST(sentinels_become_the_endpoints)
{
    const struct redis_options *redis =
        &load("redis: {sentinels: [a, 'b:1'], primary_name: m, database: 2, tls: true,\n"
              "        sentinel_username: s, sentinel_password_file: a.secret}")
             ->redis;

    ck_assert(redis->endpoint_count == 2 && redis->database == 2 && redis->secrets.tls != NULL);
    ck_assert(redis->endpoints[0].port == 26379 && redis->endpoints[1].port == 1);
    ck_assert_str_eq(redis->primary_name, "m");
    ck_assert_str_eq(redis->secrets.sentinel_username, "s");
    ck_assert_str_eq(redis->secrets.sentinel_password, "hunter2");
    ck_assert_ptr_null(redis->secrets.password);
}
END_TEST

START_TEST(users_come_with_their_secrets)
{
    const struct service_policy *policy =
        &load("users:\n- " USER ", prefixes: &shop ['stock:', 'order:']}\n"
              "- {name: b, secret_file: a.secret, prefixes: *shop, admin: yes}\n"
              "- {name: c, secret_file: a.secret}")
             ->policy;

    ck_assert_uint_eq(policy->user_count, 3);
    ck_assert(text_equal(policy->users[0].secret, TEXT("hunter2")));
    ck_assert(!policy->users[0].admin && policy->users[1].admin);
    ck_assert_str_eq(policy->users[1].prefixes[1], "order:");
    ck_assert_uint_eq(policy->users[2].prefix_count, 0);
}
END_TEST

START_TEST(flags_override_the_file)
{
    const struct config *config =
        load_with("listen: [127.0.0.1:1, 127.0.0.1:2, 127.0.0.1:3]\nadvertise: a:1\n"
                  "redis: {sentinels: [a], primary_name: m, password_file: a.secret, namespace: n}",
                  ARGS("--listen", "[::1]:4", "--listen=127.0.0.1:0", "--advertise", "b:2",
                       "--redis", "redis://:other@c"));

    ck_assert_uint_eq(config->listen.count, 2);
    ck_assert_str_eq(shown(config->listen.items), "[::1]:4");
    ck_assert_str_eq(shown(config->advertise), "b:2");
    ck_assert_ptr_null(config->redis.primary_name);
    ck_assert_str_eq(config->redis.endpoints->host, "c");
    ck_assert_str_eq(config->redis.secrets.password, "other");
    ck_assert_str_eq(config->redis.namespace, "n");

    ck_assert_ptr_null(try_load("", ARGS("--redis", "")));
    ck_assert_str_eq(error, "--redis: the value is empty");
    ck_assert_ptr_null(try_load("", ARGS("--state-dir", "a", "--state-dir", "b")));
    ck_assert_str_eq(error, "--state-dir: state_dir can be given only once");
}
END_TEST

START_TEST(relative_paths_start_where_they_were_written)
{
    const char *yaml = "state_dir: s\nlisten: unix:p.sock\nlog: {audit_file: ~/audit}";
    const struct config *config = load(yaml);

    ck_assert_str_eq(config->state_dir, scratch_path("s"));
    ck_assert_str_eq(config->listen.items->path, scratch_path("p.sock"));
    ck_assert_str_eq(config->audit_file, "/home/a/audit");
    ck_assert_int_eq(chdir(scratch_directory("working")), 0);
    assert_contains(load_with(yaml, ARGS("--state-dir", "t"))->state_dir, scratch_path("working"));
}
END_TEST

START_TEST(the_state_directory_follows_systemd_then_xdg)
{
    (void)unsetenv("STATE_DIRECTORY");
    (void)setenv("XDG_STATE_HOME", "relative", 1);
    ck_assert_str_eq(load("")->state_dir, "/home/a/.local/state/picket");
    (void)setenv("XDG_STATE_HOME", "/xdg", 1);
    ck_assert_str_eq(load("")->state_dir, "/xdg/picket");
    (void)setenv("STATE_DIRECTORY", "/var/lib/picket:/var/lib/other", 1);
    ck_assert_str_eq(load("")->state_dir, "/var/lib/picket");
}
END_TEST

START_TEST(changes_that_need_a_restart_are_named)
{
    const struct config *running = load("redis.url: redis://:old@a");
    const struct {
        const char *yaml, *names;
        bool same_redis;
    } cases[] = {
        {"redis.url: redis://u:new@a:6379/0\nlease.max_ttl: 1m\nlog.level: debug\n"
         "trusted_proxies: [10.0.0.0/24, '::1']\nlimits.leases: 5\nusers: [" USER "}]",
         "", true},
        {"redis.url: redis://a\nlisten: 127.0.0.1:1\nhttp: a:2\nstate_dir: /s\nlease.max_ttl: 2m",
         "listen, http, state_dir, lease.max_ttl", true},
        {"redis: {url: redis://a/1, namespace: n, replica_acks: 0}",
         "redis.namespace, redis.database, redis.replica_acks", true},
        {"redis.url: redis://b", "redis.url", false},
        {"redis.url: rediss://a", "redis.tls", false},
        {"redis: {sentinels: a, primary_name: m}",
         "redis.url, redis.sentinels, redis.primary_name, redis.switchover_time", false},
        {"", "redis.url, redis.private, redis.switchover_time, lease.default_ttl", false},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct config *next = load(cases[i].yaml);

        ck_assert_str_eq(changes(running, next), cases[i].names);
        ck_assert(config_same_redis(running, next) == cases[i].same_redis);
    }
}
END_TEST

static void provide_files_for_samples(void)
{
    const struct certificates *all = certificates_make();
    const char *const secrets[] = {"redis", "sentinel", "checkout", "operator"};

    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        (void)scratch_file(formatted("%s.secret", secrets[i]), secrets[i]);
    (void)scratch_file("redis-ca.pem", read_whole_file(all->ca_file));
    (void)scratch_file("server.pem", read_whole_file(all->server.cert_file));
    (void)scratch_file("server.key", read_whole_file(all->server.key_file));
}

START_TEST(every_sample_loads)
{
    glob_t samples;

    provide_files_for_samples();
    ck_assert_int_eq(glob("conf/*.yaml", 0, NULL, &samples), 0);
    for (size_t i = 0; i < samples.gl_pathc; i++)
        if (strstr(samples.gl_pathv[i], "alert") == NULL)
            ck_assert_msg(try_load(read_whole_file(samples.gl_pathv[i]), NULL) != NULL, "%s: %s",
                          samples.gl_pathv[i], error);
    globfree(&samples);
}
END_TEST

START_TEST(every_setting_is_in_the_sample_and_the_manual)
{
    const struct settings *const tables[] = {&daemon_settings, &user_settings};
    const char *sample = read_whole_file("conf/picketd.yaml");
    const char *manual = read_whole_file("man/picketd.yaml.5");

    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (size_t j = 0; j < tables[i]->count; j++) {
            const char *name = tables[i]->items[j].name;
            const char *dot = strchr(name, '.');

            assert_contains(sample, formatted("%s:", dot != NULL ? dot + 1 : name));
            assert_contains(manual, formatted(" Ic %s", name));
        }
    }
}
END_TEST

Suite *test_suite(void)
{
    return SUITE_OF(
        "config", a_file_without_settings_gives_the_defaults,
        a_file_reads_the_same_however_it_was_saved,
        numbers_and_sizes_are_read_however_they_are_spelled,
        durations_and_words_are_read_however_they_are_spelled,
        a_listener_without_a_host_takes_every_address,
        the_page_also_answers_to_the_daemons_own_names, a_list_can_be_one_text,
        commas_and_dollar_signs_can_be_meant, merged_keys_yield_to_own_keys_and_to_earlier_merges,
        a_mistake_is_located_and_explained_without_the_password, input_past_a_limit_is_refused,
        a_low_max_ttl_lowers_the_default, the_timing_depends_on_what_picks_the_primary,
        both_choices_open_the_way_beyond_loopback, urls_give_a_place_credentials_and_a_database,
        sentinels_become_the_endpoints, users_come_with_their_secrets, flags_override_the_file,
        relative_paths_start_where_they_were_written, the_state_directory_follows_systemd_then_xdg,
        changes_that_need_a_restart_are_named, every_sample_loads,
        every_setting_is_in_the_sample_and_the_manual);
}
