/* Redis's error replies: what each means for the driver, and what to tell an operator. */
#ifndef DISCOVERY_REFUSAL_H
#define DISCOVERY_REFUSAL_H

#include "discovery/endpoint.h"

/* Sizes of messages. Each has room for the one before, an address and some more words. */
#define CAUSE_MAX 400
#define PROBLEM_MAX 700
#define REASON_MAX 900
#define REPORT_MAX 1250

#define SENTINEL_PERMISSIONS                                                                       \
    "+sentinel|get-master-addr-by-name +sentinel|master +sentinel|myid +sentinel|sentinels"

#define CHANGED_RUN_ID                                                                             \
    "its run_id changed on one connection, so a proxy spreads commands over several servers: "     \
    "connect to the primary itself"

/* What an operator can do about an error reply; NULL if the reply says all that is known. */
const char *refusal_cure(const char *error, bool from_sentinel);

/* Stands for an error reply, where a server that gave none has shown that it will not do. */
#define ERROR_UNFIT "UNFIT"

/* Whether trying again soon is pointless. `error` may be empty, for a failed connection. */
bool refusal_lasts(const char *error);

/* Writes the cure and the reply itself, without any arguments that it echoes. */
void refusal_explain(char why[CAUSE_MAX], const char *error, bool from_sentinel);

enum redirect {
    REDIRECT_NONE,
    REDIRECT_MOVED, /* the slot has another owner */
    REDIRECT_ASK,   /* the keys have gone ahead of their slot */
};

/* `target` is the node that gave the reply. After a redirection, it is the node to ask. */
enum redirect refusal_redirect(const char *error, struct endpoint *target);

#endif
