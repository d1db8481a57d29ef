#include "os/resolver.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include <event2/dns.h>

#include "base/memory.h"

struct watched_file {
    const char *path;
    bool looked;
    struct stat seen;
};

struct dns_query {
    LIST_ENTRY(dns_query) entry;
    resolver_callback *callback; /* NULL once forgotten */
    void *context;
};

struct resolver {
    struct evdns_base *dns;
    struct watched_file hosts;
    struct watched_file resolv_conf;
    LIST_HEAD(, dns_query) queries;
};

/* Failures reach the log through the queries that they spoil. */
static void discard_message(int is_warning, const char *message)
{
    (void)is_warning;
    (void)message;
}

struct resolver *resolver_new(struct event_base *base, const char *hosts_file,
                              const char *resolv_conf)
{
    struct resolver *resolver = must_allocate(sizeof *resolver);

    evdns_set_log_fn(discard_message);
    resolver->dns = evdns_base_new(base, 0);
    if (resolver->dns == NULL)
        out_of_memory();
    resolver->hosts.path = hosts_file;
    resolver->resolv_conf.path = resolv_conf;
    return resolver;
}

void resolver_free(struct resolver *resolver)
{
    evdns_base_free(resolver->dns, 0);
    for (struct dns_query *query = LIST_FIRST(&resolver->queries), *next; query != NULL;
         query = next) {
        next = LIST_NEXT(query, entry);
        free(query);
    }
    free(resolver);
}

static bool has_changed(struct watched_file *file)
{
    struct stat now;

    if (stat(file->path, &now) != 0)
        now = (struct stat){0};

    bool same = file->looked && now.st_ino == file->seen.st_ino &&
                now.st_size == file->seen.st_size &&
                now.st_ctim.tv_sec == file->seen.st_ctim.tv_sec &&
                now.st_ctim.tv_nsec == file->seen.st_ctim.tv_nsec;
    file->looked = true;
    file->seen = now;
    return !same;
}

static void read_resolv_conf(struct evdns_base *dns, const char *path)
{
    (void)evdns_base_clear_nameservers_and_suspend(dns);
    evdns_base_search_clear(dns);
    (void)evdns_base_resolv_conf_parse(
        dns, DNS_OPTION_SEARCH | DNS_OPTION_NAMESERVERS | DNS_OPTION_MISC, path);

    /* One lost packet, or a server that ignores IPv6 queries, must not cost a leader its place. */
    (void)evdns_base_set_option(dns, "timeout", "0.5");
    (void)evdns_base_set_option(dns, "attempts", "3");
    (void)evdns_base_set_option(dns, "getaddrinfo-allow-skew", "0.1");

    /* Some servers do not echo a name's letter case. */
    (void)evdns_base_set_option(dns, "randomize-case", "0");
    (void)evdns_base_resume(dns);
}

static void on_found(int result, struct evutil_addrinfo *found, void *context)
{
    struct dns_query *query = context;

    LIST_REMOVE(query, entry);
    if (query->callback != NULL)
        query->callback(query->context, found, evutil_gai_strerror(result));
    else if (found != NULL)
        evutil_freeaddrinfo(found);
    free(query);
}

void resolver_find(struct resolver *resolver, const struct address *address,
                   resolver_callback *callback, void *context)
{
    const struct evutil_addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_protocol = IPPROTO_TCP};
    struct dns_query *query = must_allocate(sizeof *query);
    char port[sizeof "65535"];

    if (has_changed(&resolver->hosts)) {
        evdns_base_clear_host_addresses(resolver->dns);
        (void)evdns_base_load_hosts(resolver->dns, resolver->hosts.path);
    }
    if (has_changed(&resolver->resolv_conf))
        read_resolv_conf(resolver->dns, resolver->resolv_conf.path);

    query->callback = callback;
    query->context = context;
    LIST_INSERT_HEAD(&resolver->queries, query, entry);
    (void)snprintf(port, sizeof port, "%u", address->port);
    (void)evdns_getaddrinfo(resolver->dns, address->host, port, &hints, on_found, query);
}

void resolver_forget(struct resolver *resolver, const void *context)
{
    struct dns_query *query;

    LIST_FOREACH (query, &resolver->queries, entry)
        if (query->context == context)
            query->callback = NULL;
}
