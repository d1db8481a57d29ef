/*
 * Reads the environment into the texts given for each setting. The names follow from the table:
 *
 *     redis.url            PICKETD_REDIS_URL
 *     redis.password_file  PICKETD_REDIS_PASSWORD_FILE, or PICKETD_REDIS_PASSWORD for the secret
 *     users                PICKETD_USERS, with their names alone
 *     a user's prefixes    PICKETD_USERS_name_PREFIXES
 *
 * Each name that is looked up is remembered. A PICKETD_ variable that never was is misspelt.
 */
#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/typo.h"
#include "config/loader.h"
#include "config/spellings.h"
#include "os/files.h"
#include "protocol/words.h"

#define PREFIX "PICKETD_"
#define CLIENT_PREFIX "PICKET_"
#define FILE_SUFFIX "_FILE"

struct known_name {
    struct known_name *next;
    char text[SETTING_NAME_MAX];
};

struct reader {
    struct loader *loader;
    struct known_name *known;
};

/* Remembers the variable for a setting, or for one of `user`'s, and returns its name. */
static char *add_name(struct reader *reader, const char *user, const char *setting)
{
    struct known_name *name = loader_allocate(reader->loader, 1, sizeof *name);

    if (user != NULL)
        (void)snprintf(name->text, sizeof name->text, PREFIX "USERS_%.*s_%s", USER_NAME_MAX, user,
                       setting);
    else
        (void)snprintf(name->text, sizeof name->text, PREFIX "%s", setting);
    for (char *at = name->text; *at != '\0'; at++)
        *at = isalnum((unsigned char)*at) ? (char)toupper((unsigned char)*at) : '_';
    name->next = reader->known;
    reader->known = name;
    return name->text;
}

static bool refuse_empty(struct loader *loader, struct source source)
{
    /* More likely a template's hole than a wish for the default, which may be no TLS at all. */
    return loader_fail(loader, source, "it is empty: give it a value, or unset it");
}

static void give(struct loader *loader, struct given *given, struct source source, struct text text)
{
    *given = (struct given){source, loader_allocate(loader, 1, sizeof(struct entry)), 1};
    *given->entries = (struct entry){.source = source, .text = loader_copy(loader, text)};
}

/* An env-file of Docker's keeps its quotes, and a list in YAML's style would keep its brackets. */
static bool is_wrapped(const struct setting *setting, struct text value)
{
    if (value.data[0] == '"' || value.data[0] == '\'')
        return true;
    if (value.data[0] != '[' || value.data[value.size - 1] != ']')
        return false;

    /* An IPv6 address has brackets of its own, and more than one colon in them. */
    struct text first = text_cut(&value, ',');

    (void)text_cut(&first, ':');
    return setting->kind != KIND_ADDRESSES || memchr(first.data, ':', first.size) == NULL;
}

static bool read_value(struct loader *loader, const struct setting *setting, const char *name,
                       struct given *given)
{
    const char *raw = getenv(name);
    struct source source = {.variable = name};

    if (raw == NULL)
        return true;

    struct text value = spelling_trim(text_of(raw));
    const char *fault = loader_text_fault(setting, value);
    if (value.size == 0)
        return refuse_empty(loader, source);
    if (fault != NULL)
        return loader_fail(loader, source, "%s %s", setting->name, fault);
    if (is_wrapped(setting, value))
        return loader_fail(loader, source,
                           "write the value without quotes or brackets, and a list with commas");
    if (!word_is(value, "null"))
        give(loader, given, source, value);
    else if (setting->never_empty || setting->kind == KIND_USERS)
        return loader_fail(loader, source, "%s cannot be null: give it a value, or unset it",
                           setting->name);
    else
        *given = (struct given){.source = source};
    return true;
}

/* The rules are those for a secret's file. */
static bool read_secret(struct loader *loader, const char *name, struct given *given)
{
    const char *raw = getenv(name);
    struct source source = {.variable = name};

    if (raw == NULL)
        return true;
    if (given->source.variable != NULL)
        return loader_fail(loader, source, "%s is set too: keep only one", given->source.variable);

    struct text secret = {raw, strcspn(raw, "\r\n")};
    if (raw[secret.size + strspn(raw + secret.size, "\r\n")] != '\0' || secret.size > SECRET_MAX)
        return loader_fail(loader, source, "a secret must be one line of at most %d bytes",
                           SECRET_MAX);
    if (secret.size == 0)
        return refuse_empty(loader, source);
    if (secret.size > 1 && (raw[0] == '"' || raw[0] == '\'') && raw[secret.size - 1] == raw[0])
        return loader_fail(loader, source,
                           "it is in quotes, which would become part of the secret; if they really "
                           "are, put it in a file");
    give(loader, given, source, secret);
    given->entries->is_secret = true;
    return !spelled_as_reference(given->entries->text) ||
           loader_fail(loader, source,
                       "it names a variable that was never expanded; if that really is the secret, "
                       "put it in a file");
}

static bool read_setting(struct reader *reader, const char *user, const struct setting *setting,
                         struct given *given)
{
    if (!read_value(reader->loader, setting, add_name(reader, user, setting->name), given))
        return false;
    if (setting->kind != KIND_SECRET_FILE)
        return true;

    char *name = add_name(reader, user, setting->name);
    name[strlen(name) - strlen(FILE_SUFFIX)] = '\0';
    return read_secret(reader->loader, name, given);
}

static struct given *user_field(const struct entry *user, const char *name)
{
    return &user->fields[settings_find(&user_settings, name) - user_settings.items];
}

/* Turns the names in PICKETD_USERS into users who have nothing else yet. */
static bool list_users(struct loader *loader, struct given *users)
{
    if (!config_split(loader, settings_find(&daemon_settings, "users"), users))
        return false;
    for (size_t i = 0; i < users->count; i++) {
        struct entry *user = &users->entries[i];

        /* Such a text may well hold a secret, so it must not become part of a name in the log. */
        if (strpbrk(user->text, ":= ") != NULL)
            return loader_fail(loader, user->source,
                               "it takes only names, with commas between them: give each one's "
                               "secret in " PREFIX "USERS_NAME_SECRET");
        user->fields = loader_allocate(loader, user_settings.count, sizeof *user->fields);
        give(loader, user_field(user, "name"), user->source, text_of(user->text));
        user->text = NULL;
    }
    return true;
}

/* "a-b" and "a_b" are two users, but would share one secret. */
static bool check_unshared(const struct reader *reader, const struct known_name *earlier)
{
    for (const struct known_name *name = reader->known; name != earlier; name = name->next) {
        if (getenv(name->text) == NULL)
            continue;
        for (const struct known_name *other = earlier; other != NULL; other = other->next)
            if (strcmp(name->text, other->text) == 0)
                return loader_fail(reader->loader, (struct source){.variable = name->text},
                                   "it fits two users: one is repeated, or their names differ only "
                                   "in case or punctuation");
    }
    return true;
}

static bool read_user(struct reader *reader, const struct entry *user)
{
    const struct given *name = user_field(user, "name");
    const struct known_name *earlier = reader->known;

    for (size_t i = 0; name->count > 0 && i < user_settings.count; i++)
        if (&user->fields[i] != name &&
            !read_setting(reader, name->entries->text, &user_settings.items[i], &user->fields[i]))
            return false;
    return check_unshared(reader, earlier);
}

static bool read_users(struct reader *reader)
{
    struct given *users = loader_given(reader->loader, "users");

    if (users->source.variable != NULL && !list_users(reader->loader, users))
        return false;
    for (size_t i = 0; i < users->count; i++)
        if (!read_user(reader, &users->entries[i]))
            return false;
    return true;
}

/* Comes after the search for misspelt names, one of which is the likely cause. */
static bool check_secrets(struct reader *reader)
{
    const struct given *users = loader_given(reader->loader, "users");

    for (size_t i = 0; users->source.variable != NULL && i < users->count; i++) {
        const char *name = user_field(&users->entries[i], "name")->entries->text;

        if (user_field(&users->entries[i], "secret_file")->count == 0)
            return loader_fail(reader->loader, users->source,
                               "a user has no secret: set %s, or the same with " FILE_SUFFIX,
                               add_name(reader, name, "secret"));
    }
    return true;
}

/*
 * Kubernetes tells every pod of each Service in its namespace, such as picketd or picketd-redis.
 * The patterns are narrow, since a misspelt key of a user called service-portal must not pass.
 */
static bool is_from_kubernetes(const char *name, const char *value)
{
    static const struct {
        const char *name, *value;
    } patterns[] = {
        {"*_SERVICE_HOST", "*"},      {"*_SERVICE_PORT", "[0-9]*"}, {"*_SERVICE_PORT_*", "[0-9]*"},
        {"*_PORT", "*p://*"},         {"*_PORT_[0-9]*_TCP*", "*"},  {"*_PORT_[0-9]*_UDP*", "*"},
        {"*_PORT_[0-9]*_SCTP*", "*"},
    };

    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i].name, name, 0) == 0 && fnmatch(patterns[i].value, value, 0) == 0)
            return true;
    return false;
}

/* A "key" is a variable's name without the prefix. */
static const char *key_of(const struct known_name *name)
{
    return name->text + strlen(PREFIX);
}

static const struct known_name *find_key(const struct reader *reader, const char *key)
{
    for (const struct known_name *known = reader->known; known != NULL; known = known->next)
        if (strcmp(key, key_of(known)) == 0)
            return known;
    return NULL;
}

/* Returns NULL if no known key is close. */
static const char *nearest_key(const struct reader *reader, const char *key)
{
    static const char *const customs[][2] = {
        {"PORT", "LISTEN"},          {"HOST", "LISTEN"},          {"REDIS", "REDIS_URL"},
        {"REDIS_HOST", "REDIS_URL"}, {"REDIS_PORT", "REDIS_URL"}, {"TLS", "TLS_CERT_FILE"},
    };
    const char *nearest = NULL;
    size_t best = strlen(key) / 3 + 1;

    for (size_t i = 0; i < COUNT_OF(customs); i++)
        if (strcasecmp(key, customs[i][0]) == 0)
            return customs[i][1];
    for (const struct known_name *known = reader->known; known != NULL; known = known->next) {
        size_t slips = typo_distance(text_of(key), text_of(key_of(known)));

        /* Every key of a user starts with the list's, but does not mean it. */
        if (strcmp(key_of(known), "USERS") == 0 && strchr(key, '_') != NULL)
            continue;
        if (slips < best) {
            best = slips;
            nearest = key_of(known);
        }
    }
    return nearest;
}

static bool refuse_unknown(const struct reader *reader, const char *name, const char *key)
{
    struct source source = {.variable = name};
    const char *nearest = nearest_key(reader, key);

    if (strncasecmp(key, "USERS_", strlen("USERS_")) == 0)
        return loader_fail(reader->loader, source,
                           "unknown variable: is its user in " PREFIX
                           "USERS? If so, did you mean " PREFIX "%s?",
                           nearest != NULL ? nearest : "USERS_NAME_SECRET");
    if (nearest != NULL)
        return loader_fail(reader->loader, source, "unknown variable: did you mean " PREFIX "%s?",
                           nearest);
    return loader_fail(reader->loader, source,
                       "unknown variable: picketd.yaml(5) has the settings; name a file with "
                       "--config");
}

static bool check_name(const struct reader *reader, const char *name, const char *value)
{
    /* Other such variables are the clients'. Ignoring this one could leave TLS or users off. */
    if (text_starts_with(text_of(name), TEXT(CLIENT_PREFIX))) {
        const struct known_name *meant = find_key(reader, name + strlen(CLIENT_PREFIX));

        return meant == NULL || getenv(meant->text) != NULL ||
               loader_fail(reader->loader, (struct source){.variable = name},
                           "unknown variable: did you mean %s?", meant->text);
    }
    if (strncasecmp(name, PREFIX, strlen(PREFIX)) != 0 || is_from_kubernetes(name, value))
        return true;

    const char *key = name + strlen(PREFIX);
    return (text_starts_with(text_of(name), TEXT(PREFIX)) && find_key(reader, key) != NULL) ||
           refuse_unknown(reader, name, key);
}

static bool check_names(const struct reader *reader)
{
    for (char **variable = environ; *variable != NULL; variable++) {
        struct text value = text_of(*variable);
        struct text name = text_cut(&value, '=');

        if (!check_name(reader, loader_copy(reader->loader, name), value.data))
            return false;
    }
    return true;
}

bool config_read_variables(struct loader *loader)
{
    struct reader reader = {loader, NULL};

    for (size_t i = 0; i < daemon_settings.count; i++)
        if (!read_setting(&reader, NULL, &daemon_settings.items[i], &loader->given[i]))
            return false;
    return read_users(&reader) && check_names(&reader) && check_secrets(&reader);
}
