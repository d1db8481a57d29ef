/*
 * The parts of a link. link.c finds the primary and keeps a connection to it, calls.c carries the
 * store's calls and scans on that connection, and survey.c confirms the primary and gathers facts.
 */
#ifndef REDIS_INTERNAL_H
#define REDIS_INTERNAL_H

#include "redis/connection.h"
#include "redis/peers.h"
#include "redis/script.h"
#include "redis/sentinels.h"

/* What is known only for as long as one connection to the primary lasts. */
struct session {
    bool up;             /* as the store was told */
    bool clustered;      /* the node is part of a Redis Cluster */
    bool script_sent;    /* in full */
    bool config_refused; /* so there is no point in asking again */
    bool log_complete;   /* the append-only file is past its first rewrite */
    unsigned slot;
    struct redis_node node;

    /* When the present run of failed surveys began, or 0. */
    mono_time doubted_since;
};

/* Where the next connection goes. */
struct search {
    struct address target;
    bool redirected; /* another node named the target */
    bool asking;     /* the keys are there, but their slot is not yet */
    size_t cursor;   /* among the configured nodes, then those that a cluster told of */
    size_t misses;   /* candidates that have failed since the last pause */
    unsigned hops;   /* redirections since the last pause */
    mono_time last_failure;
    struct event *timer;
};

/* The answer to a call, while the replies to its WAIT and INFO are still to come. */
struct pending_reply {
    struct call_reply reply;
    struct text texts[SCRIPT_HEAD_TEXTS + READ_ENTRIES_MAX];
    struct buffer bytes; /* of those texts */
    struct redis_facts facts;
};

struct survey {
    bool running;
    bool gathered;        /* the primary and its peers have been heard */
    enum verdict verdict; /* of whatever names the primary */
    char doubt[REASON_MAX];
    struct redis_facts facts;
    struct cluster_view cluster; /* kept afterwards: its neighbours are ways back in */
    struct connection second;    /* a new connection to the same name */
    struct peers *peers;
};

struct redis_link {
    struct dialer dialer;
    struct script script;
    struct address endpoints[REDIS_ENDPOINTS_MAX];
    size_t endpoint_count;
    struct sentinels *sentinels; /* if the endpoints are Sentinels */
    unsigned database;
    bool private_redis;

    struct store *store;
    void (*reported)(void *context);
    void *context;

    struct connection primary;
    struct session session;
    struct search search;
    struct pending_reply pending;
    struct survey survey;
};

static inline struct redis_link *link_of(struct connection *primary)
{
    return CONTAINER_OF(primary, struct redis_link, primary);
}

/* Call it for each report to the store. Returns the time to give with it. */
mono_time link_begin_report(struct redis_link *link);

/* Call it before queueing a command that names a key. */
void link_prepare_keys(struct redis_link *link);

/* Reads the primary's INFO replication. Returns false, having dropped the link, for a replica. */
bool link_read_replication(struct redis_link *link, struct text info, struct redis_facts *facts);

void calls_send(void *context, const struct store_call *call);
void calls_scan(void *context, uint64_t cursor);
void calls_free(struct redis_link *link);

void survey_init(struct redis_link *link);
void survey_free(struct redis_link *link);
void survey_start(void *context);
void survey_cancel(struct redis_link *link);
void survey_hear_sentinels(struct redis_link *link);

#endif
