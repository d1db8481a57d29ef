#include "discovery/refusal.h"

#include <stdio.h>

#define QUOTE_MAX 200

#define ACL_CURE "its ACL forbids this: give the user the rules in redis.acl"
#define COMMAND_CURE "it lacks a command: allow those in redis.acl, and see picket-redis(7)"
#define SENTINEL_CURE "it has no GET: if it is a Sentinel, list it under redis.sentinels"

enum outlook {
    LASTS, /* until somebody changes something */
    PASSES,
};

struct refusal {
    const char *mark;
    enum outlook outlook;
    const char *cure;
    const char *sentinel_cure;
};

/* Matched anywhere in the reply, because Redis wraps errors that arise in a script. */
static const struct refusal refusals[] = {
    {"WRONGPASS", LASTS,
     "wrong user name or password: check redis.username and redis.password_file",
     "wrong user name or password: check redis.sentinel_password_file"},
    {"NOAUTH", LASTS, "it wants a password: set redis.password_file",
     "it wants a password: set redis.sentinel_password_file"},
    {"without any password configured", LASTS, "it has no password: remove redis.password_file",
     "it has no password: remove redis.sentinel_password_file"},
    {"NOPERM", LASTS, ACL_CURE, "its ACL forbids this: allow " SENTINEL_PERMISSIONS},
    {"user executing the script", LASTS, ACL_CURE, NULL},
    {"ACL failure", LASTS, ACL_CURE, NULL},
    {"DENIED", LASTS, "it is in protected mode: give it a password", NULL},
    {"max number of clients", PASSES, "it has too many clients: raise its maxclients", NULL},
    {"OOM ", PASSES, "it is out of memory: free some, or raise its maxmemory", NULL},
    {"READONLY", PASSES, "it is a read-only replica: name the primary, or use redis.sentinels",
     NULL},
    {"MASTERDOWN", PASSES, "it is a replica: name the primary, or use redis.sentinels", NULL},
    {"UNBLOCKED", PASSES, "it stopped being the primary", NULL},
    {"LOADING", PASSES, "it is still loading its data", NULL},
    {"MISCONF", PASSES, "it cannot write to its disk: see its log", NULL},
    {"NOREPLICAS", PASSES, "it has fewer replicas than its min-replicas-to-write", NULL},
    {"BUSY ", PASSES, "another client's script blocks it: end that with SCRIPT KILL", NULL},
    {"NOSCRIPT", PASSES, "it forgot the script, which will be sent again", NULL},
    {"CLUSTERDOWN", PASSES, "the cluster is down: see CLUSTER NODES", NULL},
    {"TRYAGAIN", PASSES, "the namespace's slot is half moved: let the migration finish", NULL},
    {"MOVED ", PASSES, "the namespace's slot is on another node", NULL},
    {"ASK ", PASSES, "the namespace's slot is moving to another node", NULL},
    {"WRONGTYPE", LASTS, "something else uses the namespace's keys: choose another redis.namespace",
     NULL},
    {"not an integer", LASTS, "the namespace's token counter was overwritten: delete that key",
     NULL},
    {"DB index", LASTS, "it has no such database: check the number in redis.url", NULL},
    {"SELECT is not allowed", LASTS, "a cluster has only database 0: check redis.url", NULL},
    {"unknown command 'GET'", LASTS, SENTINEL_CURE, NULL},
    {"unknown command `GET`", LASTS, SENTINEL_CURE, NULL},
    {"unknown command", LASTS, COMMAND_CURE, "it is not a Sentinel: check redis.sentinels"},
    {"command called from", LASTS, COMMAND_CURE, NULL},
    {"unsupported command", LASTS, COMMAND_CURE, NULL},
    {"not support", LASTS, COMMAND_CURE, NULL},
    {"bad lua script", LASTS, "its proxy rejects the script: connect to the nodes directly", NULL},
};

static const struct refusal *find(const char *error)
{
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (strstr(error, refusals[i].mark) != NULL)
            return &refusals[i];
    return NULL;
}

const char *refusal_cure(const char *error, bool from_sentinel)
{
    const struct refusal *refusal = find(error);

    if (refusal == NULL)
        return NULL;
    return from_sentinel && refusal->sentinel_cure != NULL ? refusal->sentinel_cure : refusal->cure;
}

bool refusal_lasts(const char *error)
{
    const struct refusal *refusal = find(error);

    return refusal != NULL ? refusal->outlook == LASTS : error[0] != '\0';
}

void refusal_explain(char why[CAUSE_MAX], const char *error, bool from_sentinel)
{
    char quote[QUOTE_MAX];
    const char *echo = strstr(error, ", with args");
    size_t size = echo != NULL ? (size_t)(echo - error) : strlen(error);

    if (size >= sizeof quote)
        size = sizeof quote - 1;
    for (size_t i = 0; i < size; i++)
        quote[i] = (char)(error[i] >= ' ' && error[i] <= '~' ? error[i] : '?');
    quote[size] = '\0';

    const char *cure = refusal_cure(quote, from_sentinel);
    (void)snprintf(why, CAUSE_MAX, "%s (%s)", cure != NULL ? cure : "it refused a command", quote);
}

enum redirect refusal_redirect(const char *error, struct endpoint *target)
{
    struct text rest = text_of(error);
    struct text code = text_cut(&rest, ' ');
    bool moved = text_equal(code, TEXT("MOVED"));

    (void)text_cut(&rest, ' '); /* the slot */
    if ((!moved && !text_equal(code, TEXT("ASK"))) || !endpoint_parse(target, rest))
        return REDIRECT_NONE;
    return moved ? REDIRECT_MOVED : REDIRECT_ASK;
}
