#include "discovery/refusal.h"

#include <stdio.h>

#define QUOTE_MAX 200

/* Matched anywhere in the reply, because Redis wraps errors that arise in a script. */
static const struct {
    const char *mark;
    const char *cure;
    const char *sentinel_cure;
} cures[] = {
    {"WRONGPASS", "wrong user name or password: check redis.username and redis.password_file",
     "wrong user name or password: check redis.sentinel_password_file"},
    {"NOAUTH", "it wants a password: set redis.password_file",
     "it wants a password: set redis.sentinel_password_file"},
    {"without any password configured", "it has no password: remove redis.password_file",
     "it has no password: remove redis.sentinel_password_file"},
    {"NOPERM", "its ACL forbids this: give the user the rules in redis.acl",
     "its ACL forbids this: allow " SENTINEL_PERMISSIONS},
    {"user executing the script", "its ACL forbids this: give the user the rules in redis.acl",
     NULL},
    {"ACL failure", "its ACL forbids this: give the user the rules in redis.acl", NULL},
    {"DENIED", "it is in protected mode: give it a password", NULL},
    {"max number of clients", "it has too many clients: raise its maxclients", NULL},
    {"OOM ", "it is out of memory: free some, or raise its maxmemory", NULL},
    {"READONLY", "it is a read-only replica: name the primary, or use redis.sentinels", NULL},
    {"MASTERDOWN", "it is a replica: name the primary, or use redis.sentinels", NULL},
    {"UNBLOCKED", "it stopped being the primary", NULL},
    {"LOADING", "it is still loading its data", NULL},
    {"MISCONF", "it cannot write to its disk: see its log", NULL},
    {"NOREPLICAS", "it has fewer replicas than its min-replicas-to-write", NULL},
    {"BUSY ", "another client's script blocks it: end that with SCRIPT KILL", NULL},
    {"NOSCRIPT", "it forgot the script, which will be sent again", NULL},
    {"CLUSTERDOWN", "the cluster is down: see CLUSTER NODES", NULL},
    {"TRYAGAIN", "the namespace's slot is half moved: let the migration finish", NULL},
    {"MOVED ", "the namespace's slot is on another node", NULL},
    {"ASK ", "the namespace's slot is moving to another node", NULL},
    {"WRONGTYPE", "something else uses the namespace's keys: choose another redis.namespace", NULL},
    {"not an integer", "the namespace's token counter was overwritten: delete that key", NULL},
    {"DB index", "it has no such database: check the number in redis.url", NULL},
    {"SELECT is not allowed", "a cluster has only database 0: check redis.url", NULL},
    {"unknown command",
     "it lacks a command: use Redis 6.2 or later, and list Sentinels under redis.sentinels",
     "it is not a Sentinel: check redis.sentinels"},
};

const char *refusal_cure(const char *error, bool from_sentinel)
{
    for (size_t i = 0; i < COUNT_OF(cures); i++)
        if (strstr(error, cures[i].mark) != NULL)
            return from_sentinel && cures[i].sentinel_cure != NULL ? cures[i].sentinel_cure
                                                                   : cures[i].cure;
    return NULL;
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
