#include "redis/dialer.h"

#include <stdlib.h>

#include "base/memory.h"
#include "os/files.h"
#include "os/tls.h"

void dialer_init(struct dialer *dialer, struct event_base *base)
{
    *dialer = (struct dialer){
        .base = base,
        .resolver = resolver_new(base, HOSTS_FILE, RESOLV_CONF),
    };
}

void dialer_free(struct dialer *dialer)
{
    dialer_set_secrets(dialer, &(struct redis_secrets){0});
    resolver_free(dialer->resolver);
    free(dialer->server_name);
    while (dialer->host_count > 0)
        free(dialer->hosts[--dialer->host_count]);
}

static void set_login(struct login *login, const char *username, const char *password)
{
    free(login->username);
    secret_free(login->password);
    login->username = username != NULL ? must_copy(username) : NULL;
    login->password = password != NULL ? must_copy(password) : NULL;
}

void dialer_set_secrets(struct dialer *dialer, const struct redis_secrets *secrets)
{
    set_login(&dialer->redis, secrets->username, secrets->password);
    set_login(&dialer->sentinel, secrets->sentinel_username, secrets->sentinel_password);
    if (secrets->tls != NULL)
        (void)SSL_CTX_up_ref(secrets->tls);
    SSL_CTX_free(dialer->tls);
    dialer->tls = secrets->tls;
}

void dialer_set_names(struct dialer *dialer, const struct redis_options *options)
{
    if (options->tls_server_name != NULL)
        dialer->server_name = must_copy(options->tls_server_name);
    for (size_t i = 0; i < options->endpoint_count; i++)
        if (options->endpoints[i].path == NULL)
            dialer->hosts[dialer->host_count++] = must_copy(options->endpoints[i].host);
}

static bool is_configured(const struct dialer *dialer, const char *host)
{
    for (size_t i = 0; i < dialer->host_count; i++)
        if (strcmp(dialer->hosts[i], host) == 0)
            return true;
    return false;
}

/* Redis names its nodes by IP address, though their certificates may have only the service's name.
 */
SSL *dialer_new_tls(const struct dialer *dialer, const char *host)
{
    const char *hosts[REDIS_ENDPOINTS_MAX + 1];
    size_t count = 0;

    if (dialer->server_name != NULL)
        return tls_client_new(dialer->tls, dialer->server_name);
    if (tls_is_ip_address(host) && !is_configured(dialer, host)) {
        for (size_t i = 0; i < dialer->host_count; i++)
            if (!tls_is_ip_address(dialer->hosts[i]))
                hosts[count++] = dialer->hosts[i];
    }
    hosts[count++] = host;
    return tls_client_new_for_any(dialer->tls, hosts, count);
}

struct event *dialer_event(const struct dialer *dialer, int fd, short what,
                           event_callback_fn callback, void *context)
{
    struct event *event = event_new(dialer->base, fd, what, callback, context);

    if (event == NULL)
        out_of_memory();
    return event;
}

void timer_start(struct event *timer, duration delay)
{
    (void)event_add(timer, &(struct timeval){delay / SECOND, delay % SECOND});
}
