#include "daemon/listeners.h"

#include <stdlib.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* `name` is a passed socket's FileDescriptorName=. */
static struct socket_set *set_named(struct listeners *listeners, const char *name)
{
    if (strcmp(name, "http") == 0)
        return &listeners->http;
    return strcmp(name, "web") == 0 ? &listeners->web : &listeners->clients;
}

static bool inherit(struct listeners *listeners)
{
    char **names = NULL;
    int count = sd_listen_fds_with_names(true, &names);
    bool usable = count >= 0;

    if (!usable)
        log_error("cannot take the sockets that systemd passed: %s", strerror(-count));
    for (int i = 0; i < count; i++) {
        usable = usable && sockets_inherit(set_named(listeners, names[i]), SD_LISTEN_FDS_START + i);
        free(names[i]);
    }
    free(names);
    return usable;
}

static int reach(const struct address *address)
{
    if (address->is_unix)
        return 0;
    return address_is_loopback(address) ? 1 : 2;
}

/* Keeps the first of the addresses that reach furthest. */
static void consider(struct address *best, const struct address *candidate, bool first)
{
    if (first || reach(candidate) > reach(best))
        *best = *candidate;
}

static bool listen_as_configured(struct socket_set *sockets, struct address_list addresses,
                                 struct address *best)
{
    for (size_t i = 0; i < addresses.count; i++) {
        /* A host name stays a name, since certificates are for names. */
        struct address candidate = addresses.items[i];

        if (!sockets_listen(sockets, &candidate))
            return false;
        candidate.port = sockets->items[sockets->count - 1].address.port;
        consider(best, &candidate, i == 0);
    }
    return true;
}

bool listeners_open(struct listeners *listeners, const struct config *config)
{
    struct socket_set *clients = &listeners->clients;
    struct address best = {0};

    if (!inherit(listeners))
        return false;
    for (size_t i = 0; i < clients->count; i++)
        consider(&best, &clients->items[i].address, i == 0);
    if (clients->count == 0 && !listen_as_configured(clients, config->listen, &best))
        return false;
    if (listeners->http.count == 0 && config->http != NULL &&
        !sockets_listen(&listeners->http, config->http))
        return false;
    if (listeners->web.count == 0 && config->web != NULL &&
        !sockets_listen(&listeners->web, config->web))
        return false;
    if (address_is_wildcard(&best) && config->advertise == NULL)
        sockets_name_outer_address(clients, best.port, listeners->spare);
    if (address_is_wildcard(&best))
        (void)gethostname(best.host, sizeof best.host - 1);
    address_format(config->advertise != NULL ? config->advertise : &best, listeners->advertised);
    return listeners_allowed(listeners, config, "");
}

void listeners_close(struct listeners *listeners)
{
    sockets_close(&listeners->clients);
    sockets_close(&listeners->http);
    sockets_close(&listeners->web);
}

static bool allowed(const struct socket_set *sockets, const struct config *config,
                    const char *preamble)
{
    for (size_t i = 0; i < sockets->count; i++) {
        const struct address *address = &sockets->items[i].address;
        const char *refusal = config_refuse_listener(config, address);
        char text[ADDRESS_TEXT_MAX];

        if (refusal != NULL) {
            log_error("%s%s: %s", preamble, address_format(address, text), refusal);
            return false;
        }
    }
    return true;
}

bool listeners_allowed(const struct listeners *listeners, const struct config *config,
                       const char *preamble)
{
    return allowed(&listeners->clients, config, preamble) &&
           allowed(&listeners->web, config, preamble);
}

static void announce(const struct socket_set *sockets, const char *activity, bool tls)
{
    for (size_t i = 0; i < sockets->count; i++) {
        const struct listening_socket *item = &sockets->items[i];
        char text[ADDRESS_TEXT_MAX];

        log_info("%s on %s%s%s", activity, address_format(&item->address, text),
                 tls && !item->address.is_unix ? " with TLS" : "",
                 item->inherited ? " (passed by systemd)" : "");
    }
}

/* As a URL, for a terminal to turn into a link. */
static void announce_web(const struct socket_set *sockets, bool tls)
{
    for (size_t i = 0; i < sockets->count; i++) {
        const struct address *address = &sockets->items[i].address;
        char text[ADDRESS_TEXT_MAX];

        address_format(address, text);
        if (address->is_unix)
            log_info("serving the page and the HTTP API on %s", text);
        else
            log_info("serving the page and the HTTP API on %s://%s/", tls ? "https" : "http", text);
    }
}

void listeners_announce(const struct listeners *listeners, bool tls)
{
    announce(&listeners->http, "serving HTTP", false);
    announce_web(&listeners->web, tls);
    announce(&listeners->clients, "listening", tls);
}
