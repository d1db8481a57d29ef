/* The verbs as clients spell them. One table serves both framings. */
#ifndef FRONT_COMMANDS_H
#define FRONT_COMMANDS_H

#include "front/parse.h"

enum command_trait {
    PUBLIC = 1 << 0, /* allowed before AUTH */
    ADMIN = 1 << 1,
    UNLISTED = 1 << 2, /* only there for Redis client libraries */
};

/* The verbs that the front answers itself. */
enum local_verb {
    LOCAL_NONE,
    LOCAL_CANCEL,
    LOCAL_STATS,
    LOCAL_DOCTOR,
    LOCAL_AUTH,
    LOCAL_PING,
    LOCAL_ECHO,
    LOCAL_HELP,
    LOCAL_QUIT,
    LOCAL_HELLO,
    LOCAL_CLIENT,
    LOCAL_SELECT,
    LOCAL_INFO,
};

struct command_type {
    const char *name;
    enum verb verb; /* unless it is `local` */
    enum local_verb local;
    unsigned traits;
    struct syntax syntax;
};

const struct command_type *commands_find(struct text name);

/* Says that there is no such verb. */
void commands_refuse(struct text name, struct result *result);

/* Appends the usage of one, or if that is NULL, of all. */
void commands_describe(const struct command_type *only, struct buffer *out);

#endif
