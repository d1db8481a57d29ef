/*
 * The whole lock server without its I/O: bytes and time go in, bytes and Redis calls come out.
 * It joins the front, which has the clients, to the core: its own while it leads, and otherwise the
 * leader's, over a link. The daemon and the simulator drive it in the same way.
 */
#ifndef SERVICE_SERVICE_H
#define SERVICE_SERVICE_H

#include "base/buffer.h"
#include "front/users.h"
#include "link/greeting.h"
#include "store/store.h"

struct service;

/* One connection: of a client, or either end of a link between daemons. */
struct client;

/* What a reload may change. The service copies it. */
struct service_policy {
    const struct user *users;
    size_t user_count;
    bool allow_anonymous; /* implied when there are no users */
    struct locks_limits limits;
    const char *const *web_hosts; /* the names that HTTP may use when it needs no secret */
    size_t web_host_count;
};

struct service_options {
    struct store_options store;
    struct service_policy policy;
    const char *namespace; /* for STATS; may be NULL */
    duration default_ttl;
    struct hash_key hash_key;
};

struct heap_use {
    size_t allocated;
    size_t occupied; /* with the holes between allocations */
};

/* None of these calls back into the service. */
struct service_host {
    struct store_host store;
    void *context;

    /* This client's output, appetite for input or end may have changed. Look after the tick. */
    void (*wake)(void *context, void *handle);

    /* Takes one JSON object, without a newline, for each confirmed grant and ending. */
    void (*audit)(void *context, struct text record);

    /*
     * Starts to open a plain connection to another daemon, and gives up any earlier attempt. It
     * ends in client_new_uplink() or service_dial_failed(), unless the service gives up first.
     */
    void (*dial)(void *context, const char *address);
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

/* Whether a standby passes its clients' requests on to the leader. */
bool service_is_linked(const struct service *service);

/* Whether the store has stopped, and no successor is still to be told of open requests. */
bool service_has_stopped(const struct service *service);

/* How many leases, waiters and clients there are. The simulator ends a run when this is zero. */
size_t service_population(const struct service *service);

/*
 * Call it before every tick; see service/memory_budget.h. `limit` is for the process and its
 * private Redis together. A service that is never told has no limit.
 */
void service_review_memory(struct service *service, size_t limit, struct heap_use heap,
                           mono_time now);

/*
 * Whether the host's connections may take this much at worst. Even when memory is exhausted they
 * have a share, so that holders can come to renew and release.
 */
bool service_affords_connections(const struct service *service, size_t size);

/* How much to read from a client at a time: at most CLIENT_READ_MAX, and less in a crowd. */
size_t service_read_size(const struct service *service);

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

/* The same for a connection that speaks HTTP. */
struct client *client_new_web(struct service *service, void *handle, const char *peer,
                              mono_time now);

/* The same for a connection that began with LINK_GREETING, which is yet to be passed on. */
struct client *client_new_downlink(struct service *service, void *handle, const char *peer,
                                   mono_time now);

/* The same for the connection that `dial` asked for. */
struct client *client_new_uplink(struct service *service, void *handle, mono_time now);

/* `refused`: the host answered that nothing listens there. */
void service_dial_failed(struct service *service, bool refused, const char *why, mono_time now);

/* The connection is gone. No more wakes name its handle. */
void client_free(struct client *client, mono_time now);

/* Takes all of `bytes`, at most CLIENT_READ_MAX. `now` must be read after they arrived. */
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

/* Whether it is a link whose other end has proved that it has the secret. */
bool client_is_authenticated_link(const struct client *client);

#endif
