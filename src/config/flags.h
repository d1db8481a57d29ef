/* The daemon's command line. */
#ifndef CONFIG_FLAGS_H
#define CONFIG_FLAGS_H

#include "base/types.h"

#define FLAGS_OVERRIDES_MAX 64

/* A flag that stands for a setting, such as --listen. */
struct override {
    const struct setting *setting;
    const char *value;
};

/* It borrows from argv. Keep it for reloads. */
struct flags {
    const char *config_file; /* or NULL */
    bool check;              /* validate the configuration and exit */
    struct override overrides[FLAGS_OVERRIDES_MAX];
    size_t override_count;
};

/*
 * Returns false if the process should now exit with `status`: --help and --version have been
 * answered on standard output, or a usage error explained on standard error.
 */
bool flags_parse(struct flags *flags, int argc, char **argv, int *status);

#endif
