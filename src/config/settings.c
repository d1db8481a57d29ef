#include "config/settings.h"

#include "base/typo.h"

#define IN_CONFIG(member) offsetof(struct config, member)
#define IN_USER(member) offsetof(struct user_section, member)

static const char *const log_levels[] = {"error", "warning", "info", "debug", NULL};
static const char *const log_formats[] = {"text", "json", NULL};

/* clang-format off */
static const struct setting daemon_table[] = {
    {"listen", IN_CONFIG(listen), KIND_ADDRESSES, .fallback = "127.0.0.1:7440", .list_max = 16,
     .flag = "--listen", .listens = true, .never_empty = true},
    {"advertise", IN_CONFIG(advertise), KIND_ADDRESS, .flag = "--advertise"},
    {"trusted_proxies", IN_CONFIG(trusted_proxies), KIND_NETWORKS, .list_max = 256,
     .reloads = true},
    {"http", IN_CONFIG(http), KIND_ADDRESS, .flag = "--http", .listens = true},
    {"web", IN_CONFIG(web), KIND_ADDRESS, .flag = "--web", .listens = true},
    {"web_hosts", IN_CONFIG(web_hosts), KIND_HOSTS, .max = 253, .list_max = 64, .reloads = true},
    {"state_dir", IN_CONFIG(state_dir), KIND_PATH, .flag = "--state-dir"},

    {"redis.url", IN_CONFIG(redis_section.urls), KIND_URLS, .max = 8192,
     .list_max = REDIS_ENDPOINTS_MAX, .flag = "--redis", .never_empty = true},
    {"redis.sentinels", IN_CONFIG(redis_section.sentinels), KIND_ADDRESSES, .default_port = 26379,
     .list_max = REDIS_ENDPOINTS_MAX, .needs = "redis.primary_name", .never_empty = true},
    {"redis.primary_name", IN_CONFIG(redis.primary_name), KIND_STRING, .max = 256,
     .needs = "redis.sentinels"},
    {"redis.private", IN_CONFIG(redis.private_redis), KIND_YES_NO, .fallback = "no"},
    {"redis.namespace", IN_CONFIG(redis.namespace), KIND_IDENTIFIER, .fallback = "default",
     .max = 64},
    {"redis.database", IN_CONFIG(redis_section.database), KIND_NUMBER, .fallback = "0",
     .max = INT32_MAX, .external = true},
    {"redis.replica_acks", IN_CONFIG(replica_acks), KIND_REPLICA_ACKS, .fallback = "auto",
     .max = 15},
    {"redis.switchover_time", IN_CONFIG(switchover_time), KIND_DURATION, .max = HOUR,
     .external = true},
    {"redis.username", IN_CONFIG(redis.secrets.username), KIND_STRING, .max = 256,
     .external = true, .reloads = true},
    {"redis.password_file", IN_CONFIG(redis.secrets.password), KIND_SECRET_FILE,
     .external = true, .reloads = true},
    {"redis.sentinel_username", IN_CONFIG(redis.secrets.sentinel_username), KIND_STRING, .max = 256,
     .needs = "redis.sentinel_password_file", .reloads = true},
    {"redis.sentinel_password_file", IN_CONFIG(redis.secrets.sentinel_password), KIND_SECRET_FILE,
     .needs = "redis.sentinels", .reloads = true},
    {"redis.tls", IN_CONFIG(redis_section.tls), KIND_YES_NO, .external = true},
    {"redis.tls_server_name", IN_CONFIG(redis_tls_server_name), KIND_IDENTIFIER, .max = 253,
     .external = true},
    {"redis.ca_file", IN_CONFIG(redis_section.tls_files.ca_file), KIND_PATH,
     .external = true, .reloads = true},
    {"redis.cert_file", IN_CONFIG(redis_section.tls_files.cert_file), KIND_PATH,
     .needs = "redis.key_file", .external = true, .reloads = true},
    {"redis.key_file", IN_CONFIG(redis_section.tls_files.key_file), KIND_KEY_FILE,
     .needs = "redis.cert_file", .external = true, .reloads = true},

    {"lease.default_ttl", IN_CONFIG(default_ttl), KIND_DURATION, .fallback = "30s",
     .min = MILLISECOND, .max = TTL_MAX},
    {"lease.max_ttl", IN_CONFIG(max_ttl), KIND_DURATION, .fallback = "60s",
     .min = MILLISECOND, .max = TTL_MAX},
    {"lease.max_pin", IN_CONFIG(policy.limits.max_pin), KIND_DURATION, .fallback = "7d",
     .max = DURATION_MAX, .reloads = true},

    {"users", IN_CONFIG(policy), KIND_USERS, .list_max = 1000, .reloads = true},
    {"allow_anonymous", IN_CONFIG(policy.allow_anonymous), KIND_YES_NO, .fallback = "no",
     .reloads = true},

    {"tls.cert_file", IN_CONFIG(tls_files.cert_file), KIND_PATH, .needs = "tls.key_file",
     .reloads = true},
    {"tls.key_file", IN_CONFIG(tls_files.key_file), KIND_KEY_FILE, .needs = "tls.cert_file",
     .reloads = true},
    {"tls.client_ca_file", IN_CONFIG(tls_files.ca_file), KIND_PATH, .needs = "tls.cert_file",
     .reloads = true},

    {"limits.connections", IN_CONFIG(max_connections), KIND_NUMBER, .fallback = "10000",
     .min = 1, .max = 1000000, .reloads = true},
    {"limits.leases", IN_CONFIG(policy.limits.leases), KIND_NUMBER, .fallback = "2000000",
     .min = 1, .max = 100000000, .reloads = true},
    {"limits.waiters", IN_CONFIG(policy.limits.waiters), KIND_NUMBER, .fallback = "200000",
     .min = 1, .max = 100000000, .reloads = true},
    {"limits.memory", IN_CONFIG(max_memory), KIND_SIZE, .min = INT64_C(32) << 20,
     .max = INT64_C(1) << 44, .reloads = true},

    {"log.level", IN_CONFIG(log_level), KIND_CHOICE, .fallback = "info", .choices = log_levels,
     .reloads = true},
    {"log.format", IN_CONFIG(log_format), KIND_CHOICE, .fallback = "text", .choices = log_formats,
     .reloads = true},
    {"log.audit_file", IN_CONFIG(audit_file), KIND_PATH, .reloads = true},
};

static const struct setting user_table[] = {
    {"name", IN_USER(name), KIND_STRING, .max = USER_NAME_MAX, .required = true},
    {"secret_file", IN_USER(secret), KIND_SECRET_FILE, .required = true},
    {"prefixes", IN_USER(prefixes), KIND_PREFIXES, .max = LOCK_NAME_MAX, .list_max = 256,
     .never_empty = true},
    {"admin", IN_USER(admin), KIND_YES_NO, .fallback = "no"},
    {"max_leases", IN_USER(max_leases), KIND_NUMBER, .min = 1, .max = 100000000},
    {"max_waiters", IN_USER(max_waiters), KIND_NUMBER, .min = 1, .max = 100000000},
};
/* clang-format on */

const struct settings daemon_settings = {daemon_table, COUNT_OF(daemon_table)};
const struct settings user_settings = {user_table, COUNT_OF(user_table)};

const struct setting *settings_find(const struct settings *settings, const char *name)
{
    for (size_t i = 0; i < settings->count; i++)
        if (strcmp(settings->items[i].name, name) == 0)
            return &settings->items[i];
    return NULL;
}

/* All of a name that is not in a section. */
static struct text section_of(const char *name)
{
    return (struct text){name, strcspn(name, ".")};
}

static struct text key_of(const char *name)
{
    const char *dot = strrchr(name, '.');

    return text_of(dot != NULL ? dot + 1 : name);
}

bool settings_have_section(const struct settings *settings, const char *name)
{
    for (size_t i = 0; i < settings->count; i++)
        if (text_equal(section_of(settings->items[i].name), text_of(name)))
            return strchr(settings->items[i].name, '.') != NULL;
    return false;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

struct text settings_nearest(const struct settings *settings, const char *name)
{
    bool in_section = strchr(name, '.') != NULL;
    struct text nearest = {0};
    size_t best = SIZE_MAX;

    for (size_t i = 0; i < settings->count; i++) {
        const char *known = settings->items[i].name;
        bool same_section = in_section ? text_equal(section_of(name), section_of(known))
                                       : strchr(known, '.') == NULL;
        size_t as_key = 2 * typo_distance(key_of(name), key_of(known)) + (same_section ? 0 : 3);
        size_t as_section =
            in_section ? SIZE_MAX : 2 * typo_distance(text_of(name), section_of(known));

        if (least(as_key, as_section) < best) {
            best = least(as_key, as_section);
            nearest = as_key < as_section ? text_of(known) : section_of(known);
        }
    }
    return nearest;
}
