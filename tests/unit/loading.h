/* Loads configurations for the tests of config_load(). */
#ifndef UNIT_LOADING_H
#define UNIT_LOADING_H

#include <stdlib.h>

#include "config/settings.h"
#include "support/suite.h"

#define ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define USER "{name: a, secret_file: a.secret"

static char error[CONFIG_ERROR_MAX];

static inline void release(void *config)
{
    config_free(config);
}

/* `more` are further arguments, or NULL. */
static inline const struct config *try_load(const char *yaml, const char *const *more)
{
    char *argv[16] = {"picketd", "-c", formatted("%s", scratch_file("c.yaml", yaml))};
    int argc = 3;
    struct config *config;
    struct flags flags;
    int status;

    while (more != NULL && *more != NULL)
        argv[argc++] = formatted("%s", *more++);
    (void)scratch_file("a.secret", "hunter2\n");
    (void)setenv("HOME", "/home/a", 1);
    ck_assert(flags_parse(&flags, argc, argv, &status));
    config = config_load(&flags, error);
    fixture_defer(release, config);
    return config;
}

static inline const struct config *load_with(const char *yaml, const char *const *more)
{
    const struct config *config = try_load(yaml, more);

    ck_assert_msg(config != NULL, "%s", error);
    return config;
}

static inline const struct config *load(const char *yaml)
{
    return load_with(yaml, NULL);
}

static inline const char *shown(const struct address *address)
{
    char text[ADDRESS_TEXT_MAX];

    return formatted("%s", address_format(address, text));
}

#endif
