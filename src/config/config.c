#include "config/config.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "config/loader.h"
#include "protocol/values.h"

static bool read_flags(struct loader *loader, const struct flags *flags)
{
    for (size_t i = 0; i < flags->override_count; i++) {
        const struct override *override = &flags->overrides[i];
        struct given *given = loader_given(loader, override->setting->name);
        struct source source = {.flag = override->setting->flag};

        if (override->value[0] == '\0')
            return loader_fail(loader, source, "the value is empty");
        if (given->source.flag == NULL)
            *given = (struct given){
                source, loader_allocate(loader, flags->override_count, sizeof(struct entry)), 0};
        given->entries[given->count++] =
            (struct entry){.source = source, .text = loader_copy(loader, text_of(override->value))};
    }
    return true;
}

static void forget_if_overridden(struct loader *loader, const char *name, const char *by)
{
    struct given *given = loader_given(loader, name);
    const struct given *other = loader_given(loader, by);

    if (other->count > 0 && source_rank(other->source) > source_rank(given->source))
        *given = (struct given){0};
}

/* A flag or a variable that chooses a Redis replaces the earlier choice, however that was made. */
static void forget_other_redis(struct loader *loader)
{
    static const char *const names[] = {"redis.private", "redis.sentinels", "redis.primary_name",
                                        "redis.sentinel_username", "redis.sentinel_password_file"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        forget_if_overridden(loader, names[i], "redis.url");
    forget_if_overridden(loader, "redis.private", "redis.sentinels");
    forget_if_overridden(loader, "redis.url", "redis.sentinels");
}

static bool read_sources(struct loader *loader, const struct flags *flags)
{
    if ((loader->file != NULL && !config_read_file(loader)) || !config_read_variables(loader) ||
        !read_flags(loader, flags))
        return false;
    forget_other_redis(loader);
    return true;
}

static bool finish_state_dir(struct loader *loader)
{
    static const struct {
        const char *variable;
        const char *separators;
        const char *suffix;
    } places[] = {
        {"STATE_DIRECTORY", ":", ""},
        {"XDG_STATE_HOME", "", "/picket"},
        {"HOME", "", "/.local/state/picket"},
    };

    for (size_t i = 0; loader->config->state_dir == NULL && i < COUNT_OF(places); i++) {
        const char *base = getenv(places[i].variable);

        if (base != NULL && base[0] == '/') {
            size_t size = strlen(base) + strlen(places[i].suffix) + 1;
            char *path = loader_allocate(loader, size, 1);

            (void)snprintf(path, size, "%.*s%s", (int)strcspn(base, places[i].separators), base,
                           places[i].suffix);
            loader->config->state_dir = path;
        }
    }
    return loader->config->state_dir != NULL ||
           loader_fail(loader, (struct source){0},
                       "HOME is not set, so name a directory with state_dir or --state-dir");
}

static bool finish_lease(struct loader *loader)
{
    struct config *config = loader->config;
    const struct given *given = loader_given(loader, "lease.default_ttl");
    char max[DURATION_TEXT_SIZE];

    if (config->default_ttl > config->max_ttl && given->count > 0)
        return loader_fail(loader, given->source,
                           "lease.default_ttl is above lease.max_ttl, which is %s: lower the one "
                           "or raise the other",
                           duration_format(max, config->max_ttl));

    /* A holder must outlast a failover, which takes over 30 s with Sentinel's defaults. */
    if (given->count == 0 && !config->redis.private_redis)
        config->default_ttl = MINUTE;
    config->default_ttl = time_min(config->default_ttl, config->max_ttl);
    config->redis.default_ttl = config->default_ttl;
    return true;
}

static bool finish_tls(struct loader *loader)
{
    static const char *const names[] = {"tls.cert_file", "tls.key_file", "tls.client_ca_file"};
    struct config *config = loader->config;
    char error[TLS_ERROR_MAX];

    if (config->tls_files.cert_file == NULL)
        return true;
    config->tls = tls_server_context(&config->tls_files, error);
    return config->tls != NULL || loader_fail_tls(loader, names, error);
}

#define ACCESS_CHOICE "users, or allow_anonymous: true to let in whoever can connect"
#define REDIS_CHOICE                                                                               \
    "redis.url or redis.sentinels, or redis: {private: true} to keep the locks on this host alone"

const char *config_refuse_listener(const struct config *config, const struct address *address)
{
    bool access_chosen = config->policy.user_count > 0 || config->policy.allow_anonymous;

    if (address_is_loopback(address) || (access_chosen && config->redis_chosen))
        return NULL;
    if (config->redis_chosen)
        return "a listener beyond loopback needs " ACCESS_CHOICE;
    if (access_chosen)
        return "a listener beyond loopback needs " REDIS_CHOICE;
    return "a listener beyond loopback needs two choices: " ACCESS_CHOICE "; and " REDIS_CHOICE;
}

static bool is_any_port(const struct address *address)
{
    return !address->is_unix && address->port == 0;
}

static bool check_listener(struct loader *loader, const struct entry *entry,
                           const struct address *address)
{
    const char *refusal = config_refuse_listener(loader->config, address);

    return refusal == NULL ||
           loader_fail(loader, entry->source,
                       "%s: %s. Each setting has a variable, such as PICKETD_ALLOW_ANONYMOUS or "
                       "PICKETD_REDIS_URL",
                       entry->text, refusal);
}

/* `address` is that of the setting `name`, and `other` one of `other_name`. Either may be NULL. */
static bool check_apart(struct loader *loader, const char *name, const struct address *address,
                        const char *other_name, const struct address *other)
{
    return address == NULL || other == NULL || is_any_port(address) ||
           !address_equal(address, other) ||
           loader_fail(loader, loader_given(loader, name)->source,
                       "%s needs an address of its own, but this one is in %s", name, other_name);
}

static bool check_addresses(struct loader *loader)
{
    const struct config *config = loader->config;
    const struct given *given = loader_given(loader, "listen");

    for (size_t i = 0; i < config->listen.count; i++) {
        const struct address *address = &config->listen.items[i];

        if ((given->count > 0 && !check_listener(loader, &given->entries[i], address)) ||
            !check_apart(loader, "http", config->http, "listen", address) ||
            !check_apart(loader, "web", config->web, "listen", address))
            return false;
    }
    if (config->web != NULL &&
        (!check_listener(loader, loader_given(loader, "web")->entries, config->web) ||
         !check_apart(loader, "web", config->web, "http", config->http)))
        return false;
    if (config->advertise != NULL &&
        (address_is_wildcard(config->advertise) || is_any_port(config->advertise)))
        return loader_fail(loader, loader_given(loader, "advertise")->source,
                           "advertise must be an address that clients can connect to, not a "
                           "wildcard or port 0");
    return true;
}

static void list_web_hosts(struct loader *loader)
{
    struct config *config = loader->config;
    const struct address *const own[] = {config->web, config->advertise};
    const char **hosts =
        loader_allocate(loader, config->web_hosts.count + COUNT_OF(own), sizeof *hosts);
    size_t count = 0;

    for (size_t i = 0; i < config->web_hosts.count; i++)
        hosts[count++] = config->web_hosts.items[i];
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (own[i] != NULL && !own[i]->is_unix)
            hosts[count++] = own[i]->host;
    config->policy.web_hosts = hosts;
    config->policy.web_host_count = count;
}

struct config *config_load(const struct flags *flags, char error[CONFIG_ERROR_MAX])
{
    struct config *config = must_allocate(sizeof *config);
    struct loader loader = {.config = config, .file = flags->config_file, .error = error};

    error[0] = '\0';
    loader.given = loader_allocate(&loader, daemon_settings.count, sizeof *loader.given);
    if (read_sources(&loader, flags) &&
        config_convert(&loader, &daemon_settings, loader.given, (struct source){0}, config) &&
        config_finish_redis(&loader) && finish_lease(&loader) && check_addresses(&loader) &&
        finish_tls(&loader) && finish_state_dir(&loader)) {
        list_web_hosts(&loader);
        return config;
    }
    config_free(config);
    return NULL;
}

void config_free(struct config *config)
{
    if (config == NULL)
        return;
    SSL_CTX_free(config->tls);
    SSL_CTX_free(config->redis.secrets.tls);
    loader_free_allocations(config);
    free(config);
}
