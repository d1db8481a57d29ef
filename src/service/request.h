/* A request's words, checked and converted. Nothing here looks at a lock. */
#ifndef SERVICE_REQUEST_H
#define SERVICE_REQUEST_H

#include "service/reply.h"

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
    OPTION_OLD_TTL = 1 << 15, /* a `ttl` that may date from a longer lease.max_ttl */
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

/* An option that was not given is zero. */
struct request {
    struct service *service;
    struct client *client;
    struct reply *reply;
    const struct syntax *syntax;
    const struct text *words; /* those after the verb */
    size_t word_count;

    /* Only for a command that needs the store. */
    lease_time now;
    bool in_grace;

    unsigned given;
    struct text *names; /* room for LEASE_NAMES_MAX; distinct */
    size_t name_count;
    token token;
    duration ttl;
    duration wait;
    duration keep;
    duration max_hold;
    struct text owner;
    struct text id;
    struct text prefix;
    bool shared;
    bool at_once;
    unsigned limit;
    unsigned slot;
    table_cursor cursor;
    uint64_t count;
};

/* Reads `words` by `syntax`. Returns false, having written the error, if they are wrong. */
bool request_parse(struct request *request);

/* Writes ERR SYNTAX with the usage, and returns false. */
bool request_misused(const struct request *request, const char *why);

#endif
