#include "front/commands.h"

#include "protocol/words.h"

#define LEASE_OPTIONS                                                                              \
    (OPTION_TTL | OPTION_OWNER | OPTION_ID | OPTION_KEEP | OPTION_MAX_HOLD | OPTION_SHARED |       \
     OPTION_LIMIT | OPTION_AND | OPTION_MIN_HOLD | OPTION_PIN)

#define FOR_CORE(name, traits, ...)                                                                \
    {                                                                                              \
#name, VERB_##name, LOCAL_NONE, traits,                                                    \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define FOR_FRONT(name, traits, ...)                                                               \
    {                                                                                              \
#name, 0, LOCAL_##name, traits,                                                            \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

/* The busiest come first. */
static const struct command_type commands[] = {
    FOR_CORE(ACQUIRE, 0, TAKES_NAME, LEASE_OPTIONS | OPTION_WAIT | OPTION_HOLDING,
             "ACQUIRE name [ttl=30s] [wait=5s|forever] [owner=label] [id=random] [keep=5m] "
             "[max_hold=1h] [min_hold=10m] [pin=4h] [holding=token,...] "
             "[shared=yes] [limit=N] [and=name]..."),
    FOR_CORE(RELEASE, 0, TAKES_NAME_AND_TOKEN, 0, "RELEASE name token"),
    FOR_CORE(RENEW, 0, TAKES_NAME_AND_TOKEN, OPTION_TTL | OPTION_KEEP | OPTION_PIN | OPTION_OWNER,
             "RENEW name token [ttl=30s] [keep=5m] [pin=4h] [owner=label]"),
    FOR_CORE(CHECK, 0, TAKES_NAME_AND_TOKEN, OPTION_WAIT, "CHECK name token [wait=5s|forever]"),
    FOR_CORE(RECLAIM, 0, TAKES_NAME_AND_TOKEN, LEASE_OPTIONS | OPTION_SLOT,
             "RECLAIM name token [the options of its ACQUIRE, without wait] [slot=N]"),
    FOR_FRONT(CANCEL, 0, TAKES_WORDS, 0, "CANCEL tag"),
    FOR_CORE(STATUS, 0, TAKES_NAME, 0, "STATUS name"),
    FOR_CORE(WATCH, 0, TAKES_NAME, OPTION_VERSION | OPTION_WAIT,
             "WATCH name [version=V] [wait=5s|forever]"),
    FOR_CORE(LIST, 0, TAKES_NOTHING, OPTION_PREFIX | OPTION_CONTAINS | OPTION_CURSOR | OPTION_COUNT,
             "LIST [prefix=text] [contains=text] [cursor=N] [count=N]"),
    FOR_CORE(TOP, 0, TAKES_NOTHING, OPTION_CURSOR, "TOP [cursor=N]"),
    FOR_CORE(HISTORY, 0, TAKES_NAME, 0, "HISTORY name"),
    FOR_CORE(MEMBERS, 0, TAKES_NOTHING, 0, "MEMBERS"),
    FOR_CORE(REVOKE, ADMIN, TAKES_NAME, OPTION_TOKEN | OPTION_NOW,
             "REVOKE name [token=N] [now=yes]"),
    FOR_CORE(RESUME, ADMIN, TAKES_NOTHING, 0, "RESUME"),
    FOR_CORE(INIT, ADMIN, TAKES_NOTHING, 0, "INIT"),
    FOR_FRONT(STATS, 0, TAKES_NOTHING, 0, "STATS"),
    FOR_FRONT(DOCTOR, 0, TAKES_NOTHING, 0, "DOCTOR"),
    FOR_FRONT(AUTH, PUBLIC, TAKES_WORDS, 0, "AUTH user secret"),
    FOR_FRONT(PING, PUBLIC, TAKES_WORDS, 0, "PING"),
    FOR_FRONT(ECHO, PUBLIC, TAKES_WORDS, 0, "ECHO text"),
    FOR_FRONT(HELP, PUBLIC, TAKES_WORDS, 0, "HELP [verb]"),
    FOR_FRONT(QUIT, PUBLIC, TAKES_NOTHING, 0, "QUIT"),
    FOR_FRONT(HELLO, PUBLIC | UNLISTED, TAKES_WORDS, 0, "HELLO [2|3 [AUTH user secret]]"),
    FOR_FRONT(CLIENT, PUBLIC | UNLISTED, TAKES_WORDS, 0, "CLIENT SETNAME|SETINFO ..."),
    FOR_FRONT(SELECT, PUBLIC | UNLISTED, TAKES_WORDS, 0, "SELECT 0"),
    FOR_FRONT(INFO, PUBLIC | UNLISTED, TAKES_WORDS, 0, "INFO"),
};

/* What people who know other lock services try first. */
static const struct {
    const char *tried;
    const char *verb;
} synonyms[] = {
    {"LOCK", "ACQUIRE"},   {"AQUIRE", "ACQUIRE"}, {"SET", "ACQUIRE"},  {"SETNX", "ACQUIRE"},
    {"UNLOCK", "RELEASE"}, {"DEL", "RELEASE"},    {"EXTEND", "RENEW"}, {"REFRESH", "RENEW"},
    {"EXPIRE", "RENEW"},   {"PEXPIRE", "RENEW"},  {"GET", "STATUS"},   {"KEYS", "LIST"},
    {"SCAN", "LIST"},      {"EXIT", "QUIT"},
};

const struct command_type *commands_find(struct text name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (word_is(name, commands[i].name))
            return &commands[i];
    }
    return NULL;
}

void commands_refuse(struct text name, struct result *result)
{
    for (size_t i = 0; i < COUNT_OF(synonyms); i++) {
        if (word_is(name, synonyms[i].tried)) {
            result_error(result, ERROR_SYNTAX, "unknown verb \"%.*s\": did you mean %s?",
                         EXCERPT(name), synonyms[i].verb);
            return;
        }
    }
    result_error(result, ERROR_SYNTAX, "unknown verb \"%.*s\": HELP lists the verbs",
                 EXCERPT(name));
}

void commands_describe(const struct command_type *only, struct buffer *out)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (only != NULL ? &commands[i] == only : !(commands[i].traits & UNLISTED))
            buffer_printf(out, "%s; ", commands[i].syntax.usage);
    }
    buffer_add(out, TEXT("see picket-protocol(7)"));
}
