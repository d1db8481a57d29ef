/*
 * What the clients of a chaos run did and were told. It lives in a file that all of them map, so
 * it survives their deaths. Each operation is written by one thread, with times from one clock.
 */
#ifndef CHAOS_HISTORY_H
#define CHAOS_HISTORY_H

#include <stdatomic.h>
#include <stdio.h>

#include "base/types.h"

/* Names that clients fight over, as bits. Two are for long jobs, and the last is a semaphore. */
#define NAME_COUNT 8
#define FIRST_JOB_NAME (NAME_COUNT - 3)
#define SEMAPHORE_NAME (NAME_COUNT - 1)
#define SLOT_COUNT 2

/* The store has one resource for each plain name and for each slot. */
#define RESOURCE_COUNT (SEMAPHORE_NAME + SLOT_COUNT)

enum verdict {
    VERDICT_UNKNOWN, /* no answer, or the client died first */
    VERDICT_GRANTED,
    VERDICT_BUSY,
    VERDICT_ERROR, /* a refusal that no fault explains */
};

/*
 * One acquire and what became of its lease. A time of zero means never. A client may die between
 * any two stores, so it writes a promise after hearing it and an intention before acting on it.
 */
struct operation {
    int client;
    unsigned names; /* zero for a name that nobody else uses */
    bool shared;
    duration fixed_ttl; /* if nothing renews or keeps it */
    duration job_ttl;   /* if it is a long job's */
    mono_time asked_at;

    mono_time answered_at;
    token token;
    int slot;
    _Atomic enum verdict verdict;

    _Atomic mono_time safe_until;
    _Atomic mono_time releasing_at; /* from then on, it may have ended */
    _Atomic mono_time released_at;  /* by then, it has */
    _Atomic mono_time lost_at;      /* a server had said LOST by then */
    _Atomic mono_time alive_at;     /* a CHECK that was sent then found it alive */

    _Atomic mono_time fenced_at;      /* the store had refused its token by then */
    _Atomic unsigned writes_tried;    /* resources, as bits */
    _Atomic unsigned writes_accepted; /* the same */
    _Atomic unsigned writes_refused;
};

/* More than a day's run can have. */
#define TOTAL_LOSSES_MAX 65536

struct history {
    /* When every daemon, every state directory and Redis's data were gone together. */
    mono_time total_losses[TOTAL_LOSSES_MAX];
    size_t total_loss_count;

    size_t capacity;
    atomic_size_t count;
    _Atomic uint64_t store[RESOURCE_COUNT];
    struct operation operations[];
};

/* A `capacity` of zero maps a history that exists already. */
struct history *history_map(const char *path, size_t capacity);

/* Returns a zeroed operation. */
struct operation *history_add(struct history *history);

void operation_print(const struct operation *operation, FILE *out);

/*
 * The fenced store: a counter and the highest token, for each resource. Neither call waits for
 * anybody, so a frozen client blocks no other. They return false if the token is too low.
 */
bool fenced_read(struct history *history, size_t resource, const struct operation *holder,
                 uint32_t *value);
bool fenced_write(struct history *history, size_t resource, const struct operation *holder,
                  uint32_t value);

static inline uint32_t fenced_value(const struct history *history, size_t resource)
{
    return (uint32_t)history->store[resource];
}

#endif
