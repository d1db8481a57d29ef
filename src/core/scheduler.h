/*
 * Decides when each queued job runs, and runs it. A session's jobs run in the order of its queue.
 *
 * A job runs as it is submitted, unless its session has a hold or it must take one: because the
 * store cannot serve just now, because the next commit is full, or because reports have had their
 * share of this pass. Held sessions take turns of bounded work (core/turns.h), so no client can
 * stall the loop. A job that has waited STORE_TIMEOUT for the store is refused, with the reason.
 */
#ifndef CORE_SCHEDULER_H
#define CORE_SCHEDULER_H

#include "core/engine.h"
#include "core/outbox.h"
#include "core/replays.h"
#include "core/turns.h"

/* All sessions' reports wait while this much is held. */
#define HELD_SIZE_MAX ((size_t)4 * 1024 * 1024)

/* About what a stored lease takes besides its texts. */
#define STORED_LEASE_OVERHEAD 96

struct scheduler {
    struct engine *engine;
    struct outbox *outbox;
    const struct replays *replays;
    struct turns turns;
    size_t extra_work;   /* what costly jobs have taken in this pass */
    size_t waiting_size; /* what the requests that wait for a lock would take in Redis */

    /* Its owner sets these. */
    enum memory_level memory;
    bool stopping;
    bool redirecting;
};

static inline bool session_is_cut_off(const struct session *session)
{
    return session->is_cut_off != NULL && *session->is_cut_off;
}

/* Whether its client is gone, and it is nothing that a client sends and then forgets. */
bool request_is_pointless(const struct request *request);

void scheduler_init(struct scheduler *scheduler, struct engine *engine, struct outbox *outbox,
                    const struct replays *replays);
void scheduler_free(struct scheduler *scheduler);

/* Queues a job, and runs it now if it may. It ends up in the outbox, or waiting for a lock. */
void scheduler_submit(struct scheduler *scheduler, struct job *job);

/* Takes out a job that is still queued. */
void scheduler_dequeue(struct job *job);

void scheduler_note_wait_ended(struct scheduler *scheduler, struct job *job);

/* Lifts the holds that the store's present state gives no reason for. */
void scheduler_follow_store(struct scheduler *scheduler);

/* Does one pass's worth of the held sessions' jobs. */
void scheduler_run(struct scheduler *scheduler);

/* Whether scheduler_run() has work now. */
bool scheduler_is_busy(const struct scheduler *scheduler);

/* Whether any job waits only for its turn, or for room in a commit. */
bool scheduler_has_backlog(const struct scheduler *scheduler);

#endif
