/* Every setting's name, type, range and default. The rest of the configuration code follows it. */
#ifndef CONFIG_SETTINGS_H
#define CONFIG_SETTINGS_H

#include "config/config.h"

#define SETTING_NAME_MAX 96

/* Each is stored as the type beside it. */
enum setting_kind {
    KIND_ADDRESS,      /* const struct address * */
    KIND_ADDRESSES,    /* struct address_list */
    KIND_CHOICE,       /* an enum: the index in `choices` */
    KIND_DURATION,     /* duration */
    KIND_HOSTS,        /* struct string_list */
    KIND_IDENTIFIER,   /* const char *, of [A-Za-z0-9._-] */
    KIND_KEY_FILE,     /* const char *: its path */
    KIND_NETWORKS,     /* struct network_list */
    KIND_NUMBER,       /* size_t */
    KIND_PATH,         /* const char * */
    KIND_PREFIXES,     /* struct string_list */
    KIND_REPLICA_ACKS, /* int */
    KIND_SECRET_FILE,  /* const char *: what the file holds */
    KIND_SIZE,         /* size_t, in bytes */
    KIND_STRING,       /* const char * */
    KIND_URLS,         /* struct string_list */
    KIND_USERS,        /* struct service_policy */
    KIND_YES_NO,       /* bool */
};

struct setting {
    const char *name; /* "section.key" inside a section */
    size_t offset;
    enum setting_kind kind;
    int default_port;     /* of an address; if 0, it must have its own */
    const char *fallback; /* the default, as a user would write it */
    int64_t min;          /* of a number, a size or a duration */
    int64_t max;          /* the same, or the size of a string */
    size_t list_max;      /* if not 0, it takes one value or a list of up to this many */
    const char *const *choices;
    const char *flag;  /* the option that overrides it */
    const char *needs; /* a setting that must be given with it */
    bool required;
    bool listens;     /* so an address without a host means every one */
    bool never_empty; /* its absence allows more, so an empty value must not pass for that */
    bool external;    /* it makes no sense for the private Redis */
    bool reloads;
};

struct settings {
    const struct setting *items;
    size_t count;
};

/* One item of `users`. */
struct user_section {
    const char *name;
    const char *secret;
    struct string_list prefixes;
    bool admin;
    size_t max_leases;
    size_t max_waiters;
};

extern const struct settings daemon_settings; /* of struct config */
extern const struct settings user_settings;   /* of struct user_section */

/* Returns NULL if there is none. */
const struct setting *settings_find(const struct settings *settings, const char *name);

/* Whether `name` is a section, such as "redis". */
bool settings_have_section(const struct settings *settings, const char *name);

/* The setting or section that an unknown name is closest to. */
struct text settings_nearest(const struct settings *settings, const char *name);

#endif
