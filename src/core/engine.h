/*
 * What the verbs work on: the lock table and its store, and the records that follow from the
 * table's events: the history, the audit file and the totals.
 */
#ifndef CORE_ENGINE_H
#define CORE_ENGINE_H

#include "base/throttle.h"
#include "core/audit_queue.h"
#include "core/contention.h"
#include "core/history.h"
#include "core/places.h"
#include "core/totals.h"
#include "store/store.h"

/* None of these calls back into the core. */
struct core_host {
    struct store_host store;
    void *audit_context;
    audit_writer *audit;

    /* For MEMBERS: whether that standby's front has a link here, and the members of STATS. */
    void *report_context;
    bool (*is_linked)(void *context, process_id process);
    void (*add_stats)(void *context, struct buffer *out, mono_time now);
};

struct engine_events {
    void *context;
    void (*settled)(void *context, void *handle, const struct outcome *outcome, lease_time now);
    void (*confirmed)(void *context, ticket through);
    void (*abandoned)(void *context);
};

struct engine {
    struct core_host host;
    struct engine_events events;
    struct locks *locks;
    struct store *store;
    duration default_ttl;
    duration max_ttl;
    duration max_pin;

    mono_time now; /* as of the latest call from outside */
    mono_time started;
    bool no_memory; /* limits.memory allows no more leases or waits */
    bool refusing;  /* it is stopping, and no successor will take its requests */

    struct history *history;
    struct contention *contention;
    struct places places;
    struct totals totals;
    bool auditing;
    struct audit_queue audit;
    struct throttle expiry_warnings;
    struct throttle deadlock_warnings;
    struct throttle revocation_notes;
    struct origin *last_revoker; /* the latest that the log names, or NULL */
    struct buffer report;        /* the JSON in the making */
};

/* Returns NULL, or a static message as store_new() does. Free it either way. */
const char *engine_init(struct engine *engine, const struct store_options *store,
                        duration default_ttl, const struct hash_key *key,
                        const struct core_host *host, const struct engine_events *events);
void engine_free(struct engine *engine);

static inline lease_time engine_clock(const struct engine *engine)
{
    return store_clock(engine->store, engine->now);
}

/* The ages of the oldest holder and waiter. Zero on a standby, whose copy may lag. */
duration engine_longest_hold(const struct engine *engine, mono_time now);
duration engine_longest_wait(const struct engine *engine, mono_time now);

/* Returns when to call it next. */
mono_time engine_tick(struct engine *engine);

#endif
