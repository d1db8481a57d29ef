/* Compares the configuration that is running with one that was just loaded. */
#include "config/loader.h"

static bool same_address(const struct address *a, const struct address *b)
{
    return a == NULL || b == NULL ? a == b : address_equal(a, b);
}

static bool same_addresses(const struct address_list *a, const struct address_list *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (!address_equal(&a->items[i], &b->items[i]))
            return false;
    return a->count == b->count;
}

/* A URL's password may change at a reload, so only its place counts. */
static bool same_urls(const struct config *a, const struct config *b)
{
    size_t count = a->redis_section.urls.count;

    if (count != b->redis_section.urls.count)
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct redis_endpoint *one = &a->redis.endpoints[i];
        const struct redis_endpoint *other = &b->redis.endpoints[i];

        if (!same_string(one->host, other->host) || one->port != other->port ||
            !same_string(one->path, other->path))
            return false;
    }
    return true;
}

static bool needs_restart(const struct setting *setting, const struct config *running,
                          const struct config *next)
{
    const void *a = (const char *)running + setting->offset;
    const void *b = (const char *)next + setting->offset;

    if (setting->reloads)
        return false;
    switch (setting->kind) {
    case KIND_ADDRESS:
        return !same_address(*(const struct address *const *)a, *(const struct address *const *)b);
    case KIND_ADDRESSES:
        return !same_addresses(a, b);
    case KIND_CHOICE:
    case KIND_REPLICA_ACKS:
        return *(const int *)a != *(const int *)b;
    case KIND_DURATION:
        return *(const duration *)a != *(const duration *)b;
    case KIND_IDENTIFIER:
    case KIND_KEY_FILE:
    case KIND_PATH:
    case KIND_SECRET_FILE:
    case KIND_STRING:
        return !same_string(*(const char *const *)a, *(const char *const *)b);
    case KIND_NUMBER:
    case KIND_SIZE:
        return *(const size_t *)a != *(const size_t *)b;
    case KIND_URLS:
        return !same_urls(running, next);
    case KIND_YES_NO:
        return *(const bool *)a != *(const bool *)b;
    case KIND_HOSTS:
    case KIND_NETWORKS:
    case KIND_PREFIXES:
    case KIND_USERS:
        break;
    }
    return false;
}

bool config_needs_restart(const struct config *running, const struct config *next,
                          struct buffer *names)
{
    bool any = false;

    for (size_t i = 0; i < daemon_settings.count; i++) {
        if (needs_restart(&daemon_settings.items[i], running, next)) {
            buffer_printf(names, "%s%s", any ? ", " : "", daemon_settings.items[i].name);
            any = true;
        }
    }
    return any;
}

struct config_guards config_guards(const struct config *config)
{
    return (struct config_guards){.users = config->policy.user_count > 0,
                                  .tls = config->tls != NULL,
                                  .client_certificates = config->tls_files.ca_file != NULL};
}

const char *config_refuse_reload(struct config_guards in_force, const struct config *next)
{
    struct config_guards wanted = config_guards(next);

    if (in_force.users && !wanted.users && !next->policy.allow_anonymous)
        return "no user is left, which would make everybody an admin; if that is meant, set "
               "allow_anonymous: true, or restart";
    if (in_force.tls && !wanted.tls)
        return "tls.cert_file is gone, which would turn TLS off; if that is meant, restart";
    if (in_force.client_certificates && !wanted.client_certificates)
        return "tls.client_ca_file is gone, which would admit clients without a certificate; if "
               "that is meant, restart";
    return NULL;
}

bool config_same_redis(const struct config *running, const struct config *next)
{
    return same_urls(running, next) &&
           same_addresses(&running->redis_section.sentinels, &next->redis_section.sentinels) &&
           same_string(running->redis.primary_name, next->redis.primary_name) &&
           running->redis_section.tls == next->redis_section.tls;
}
