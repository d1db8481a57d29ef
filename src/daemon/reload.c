/* SIGHUP: applies a new configuration whole or not at all, and drops no connection or lease. */
#include "daemon/daemon.h"

#include "daemon/memory_limit.h"
#include "daemon/profile.h"
#include "os/clock.h"

#define REFUSED "reload failed, and nothing changed: "

static void apply(struct daemon *daemon, const struct config *next)
{
    struct buffer names = {0};

    daemon->guards = config_guards(next);
    log_configure(next->log_level, next->log_format);
    service_set_policy(daemon->service, &next->policy, clock_now());
    daemon->memory_limit = memory_limit_choose(next->max_memory);
    (void)server_set_limit(daemon->server, next->max_connections);
    server_set_tls(daemon->server, next->tls);
    server_set_proxies(daemon->server, next->trusted_proxies);
    if (config_same_redis(daemon->config, next))
        redis_driver_set_secrets(daemon->driver, &next->redis.secrets);
    audit_move(daemon->audit, next->audit_file);
    service_set_auditing(daemon->service, next->audit_file != NULL);
    profile_publish(service_store(daemon->service), daemon->config, next);

    if (config_needs_restart(daemon->config, next, &names))
        log_warning("a restart is needed to apply %.*s", TEXT_ARGS(buffer_text(&names)));
    buffer_free(&names);
    log_info("reloaded the configuration");
}

void daemon_reload(struct daemon *daemon)
{
    char error[CONFIG_ERROR_MAX];

    systemd_reloading(&daemon->systemd);

    struct config *next = config_load(daemon->flags, error);
    const char *refusal = next != NULL ? config_refuse_reload(daemon->guards, next) : error;
    if (refusal != NULL)
        log_error(REFUSED "%s", refusal);
    daemon->reload_failed =
        refusal != NULL || !listeners_allowed(&daemon->listeners, next, REFUSED);
    if (!daemon->reload_failed)
        apply(daemon, next);
    config_free(next);

    /* Log rotation must not depend on the configuration being valid. */
    audit_reopen(daemon->audit);
    systemd_reloaded(&daemon->systemd);
}
