/* Turns the texts given for a setting into its value, with one function for each kind. */
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "daemon/config_loader.h"
#include "daemon/spellings.h"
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
    return yes_no_parse(text_of(job->entries->text), job->value) ||
           refuse(job, "must be true or false");
}

static bool read_number(const struct conversion *job, const char *alternative, uint64_t *number)
{
    const struct setting *setting = job->setting;
    char fault[128];

    if (spelled_number(job->entries->text, number) && *number >= (uint64_t)setting->min &&
        *number <= (uint64_t)setting->max)
        return true;
    (void)snprintf(fault, sizeof fault,
                   "must be %sa whole number from %" PRId64 " to %" PRId64 ", in digits alone",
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

    if (!duration_parse(text_of(job->entries->text), value, fault))
        return refuse(job, fault);
    if (*value >= job->setting->min && *value <= job->setting->max)
        return true;
    (void)snprintf(fault, sizeof fault, "must be from %s to %s",
                   duration_format(min, job->setting->min),
                   duration_format(max, job->setting->max));
    return refuse(job, fault);
}

static bool convert_choice(const struct conversion *job)
{
    const char *const *choices = job->setting->choices;
    char fault[128] = "must be one of";

    for (unsigned i = 0; choices[i] != NULL; i++) {
        size_t size = strlen(fault);

        if (word_is(text_of(job->entries->text), choices[i])) {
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

static bool convert_identifier(const struct conversion *job)
{
    const char *text = job->entries->text;

    if (text[strspn(text, IDENTIFIER_CHARACTERS)] != '\0')
        return refuse(job, "may hold only the letters A to Z, digits, \".\", \"_\" and \"-\"");
    return convert_string(job);
}

static bool convert_path(const struct conversion *job)
{
    const char **path = job->value;

    *path = job->entries->text;
    if (strstr(*path, "${") != NULL || **path == '$')
        return refuse(job, "names a variable, but variables are not expanded");
    return loader_resolve(job->loader, job->entries->source, path);
}

static bool convert_secret_file(const struct conversion *job)
{
    /* What does not look like a file's name may well be the secret itself. */
    bool looks_like_path = strpbrk(job->entries->text, "/.") != NULL;
    const char *path = job->entries->text;
    const char *error;
    char *secret;

    if (!loader_resolve(job->loader, job->entries->source, &path))
        return false;
    secret = secret_read(path, &error);
    if (secret == NULL)
        return loader_fail(job->loader, job->entries->source, "%s: cannot read %s: %s",
                           job->setting->name,
                           looks_like_path ? shown_safely(path) : "the file that it names", error);
    *(const char **)job->value = loader_copy(job->loader, text_of(secret));
    secret_free(secret);
    return true;
}

static bool read_address(const struct conversion *job, const struct entry *entry,
                         struct address *address)
{
    int port = job->setting->default_port;
    const char *error =
        address_parse(address, text_of(entry->text), port > 0 ? port : PORT_REQUIRED);

    if (error != NULL && job->setting->list_max > 0 && strchr(entry->text, ',') != NULL)
        error = "for several addresses, write a list in brackets, or repeat the flag";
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

        if (error != NULL && strchr(entry->text, ',') != NULL)
            error = "for several, write a list in brackets";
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
                          .admin = section.admin};
    for (size_t i = 0; i < user->prefix_count; i++)
        if (user->prefixes[i][strlen(user->prefixes[i]) - 1] == '*')
            return loader_fail(loader, entry->source,
                               "the prefix \"%s\" is not a pattern: drop the \"*\", or leave "
                               "prefixes out to allow every name",
                               user->prefixes[i]);
    return true;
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
                return loader_fail(job->loader, job->entries[i].source,
                                   "the user \"%s\" is repeated: the first is on line %zu",
                                   users[i].name, job->entries[j].source.line);
    }
    return true;
}

static bool (*const converters[])(const struct conversion *) = {
    [KIND_ADDRESS] = convert_address,
    [KIND_ADDRESSES] = convert_addresses,
    [KIND_CHOICE] = convert_choice,
    [KIND_DURATION] = convert_duration,
    [KIND_IDENTIFIER] = convert_identifier,
    [KIND_NETWORKS] = convert_networks,
    [KIND_NUMBER] = convert_number,
    [KIND_PATH] = convert_path,
    [KIND_REPLICA_ACKS] = convert_replica_acks,
    [KIND_SECRET_FILE] = convert_secret_file,
    [KIND_SIZE] = convert_size,
    [KIND_STRING] = convert_string,
    [KIND_STRINGS] = convert_strings,
    [KIND_USERS] = convert_users,
    [KIND_YES_NO] = convert_yes_no,
};

static bool convert_setting(struct loader *loader, const struct setting *setting,
                            const struct given *given, void *target)
{
    const struct entry fallback = {.text = setting->fallback};
    struct conversion job = {loader, setting, given->entries, given->count,
                             (char *)target + setting->offset};

    if (given->count > 1 && setting->list_max == 0)
        return loader_fail(loader, given->source, "%s can be given only once", setting->name);
    if (given->count > 1 && given->count > setting->list_max)
        return loader_fail(loader, given->source, "%s can have at most %zu items", setting->name,
                           setting->list_max);
    if (given->count == 0) {
        if (setting->fallback == NULL)
            return true;
        job.entries = &fallback;
        job.count = 1;
    }
    return converters[setting->kind](&job);
}

bool config_convert(struct loader *loader, const struct settings *settings,
                    const struct given *given, struct source source, void *target)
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
