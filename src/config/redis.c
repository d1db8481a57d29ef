/* Works out which Redis is meant, and how to reach it. No message here quotes a URL. */
#include <stdlib.h>
#include <strings.h>

#include <event2/http.h>

#include "base/memory.h"
#include "config/loader.h"
#include "config/spellings.h"

#define REDIS_PORT 6379

/* How long a leader may go on using a primary that was replaced. */
#define SWITCHOVER_TIME_MIN SECOND
#define SWITCHOVER_TIME (3 * SECOND)
#define SWITCHOVER_TIME_WITH_DNS (8 * SECOND)

#define URL_SHAPE                                                                                  \
    "write redis://[user:password@]host[:port][/db], rediss://... for TLS, or unix:///path, and "  \
    "percent-encode any of @ / ? # % and blanks in a password"

struct redis_url {
    struct address address;
    bool tls;
    const char *username;
    const char *password;
    bool has_database;
    uint64_t database;
};

/* An empty part becomes NULL. Returns false if it holds %00. */
static bool decode(struct loader *loader, struct text encoded, const char **decoded)
{
    size_t size;
    char *text = evhttp_uridecode(loader_copy(loader, encoded), 0, &size);

    if (text == NULL)
        out_of_memory();
    *decoded = size > 0 ? loader_copy(loader, (struct text){text, size}) : NULL;
    explicit_bzero(text, size);
    free(text);
    return *decoded == NULL || strlen(*decoded) == size;
}

static bool read_credentials(struct loader *loader, const char *userinfo, struct redis_url *url)
{
    struct text password = text_of(userinfo != NULL ? userinfo : "");
    struct text username = TEXT("");

    /* A lone word is the password, as for redis-cli, unless a file supplies that. */
    if (memchr(password.data, ':', password.size) != NULL ||
        loader_given(loader, "redis.password_file")->count > 0)
        username = text_cut(&password, ':');
    return decode(loader, username, &url->username) && decode(loader, password, &url->password);
}

static const char *read_database(const char *text, struct redis_url *url)
{
    if (url->has_database)
        return "it names the database twice";
    url->has_database = true;
    if (!text_to_number(text_of(text), &url->database) || url->database > INT32_MAX)
        return "the database must be a number; " URL_SHAPE;
    return NULL;
}

static const char *read_tcp_place(const struct evhttp_uri *uri, struct redis_url *url)
{
    const char *host = evhttp_uri_get_host(uri);
    const char *path = evhttp_uri_get_path(uri);
    int port = evhttp_uri_get_port(uri);

    if (host == NULL || port == 0 ||
        address_parse(&url->address, text_of(host), port > 0 ? port : REDIS_PORT) != NULL)
        return "the host or the port is wrong; " URL_SHAPE;
    return path[0] != '\0' && path[1] != '\0' ? read_database(path + 1, url) : NULL;
}

static const char *read_unix_place(struct loader *loader, const struct evhttp_uri *uri,
                                   struct redis_url *url)
{
    const char *host = evhttp_uri_get_host(uri);
    const char *path;

    url->address.is_unix = true;
    if ((host != NULL && host[0] != '\0') ||
        !decode(loader, text_of(evhttp_uri_get_path(uri)), &path) || path == NULL)
        return "write a socket as unix:///path, with three slashes";
    if (!text_copy(url->address.path, sizeof url->address.path, text_of(path)))
        return "a socket's path can be at most 107 bytes long";
    return NULL;
}

/* Returns NULL, or what is wrong. */
static const char *read_uri(struct loader *loader, const struct evhttp_uri *uri,
                            struct redis_url *url)
{
    const char *scheme = evhttp_uri_get_scheme(uri);
    const char *query = evhttp_uri_get_query(uri);

    if (scheme == NULL || evhttp_uri_get_fragment(uri) != NULL ||
        !read_credentials(loader, evhttp_uri_get_userinfo(uri), url))
        return URL_SHAPE;
    if (query != NULL) {
        const char *error = text_starts_with(text_of(query), TEXT("db="))
                                ? read_database(query + strlen("db="), url)
                                : "the only parameter that it can have is ?db=N";

        if (error != NULL)
            return error;
    }
    if (strcasecmp(scheme, "unix") == 0)
        return read_unix_place(loader, uri, url);
    url->tls = strcasecmp(scheme, "rediss") == 0;
    return url->tls || strcasecmp(scheme, "redis") == 0 ? read_tcp_place(uri, url) : URL_SHAPE;
}

/* Looks before any decoding, so that %24 is a way to write a real dollar sign. */
static bool names_variable(struct loader *loader, const char *url)
{
    char *parts = loader_copy(loader, text_of(url));
    const char *place = strrchr(url, '@');

    if (spelled_as_reference(url) || spelling_fault(place != NULL ? place + 1 : url) != NULL)
        return true;
    while (parts != NULL) {
        const char *part = strsep(&parts, "/:@");

        if (spelled_as_reference(part) || (part[0] == '<' && part[strlen(part) - 1] == '>'))
            return true;
    }
    return false;
}

static bool parse_url(struct loader *loader, const struct entry *entry, struct redis_url *url)
{
    struct evhttp_uri *uri = evhttp_uri_parse_with_flags(entry->text, EVHTTP_URI_NONCONFORMANT);
    const char *error = URL_SHAPE;

    if (uri != NULL) {
        error = read_uri(loader, uri, url);
        evhttp_uri_free(uri);
    }
    if (names_variable(loader, entry->text))
        error =
            "it holds a variable or a placeholder, and those are not expanded; give a password in "
            "redis.password_file or PICKETD_REDIS_PASSWORD, or write a dollar sign as %24";
    if (error != NULL)
        return loader_fail(loader, entry->source, "redis.url is not usable: %s", error);
    return loader_resolve_socket(loader, entry->source, &url->address);
}

static bool same_but_for_place(const struct redis_url *a, const struct redis_url *b)
{
    return a->tls == b->tls && a->database == b->database &&
           same_string(a->username, b->username) && same_string(a->password, b->password);
}

/* Whether the part of the URL that stands for the setting `name` counts. */
static bool url_decides(const struct loader *loader, const char *name)
{
    const struct given *given = loader_given(loader, name);

    return given->count == 0 ||
           source_rank(loader_given(loader, "redis.url")->source) > source_rank(given->source);
}

/* One source may override another, but must not contradict itself. */
static bool check_agreement(struct loader *loader, const char *name, bool agrees)
{
    struct source source = loader_given(loader, name)->source;

    return agrees ||
           source_rank(source) != source_rank(loader_given(loader, "redis.url")->source) ||
           loader_fail(loader, source, "%s disagrees with redis.url: keep only one", name);
}

static bool adopt_string(struct loader *loader, const char *name, const char **value,
                         const char *in_url)
{
    if (in_url != NULL && url_decides(loader, name))
        *value = in_url;
    return check_agreement(loader, name, in_url == NULL || same_string(*value, in_url));
}

static bool adopt_url(struct loader *loader, const struct redis_url *url)
{
    struct redis_section *section = &loader->config->redis_section;
    struct redis_secrets *secrets = &loader->config->redis.secrets;

    if (url->has_database && url_decides(loader, "redis.database"))
        section->database = (size_t)url->database;
    if (!adopt_string(loader, "redis.username", &secrets->username, url->username) ||
        !adopt_string(loader, "redis.password_file", &secrets->password, url->password) ||
        !check_agreement(loader, "redis.database",
                         !url->has_database || section->database == url->database))
        return false;
    if (section->tls && !url->tls)
        return loader_fail(
            loader, loader_given(loader, "redis.url")->source,
            "the redis section asks for TLS, so redis.url must start with rediss://");
    section->tls = url->tls;
    return true;
}

static bool use_urls(struct loader *loader, struct address_list *places)
{
    const struct given *given = loader_given(loader, "redis.url");
    struct address *addresses = loader_allocate(loader, given->count, sizeof *addresses);
    struct redis_url first = {0};

    *places = (struct address_list){addresses, given->count};
    for (size_t i = 0; i < given->count; i++) {
        struct redis_url url = {0};

        if (!parse_url(loader, &given->entries[i], &url))
            return false;
        if (i == 0)
            first = url;
        if (!same_but_for_place(&first, &url))
            return loader_fail(loader, given->entries[i].source,
                               "the URLs of redis.url may differ only in their host and port");
        addresses[i] = url.address;
    }
    return adopt_url(loader, &first);
}

static bool set_endpoints(struct loader *loader, struct address_list places, struct source source)
{
    struct redis_endpoint *endpoints = loader_allocate(loader, places.count, sizeof *endpoints);

    for (size_t i = 0; i < places.count; i++) {
        const struct address *place = &places.items[i];

        if (!place->is_unix && place->port == 0)
            return loader_fail(loader, source, "nothing can be reached on port 0");
        endpoints[i] =
            (struct redis_endpoint){place->host, place->port, place->is_unix ? place->path : NULL};
    }
    loader->config->redis.endpoints = endpoints;
    loader->config->redis.endpoint_count = places.count;
    return true;
}

static bool load_tls(struct loader *loader)
{
    static const char *const names[] = {"redis.cert_file", "redis.key_file", "redis.ca_file"};
    struct config *config = loader->config;
    char error[TLS_ERROR_MAX];

    if (!config->redis_section.tls)
        return true;
    config->redis.secrets.tls = tls_client_context(&config->redis_section.tls_files, error);
    return config->redis.secrets.tls != NULL || loader_fail_tls(loader, names, error);
}

static bool needs_dns(const struct address *place)
{
    struct sockaddr_storage socket;

    return !address_is_loopback(place) && address_to_socket(place, &socket) == 0;
}

/* A name that picks the primary can linger in DNS caches. A Sentinel's own name picks nothing. */
static void choose_switchover_time(struct loader *loader, struct address_list places)
{
    struct config *config = loader->config;

    if (loader_given(loader, "redis.switchover_time")->count > 0) {
        config->switchover_time = time_max(config->switchover_time, SWITCHOVER_TIME_MIN);
        return;
    }
    config->switchover_time = SWITCHOVER_TIME;
    for (size_t i = 0; config->redis.primary_name == NULL && i < places.count; i++)
        if (needs_dns(&places.items[i]))
            config->switchover_time = SWITCHOVER_TIME_WITH_DNS;
}

static bool use_external(struct loader *loader, struct source source)
{
    struct redis_section *section = &loader->config->redis_section;
    const struct given *tls_choice = loader_given(loader, "redis.tls");
    bool refuses_tls = tls_choice->count > 0 && !section->tls;
    struct address_list places = section->sentinels;

    if (loader->config->redis.private_redis)
        return loader_fail(loader, loader_given(loader, "redis.private")->source,
                           "redis.private cannot be combined with redis.url or redis.sentinels");
    if (section->tls_files.ca_file != NULL || section->tls_files.cert_file != NULL ||
        loader->config->redis_tls_server_name != NULL)
        section->tls = true;
    if (places.count == 0 && !use_urls(loader, &places))
        return false;
    if (refuses_tls && section->tls)
        return loader_fail(loader, tls_choice->source,
                           "redis.tls is false, yet rediss:// or another setting asks for TLS");
    loader->config->redis.database = (unsigned)section->database;
    choose_switchover_time(loader, places);
    return set_endpoints(loader, places, source) && load_tls(loader);
}

/* Whoever forgot the URL would otherwise get a separate lock table on each host. */
static bool use_private(struct loader *loader)
{
    struct config *config = loader->config;
    const struct given *choice = loader_given(loader, "redis.private");

    if (choice->count > 0 && !config->redis.private_redis)
        return loader_fail(loader, choice->source,
                           "redis.private is false, so set redis.url or redis.sentinels");
    for (size_t i = 0; i < daemon_settings.count; i++)
        if (daemon_settings.items[i].external && loader->given[i].count > 0)
            return loader_fail(loader, loader->given[i].source,
                               "%s is for an external Redis: set redis.url or redis.sentinels",
                               daemon_settings.items[i].name);
    if (config->replica_acks > 0)
        return loader_fail(loader, loader_given(loader, "redis.replica_acks")->source,
                           "redis.replica_acks cannot be met: the private Redis has no replicas");
    config->redis_chosen = config->redis.private_redis;
    config->redis.private_redis = true;
    return true;
}

bool config_finish_redis(struct loader *loader)
{
    const struct given *urls = loader_given(loader, "redis.url");
    const struct given *sentinels = loader_given(loader, "redis.sentinels");

    if (urls->count == 0 && sentinels->count == 0)
        return use_private(loader);
    if (urls->count > 0 && sentinels->count > 0)
        return loader_fail(loader, sentinels->source,
                           "redis.sentinels and redis.url exclude each other: keep only one");
    loader->config->redis_chosen = true;
    return use_external(loader, urls->count > 0 ? urls->source : sentinels->source);
}
