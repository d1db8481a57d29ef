/* A request's words, checked and converted. Nothing here looks at a lock. */
#ifndef FRONT_PARSE_H
#define FRONT_PARSE_H

#include "core/request.h"

enum option {
    OPTION_TTL = 1 << 0,
    OPTION_WAIT = 1 << 1,
    OPTION_OWNER = 1 << 2,
    OPTION_ID = 1 << 3,
    OPTION_KEEP = 1 << 4,
    OPTION_MAX_HOLD = 1 << 5,
    OPTION_SHARED = 1 << 6,
    OPTION_LIMIT = 1 << 7,
    OPTION_AND = 1 << 8,
    OPTION_TOKEN = 1 << 9,
    OPTION_NOW = 1 << 10,
    OPTION_PREFIX = 1 << 11,
    OPTION_CURSOR = 1 << 12,
    OPTION_COUNT = 1 << 13,
    OPTION_SLOT = 1 << 14,
    OPTION_MIN_HOLD = 1 << 15,
    OPTION_PIN = 1 << 16,
    OPTION_HOLDING = 1 << 17,
    OPTION_VERSION = 1 << 18,
    OPTION_CONTAINS = 1 << 19,
};

enum positionals {
    TAKES_NOTHING,
    TAKES_NAME,
    TAKES_NAME_AND_TOKEN,
    TAKES_WORDS, /* which the command reads itself */
};

struct syntax {
    enum positionals positionals;
    unsigned options;
    const char *usage;
};

struct parse {
    const struct syntax *syntax;
    const struct text *words; /* those after the verb */
    size_t word_count;
    struct request *request; /* zeroed; it gets all but its verb and its names */
    struct result *error;

    unsigned given;
    unsigned latest;    /* of those */
    struct text *names; /* room for LEASE_NAMES_MAX; distinct */
    size_t name_count;
};

/* Reads `words` by `syntax`. Returns false, with the error, if they are wrong. */
bool parse_request(struct parse *parse);

/* The names as a request has them. Several take `space`, which has room for them all. */
struct text parse_join_names(const struct parse *parse, char *space);

/* Gives ERR SYNTAX with the usage, and returns false. */
bool parse_misused(const struct parse *parse, const char *why);

#endif
