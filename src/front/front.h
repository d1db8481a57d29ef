/*
 * The front: it owns the clients' connections. It frames and parses each request once, checks the
 * user and the limits, has the relay take it to a core, and spells the replies in their order.
 */
#ifndef FRONT_FRONT_H
#define FRONT_FRONT_H

#include "core/backend.h"
#include "front/users.h"
#include "store/host.h"

struct front;
struct front_client;

/* None of these calls back into the front. */
struct front_host {
    const struct store_host *log;
    void *context;

    /* This client's output, appetite for input or end may have changed. */
    void (*wake)(void *context, void *handle);

    /* These append the objects that answer STATS and DOCTOR. */
    void *stats_context;
    void (*stats)(void *context, struct buffer *out, mono_time now);
    void (*doctor)(void *context, struct buffer *out, mono_time now);
};

struct front_totals {
    size_t clients;
    uint64_t errors[ERROR_CODE_COUNT];
    uint64_t auth_failures;
    uint64_t evictions; /* clients that were closed for their buffers */
};

/* Takes over `users`. `has_peers`: another daemon may come to lead. */
struct front *front_new(const struct front_host *host, struct users *users,
                        const struct backend *backend, const struct hash_key *key, uint64_t random,
                        bool has_peers);

/* Free every client first. */
void front_free(struct front *front);

void front_set_users(struct front *front, struct users *users, mono_time now);

/* For all clients' unread input, open requests and unsent replies; see front/buffers.h. */
void front_set_buffer_limit(struct front *front, size_t size);
size_t front_buffered(const struct front *front);
size_t front_read_size(const struct front *front);

/* Sends all open requests to `backend`, afresh even if it has them. It may take several ticks. */
void front_switch(struct front *front, const struct backend *backend, mono_time now);
bool front_is_replaying(const struct front *front);

/* This daemon's own core has come to lead. */
void front_note_lead(struct front *front, mono_time now);

/* Reads no more requests, and ends every wait. Clients finish once they have their replies. */
void front_close(struct front *front, mono_time now);

/* Whether no client is left, and no core owes it anything. */
bool front_is_empty(const struct front *front);

const struct front_totals *front_totals(const struct front *front);
const struct users *front_users(const struct front *front);

/* Gives clients with unread requests a turn. Returns when it next has work. */
mono_time front_tick(struct front *front, mono_time now);
bool front_is_busy(const struct front *front);

/* These mean what their namesakes in service/service.h do. */
struct front_client *front_client_new(struct front *front, void *handle, const char *peer,
                                      mono_time now);
void front_client_free(struct front_client *client, mono_time now);
void front_client_receive(struct front_client *client, struct text bytes, mono_time now);
bool front_client_wants_input(const struct front_client *client);
void front_client_hang_up(struct front_client *client, mono_time now);
void front_client_end_input(struct front_client *client, mono_time now);
struct text front_client_output(const struct front_client *client);
void front_client_sent(struct front_client *client, size_t size, mono_time now);
bool front_client_finished(const struct front_client *client);

/* For a host that has buffers of its own for the client. They count toward the front's limit. */
void front_client_count_outside(struct front_client *client, size_t size);

/* Whether the front has given it up, with all that it is owed. Such a host should do the same. */
bool front_client_is_dropped(const struct front_client *client);

/* NULL while it has no access. */
const struct account *front_client_account(const struct front_client *client);

#endif
