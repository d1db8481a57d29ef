/* Turns the lock table's verdicts into results, at once or when a wait ends. */
#ifndef CORE_RESULTS_H
#define CORE_RESULTS_H

#include "core/backend.h"
#include "core/engine.h"

/* Of an ACQUIRE, a CHECK or a WATCH, for any verdict but QUEUED. */
void answer_outcome(struct engine *engine, struct job *job, const struct outcome *outcome,
                    lease_time now);
void answer_refusal(const struct engine *engine, struct job *job, const struct outcome *outcome,
                    lease_time now);

void answer_lease(const struct engine *engine, struct result *result, const struct lease *lease,
                  lease_time now);
void answer_lost(struct result *result, enum lease_end reason);

/* UNAVAILABLE, with whatever keeps the daemon from serving. */
void answer_unavailable(const struct engine *engine, struct result *result);

/* The same, for a lease that only its holder can vouch for. */
void answer_unconfirmed(const struct engine *engine, struct result *result);

#endif
