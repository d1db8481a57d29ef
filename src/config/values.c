/* Turns the texts given for a setting into its value, with one function for each kind. */
#include <assert.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "config/loader.h"
#include "config/spellings.h"
#include "os/files.h"
#include "protocol/values.h"
#include "protocol/words.h"

#define IDENTIFIER_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

struct conversion {
    struct loader *loader;
    const struct setting *setting;
    const struct entry *entries; /* at least one */
    size_t count;
    void *value;
};

/* `fault` is the rest of a sentence about the value. */
static bool refuse(const struct conversion *job, const char *fault)
{
    return loader_fail(job->loader, job->entries->source, "%s: \"%.80s\" %s", job->setting->name,
                       shown_safely(job->entries->text), fault);
}

static bool convert_yes_no(const struct conversion *job)
{
    return spelled_yes_no(job->entries->text, job->value) || refuse(job, "must be true or false");
}

static bool read_number(const struct conversion *job, const char *alternative, uint64_t *number)
{
    const struct setting *setting = job->setting;
    char fault[128];

    if (spelled_number(job->entries->text, number) && *number >= (uint64_t)setting->min &&
        *number <= (uint64_t)setting->max)
        return true;
    (void)snprintf(fault, sizeof fault, "must be %sa whole number from %" PRId64 " to %" PRId64,
                   alternative, setting->min, setting->max);
    return refuse(job, fault);
}

static bool convert_number(const struct conversion *job)
{
    uint64_t number;

    if (!read_number(job, "", &number))
        return false;
    *(size_t *)job->value = (size_t)number;
    return true;
}

static bool convert_size(const struct conversion *job)
{
    const struct setting *setting = job->setting;
    char fault[128];
    uint64_t bytes;

    if (spelled_size(job->entries->text, &bytes) && bytes >= (uint64_t)setting->min &&
        bytes <= (uint64_t)setting->max) {
        *(size_t *)job->value = (size_t)bytes;
        return true;
    }
    (void)snprintf(fault, sizeof fault,
                   "must be a size from %" PRId64 "MiB to %" PRId64 "GiB, like 512MB or 1GiB",
                   setting->min >> 20, setting->max >> 30);
    return refuse(job, fault);
}

static bool convert_replica_acks(const struct conversion *job)
{
    uint64_t number;

    *(int *)job->value = REPLICA_ACKS_AUTO;
    if (word_is(text_of(job->entries->text), "auto"))
        return true;
    if (!read_number(job, "auto or ", &number))
        return false;
    *(int *)job->value = (int)number;
    return true;
}

static bool convert_duration(const struct conversion *job)
{
    duration *value = job->value;
    char fault[DURATION_FAULT_SIZE];
    char min[DURATION_TEXT_SIZE];
    char max[DURATION_TEXT_SIZE];

    if (!spelled_duration(job->entries->text, value, fault))
        return refuse(job, fault);
    if (*value >= job->setting->min && *value <= job->setting->max)
        return true;
    (void)snprintf(fault, sizeof fault, "must be from %s to %s",
                   duration_format(min, job->setting->min),
                   duration_format(max, job->setting->max));
    return refuse(job, fault);
}

static struct text usual_word(struct text word)
{
    static const char *const synonyms[][2] = {
        {"err", "error"}, {"warn", "warning"}, {"plain", "text"}};

    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (word_is(word, synonyms[i][0]))
            return text_of(synonyms[i][1]);
    return word;
}

static bool convert_choice(const struct conversion *job)
{
    const char *const *choices = job->setting->choices;
    char fault[128] = "must be one of";

    for (unsigned i = 0; choices[i] != NULL; i++) {
        size_t size = strlen(fault);

        if (word_is(usual_word(text_of(job->entries->text)), choices[i])) {
            *(unsigned *)job->value = i;
            return true;
        }
        (void)snprintf(fault + size, sizeof fault - size, "%s %s", i > 0 ? "," : "", choices[i]);
    }
    return refuse(job, fault);
}

static bool read_string(const struct conversion *job, const struct entry *entry, const char **value)
{
    *value = entry->text;
    return strlen(entry->text) <= (size_t)job->setting->max ||
           loader_fail(job->loader, entry->source, "%s can be at most %" PRId64 " bytes long",
                       job->setting->name, job->setting->max);
}

static bool convert_string(const struct conversion *job)
{
    return read_string(job, job->entries, job->value);
}

static bool convert_strings(const struct conversion *job)
{
    const char **items = loader_allocate(job->loader, job->count, sizeof *items);

    *(struct string_list *)job->value = (struct string_list){items, job->count};
    for (size_t i = 0; i < job->count; i++)
        if (!read_string(job, &job->entries[i], &items[i]))
            return false;
    return true;
}

static bool check_identifier(const struct conversion *job)
{
    const char *text = job->entries->text;

    return text[strspn(text, IDENTIFIER_CHARACTERS)] == '\0' ||
           refuse(job, "may hold only the letters A to Z, digits, \".\", \"_\" and \"-\"");
}

static bool convert_identifier(const struct conversion *job)
{
    return check_identifier(job) && convert_string(job);
}

/* The same job for one item alone, so that a refusal is about that. */
static struct conversion item_of(const struct conversion *job, size_t index)
{
    return (struct conversion){job->loader, job->setting, &job->entries[index], 1, NULL};
}

static bool convert_hosts(const struct conversion *job)
{
    for (size_t i = 0; i < job->count; i++) {
        struct conversion item = item_of(job, i);

        if (strpbrk(item.entries->text, ":/") != NULL)
            return refuse(&item, "must be a host's name alone, with no scheme or port");
        if (!check_identifier(&item))
            return false;
    }
    return convert_strings(job);
}

static bool convert_prefixes(const struct conversion *job)
{
    for (size_t i = 0; i < job->count; i++) {
        struct conversion item = item_of(job, i);
        const char *text = item.entries->text;

        if (text[0] == '*' || text[0] == '^' || text[strlen(text) - 1] == '*')
            return refuse(&item, "is not a pattern: write just the start of the names, or leave "
                                 "prefixes out to allow every name");
        if (strpbrk(text, ",; ") != NULL && !item.entries->quoted_item)
            return refuse(
                &item,
                "looks like several: separate them with commas in a variable, and "
                "in the file write [\"a\", \"b\"], where an item in quotes can hold anything");
    }
    return convert_strings(job);
}

static bool convert_path(const struct conversion *job)
{
    const char **path = job->value;
    bool yes;

    *path = job->entries->text;
    if (strlen(*path) > 1 && (spelled_yes_no(*path, &yes) || word_is(text_of(*path), "none")))
        return refuse(job, "is no path: name one, or leave the setting out");
    if (strcmp(*path, "-") == 0 || strcmp(*path, "stdout") == 0 || strcmp(*path, "stderr") == 0)
        return refuse(job, "would be a file of that name: write a whole path");
    return loader_resolve(job->loader, job->entries->source, path);
}

/* Only a file that exists proves that its name is not the secret itself, pasted by mistake. */
static bool find_secret_file(const struct conversion *job, const char **path)
{
    const struct entry *entry = job->entries;
    const char *directory = ".";

    *path = entry->text;
    if (!loader_resolve(job->loader, entry->source, path) ||
        !loader_resolve(job->loader, entry->source, &directory))
        return false;
    return access(*path, F_OK) == 0 ||
           loader_fail(
               job->loader, entry->source,
               "%s: cannot read the file that it names: %s; it takes a path, not the secret "
               "itself, and a relative one starts from %.*s",
               job->setting->name, strerror(errno), (int)strlen(directory) - 1, directory);
}

static bool convert_key_file(const struct conversion *job)
{
    return find_secret_file(job, job->value);
}

static bool convert_secret_file(const struct conversion *job)
{
    const char *path;
    const char *error;
    char *secret;

    if (job->entries->is_secret) {
        *(const char **)job->value = job->entries->text;
        return true;
    }
    if (!find_secret_file(job, &path))
        return false;
    secret = secret_read(path, &error);
    if (secret == NULL)
        return loader_fail(job->loader, job->entries->source, "%s: cannot read %s: %s",
                           job->setting->name, path, error);
    *(const char **)job->value = loader_copy(job->loader, text_of(secret));
    secret_free(secret);
    return true;
}

/* `:7440` and `*:7440` stand for `0.0.0.0:7440`. */
static const char *with_host(struct loader *loader, const char *text)
{
    const char *port = text + (text[0] == '*');
    size_t size = strlen(port) + sizeof "0.0.0.0";

    if (port[0] != ':' || strchr(port + 1, ':') != NULL)
        return text;

    char *whole = loader_allocate(loader, size, 1);
    (void)snprintf(whole, size, "0.0.0.0%s", port);
    return whole;
}

/* As "a:1 b:1", which would be taken for an IPv6 address. */
static bool has_several_ports(const char *text)
{
    return fnmatch("*:[0-9]*[ ;]*:[0-9]*", text, 0) == 0;
}

static bool read_address(const struct conversion *job, const struct entry *entry,
                         struct address *address)
{
    const char *text = job->setting->listens ? with_host(job->loader, entry->text) : entry->text;
    int port = job->setting->default_port;
    const char *error = address_parse(address, text_of(text), port > 0 ? port : PORT_REQUIRED);

    if (strchr(text, ',') != NULL)
        error = "it takes only one address";
    else if (strstr(text, " unix:") != NULL ||
             (error != NULL && job->setting->list_max > 0 && has_several_ports(text)))
        error = "put commas between addresses";
    if (error != NULL)
        return loader_fail(job->loader, entry->source, "%s: \"%.80s\": %s", job->setting->name,
                           shown_safely(entry->text), error);
    return loader_resolve_socket(job->loader, entry->source, address);
}

static bool convert_address(const struct conversion *job)
{
    struct address *address = loader_allocate(job->loader, 1, sizeof *address);

    *(const struct address **)job->value = address;
    return read_address(job, job->entries, address);
}

static bool convert_addresses(const struct conversion *job)
{
    struct address *items = loader_allocate(job->loader, job->count, sizeof *items);

    *(struct address_list *)job->value = (struct address_list){items, job->count};
    for (size_t i = 0; i < job->count; i++) {
        if (!read_address(job, &job->entries[i], &items[i]))
            return false;
        for (size_t j = 0; j < i; j++)
            if (address_equal(&items[i], &items[j]) && (items[i].is_unix || items[i].port != 0))
                return loader_fail(job->loader, job->entries[i].source, "%s names %s twice",
                                   job->setting->name, job->entries[i].text);
    }
    return true;
}

static bool convert_networks(const struct conversion *job)
{
    struct network *items = loader_allocate(job->loader, job->count, sizeof *items);

    *(struct network_list *)job->value = (struct network_list){items, job->count};
    for (size_t i = 0; i < job->count; i++) {
        const struct entry *entry = &job->entries[i];
        const char *error = network_parse(&items[i], text_of(entry->text));

        if (error != NULL)
            return loader_fail(job->loader, entry->source, "%s: \"%.80s\": %s", job->setting->name,
                               shown_safely(entry->text), error);
    }
    return true;
}

static bool read_user(struct loader *loader, const struct entry *entry, struct user *user)
{
    struct user_section section = {0};

    if (!config_convert(loader, &user_settings, entry->fields, entry->source, &section))
        return false;
    assert(section.secret != NULL);
    *user = (struct user){.name = section.name,
                          .secret = text_of(section.secret),
                          .prefixes = section.prefixes.items,
                          .prefix_count = section.prefixes.count,
                          .admin = section.admin,
                          .max_leases = section.max_leases,
                          .max_waiters = section.max_waiters};
    return true;
}

static bool refuse_repeat(struct loader *loader, const char *name, struct source first,
                          struct source second)
{
    if (first.line == 0)
        return loader_fail(loader, second, "the user \"%s\" is repeated", name);
    return loader_fail(loader, second, "the user \"%s\" is repeated: the first is on line %zu",
                       name, first.line);
}

static bool convert_users(const struct conversion *job)
{
    struct service_policy *policy = job->value;
    struct user *users = loader_allocate(job->loader, job->count, sizeof *users);

    policy->users = users;
    policy->user_count = job->count;
    for (size_t i = 0; i < job->count; i++) {
        if (!read_user(job->loader, &job->entries[i], &users[i]))
            return false;
        for (size_t j = 0; j < i; j++)
            if (strcmp(users[i].name, users[j].name) == 0)
                return refuse_repeat(job->loader, users[i].name, job->entries[j].source,
                                     job->entries[i].source);
    }
    return true;
}

static bool (*const converters[])(const struct conversion *) = {
    [KIND_ADDRESS] = convert_address,
    [KIND_ADDRESSES] = convert_addresses,
    [KIND_CHOICE] = convert_choice,
    [KIND_DURATION] = convert_duration,
    [KIND_HOSTS] = convert_hosts,
    [KIND_IDENTIFIER] = convert_identifier,
    [KIND_KEY_FILE] = convert_key_file,
    [KIND_NETWORKS] = convert_networks,
    [KIND_NUMBER] = convert_number,
    [KIND_PATH] = convert_path,
    [KIND_PREFIXES] = convert_prefixes,
    [KIND_REPLICA_ACKS] = convert_replica_acks,
    [KIND_SECRET_FILE] = convert_secret_file,
    [KIND_SIZE] = convert_size,
    [KIND_STRING] = convert_string,
    [KIND_URLS] = convert_strings,
    [KIND_USERS] = convert_users,
    [KIND_YES_NO] = convert_yes_no,
};

/* Refuses a text that cannot be meant as it stands. A URL has its own rules, for its password. */
static bool check_spelling(struct loader *loader, const struct setting *setting,
                           struct entry *entry)
{
    bool may_be_secret = setting->kind == KIND_SECRET_FILE || setting->kind == KIND_KEY_FILE;

    if (entry->text == NULL || entry->is_secret || setting->kind == KIND_URLS)
        return true;

    const char *fault = spelling_fault(entry->text);
    if (fault != NULL)
        return loader_fail(loader, entry->source, "%s: \"%.80s\" %s", setting->name,
                           may_be_secret ? "..." : shown_safely(entry->text), fault);

    char *text = loader_copy(loader, text_of(entry->text));
    spelling_unescape(text);
    entry->text = text;
    return true;
}

static bool convert_setting(struct loader *loader, const struct setting *setting,
                            struct given *given, void *target)
{
    if (!config_split(loader, setting, given))
        return false;

    const struct entry fallback = {.text = setting->fallback};
    struct conversion job = {loader, setting, given->entries, given->count,
                             (char *)target + setting->offset};

    if (given->count > 1 && setting->list_max == 0)
        return loader_fail(loader, given->source, "%s can be given only once", setting->name);
    if (given->count > 1 && given->count > setting->list_max)
        return loader_fail(loader, given->source, "%s can have at most %zu items", setting->name,
                           setting->list_max);
    for (size_t i = 0; i < given->count; i++)
        if (!check_spelling(loader, setting, &given->entries[i]))
            return false;
    if (given->count == 0) {
        if (setting->fallback == NULL)
            return true;
        job.entries = &fallback;
        job.count = 1;
    }
    return converters[setting->kind](&job);
}

bool config_convert(struct loader *loader, const struct settings *settings, struct given *given,
                    struct source source, void *target)
{
    for (size_t i = 0; i < settings->count; i++) {
        const struct setting *setting = &settings->items[i];

        if (given[i].count == 0 && setting->required)
            return loader_fail(loader, source, "%s is missing", setting->name);
        if (!convert_setting(loader, setting, &given[i], target))
            return false;
        if (given[i].count > 0 && setting->needs != NULL &&
            given[settings_find(settings, setting->needs) - settings->items].count == 0)
            return loader_fail(loader, given[i].source, "%s needs %s as well", setting->name,
                               setting->needs);
    }
    return true;
}
