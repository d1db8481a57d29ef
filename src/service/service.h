/*
 * The whole lock server without its I/O: bytes and time go in, bytes and Redis calls come out.
 * It owns the lock table and the store. The daemon and the simulator drive it in the same way.
 */
#ifndef SERVICE_SERVICE_H
#define SERVICE_SERVICE_H

#include "base/buffer.h"
#include "store/store.h"

struct service;
struct client;

struct user {
    const char *name;
    struct text secret;
    const char *const *prefixes; /* none means every name */
    size_t prefix_count;
    bool admin;
};

/* What a reload may change. The service copies it. */
struct service_policy {
    const struct user *users;
    size_t user_count;
    bool allow_anonymous; /* implied when there are no users */
    struct locks_limits limits;
};

struct service_options {
    struct store_options store;
    struct service_policy policy;
    const char *namespace; /* for STATS; may be NULL */
    duration default_ttl;
    struct hash_key hash_key;
};

/* None of these calls back into the service. */
struct service_host {
    struct store_host store;
    void *context;

    /* This client's output, appetite for input or end may have changed. Look after the tick. */
    void (*wake)(void *context, void *handle);

    /* Takes one JSON object, without a newline, for each confirmed grant and ending. */
    void (*audit)(void *context, struct text record);
};

/* Returns NULL, and a static message, as store_new() does. */
struct service *service_new(const struct service_options *options, const struct service_host *host,
                            const char **error);

/* Free every client first. */
void service_free(struct service *service);

/* For the link to report to, and for store_status(). */
struct store *service_store(struct service *service);

void service_set_policy(struct service *service, const struct service_policy *policy,
                        mono_time now);

/* How many leases, waiters and clients there are: what memory grows and shrinks with. */
size_t service_population(const struct service *service);

/* Audit records are made only while this is on. */
void service_set_auditing(struct service *service, bool on);

/* Call it at the end of every pass, before writing to clients. Returns when it next has work. */
mono_time service_tick(struct service *service, mono_time now);

/*
 * Takes no more requests, answers what is owed, finishes every client and stops the store. A second
 * call cuts a handover short.
 */
void service_stop(struct service *service, mono_time now);

/* Appends the metrics in Prometheus's text format. */
void service_metrics(const struct service *service, struct buffer *out, mono_time now);

struct client *client_new(struct service *service, void *handle, const char *peer, mono_time now);

/* The connection is gone. No more wakes name its handle. */
void client_free(struct client *client, mono_time now);

/* Takes all of `bytes`, at most CLIENT_READ_MAX. `now` must be read after they arrived. */
#define CLIENT_READ_MAX 16384
void client_receive(struct client *client, struct text bytes, mono_time now);

/* False while the client is at one of its limits: stop reading until a wake. */
bool client_wants_input(const struct client *client);

/* The peer has closed its side, though input may still be unread. Its waits end from now on. */
void client_hang_up(struct client *client, mono_time now);

/* All input has been received. Implies client_hang_up(). */
void client_end_input(struct client *client, mono_time now);

/* The bytes that may be sent now. Valid until the next call into the service. */
struct text client_output(const struct client *client);
void client_sent(struct client *client, size_t size, mono_time now);

/* Nothing more will be added to the output: close the connection once that is sent. */
bool client_finished(const struct client *client);

#endif
