/*
 * What the steps of config_load() share. The file and the flags first give each setting its texts;
 * the table then turns those into values; last come the checks that span several settings.
 */
#ifndef DAEMON_CONFIG_LOADER_H
#define DAEMON_CONFIG_LOADER_H

#include "daemon/settings.h"

/* Where something was written: a flag, a line of the file, or neither for a default. */
struct source {
    const char *flag;
    size_t line;
};

/* One value, or one item of a list. */
struct entry {
    struct source source;
    const char *text;
    struct given *fields; /* instead, for a user: one for each of user_settings */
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

/* Writes the error, after its source. Returns false. */
bool loader_fail(struct loader *loader, struct source source, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Blames the one of three settings whose file `error` names. Returns false. */
bool loader_fail_tls(struct loader *loader, const char *const names[3], const char *error);

/* Either may be NULL. */
bool same_string(const char *a, const char *b);

/* `text`, or a stand-in if it might be a URL with a password. */
const char *shown_safely(const char *text);

/* `name` must be one of daemon_settings. */
struct given *loader_given(const struct loader *loader, const char *name);

/* Makes `path` absolute, from the file's directory or, for a flag, the working directory. */
bool loader_resolve(struct loader *loader, struct source source, const char **path);
bool loader_resolve_socket(struct loader *loader, struct source source, struct address *address);

/* config_file.c: fills loader->given. */
bool config_read_file(struct loader *loader);

/* config_values.c: fills `target` from `given` and the defaults. */
bool config_convert(struct loader *loader, const struct settings *settings,
                    const struct given *given, struct source source, void *target);

/* config_redis.c: completes config->redis. */
bool config_finish_redis(struct loader *loader);

#endif
