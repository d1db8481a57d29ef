/* What a lease is, and how other layers read one. Only the lock table changes it. */
#ifndef LOCKS_LEASE_H
#define LOCKS_LEASE_H

#include "base/limits.h"
#include "base/text.h"

enum lock_kind {
    LOCK_EXCLUSIVE,
    LOCK_SHARED,
    LOCK_SEMAPHORE,
};

enum lease_end {
    LEASE_RELEASED,
    LEASE_EXPIRED,
    LEASE_REVOKED,
    LEASE_MAX_HOLD,
    LEASE_DISPLACED, /* a higher token was reclaimed for one of its names */
    LEASE_WITHDRAWN, /* its grant was never committed, so no client knew of it */
};

const char *lease_end_name(enum lease_end reason);
bool lease_end_parse(struct text name, enum lease_end *reason);

struct lease_ending {
    token token;
    struct text name; /* one of its names */
    enum lease_end reason;
    lease_time at;
};

/* How many leases a waiting request may list as held. */
#define HOLDING_MAX 256

/* What one user may have at a time. Zero is no limit. */
struct quota {
    size_t leases;
    size_t waiters;
};

/* Who asked: one copy for all the leases of a connection. */
struct origin {
    size_t references;
    struct text peer;
    struct text user;    /* empty if anonymous */
    struct usage *usage; /* the table's own; an origin serves one table */
};

/* Copies both texts. The caller holds the first reference. */
struct origin *origin_new(struct text peer, struct text user);
void origin_drop(struct origin *origin);

/* Names the session that keeps a lease alive. */
typedef uint64_t session_key;

struct binding {
    session_key session;
    lease_time until; /* zero if there is none */
    bool lapsed;      /* the session is absent, so the lease's TTL runs */
};

/* Tells one client's requests apart, so that a grant is found again without an id. Zero is none. */
#define STAMP_BITS 29
#define STAMP_MAX ((1U << STAMP_BITS) - 1)

/* A granted lease, or a request that waits to become one. */
struct lease;

/* Everything about a lease but its names. The texts live as long as the lease. */
struct lease_view {
    token token; /* zero while it waits */
    enum lock_kind kind;
    unsigned limit; /* of a semaphore */
    unsigned slot;
    bool revoked;
    bool reclaimed; /* in a grace period, while it was unconfirmed */
    bool ttl_unchosen;
    bool ended; /* at `renewed`; only its minimum hold remains */
    enum lease_end end_reason;
    duration ttl;
    duration waited;
    lease_time since;    /* the grant; for a waiter, its arrival */
    lease_time renewed;  /* the grant, if never renewed */
    lease_time promised; /* its end, leaving `keep` and its pin aside */
    struct binding binding;
    unsigned stamp;
    lease_time hard_end; /* from max_hold, else zero */
    lease_time min_end;  /* from min_hold, else zero */
    lease_time pin_until;
    struct text owner;
    struct text id;
    struct text peer;
    struct text user;
};

void lease_describe(const struct lease *lease, struct lease_view *view);
token lease_token(const struct lease *lease);
duration lease_ttl(const struct lease *lease);
duration lease_waited(const struct lease *lease);
bool lease_is_revoked(const struct lease *lease);
const struct origin *lease_origin(const struct lease *lease);
struct text lease_user(const struct lease *lease);
struct text lease_owner(const struct lease *lease);
bool lease_has_ended(const struct lease *lease);

/* Whether it has the memory for `keep` already, as it does if it was ever kept or has an id. */
bool lease_has_options(const struct lease *lease);

size_t lease_name_count(const struct lease *lease);
struct text lease_name(const struct lease *lease, size_t index);

/* How long a granted lease is sure to last, even if its connection ends or it is revoked now. */
duration lease_remaining(const struct lease *lease, lease_time now);

/* What is left of its pin, within its max_hold. */
duration lease_pin_remaining(const struct lease *lease, lease_time now);

/* How long it keeps others out, unless it is released or revoked. */
duration lease_excludes_for(const struct lease *lease, lease_time now);

#endif
