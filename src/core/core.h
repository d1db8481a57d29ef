/*
 * The core: it owns the lock table and the store, runs jobs on them, and holds each result back
 * until Redis has confirmed all that it rests on. It sees no byte of any client protocol.
 *
 *     QUEUED -> [WAITING for a lock] -> [HELD for its commit] -> READY
 *
 * core/scheduler.h runs the queued jobs, and core/outbox.h has those in the last two stages.
 *
 * A daemon that does not lead has a core too. Jobs wait in it while there is no leader to send them
 * to, and it tells why if that lasts.
 */
#ifndef CORE_CORE_H
#define CORE_CORE_H

#include "core/backend.h"
#include "core/engine.h"

struct core;

/* Returns NULL, and a static message, as store_new() does. */
struct core *core_new(const struct store_options *store, duration default_ttl,
                      const struct hash_key *key, const struct core_host *host, const char **error);

/* Close or detach every session first. */
void core_free(struct core *core);

const struct backend *core_backend(const struct core *core);

/* For its store, and for figures. */
const struct engine *core_engine(const struct core *core);

void core_set_limits(struct core *core, struct locks_limits limits);
void core_set_memory(struct core *core, enum memory_level level);

/* About what the leases would take in Redis after a compaction, if every waiter had one too. */
size_t core_stored_size(const struct core *core);

void core_set_auditing(struct core *core, bool on);

/* Whether a standby answers NOTLEADER at once, rather than wait for a link. */
void core_set_redirecting(struct core *core, bool on);

/* How many other daemons' fronts have sent it all their open requests. */
void core_set_synced_fronts(struct core *core, size_t count);

/* Whether this daemon's own front has yet to do so. */
void core_set_replaying(struct core *core, bool on);

/* From now on jobs wait for a successor, or if `refusing`, are refused. */
void core_stop(struct core *core, bool refusing);

/* Gives some of the results that are ready to their sessions. */
void core_deliver(struct core *core, mono_time now);

/* Reaps, runs queued jobs and ticks the store. Returns when it next has work. */
mono_time core_tick(struct core *core, mono_time now);

/* Whether there is work that no timer stands for. */
bool core_is_busy(const struct core *core);

#endif
