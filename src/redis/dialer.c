#include "redis/dialer.h"

#include <stdlib.h>

#include "base/memory.h"
#include "os/files.h"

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
