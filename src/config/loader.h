/*
 * What the steps of config_load() share. The file, the variables and the flags first give each
 * setting its texts; the table then turns those into values; last come the checks that span several
 * settings.
 */
#ifndef CONFIG_LOADER_H
#define CONFIG_LOADER_H

#include "config/settings.h"

/* Where something was written: a flag, a variable, a line of the file, or none for a default. */
struct source {
    const char *flag;
    const char *variable;
    size_t line;
};

/* One value, or one item of a list. */
struct entry {
    struct source source;
    const char *text;
    struct given *fields; /* instead, for a user: one for each of user_settings */
    bool quoted_item;     /* of a list in the file: its commas and blanks are meant */
    bool is_secret;       /* rather than the path of its file */
};

/* What was written for one setting. */
struct given {
    struct source source;
    struct entry *entries;
    size_t count;
};

struct loader {
    struct config *config;
    const char *file;    /* or NULL */
    struct given *given; /* one for each of daemon_settings */
    char *error;
};

/* Zeroed memory that is wiped and freed with the configuration. */
void *loader_allocate(struct loader *loader, size_t count, size_t size);
char *loader_copy(struct loader *loader, struct text text);
void loader_free_allocations(struct config *config);

/* What was written in a source of a higher rank overrides the rest. */
int source_rank(struct source source);

/* Writes the error, after its source. Returns false. */
bool loader_fail(struct loader *loader, struct source source, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Blames the one of three settings whose file `error` names. Returns false. */
bool loader_fail_tls(struct loader *loader, const char *const names[3], const char *error);

/* Like label_fault(), but a list may have a line for each item. */
const char *loader_text_fault(const struct setting *setting, struct text text);

/* Either may be NULL. */
bool same_string(const char *a, const char *b);

/* `text`, or a stand-in if it might be a URL or a connection string with a password. */
const char *shown_safely(const char *text);

/* `name` must be one of daemon_settings. */
struct given *loader_given(const struct loader *loader, const char *name);

/* Makes `path` absolute, from the file's directory or else the working directory. */
bool loader_resolve(struct loader *loader, struct source source, const char **path);
bool loader_resolve_socket(struct loader *loader, struct source source, struct address *address);

/* file.c: fills loader->given. */
bool config_read_file(struct loader *loader);

/* variables.c: overrides loader->given. */
bool config_read_variables(struct loader *loader);

/* lists.c: gives each item of a list that was written as one text an entry of its own. */
bool config_split(struct loader *loader, const struct setting *setting, struct given *given);

/* values.c: fills `target` from `given` and the defaults. */
bool config_convert(struct loader *loader, const struct settings *settings, struct given *given,
                    struct source source, void *target);

/* redis.c: completes config->redis. */
bool config_finish_redis(struct loader *loader);

#endif
