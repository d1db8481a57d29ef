/*
 * The daemon's configuration: defaults, then the file, then PICKETD_ variables, then flags. It is
 * fully checked, with its secrets read and its certificates loaded. Loading changes nothing on
 * disk.
 */
#ifndef CONFIG_CONFIG_H
#define CONFIG_CONFIG_H

#include "config/flags.h"
#include "os/address.h"
#include "os/log.h"
#include "os/network.h"
#include "os/tls.h"
#include "redis/driver.h"
#include "service/service.h"

#define CONFIG_ERROR_MAX 1024

struct address_list {
    const struct address *items;
    size_t count;
};

struct string_list {
    const char *const *items;
    size_t count;
};

/* The redis section as it was written. It boils down to config.redis. */
struct redis_section {
    struct string_list urls;
    struct address_list sentinels;
    size_t database;
    bool tls;
    struct tls_files tls_files;
};

/* Paths are absolute. A pointer that has no default is NULL unless it was set. */
struct config {
    struct address_list listen;      /* at least one; port 0 means any free port */
    const struct address *advertise; /* if NULL, derive it from the listeners once they are bound */
    struct network_list trusted_proxies;
    const struct address *http;
    const struct address *web;
    const char *state_dir;

    /*
     * Add `reported` and `context`. If `private_redis` is set there is no endpoint yet: take it
     * from private_redis_endpoint().
     */
    struct redis_options redis;
    int replica_acks;                  /* or REPLICA_ACKS_AUTO */
    duration switchover_time;          /* zero on the private Redis, and else at least a second */
    const char *redis_tls_server_name; /* set only with TLS */

    duration default_ttl;
    duration max_ttl;
    struct service_policy policy; /* allow_anonymous is as written */
    size_t max_connections;
    size_t max_memory; /* in bytes; zero if it was not set */
    SSL_CTX *tls; /* for clients over TCP; use SSL_CTX_up_ref() to keep it beyond config_free() */

    enum log_level log_level;
    enum log_format log_format;
    const char *audit_file;

    /* The rest is for this module alone. */
    struct redis_section redis_section;
    struct tls_files tls_files;
    struct string_list web_hosts;
    bool redis_chosen; /* rather than private for want of a choice */
    struct allocation *allocations;
};

/* Returns NULL and fills `error`, which starts with file:line, the variable or the flag, and holds
 * no secret. */
struct config *config_load(const struct flags *flags, char error[CONFIG_ERROR_MAX]);

/* Wipes the secrets. Accepts NULL. */
void config_free(struct config *config);

/*
 * Returns NULL, or why this configuration must not serve clients on `address`. Loading checks
 * `listen` and `web`; check sockets passed by systemd too, and at a reload all that are open.
 */
const char *config_refuse_listener(const struct config *config, const struct address *address);

/*
 * Whether `next` changes settings that only a restart applies; if so it appends their names, with
 * commas between them. The others are: policy, max_connections, max_memory, tls, trusted_proxies,
 * redis.secrets, log_level, log_format and audit_file.
 */
bool config_needs_restart(const struct config *running, const struct config *next,
                          struct buffer *names);

/* What keeps strangers out. A file that was emptied or cut short has none of it, yet is valid. */
struct config_guards {
    bool users;
    bool tls;
    bool client_certificates;
};

struct config_guards config_guards(const struct config *config);

/* Returns NULL, or why a reload must not go from the guards `in_force` to those of `next`. */
const char *config_refuse_reload(struct config_guards in_force, const struct config *next);

/* Unless this holds, next->redis.secrets are for another Redis: keep them from the running one. */
bool config_same_redis(const struct config *running, const struct config *next);

#endif
